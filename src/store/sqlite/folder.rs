//! The data folder: private to its owner, and used by one process at a time.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::store::{Durability, Result, StoreError, check_format};

const DATABASE: &str = "trailhook.db";
const LOCK: &str = "trailhook.lock";
/// "Trlh", in the file's header.
const APPLICATION_ID: i32 = 0x5472_6c68;
/// A process that was just killed can hold its lock a moment longer.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// Must outlive every connection: closing `database` drops the locks that SQLite holds on that file.
pub(super) struct Folder {
    path: PathBuf,
    durability: Durability,
    database: File,
    _lock: File,
}

impl Folder {
    pub(super) fn take(path: &Path, durability: Durability) -> Result<Self> {
        let unusable = |error: io::Error| {
            StoreError::Refused(format!(
                "cannot use {} as the data folder: {error}; set `store` to a folder that this user can write",
                path.display()
            ))
        };
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        // A folder with other things in it is not ours to close, and a mounted one may not let us.
        if fs::read_dir(path).map_err(unusable)?.next().is_none() {
            let _ = fs::set_permissions(path, Permissions::from_mode(0o700));
        }
        let lock = open_private(&path.join(LOCK)).map_err(unusable)?;
        let began = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(unusable(error)),
                Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_PATIENCE => {
                    return Err(StoreError::Refused(format!(
                        "the data folder {} is in use by another Trailhook process; stop that one, give \
                         this one its own `store`, or share a Redis store between them",
                        path.display()
                    )));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        // SQLite gives its other files the mode of this one.
        let database = open_private(&path.join(DATABASE)).map_err(unusable)?;
        File::open(path).and_then(|folder| folder.sync_all()).map_err(unusable)?;
        let path = std::path::absolute(path).map_err(unusable)?.join(DATABASE);
        Ok(Self { path, durability, database, _lock: lock })
    }

    pub(super) fn connect(&self, cache_kib: u32) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.set_prepared_statement_cache_capacity(64);
        let synchronous = match self.durability {
            Durability::Strict => "FULL",
            Durability::Relaxed => "NORMAL",
        };
        connection
            .execute_batch(&format!(
                "PRAGMA synchronous = {synchronous}; PRAGMA fullfsync = ON; PRAGMA cache_size = -{cache_kib};
                 PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {}; PRAGMA temp_store = MEMORY;",
                64 << 20
            ))
            .map_err(|error| match error.sqlite_error_code() {
                Some(ErrorCode::NotADatabase) => self.foreign(),
                _ => error.into(),
            })?;
        Ok(connection)
    }

    /// Creates the tables in a new database, and refuses one that this version cannot read.
    pub(super) fn prepare(&self, connection: &Connection) -> Result<()> {
        let number = |query: &str| connection.query_row(query, [], |row| row.get::<_, i64>(0));
        if number("SELECT count(*) FROM sqlite_schema")? == 0 {
            connection.execute_batch(&format!(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
                 BEGIN; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}; {} COMMIT;",
                crate::store::FORMAT,
                include_str!("schema.sql")
            ))?;
        }
        if number("PRAGMA application_id")? != i64::from(APPLICATION_ID) {
            return Err(self.foreign());
        }
        check_format(number("PRAGMA user_version")?)?;
        // A restored backup comes without it.
        Ok(connection.execute_batch("PRAGMA journal_mode = WAL")?)
    }

    fn foreign(&self) -> StoreError {
        StoreError::Refused(format!(
            "{} is not a Trailhook database; restore it from a backup, or set `store` to another folder",
            self.path.display()
        ))
    }

    pub(super) fn sync_database(&self) -> Result<()> {
        self.database.sync_data().map_err(StoreError::unavailable)
    }
}

fn open_private(path: &Path) -> io::Result<File> {
    let file =
        OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
    if file.metadata()?.permissions().mode() & 0o077 != 0 {
        // Some mounted file systems have no modes.
        if let Err(error) = file.set_permissions(Permissions::from_mode(0o600)) {
            tracing::warn!(path = %path.display(), %error, "cannot make a data file private");
        }
    }
    Ok(file)
}
