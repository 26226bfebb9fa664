//! Answers the rules' questions from what is loaded, and lists what is not.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::memory::Memory;
use crate::config::Config;
use crate::debounce::{Base, Blocked, Event, Lookup, Place};
use crate::engine::shared::Shared;
use crate::event::ObjectName;
use crate::history::{self, Bodies, BodyReader};
use crate::store::{self, BlockId, PageId, Partition, StoreError};
use crate::time::Timestamp;

/// What one commit has had to load. It is held here, as a cache may drop it before it is used.
#[derive(Default)]
pub(super) struct Loaded {
    /// `None` for a page that the store no longer has.
    pages: HashMap<(ObjectName, PageId), Option<Bytes>>,
    blocks: HashMap<BlockId, Arc<Bodies>>,
    wanted_pages: HashSet<(ObjectName, PageId)>,
    wanted_blocks: HashSet<BlockId>,
}

impl Loaded {
    pub(super) async fn load_wanted(
        &mut self,
        shared: &Shared,
        index: usize,
        partition: &dyn Partition,
        memory: &mut Memory,
    ) -> store::Result<()> {
        let wanted: Vec<_> = self.wanted_pages.drain().collect();
        if !wanted.is_empty() {
            for (key, page) in wanted.iter().zip(partition.pages(&wanted).await?) {
                page.iter().for_each(|page| memory.pages.insert(key.clone(), page.clone()));
                self.pages.insert(key.clone(), page);
            }
        }
        for block in std::mem::take(&mut self.wanted_blocks) {
            let bodies = match shared.bodies.block(index, partition, block).await {
                // It decides no tie, and its delivery will report it.
                Err(StoreError::Damaged(_)) => Arc::default(),
                bodies => bodies?,
            };
            self.blocks.insert(block, bodies);
        }
        Ok(())
    }
}

pub(super) struct ObjectLookup<'a> {
    pub(super) object: &'a ObjectName,
    pub(super) config: &'a Config,
    pub(super) now: Timestamp,
    pub(super) partition: usize,
    pub(super) memory: &'a Memory,
    pub(super) bodies: &'a BodyReader,
    pub(super) loaded: &'a mut Loaded,
}

impl Lookup for ObjectLookup<'_> {
    fn page(&mut self, id: PageId) -> Result<Bytes, Blocked> {
        let key = (self.object.clone(), id);
        if let Some(page) = self.memory.pages.get(&key) {
            return Ok(page.clone());
        }
        match self.loaded.pages.get(&key) {
            Some(page) => page.clone().ok_or(Blocked::Damaged),
            None => {
                self.loaded.wanted_pages.insert(key);
                Err(Blocked::NotLoaded)
            }
        }
    }

    fn follows(&mut self, events: &[&Event]) -> Result<Vec<u32>, Blocked> {
        let Some(source) = self.config.sources.get(&*self.object.source()) else {
            return Ok(vec![0; events.len()]);
        };
        let Loaded { blocks, wanted_blocks, .. } = &mut *self.loaded;
        let places = || events.iter().flat_map(|event| event.body.places());
        let absent = || places().map(|place| place.block).filter(|block| !blocks.contains_key(block));
        if absent().next().is_some() {
            wanted_blocks.extend(absent());
            return Err(Blocked::NotLoaded);
        }
        let payload = |&&Event { body, .. }| {
            let bases = body.base.and_then(|base| blocks.get(&base.block));
            blocks.get(&body.block)?.payload(body.index, bases.map(Arc::as_ref)).ok()?
        };
        Ok(source.follows(&events.iter().map(|event| payload(event).unwrap_or_default()).collect::<Vec<_>>()))
    }

    fn base(&mut self, place: Place) -> Option<Base> {
        let is_recent = self.now.since(place.block.time()) <= history::base_reach(self.config.retention);
        is_recent.then(|| self.bodies.base(self.partition, place))?
    }
}
