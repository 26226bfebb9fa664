//! Rids the files of deleted bytes.

use super::database::Database;
use super::upkeep::empty_log;
use crate::store::{Result, StoreError};

pub(super) fn scrub(database: &Database) -> Result<()> {
    database.alone(|writer| {
        writer.db.execute_batch("VACUUM")?;
        if empty_log(&writer.db)? {
            Ok(())
        } else {
            Err(StoreError::unavailable("another program is reading the database"))
        }
    })
}
