//! Durable storage behind one narrow interface. A store knows no debounce rule: records, pages and
//! blocks are opaque bytes.
//!
//! A store has a fixed number of partitions. An object's record, pages, due entries and history all
//! live in one partition, and a commit is atomic within it.

mod clock;
mod commit;
mod redis;
mod settings;
mod sqlite;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use secrecy::ExposeSecret;

pub(crate) use self::commit::{
    Block, BlockId, Commit, CommitId, CommitOutcome, Conflict, DueChange, PageId, Queue, Stored, Write,
};
pub(crate) use self::settings::Durability;
pub(crate) use self::settings::StoreConfig;
use crate::event::{ObjectName, Text, stable_hash};
use crate::time::Timestamp;

/// The version of everything stored, including the bytes that are opaque here.
pub(crate) const FORMAT: u32 = 1;

/// Why the store could not be opened or used. No message holds a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// It cannot keep the promises, or is not ours to use. The text names the fix.
    #[error("{0}")]
    Refused(String),
    /// It did not answer, or could not write. A commit that fails so may still have been applied.
    #[error("the store is unavailable: {0}")]
    Unavailable(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// Redis is at `maxmemory`, and nothing was written. It still takes commits that only move on what it
    /// holds.
    #[error("Redis is full (OOM); raise its maxmemory, lower `history_max`, or let the backlog drain")]
    Full,
    /// Stored bytes could not be read.
    #[error("the store holds damaged data: {0}")]
    Damaged(String),
}

impl StoreError {
    pub(crate) fn unavailable(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Unavailable(cause.into())
    }
}

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

/// Opens the store, creating it if it is new, and refuses one that cannot keep the promises.
pub(crate) async fn open(config: &StoreConfig) -> Result<Arc<dyn Store>> {
    if config.is_redis() {
        return redis::open(config.location.expose_secret(), config.durability).await;
    }
    sqlite::open(config.location.expose_secret().into(), config.durability).await
}

fn check_format(found: i64) -> Result<()> {
    if found == i64::from(FORMAT) {
        return Ok(());
    }
    Err(StoreError::Refused(format!(
        "the store has format {found}, and this Trailhook reads format {FORMAT}; run the newer Trailhook that \
         wrote it, or set `store` to another place"
    )))
}

/// The newest `limit` matches on both shelves. `search` covers some of a shelf's blocks below an id, and
/// gives its matches and the id to go on from.
async fn newest_first<F>(limit: usize, search: impl Fn(Shelf, Option<BlockId>) -> F) -> Result<Vec<BlockId>>
where
    F: Future<Output = Result<(Vec<BlockId>, Option<BlockId>)>>,
{
    let mut found = Vec::new();
    // In the direction that blocks move, so that none is missed.
    for shelf in [Shelf::History, Shelf::Kept] {
        let (enough, mut before) = (found.len().saturating_add(limit), None);
        loop {
            let (matches, next) = search(shelf, before).await?;
            found.extend(matches);
            before = next;
            if before.is_none() || found.len() >= enough {
                break;
            }
        }
    }
    found.sort_unstable_by(|a, b| b.cmp(a));
    found.dedup();
    found.truncate(limit);
    Ok(found)
}

/// The partition that holds an object.
pub(crate) fn partition_of(object: &ObjectName, partitions: usize) -> usize {
    if partitions == 1 { 0 } else { (stable_hash(object.as_str().as_bytes()) % partitions as u64) as usize }
}

#[async_trait]
pub(crate) trait Store: Send + Sync {
    /// Shared handles, one per partition, for any task.
    fn partitions(&self) -> &[Arc<dyn Partition>];

    /// A handle with its own connection, for the one thread that commits to a partition. Its calls may
    /// block that thread. It reconnects by itself.
    fn dedicated(&self, partition: usize) -> Result<Box<dyn Partition>>;

    /// Whether this process is the only one that can use the store.
    fn is_exclusive(&self) -> bool;

    /// The store's clock, which rules due times and leases on every node. It does no I/O.
    fn now(&self) -> Timestamp;

    /// How long the store's clock has run without a step, as far as this process has seen.
    fn clock_steady_for(&self) -> Duration;

    /// Succeeds if every partition can take writes.
    async fn check(&self) -> Result<()>;

    /// A collection's revision, which rises with each write to it. Zero if it was never written.
    async fn revision(&self, collection: &str) -> Result<u64>;

