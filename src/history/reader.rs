//! Fetching payloads for deliveries. Events that arrive together come due together, so a block is
//! unpacked once for all of them.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::{Cache, DefaultLifecycle};

use super::Bodies;
use crate::debounce::BodyRef;
use crate::event::Payload;
use crate::store::{BlockId, Part, Partition, Result};

const CACHE_BYTES: u64 = 32 << 20;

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
}

impl BodyReader {
    pub(crate) fn new() -> Self {
        let options = crate::cache::favouring_recent(CACHE_BYTES, 64 << 10);
        Self { cache: Cache::with_options(options, BySize, Default::default(), DefaultLifecycle::default()) }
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
        Ok(self.block(index, partition, body.block).await?.get(body.index))
    }

    /// Drops every copy, as after a purge.
    pub(crate) fn clear(&self) {
        self.cache.clear();
    }
}
