//! The connections to one database, and who may use them when.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, RwLock};

use rusqlite::Connection;

use super::due::Heads;
use super::folder::Folder;
use super::names::Names;
use super::writer::Writer;
use crate::store::Result;
use crate::sync::lock;

/// Most commits walk the whole cache, and the system caches the file anyway.
const WRITER_CACHE_KIB: u32 = 4 * 1024;
pub(super) const READER_CACHE_KIB: u32 = 1024;

pub(super) struct Database {
    /// First come, first served, so that neither the committer nor anyone else starves.
    pub(super) writer: tokio::sync::Mutex<Writer>,
    pub(super) names: Names,
    pub(super) heads: Heads,
    /// Whether the last write failed.
    pub(super) failing: AtomicBool,
    readers: Mutex<Vec<Connection>>,
    /// Held by each read. The log can start over only at a moment without any.
    reading: RwLock<()>,
    /// Last, so that it is dropped after the connections.
    pub(super) folder: Folder,
}

impl Database {
    pub(super) fn open(folder: Folder) -> Result<Self> {
        let db = folder.connect(WRITER_CACHE_KIB)?;
        folder.prepare(&db)?;
        super::scrub::abandon(&db)?;
        Ok(Self {
            names: Names::load(&db)?,
            heads: Heads::load(&db)?,
            writer: Writer::new(db).into(),
            failing: false.into(),
            readers: Mutex::default(),
            reading: RwLock::default(),
            folder,
        })
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let _reading = self.reading.read().unwrap_or_else(PoisonError::into_inner);
        let idle = lock(&self.readers).pop();
        let db = idle.map_or_else(|| self.folder.connect(READER_CACHE_KIB), Ok)?;
        let result = read(&db);
        lock(&self.readers).push(db);
        result
    }

    /// Runs `work` while nothing else reads or writes. Writes go on until the reads have ended.
    pub(super) fn alone<T>(&self, work: impl FnOnce(&Writer) -> T) -> T {
        let _no_reads = self.reading.write().unwrap_or_else(PoisonError::into_inner);
        work(&self.writer.blocking_lock())
    }

    pub(super) fn is_failing(&self) -> bool {
        self.failing.load(Relaxed)
    }
}
