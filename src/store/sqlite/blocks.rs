//! History blocks and the two shelves that list them.

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::store::{Block, BlockId, BlockInfo, CommitId, Order, Part, Result, Shelf};

/// A block's two rows, beyond their contents.
const OVERHEAD: u64 = 64;
/// How many blocks one step of a search covers. A longer read would hold up checkpoints.
const SEARCH_STEP: i64 = if cfg!(test) { 16 } else { 20_000 };

/// A statement with a shelf's table in the middle.
macro_rules! on_shelf {
    ($shelf:expr, $before:literal, $after:literal) => {
        match $shelf {
            Shelf::History => concat!($before, " history ", $after),
            Shelf::Kept => concat!($before, " kept ", $after),
        }
    };
}

fn key(id: BlockId) -> i64 {
    i64::try_from(id.0).unwrap_or(i64::MAX)
}

fn unsigned(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

fn info(row: &Row<'_>) -> rusqlite::Result<BlockInfo> {
    Ok(BlockInfo { id: CommitId(unsigned(row, 0)?), size: unsigned(row, 1)?, pins: unsigned(row, 2)? })
}

pub(super) fn locate(db: &Connection, id: BlockId) -> Result<Option<(Shelf, BlockInfo)>> {
    for shelf in [Shelf::History, Shelf::Kept] {
        let mut select = db.prepare_cached(on_shelf!(shelf, "SELECT id, size, pins FROM", "WHERE id = ?"))?;
        if let Some(found) = select.query_row([key(id)], info).optional()? {
            return Ok(Some((shelf, found)));
        }
    }
    Ok(None)
}

fn count_size(db: &Connection, shelf: Shelf, change: i64) -> Result<()> {
    if shelf == Shelf::History {
        db.prepare_cached("UPDATE state SET history_size = history_size + ?")?.execute([change])?;
    }
    Ok(())
}

pub(super) fn insert(db: &Connection, id: BlockId, block: &Block, shelf: Shelf, pins: u64) -> Result<()> {
    let size = (block.content_size() + OVERHEAD).cast_signed();
    db.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?)")?.execute(params![
        key(id),
        &block.notes[..],
        &block.bodies[..]
    ])?;
    db.prepare_cached(on_shelf!(shelf, "INSERT INTO", "VALUES (?, ?, ?, ?)"))?.execute(params![
        key(id),
        size,
        pins.cast_signed(),
        block.packed_hashes()
    ])?;
    count_size(db, shelf, size)
}

fn remove(db: &Connection, shelf: Shelf, block: BlockInfo) -> Result<()> {
    db.prepare_cached("DELETE FROM blocks WHERE id = ?")?.execute([key(block.id)])?;
    db.prepare_cached(on_shelf!(shelf, "DELETE FROM", "WHERE id = ?"))?.execute([key(block.id)])?;
    count_size(db, shelf, -block.size.cast_signed())
}

pub(super) fn pin(db: &Connection, id: BlockId, change: i64) -> Result<()> {
    let Some((shelf, block)) = locate(db, id)? else { return Ok(()) };
    let pins = block.pins.saturating_add_signed(change);
    if pins == 0 && shelf == Shelf::Kept {
        return remove(db, shelf, block);
    }
    db.prepare_cached(on_shelf!(shelf, "UPDATE", "SET pins = ? WHERE id = ?"))?
        .execute([pins.cast_signed(), key(id)])?;
    Ok(())
}

pub(super) fn delete_unpinned(db: &Connection, id: BlockId) -> Result<()> {
    match locate(db, id)? {
        Some((shelf, block)) if block.pins == 0 => remove(db, shelf, block),
        _ => Ok(()),
    }
}

pub(super) fn rewrite(db: &Connection, block: &Block, expected_size: u64, shelf: Shelf) -> Result<bool> {
    let Some((old_shelf, old)) = locate(db, block.id)?.filter(|(_, old)| old.size == expected_size) else {
        return Ok(false);
    };
    remove(db, old_shelf, old)?;
    if shelf == Shelf::History || old.pins > 0 {
        insert(db, block.id, block, shelf, old.pins)?;
    }
    Ok(true)
}

pub(super) fn part(db: &Connection, id: BlockId, part: Part) -> Result<Option<Bytes>> {
    let mut select = db.prepare_cached(match part {
        Part::Notes => "SELECT notes FROM blocks WHERE id = ?",
        Part::Bodies => "SELECT bodies FROM blocks WHERE id = ?",
    })?;
    Ok(select.query_row([key(id)], |row| row.get::<_, Vec<u8>>(0)).optional()?.map(Bytes::from))
}

pub(super) fn list(
    db: &Connection,
    shelf: Shelf,
    from: Option<BlockId>,
    order: Order,
    limit: usize,
) -> Result<Vec<BlockInfo>> {
    let (query, end) = match order {
        Order::OldestFirst => {
            (on_shelf!(shelf, "SELECT id, size, pins FROM", "WHERE id > ? ORDER BY id"), -1)
        }
        Order::NewestFirst => {
            (on_shelf!(shelf, "SELECT id, size, pins FROM", "WHERE id < ? ORDER BY id DESC"), i64::MAX)
        }
    };
    let mut select = db.prepare_cached(query)?;
    let blocks = select.query_map([from.map_or(end, key)], info)?;
    Ok(blocks.take(limit).collect::<rusqlite::Result<_>>()?)
}

/// Searches some of the blocks below `before`. Gives the matches, and where to go on if there are more.
pub(super) fn search(
    db: &Connection,
    shelf: Shelf,
    id_hash: u32,
    before: Option<BlockId>,
) -> Result<(Vec<BlockId>, Option<BlockId>)> {
    let mut select =
        db.prepare_cached(on_shelf!(shelf, "SELECT id, hashes FROM", "WHERE id < ? ORDER BY id DESC"))?;
    let mut rows = select.query([before.map_or(i64::MAX, key)])?;
    let (mut found, mut last) = (Vec::new(), None);
    for _ in 0..SEARCH_STEP {
        let Some(row) = rows.next()? else { return Ok((found, None)) };
        let id = CommitId(unsigned(row, 0)?);
        let hashes = row.get_ref(1)?.as_blob().unwrap_or_default();
        if hashes.as_chunks().0.contains(&id_hash.to_be_bytes()) {
            found.push(id);
        }
        last = Some(id);
    }
    Ok((found, last))
}

pub(super) fn history_size(db: &Connection) -> Result<u64> {
    Ok(db.prepare_cached("SELECT history_size FROM state")?.query_row([], |row| unsigned(row, 0))?)
}
