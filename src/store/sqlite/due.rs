//! Due entries, clustered by queue and time, and each queue's earliest time, which is kept in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, OptionalExtension};

use crate::event::{ObjectName, Text};
use crate::store::{DueEntry, DueQuery, Head, Queue, Result, StoreError, Write};
use crate::sync::lock;
use crate::time::Timestamp;

/// Never part of UTF-8.
const END: u8 = 0xFF;
const SIGN: u64 = 1 << 63;

fn start_key(key: &mut Vec<u8>, queue: &Queue) {
    key.clear();
    for part in [&queue.family, &queue.group] {
        key.extend_from_slice(part.as_bytes());
        key.push(END);
    }
}

fn time_key(due: Timestamp) -> [u8; 8] {
    (due.micros().cast_unsigned() ^ SIGN).to_be_bytes()
}

fn entry_key<'k>(key: &'k mut Vec<u8>, queue: &Queue, due: Timestamp, object: &ObjectName) -> &'k [u8] {
    start_key(key, queue);
    key.extend_from_slice(&time_key(due));
    key.extend_from_slice(object.as_str().as_bytes());
    key
}

/// Keys below and above all of a queue's entries.
fn bounds(queue: &Queue) -> [Vec<u8>; 2] {
    let mut low = Vec::new();
    start_key(&mut low, queue);
    let high = [&low[..], &[END; 9]].concat();
    [low, high]
}

fn parse_entry(bytes: &[u8]) -> Option<DueEntry> {
    let (time, name) = bytes.split_first_chunk()?;
    let due = Timestamp::from_micros((u64::from_be_bytes(*time) ^ SIGN).cast_signed());
    Some(DueEntry { object: ObjectName::from_stored(str::from_utf8(name).ok()?), due })
}

fn parse_key(key: &[u8]) -> Option<(Queue, DueEntry)> {
    let mut parts = key.splitn(3, |byte| *byte == END);
    let mut text = || str::from_utf8(parts.next()?).ok().map(Text::from);
    let queue = Queue { family: text()?, group: text()? };
    Some((queue, parse_entry(parts.next()?)?))
}

fn damaged() -> StoreError {
    StoreError::Damaged("a due entry cannot be read".into())
}

pub(super) fn entries(db: &Connection, query: &DueQuery) -> Result<Vec<DueEntry>> {
    let [low, high] = bounds(&query.queue);
    let mut start = low.clone();
    start.extend(query.from.into_iter().flat_map(time_key));
    let mut select =
        db.prepare_cached("SELECT entry FROM due WHERE entry > ? AND entry < ? ORDER BY entry")?;
    let mut rows = select.query([&start, &high])?;
    let mut entries = Vec::new();
    let mut to_skip = query.offset;
    while entries.len() < query.limit
        && let Some(row) = rows.next()?
    {
        if to_skip > 0 {
            to_skip -= 1;
            continue;
        }
        let entry = row.get_ref(0)?.as_blob().ok().and_then(|key| parse_entry(key.get(low.len()..)?));
        entries.push(entry.ok_or_else(damaged)?);
    }
    Ok(entries)
}

/// The new earliest time of each queue that a commit touched.
pub(super) type HeadChanges = Vec<(Queue, Option<Timestamp>)>;

pub(super) fn write(db: &Connection, writes: &[Write]) -> Result<HeadChanges> {
    let mut insert = db.prepare_cached("INSERT OR IGNORE INTO due VALUES (?)")?;
    let mut delete = db.prepare_cached("DELETE FROM due WHERE entry = ?")?;
    let mut touched = HashSet::default();
    let mut key = Vec::new();
    for write in writes {
        for change in write.due.iter().filter(|change| change.from != change.to) {
            for (statement, due) in [(&mut delete, change.from), (&mut insert, change.to)] {
                if let Some(due) = due {
                    statement.execute([entry_key(&mut key, &change.queue, due, &write.object)])?;
                }
            }
            touched.insert(&change.queue);
        }
    }
    let head = |queue: &Queue| {
        let first = entries(db, &DueQuery { queue: queue.clone(), from: None, offset: 0, limit: 1 })?;
        Ok((queue.clone(), first.first().map(|entry| entry.due)))
    };
    touched.into_iter().map(head).collect()
}

#[derive(Default)]
struct Family {
    by_group: HashMap<Text, Timestamp>,
    by_time: BTreeSet<(Timestamp, Text)>,
}

#[derive(Default)]
pub(super) struct Heads(Mutex<BTreeMap<Text, Family>>);

impl Heads {
    /// Reads one entry of each queue, however many there are behind it.
    pub(super) fn load(db: &Connection) -> Result<Self> {
        let mut next = db.prepare("SELECT entry FROM due WHERE entry > ? ORDER BY entry LIMIT 1")?;
        let mut found = Vec::new();
        let mut passed = Vec::new();
        while let Some(key) = next.query_row([&passed], |row| row.get::<_, Vec<u8>>(0)).optional()? {
            let (queue, entry) = parse_key(&key).ok_or_else(damaged)?;
            [_, passed] = bounds(&queue);
            found.push((queue, Some(entry.due)));
        }
        let heads = Self::default();
        heads.committed(found);
        Ok(heads)
    }

    pub(super) fn committed(&self, changes: HeadChanges) {
        let mut families = lock(&self.0);
        for (Queue { family: name, group }, due) in changes {
            let family = families.entry(name.clone()).or_default();
            if let Some(old) = family.by_group.remove(&group) {
                family.by_time.remove(&(old, group.clone()));
            }
            if let Some(due) = due {
                family.by_group.insert(group.clone(), due);
                family.by_time.insert((due, group));
            } else if family.by_group.is_empty() {
                families.remove(&name);
            }
        }
    }

    pub(super) fn of(&self, family: &str, offset: usize, limit: usize) -> Vec<Head> {
        let families = lock(&self.0);
        let heads = families.get(family).into_iter().flat_map(|family| &family.by_time);
        heads.skip(offset).take(limit).map(|(due, group)| Head { group: group.clone(), due: *due }).collect()
    }

    pub(super) fn families(&self) -> Vec<Text> {
        lock(&self.0).keys().cloned().collect()
    }
}
