//! Rids the files of deleted bytes while commits go on.
//!
//! Moving rows between pages leaves copies in the pages' unused space, which `secure_delete` does not
//! clear, and `VACUUM` would stop intake for as long as it took. So each table is copied to fresh pages in
//! short turns, with triggers keeping the copied part current, and the old pages are zeroed.

use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::upkeep::{empty_log, number, shrink};
use super::{Shared, in_transaction};
use crate::store::{Result, StoreError};
use crate::sync::lock;

/// How long commits wait for one turn, not counting its fsync.
const TURN: Duration = if cfg!(test) { Duration::ZERO } else { Duration::from_millis(10) };

/// Each table, its key, and how many rows one statement moves.
const TABLES: [(&str, &str, u32); 9] = [
    ("records", "id", 64),
    ("names", "name", 64),
    ("pages", "object, id", 16),
    ("due", "entry", 64),
    ("blocks", "id", 1),
    ("history", "id", 64),
    ("kept", "id", 64),
    ("counters", "name", 64),
    ("documents", "collection, name", 16),
];

const DROP_TRIGGERS: &str = "DROP TRIGGER IF EXISTS scrub_insert; DROP TRIGGER IF EXISTS scrub_update;
    DROP TRIGGER IF EXISTS scrub_delete;";

/// Removes what an interrupted scrub has left. The tables in use are whole at every moment.
pub(super) fn abandon(db: &Connection) -> Result<()> {
    Ok(db.execute_batch(&format!(
        "{DROP_TRIGGERS} DROP TABLE IF EXISTS scrub_new; DROP TABLE IF EXISTS scrub_old"
    ))?)
}

pub(super) fn scrub(shared: &Shared) -> Result<()> {
    let _one_at_a_time = lock(&shared.scrubbing);
    let writer = || shared.database.writer.blocking_lock();
    writer().db.execute_batch("PRAGMA secure_delete = ON")?;
    let rebuilt = rebuild_all(shared);
    writer().db.execute_batch("PRAGMA secure_delete = OFF")?;
    rebuilt.inspect_err(|_| drop(abandon(&writer().db)))?;
    if shared.database.alone(|writer| empty_log(&writer.db))? {
        return Ok(());
    }
    Err(StoreError::unavailable("another program is reading the database, so its log cannot be emptied"))
}

fn rebuild_all(shared: &Shared) -> Result<()> {
    in_turns(shared, |db| abandon(db).map(|()| false))?;
    // Pages that were freed before now were not zeroed.
    in_turns(shared, |db| Ok(number(db, "PRAGMA freelist_count")? > 0 && shrink(db).map(|()| true)?))?;
    TABLES.into_iter().try_for_each(|(table, key, rows)| rebuild(shared, table, key, rows))
}

fn rebuild(shared: &Shared, table: &str, key: &str, rows: u32) -> Result<()> {
    let each_column = |before, after| {
        key.split(", ").map(|column| format!("{before}{column}{after}")).collect::<Vec<_>>().join(", ")
    };
    let (new, old) = (each_column("NEW.", ""), each_column("OLD.", ""));
    // The copy has every row up to its own last key.
    let last = format!("(SELECT {key} FROM scrub_new ORDER BY {} LIMIT 1)", each_column("", " DESC"));
    let mirror = format!(
        "WHEN ({new}) <= {last} BEGIN DELETE FROM scrub_new WHERE ({key}) = ({new});
         INSERT INTO scrub_new SELECT * FROM {table} WHERE ({key}) = ({new}); END"
    );
    in_turns(shared, |db| {
        let definition = "SELECT substr(sql, instr(sql, '(')) FROM sqlite_schema WHERE name = ?";
        let columns: String = db.query_row(definition, [table], |row| row.get(0))?;
        db.execute_batch(&format!(
            "CREATE TABLE scrub_new {columns};
             CREATE TRIGGER scrub_insert AFTER INSERT ON {table} {mirror};
             CREATE TRIGGER scrub_update AFTER UPDATE ON {table} {mirror};
             CREATE TRIGGER scrub_delete AFTER DELETE ON {table}
             BEGIN DELETE FROM scrub_new WHERE ({key}) = ({old}); END"
        ))?;
        Ok(false)
    })?;

    let copy = |filter| {
        format!("INSERT INTO scrub_new SELECT * FROM {table} WHERE {filter} ORDER BY {key} LIMIT {rows}")
    };
    let (first, next) = (copy("true".to_owned()), copy(format!("({key}) > {last}")));
    in_turns(shared, |db| {
        let has_begun = db.prepare_cached("SELECT 1 FROM scrub_new")?.exists([])?;
        let more = db.prepare_cached(if has_begun { &next } else { &first })?.execute([])? == rows as usize;
        if !more {
            db.execute_batch(&format!(
                "{DROP_TRIGGERS} ALTER TABLE {table} RENAME TO scrub_old; ALTER TABLE scrub_new RENAME TO {table}"
            ))?;
        }
        Ok(more)
    })?;

    let delete = format!("DELETE FROM scrub_old WHERE ({key}) IN (SELECT {key} FROM scrub_old LIMIT {rows})");
    in_turns(shared, |db| Ok(db.prepare_cached(&delete)?.execute([])? > 0 || abandon(db).map(|()| false)?))
}

/// Repeats `step` until it gives `false`, in transactions between which others may write.
fn in_turns(shared: &Shared, mut step: impl FnMut(&Connection) -> Result<bool>) -> Result<()> {
    loop {
        let turn = in_transaction(&shared.database.writer.blocking_lock().db, |db| {
            let began = Instant::now();
            while step(db)? {
                if began.elapsed() >= TURN {
                    return Ok(true);
                }
            }
            Ok(false)
        });
        if !shared.wrote(turn)? {
            return Ok(());
        }
    }
}
