//! The store's one partition.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use async_trait::async_trait;
use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, params};

use super::writer::read_record;
use super::{Shared, blocks, due, in_transaction, off_thread, scrub};
use crate::event::{ObjectName, Text};
use crate::store::{
    Block, BlockId, BlockInfo, Commit, CommitOutcome, DueEntry, DueQuery, Head, Order, PageId, Part,
    Partition, Result, Shelf, Stored, newest_first,
};

/// Blocks that one transaction deletes, so that commits get their turns.
const DELETE_STEP: usize = 128;

pub(super) struct Handle {
    shared: Arc<Shared>,
    /// Whether it commits and reads on its caller's thread, through the writer and its warm cache.
    dedicated: bool,
    last_commit: AtomicU64,
}

impl Handle {
    pub(super) fn new(shared: Arc<Shared>, dedicated: bool) -> Self {
        Self { shared, dedicated, last_commit: u64::MAX.into() }
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.dedicated {
            read(&self.shared.database.writer.lock().await.db)
        } else {
            self.shared.read(read).await
        }
    }
}

#[async_trait]
impl Partition for Handle {
    async fn records(&self, objects: &[ObjectName]) -> Result<Vec<Option<Stored>>> {
        let database = &self.shared.database;
        if self.dedicated {
            return database.writer.lock().await.records(&database.names, objects);
        }
        // No transaction: a name in memory may be newer than a snapshot that began before it was found.
        let (database, objects) = (database.clone(), objects.to_vec());
        self.read(move |db| {
            let read = |object| Ok(read_record(db, &database.names, object)?.map(|(_, stored)| stored));
            objects.iter().map(read).collect()
        })
        .await
    }

    async fn pages(&self, pages: &[(ObjectName, PageId)]) -> Result<Vec<Option<Bytes>>> {
        let pages = pages.to_vec();
        self.read(move |db| {
            let mut select = db.prepare_cached("SELECT page FROM pages WHERE object = ? AND id = ?")?;
            let read = |(object, id): &(ObjectName, PageId)| {
                let page = select
                    .query_row(params![object.as_str(), id.cast_signed()], |row| row.get::<_, Vec<u8>>(0));
                Ok(page.optional()?.map(Bytes::from))
            };
            pages.iter().map(read).collect()
        })
        .await
    }

    async fn commit(&self, commit: &Commit) -> Result<CommitOutcome> {
        if self.last_commit.load(Relaxed) == commit.id.0 {
            return Ok(CommitOutcome::Committed);
        }
        let database = &self.shared.database;
        let outcome = if self.dedicated {
            let outcome = database.writer.lock().await.commit(&database.names, &database.heads, commit);
            self.shared.wrote(outcome)?
        } else {
            let (database, commit) = (database.clone(), commit.clone());
            self.shared.write(move |writer| writer.commit(&database.names, &database.heads, &commit)).await?
        };
        if outcome == CommitOutcome::Committed {
            self.last_commit.store(commit.id.0, Relaxed);
        }
        Ok(outcome)
    }

    async fn heads(&self, family: &str, offset: usize, limit: usize) -> Result<Vec<Head>> {
        Ok(self.shared.database.heads.of(family, offset, limit))
    }

    async fn due(&self, queries: &[DueQuery]) -> Result<Vec<Vec<DueEntry>>> {
        let queries = queries.to_vec();
        self.read(move |db| {
            in_transaction(db, |db| queries.iter().map(|query| due::entries(db, query)).collect())
        })
        .await
    }

    async fn families(&self) -> Result<Vec<Text>> {
        Ok(self.shared.database.heads.families())
    }

    async fn names(&self, prefix: &str, after: Option<&ObjectName>, limit: usize) -> Result<Vec<ObjectName>> {
        let (database, prefix, after) = (self.shared.database.clone(), prefix.to_owned(), after.cloned());
        self.read(move |db| database.names.list(db, &prefix, after.as_ref(), limit)).await
    }

    async fn counters(&self) -> Result<Vec<(Text, i64)>> {
        self.read(|db| {
            let mut select = db.prepare_cached("SELECT name, value FROM counters WHERE value != 0")?;
            let counters = select.query_map([], |row| Ok((row.get_ref(0)?.as_str()?.into(), row.get(1)?)))?;
            Ok(counters.collect::<rusqlite::Result<_>>()?)
        })
        .await
    }

    async fn block_parts(&self, ids: &[BlockId], part: Part) -> Result<Vec<Option<Bytes>>> {
        let ids = ids.to_vec();
        self.read(move |db| {
            in_transaction(db, |db| ids.iter().map(|id| blocks::part(db, *id, part)).collect())
        })
        .await
    }

    async fn blocks(
        &self,
        shelf: Shelf,
        from: Option<BlockId>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<BlockInfo>> {
        self.read(move |db| blocks::list(db, shelf, from, order, limit)).await
    }

    async fn find_blocks(&self, id_hash: u32, limit: usize) -> Result<Vec<BlockId>> {
        newest_first(limit, |shelf, before| {
            self.shared.read(move |db| blocks::search(db, shelf, id_hash, before))
        })
        .await
    }

    async fn delete_blocks(&self, ids: &[BlockId]) -> Result<()> {
        for ids in ids.chunks(DELETE_STEP).map(<[_]>::to_vec) {
            self.shared
                .transact(move |db| ids.iter().try_for_each(|id| blocks::delete_unpinned(db, *id)))
                .await?;
        }
        Ok(())
    }

    async fn rewrite_block(&self, block: &Block, expected_size: u64, shelf: Shelf) -> Result<bool> {
        let block = block.clone();
        self.shared.transact(move |db| blocks::rewrite(db, &block, expected_size, shelf)).await
    }

    async fn history_size(&self) -> Result<u64> {
        self.read(blocks::history_size).await
    }

    async fn scrub(&self) -> Result<()> {
        let shared = self.shared.clone();
        off_thread(move || scrub::scrub(&shared)).await
    }
}
