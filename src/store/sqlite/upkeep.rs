//! The thread that checkpoints the log and gives free space back, beside the commits.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rusqlite::Connection;

use super::database::{Database, READER_CACHE_KIB};
use crate::store::{Result, StoreError};

/// The log starts over once it has this many pages: 32 MiB.
const LOG_PAGES: i64 = 8_192;
/// Pages that are copied as soon as they have gathered. Commits wait while the disk takes a step.
const COPY_STEP: i64 = 1_024;
/// Few enough pages to copy while commits wait.
const SHORT_TAIL: i64 = 128;
/// Pages that are given back in one turn at the writer.
const SHRINK_STEP: i64 = 256;
const LOOK_EVERY: Duration = Duration::from_millis(20);
const IDLE_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Upkeep {
    running: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl Upkeep {
    pub(super) fn start(database: Arc<Database>) -> Result<Self> {
        let db = database.folder.connect(READER_CACHE_KIB)?;
        let (wake, woken) = mpsc::sync_channel(1);
        let thread = thread::Builder::new().name("sqlite-upkeep".into());
        let thread = thread.spawn(move || run(&database, db, &woken)).map_err(StoreError::unavailable)?;
        Ok(Self { running: Some((wake, thread)) })
    }

    pub(super) fn note_write(&self) {
        if let Some((wake, _)) = &self.running {
            let _ = wake.try_send(());
        }
    }
}

impl Drop for Upkeep {
    fn drop(&mut self) {
        if let Some((wake, thread)) = self.running.take() {
            drop(wake);
            let _ = thread.join();
        }
    }
}

fn run(database: &Database, db: Connection, woken: &Receiver<()>) {
    let mut patience = IDLE_AFTER;
    let mut idle = false;
    let mut failed = false;
    loop {
        match woken.recv_timeout(patience) {
            Ok(()) => idle = false,
            Err(RecvTimeoutError::Timeout) => idle |= patience >= IDLE_AFTER,
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let result = tend(database, &db, idle);
        if let (Err(error), false) = (&result, failed) {
            tracing::warn!(%error, "cannot checkpoint or shrink the database");
        }
        failed = result.is_err();
        patience = match result {
            Ok(true) => Duration::ZERO,
            _ if idle => Duration::MAX,
            _ => IDLE_AFTER,
        };
        thread::sleep(if patience.is_zero() { LOOK_EVERY / 10 } else { LOOK_EVERY });
    }
}

/// Gives whether there is more to do.
fn tend(database: &Database, db: &Connection, idle: bool) -> Result<bool> {
    let (logged, copied) = checkpoint(db, "NOOP")?;
    // On a full disk, a log that starts over is room to write in.
    if copied < logged && (logged >= LOG_PAGES || database.is_failing()) {
        restart_log(database, db)?;
    } else if logged - copied >= COPY_STEP {
        copy_log(database, db)?;
    }
    let free = number(db, "PRAGMA freelist_count")?;
    // Under load, pages that trimming frees are soon used again.
    let spare = if idle { SHRINK_STEP } else { LOG_PAGES.max(number(db, "PRAGMA page_count")? / 4) };
    if free <= spare {
        return Ok(false);
    }
    shrink(&database.writer.blocking_lock().db)?;
    let more = free - SHRINK_STEP > spare;
    if idle && !more {
        restart_log(database, db)?;
        database.alone(|writer| empty_log(&writer.db))?;
    }
    Ok(more)
}

/// The log starts over only if all of it has been copied, which never happens by itself under constant
/// writes. So most of it is copied beside them, and the short tail while they wait.
fn restart_log(database: &Database, db: &Connection) -> Result<()> {
    for _ in 0..4 {
        let copied = copy_log(database, db)?;
        let (logged, _) = checkpoint(db, "NOOP")?;
        // Commits that outrun the copying must wait for it, or the log would have no bound.
        if logged - copied <= SHORT_TAIL || logged >= 2 * LOG_PAGES {
            break;
        }
    }
    let (logged, copied) = database.alone(|_| checkpoint(db, "PASSIVE"))?;
    if copied < logged {
        // Another program is reading, such as a backup. Asking again at once would only slow commits.
        thread::sleep(10 * LOOK_EVERY);
    }
    Ok(())
}

/// Copies beside the commits, and gives how many of the log's pages are in the database now.
fn copy_log(database: &Database, db: &Connection) -> Result<i64> {
    let (_, copied) = checkpoint(db, "PASSIVE")?;
    // SQLite would leave this to the last pass.
    database.folder.sync_database()?;
    Ok(copied)
}

/// Gives the pages in the log, and how many of them are in the database too.
fn checkpoint(db: &Connection, mode: &str) -> Result<(i64, i64)> {
    Ok(db.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| Ok((row.get(1)?, row.get(2)?)))?)
}

/// Gives `false` if another program's read stood in the way.
pub(super) fn empty_log(db: &Connection) -> Result<bool> {
    db.busy_timeout(LOOK_EVERY)?;
    let blocked = number(db, "PRAGMA wal_checkpoint(TRUNCATE)");
    db.busy_timeout(Duration::from_secs(5))?;
    Ok(blocked? == 0)
}

pub(super) fn shrink(db: &Connection) -> Result<()> {
    let mut vacuum = db.prepare(&format!("PRAGMA incremental_vacuum({SHRINK_STEP})"))?;
    let mut steps = vacuum.query([])?;
    while steps.next()?.is_some() {}
    Ok(())
}

pub(super) fn number(db: &Connection, query: &str) -> Result<i64> {
    Ok(db.query_row(query, [], |row| row.get(0))?)
}
