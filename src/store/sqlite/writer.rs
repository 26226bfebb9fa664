//! The one connection that writes. What is kept in memory changes only after a commit has succeeded.

use bytes::Bytes;
use quick_cache::unsync::Cache;
use rusqlite::{Connection, OptionalExtension, params};

use super::due::{self, Heads};
use super::names::{NameChanges, Names, RowId};
use super::{blocks, in_transaction};
use crate::event::ObjectName;
use crate::store::{Commit, CommitId, CommitOutcome, Conflict, Result, Shelf, Stored};

const REMEMBERED_PLACES: usize = 65_536;

/// A record's row and version, or `None` if there is no record.
type Place = Option<(RowId, CommitId)>;

pub(super) struct Writer {
    pub(super) db: Connection,
    /// Exact, since nothing else writes. It spares a commit all reads of the objects in use.
    places: Cache<ObjectName, Place>,
}

pub(super) fn read_record(
    db: &Connection,
    names: &Names,
    object: &ObjectName,
) -> Result<Option<(RowId, Stored)>> {
    let Some(id) = names.find(db, object)? else { return Ok(None) };
    let mut select = db.prepare_cached("SELECT version, record FROM records WHERE id = ?")?;
    let stored = select.query_row([id], |row| {
        let version = CommitId(row.get::<_, i64>(0)?.cast_unsigned());
        Ok((id, Stored { version, record: Bytes::from(row.get::<_, Vec<u8>>(1)?) }))
    });
    Ok(stored.optional()?)
}

impl Writer {
    pub(super) fn new(db: Connection) -> Self {
        Self { db, places: Cache::new(REMEMBERED_PLACES) }
    }

    pub(super) fn records(&mut self, names: &Names, objects: &[ObjectName]) -> Result<Vec<Option<Stored>>> {
        in_transaction(&self.db, |db| {
            let read = |object: &ObjectName| {
                let found = read_record(db, names, object)?;
                self.places.insert(object.clone(), found.as_ref().map(|(id, stored)| (*id, stored.version)));
                Ok(found.map(|(_, stored)| stored))
            };
            objects.iter().map(read).collect()
        })
    }

    pub(super) fn commit(&mut self, names: &Names, heads: &Heads, commit: &Commit) -> Result<CommitOutcome> {
        let mut places = Vec::with_capacity(commit.writes.len());
        let mut name_changes = names.begin();
        let mut head_changes = Vec::new();
        let outcome = in_transaction(&self.db, |db| {
            let mut conflicts = Vec::new();
            for (index, write) in commit.writes.iter().enumerate() {
                let place = match self.places.get(&write.object) {
                    Some(place) => *place,
                    None => read_record(db, names, &write.object)?.map(|(id, stored)| (id, stored.version)),
                };
                if place.map_or(CommitId::ABSENT, |(_, version)| version) != write.expected {
                    let current = read_record(db, names, &write.object)?.map(|(_, stored)| stored);
                    conflicts.push(Conflict { write: index, current, reserved: false });
                }
                places.push(place);
            }
            if !conflicts.is_empty() || (commit.block.is_some() && blocks::locate(db, commit.id)?.is_some()) {
                return Ok(CommitOutcome::Conflicts(conflicts));
            }
            write_records(db, commit, &mut places, &mut name_changes)?;
            names.write(db, &mut name_changes)?;
            head_changes = due::write(db, &commit.writes)?;
            write_pages(db, commit)?;
            write_history(db, commit)?;
            Ok(CommitOutcome::Committed)
        })?;
        if outcome == CommitOutcome::Committed {
            names.committed(name_changes);
            heads.committed(head_changes);
            for (write, place) in commit.writes.iter().zip(places) {
                self.places.insert(write.object.clone(), place);
            }
        }
        Ok(outcome)
    }
}

fn write_records(
    db: &Connection,
    commit: &Commit,
    places: &mut [Place],
    names: &mut NameChanges,
) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?)")?;
    let mut update = db.prepare_cached("UPDATE records SET version = ?, record = ? WHERE id = ?")?;
    let version = commit.id.0.cast_signed();
    for (write, place) in commit.writes.iter().zip(places) {
        *place = match (*place, write.record.as_deref()) {
            (Some((id, _)), Some(record)) => {
                update.execute(params![version, record, id])?;
                Some((id, commit.id))
            }
            (None, Some(record)) => {
                let id = names.create(&write.object);
                insert.execute(params![id, write.object.as_str(), version, record])?;
                Some((id, commit.id))
            }
            (Some((id, _)), None) => {
                db.prepare_cached("DELETE FROM records WHERE id = ?")?.execute([id])?;
                names.delete(&write.object);
                None
            }
            (None, None) => None,
        };
    }
    Ok(())
}

fn write_pages(db: &Connection, commit: &Commit) -> Result<()> {
    for write in &commit.writes {
        let object = write.object.as_str();
        for id in &write.dropped_pages {
            db.prepare_cached("DELETE FROM pages WHERE object = ? AND id = ?")?
                .execute(params![object, id.cast_signed()])?;
        }
        for (id, page) in &write.new_pages {
            db.prepare_cached("INSERT OR REPLACE INTO pages VALUES (?, ?, ?)")?.execute(params![
                object,
                id.cast_signed(),
                &page[..]
            ])?;
        }
    }
    Ok(())
}

fn write_history(db: &Connection, commit: &Commit) -> Result<()> {
    let (own_pins, pins) = commit.net_pins();
    if let Some(block) = &commit.block {
        blocks::insert(db, commit.id, block, Shelf::History, own_pins.into())?;
    }
    for (block, change) in pins {
        blocks::pin(db, block, change)?;
    }
    let mut add = db.prepare_cached(
        "INSERT INTO counters VALUES (?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value",
    )?;
    for (name, change) in &commit.counters {
        add.execute(params![name.as_str(), change])?;
        if *change < 0 {
            db.prepare_cached("DELETE FROM counters WHERE name = ? AND value = 0")?
                .execute([name.as_str()])?;
        }
    }
    Ok(())
}
