//! The embedded store: one SQLite database in WAL mode, in a folder that one process owns.
//! `schema.sql` lists the tables.

mod blocks;
mod database;
mod documents;
mod due;
mod folder;
mod handle;
mod names;
mod scrub;
mod upkeep;
mod writer;

use std::mem::DropGuard;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, ErrorCode};
use tokio::sync::Semaphore;

use self::database::Database;
use self::folder::Folder;
use self::handle::Handle;
use self::upkeep::Upkeep;
use self::writer::Writer;
use super::clock::{Clock, Reading};
use super::{Document, Durability, Partition, Result, Store, StoreError};
use crate::time::Timestamp;

/// Reads at once, each with a thread and a connection.
const READERS: usize = 4;

pub(super) async fn open(path: PathBuf, durability: Durability) -> Result<Arc<dyn Store>> {
    let shared = off_thread(move || {
        let database = Arc::new(Database::open(Folder::take(&path, durability)?)?);
        let upkeep = Upkeep::start(database.clone())?;
        Ok(Arc::new(Shared {
            upkeep,
            database,
            read_turns: Semaphore::new(READERS),
            scrubbing: Mutex::default(),
        }))
    })
    .await?;
    let partitions: [Arc<dyn Partition>; 1] = [Arc::new(Handle::new(shared.clone(), false))];
    Ok(Arc::new(SqliteStore { shared, partitions, clock: Clock::new(Reading::of_this_machine()) }))
}

struct SqliteStore {
    shared: Arc<Shared>,
    partitions: [Arc<dyn Partition>; 1],
    clock: Clock,
}

/// What every handle holds. The folder is free again once the last is dropped.
struct Shared {
    upkeep: Upkeep,
    database: Arc<Database>,
    read_turns: Semaphore,
    scrubbing: Mutex<()>,
}

impl Shared {
    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = self.read_turns.acquire().await;
        let database = self.database.clone();
        off_thread(move || database.read(read)).await
    }

    async fn write<T: Send + 'static>(
        &self,
        write: impl FnOnce(&mut Writer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = self.database.clone();
        self.wrote(off_thread(move || write(&mut database.writer.blocking_lock())).await)
    }

    async fn transact<T: Send + 'static>(
        &self,
        write: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write(|writer| in_transaction(&writer.db, write)).await
    }

    fn wrote<T>(&self, result: Result<T>) -> Result<T> {
        self.database.failing.store(result.is_err(), Relaxed);
        self.upkeep.note_write();
        result
    }
}

#[async_trait]
impl Store for SqliteStore {
    fn partitions(&self) -> &[Arc<dyn Partition>] {
        &self.partitions
    }

    fn dedicated(&self, _partition: usize) -> Result<Box<dyn Partition>> {
        Ok(Box::new(Handle::new(self.shared.clone(), true)))
    }

    fn is_exclusive(&self) -> bool {
        true
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn clock_steady_for(&self) -> Duration {
        self.clock.observe(Reading::of_this_machine());
        self.clock.steady_for()
    }

    async fn check(&self) -> Result<()> {
        if !self.shared.database.is_failing() {
            return Ok(());
        }
        // As large as a busy commit, since a full disk often has room for one page more.
        let probe = "INSERT INTO blocks VALUES (-1, x'', zeroblob(262144)); DELETE FROM blocks WHERE id = -1";
        self.shared.transact(move |db| Ok(db.execute_batch(probe)?)).await
    }

    async fn revision(&self, collection: &str) -> Result<u64> {
        let collection = collection.to_owned();
        self.shared.read(move |db| documents::revision(db, &collection)).await
    }

    async fn documents(&self, collection: &str, prefix: &str) -> Result<Vec<Document>> {
        let (collection, prefix) = (collection.to_owned(), prefix.to_owned());
        self.shared.read(move |db| documents::list(db, &collection, &prefix)).await
    }

    async fn documents_since(&self, collection: &str, revision: u64) -> Result<Vec<Document>> {
        let collection = collection.to_owned();
        self.shared.read(move |db| documents::since(db, &collection, revision)).await
    }

    async fn write_document(
        &self,
        collection: &str,
        name: &str,
        expected: u64,
        value: Option<&[u8]>,
    ) -> Result<Option<u64>> {
        let (collection, name, value) = (collection.to_owned(), name.to_owned(), value.map(<[u8]>::to_vec));
        self.shared
            .transact(move |db| documents::write(db, &collection, &name, expected, value.as_deref()))
            .await
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::unavailable(error),
        }
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(StoreError::unavailable)?
}

/// Like rusqlite's own transactions, but with statements that are parsed once.
fn in_transaction<T>(db: &Connection, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    let _unless_committed = DropGuard::new(db, |db| {
        if !db.is_autocommit() {
            let _ = db.execute_batch("ROLLBACK");
        }
    });
    db.prepare_cached("BEGIN")?.execute([])?;
    let result = work(db)?;
    db.prepare_cached("COMMIT")?.execute([])?;
    Ok(result)
}
