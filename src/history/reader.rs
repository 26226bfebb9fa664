//! Fetching payloads for deliveries. A block that this process has just written is still at hand. Any
//! other is unpacked once for all its events, since those that arrive together come due together.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::sync::{Cache, DefaultLifecycle};

use super::{Bodies, BodyWriter};
use crate::debounce::{Base, BodyRef, Place};
use crate::event::Payload;
use crate::store::{BlockId, Part, Partition, Result};

const CACHE_BYTES: u64 = 32 << 20;
/// A block with more would push out many others, and is left to be read when it is due.
const LARGEST_REMEMBERED: usize = 4 << 20;

type Key = (usize, BlockId);

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Arc<Bodies>> for BySize {
    fn weight(&self, _: &Key, bodies: &Arc<Bodies>) -> u64 {
        256 + bodies.size() as u64
    }
}

pub(crate) struct BodyReader {
    cache: Cache<Key, Arc<Bodies>, BySize, foldhash::fast::RandomState>,
    clearings: AtomicU64,
}

impl BodyReader {
    pub(crate) fn new() -> Self {
        let options = crate::cache::favouring_recent(CACHE_BYTES, 64 << 10);
        let cache = Cache::with_options(options, BySize, Default::default(), DefaultLifecycle::default());
        Self { cache, clearings: AtomicU64::new(0) }
    }

    /// A block's bodies, through a handle on the partition with this index. A block that is gone has none.
    pub(crate) async fn block(
        &self,
        index: usize,
        partition: &dyn Partition,
        id: BlockId,
    ) -> Result<Arc<Bodies>> {
        match self.cache.get_value_or_guard_async(&(index, id)).await {
            Ok(bodies) => Ok(bodies),
            Err(place) => {
                let Some(packed) = partition.block_parts(&[id], Part::Bodies).await?.pop().flatten() else {
                    return Ok(Arc::default());
                };
                let bodies = Arc::new(Bodies::decode(&packed)?);
                let _ = place.insert(bodies.clone());
                Ok(bodies)
            }
        }
    }

    /// `None` if the payload has left history.
    pub(crate) async fn payload(
        &self,
        index: usize,
        partition: &dyn Partition,
        body: BodyRef,
    ) -> Result<Option<Payload>> {
        let bodies = self.block(index, partition, body.block).await?;
        let bases = match body.base {
            Some(base) => Some(self.block(index, partition, base.block).await?),
            None => None,
        };
        bodies.payload(body.index, bases.as_deref())
    }

    /// A whole body, if its block is at hand.
    pub(crate) fn base(&self, index: usize, place: Place) -> Option<Base> {
        self.cache.get(&(index, place.block))?.base(place)
    }

    /// How often it has been cleared.
    pub(crate) fn clearings(&self) -> u64 {
        self.clearings.load(SeqCst)
    }

    /// Keeps the bodies of a block that has been committed, unless a purge may have reached the block
    /// already. `clearings` is from before the commit.
    pub(crate) fn remember(&self, index: usize, written: &BodyWriter, clearings: u64) {
        if (1..=LARGEST_REMEMBERED).contains(&written.bytes().len())
            && let Ok(bodies) = Bodies::from_raw(Bytes::copy_from_slice(written.bytes()))
        {
            self.cache.insert((index, written.block()), Arc::new(bodies));
            if self.clearings() != clearings {
                self.cache.remove(&(index, written.block()));
            }
        }
    }

    /// Drops every copy, as after a purge.
    pub(crate) fn clear(&self) {
        self.clearings.fetch_add(1, SeqCst);
        self.cache.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::CommitId;

    #[test]
    fn a_block_whose_commit_a_purge_overtook_is_not_remembered() {
        let (reader, mut written) = (BodyReader::new(), BodyWriter::default());
        written.begin(CommitId(1));
        written.put(&Payload::default());
        let is_at_hand = || reader.base(0, Place { block: CommitId(1), index: 0 }).is_some();
        let before = reader.clearings();
        reader.remember(0, &written, before);
        assert!(is_at_hand());
        reader.clear();
        reader.remember(0, &written, before);
        assert!(!is_at_hand());
    }
}