    /// The documents of a collection whose names start with `prefix`, in name order.
    async fn documents(&self, collection: &str, prefix: &str) -> Result<Vec<Document>>;

    /// The documents of a collection whose version is above `revision`, in any order.
    async fn documents_since(&self, collection: &str, revision: u64) -> Result<Vec<Document>>;

    /// Durably writes a document, or deletes it with `None`, if its version is still `expected`
    /// (zero for absent). Gives its new version, which is the collection's revision, or `None` if the
    /// check failed.
    async fn write_document(
        &self,
        collection: &str,
        name: &str,
        expected: u64,
        value: Option<&[u8]>,
    ) -> Result<Option<u64>>;
}

#[async_trait]
pub(crate) trait Partition: Send + Sync {
    /// The records of these objects, in the same order.
    async fn records(&self, objects: &[ObjectName]) -> Result<Vec<Option<Stored>>>;

    /// Pages never change. One that is absent was dropped by a newer version of its record.
    async fn pages(&self, pages: &[(ObjectName, PageId)]) -> Result<Vec<Option<Bytes>>>;

    /// Applies all of a commit durably, or none of it. After an error, repeating the same commit
    /// before any other is safe: it is applied once, and reported as committed.
    async fn commit(&self, commit: &Commit) -> Result<CommitOutcome>;

    /// The groups of a family that have entries, earliest first, skipping `offset` of them.
    async fn heads(&self, family: &str, offset: usize, limit: usize) -> Result<Vec<Head>>;

    /// For each queue, up to `limit` entries by due time and then name, skipping `offset` of them.
    async fn due(&self, queries: &[DueQuery]) -> Result<Vec<Vec<DueEntry>>>;

    /// Every family that has entries.
    async fn families(&self) -> Result<Vec<Text>>;

    /// Names of objects that start with `prefix` and sort after `after`, in byte order.
    async fn names(&self, prefix: &str, after: Option<&ObjectName>, limit: usize) -> Result<Vec<ObjectName>>;

    /// The sums of all committed counter changes. Counters at zero may be left out.
    async fn counters(&self) -> Result<Vec<(Text, i64)>>;

    /// One part of each block, or `None` where the block is gone.
    async fn block_parts(&self, blocks: &[BlockId], part: Part) -> Result<Vec<Option<Bytes>>>;

    /// Blocks on one shelf, starting after `from` in the direction given.
    async fn blocks(
        &self,
        shelf: Shelf,
        from: Option<BlockId>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<BlockInfo>>;

    /// Blocks that may list this id hash, newest first.
    async fn find_blocks(&self, id_hash: u32, limit: usize) -> Result<Vec<BlockId>>;

    /// Deletes those of these blocks that have no pins, and gives their space back.
    async fn delete_blocks(&self, blocks: &[BlockId]) -> Result<()>;

    /// Replaces a block's parts and puts it on `shelf`, if its size is still `expected_size`. Pins stay.
    async fn rewrite_block(&self, block: &Block, expected_size: u64, shelf: Shelf) -> Result<bool>;

    /// The bytes that blocks on the history shelf take.
    async fn history_size(&self) -> Result<u64>;

    /// Removes what deleted data has left in the store's own files, as far as the store allows.
    async fn scrub(&self) -> Result<()>;
}

/// A small named value outside any partition, such as a pause or a managed endpoint.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Document {
    pub(crate) name: Text,
    pub(crate) version: u64,
    pub(crate) value: Bytes,
}

/// A group's earliest due time.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Head {
    pub(crate) group: Text,
    pub(crate) due: Timestamp,
}

#[derive(Clone, Debug)]
pub(crate) struct DueQuery {
    pub(crate) queue: Queue,
    /// Earlier entries are left out, before `offset` applies.
    pub(crate) from: Option<Timestamp>,
    pub(crate) offset: usize,
    pub(crate) limit: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DueEntry {
    pub(crate) object: ObjectName,
    pub(crate) due: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Notes,
    Bodies,
}

/// Where a block stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shelf {
    /// Within `retention` and `history_max`. Every block starts here.
    History,
    /// Past them, and cut down to what is pending or dead. The store deletes it when its last pin goes.
    Kept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    OldestFirst,
    NewestFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockInfo {
    pub(crate) id: BlockId,
    /// What the block counts toward `history_max`: both parts and the store's overhead for it.
    pub(crate) size: u64,
    pub(crate) pins: u64,
}
