//! Finds a record by its object's name.
//!
//! Names are random, so listing each in the `names` table as it came would rewrite one page of that
//! table for every new object. The newest names wait in memory instead, and move to the table in name
//! order, several to a page. After a restart they are read back from the end of `records`.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Mutex;

use rusqlite::{Connection, OptionalExtension, params};

use crate::event::ObjectName;
use crate::store::Result;
use crate::sync::lock;

pub(super) type RowId = i64;

/// How many names gather before they start to move.
const GENERATION: usize = if cfg!(test) { 300 } else { 65_536 };

#[derive(Default)]
struct Unlisted {
    filling: BTreeMap<ObjectName, RowId>,
    moving: BTreeMap<ObjectName, RowId>,
    /// The last row that `moving` covers.
    moving_to: RowId,
    last_row: RowId,
}

/// A name leaves memory only after its commit, so a reader that looks here first never misses one.
pub(super) struct Names(Mutex<Unlisted>);

/// What one commit does to the names.
#[derive(Default)]
pub(super) struct NameChanges {
    created: Vec<(ObjectName, RowId)>,
    deleted: Vec<ObjectName>,
    moved: usize,
    last_row: RowId,
}

impl NameChanges {
    pub(super) fn create(&mut self, name: &ObjectName) -> RowId {
        self.last_row += 1;
        self.created.push((name.clone(), self.last_row));
        self.last_row
    }

    pub(super) fn delete(&mut self, name: &ObjectName) {
        self.deleted.push(name.clone());
    }
}

impl Names {
    pub(super) fn load(db: &Connection) -> Result<Self> {
        let indexed_to: RowId = db.query_row("SELECT indexed_to FROM state", [], |row| row.get(0))?;
        let filling = db
            .prepare("SELECT name, id FROM records WHERE id > ?")?
            .query_map([indexed_to], |row| {
                Ok((ObjectName::from_stored(row.get_ref(0)?.as_str()?), row.get(1)?))
            })?
            .collect::<rusqlite::Result<BTreeMap<_, RowId>>>()?;
        let last_row = filling.values().copied().max().unwrap_or(indexed_to);
        Ok(Self(Mutex::new(Unlisted { filling, last_row, ..Unlisted::default() })))
    }

    pub(super) fn find(&self, db: &Connection, name: &ObjectName) -> Result<Option<RowId>> {
        {
            let unlisted = lock(&self.0);
            if let Some(row) = unlisted.filling.get(name).or_else(|| unlisted.moving.get(name)) {
                return Ok(Some(*row));
            }
        }
        let mut find = db.prepare_cached("SELECT record FROM names WHERE name = ?")?;
        Ok(find.query_row([name.as_str()], |row| row.get(0)).optional()?)
    }

    pub(super) fn list(
        &self,
        db: &Connection,
        prefix: &str,
        after: Option<&ObjectName>,
        limit: usize,
    ) -> Result<Vec<ObjectName>> {
        let start = after.filter(|after| after.as_str() >= prefix).cloned();
        let start = start.unwrap_or_else(|| ObjectName::from_stored(prefix));
        let mut names = Vec::new();
        // Each source may begin with `after` itself.
        let wanted = limit.saturating_add(1);
        {
            let unlisted = lock(&self.0);
            for generation in [&unlisted.filling, &unlisted.moving] {
                let from_start = generation.range((Bound::Included(&start), Bound::Unbounded));
                let matching =
                    from_start.map(|(name, _)| name).take_while(|name| name.as_str().starts_with(prefix));
                names.extend(matching.take(wanted).cloned());
            }
        }
        let mut list = db.prepare_cached("SELECT name FROM names WHERE name >= ? ORDER BY name")?;
        let listed =
            list.query_map([start.as_str()], |row| Ok(ObjectName::from_stored(row.get_ref(0)?.as_str()?)))?;
        for name in listed.take(wanted) {
            let name = name?;
            if !name.as_str().starts_with(prefix) {
                break;
            }
            names.push(name);
        }
        names.retain(|name| Some(name) != after);
        names.sort_unstable();
        names.dedup();
        names.truncate(limit);
        Ok(names)
    }

    pub(super) fn begin(&self) -> NameChanges {
        NameChanges { last_row: lock(&self.0).last_row, ..NameChanges::default() }
    }

    /// Moves two names for each new one, so that a generation is gone before the next is full.
    pub(super) fn write(&self, db: &Connection, changes: &mut NameChanges) -> Result<()> {
        let unlisted = lock(&self.0);
        changes.moved = unlisted.moving.len().min(2 * changes.created.len());
        if changes.moved > 0 {
            let mut insert = db.prepare_cached("INSERT OR REPLACE INTO names VALUES (?, ?)")?;
            for (name, row) in unlisted.moving.iter().take(changes.moved) {
                insert.execute(params![name.as_str(), row])?;
            }
            if changes.moved == unlisted.moving.len() {
                db.prepare_cached("UPDATE state SET indexed_to = ?")?.execute([unlisted.moving_to])?;
            }
        }
        for name in &changes.deleted {
            db.prepare_cached("DELETE FROM names WHERE name = ?")?.execute([name.as_str()])?;
        }
        Ok(())
    }

    pub(super) fn committed(&self, changes: NameChanges) {
        let unlisted = &mut *lock(&self.0);
        for _ in 0..changes.moved {
            unlisted.moving.pop_first();
        }
        for name in &changes.deleted {
            unlisted.filling.remove(name);
            unlisted.moving.remove(name);
        }
        unlisted.filling.extend(changes.created);
        unlisted.last_row = changes.last_row;
        if unlisted.moving.is_empty() && unlisted.filling.len() >= GENERATION {
            unlisted.moving = std::mem::take(&mut unlisted.filling);
            unlisted.moving_to = unlisted.last_row;
        }
    }
}
