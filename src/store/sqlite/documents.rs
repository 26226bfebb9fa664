//! Small named values with versions.

use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::store::{Document, Result};

pub(super) fn revision(db: &Connection, collection: &str) -> Result<u64> {
    let mut select = db.prepare_cached("SELECT revision FROM collections WHERE name = ?")?;
    Ok(select.query_row([collection], |row| row.get(0)).optional()?.map_or(0, i64::cast_unsigned))
}

pub(super) fn list(db: &Connection, collection: &str, prefix: &str) -> Result<Vec<Document>> {
    let mut select = db.prepare_cached(
        "SELECT name, version, value FROM documents WHERE collection = ? AND name >= ? ORDER BY name",
    )?;
    let documents = select.query_map([collection, prefix], document)?;
    let matching =
        documents.take_while(|read| read.as_ref().map_or(true, |found| found.name.starts_with(prefix)));
    Ok(matching.collect::<rusqlite::Result<_>>()?)
}

pub(super) fn since(db: &Connection, collection: &str, revision: u64) -> Result<Vec<Document>> {
    let mut select =
        db.prepare_cached("SELECT name, version, value FROM documents WHERE collection = ? AND version > ?")?;
    let documents = select.query_map(params![collection, revision.cast_signed()], document)?;
    Ok(documents.collect::<rusqlite::Result<_>>()?)
}

fn document(row: &Row<'_>) -> rusqlite::Result<Document> {
    Ok(Document {
        name: row.get_ref(0)?.as_str()?.into(),
        version: row.get::<_, i64>(1)?.cast_unsigned(),
        value: row.get::<_, Vec<u8>>(2)?.into(),
    })
}

pub(super) fn write(
    db: &Connection,
    collection: &str,
    name: &str,
    expected: u64,
    value: Option<&[u8]>,
) -> Result<Option<u64>> {
    let mut select = db.prepare_cached("SELECT version FROM documents WHERE collection = ? AND name = ?")?;
    if select.query_row([collection, name], |row| row.get(0)).optional()?.map_or(0, i64::cast_unsigned)
        != expected
    {
        return Ok(None);
    }
    let version = revision(db, collection)? + 1;
    db.execute(
        "INSERT OR REPLACE INTO collections VALUES (?, ?)",
        params![collection, version.cast_signed()],
    )?;
    match value {
        Some(value) => db.execute(
            "INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?)",
            params![collection, name, version.cast_signed(), value],
        )?,
        None => db.execute("DELETE FROM documents WHERE collection = ? AND name = ?", [collection, name])?,
    };
    Ok(Some(version))
}
