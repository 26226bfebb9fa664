//! The records and pages that a committer saw last. A commit checks each record's version, so a stale
//! one costs a conflict and no more. Pages never change.

use std::time::{Duration, Instant};

use bytes::Bytes;
use quick_cache::Weighter;
use quick_cache::unsync::{Cache, DefaultLifecycle};

use crate::cache::favouring_recent;
use crate::event::ObjectName;
use crate::store::{PageId, Store, Stored, Write};

/// For all partitions together.
const RECORD_BYTES: u64 = 32 << 20;
const PAGE_BYTES: u64 = 16 << 20;
/// What the cache and the allocator add to an item.
const OVERHEAD: u64 = 160;
/// After a conflict, other processes are likely at the same objects, and reading first is cheaper.
const DISTRUST: Duration = Duration::from_secs(1);

type PageKey = (ObjectName, PageId);

#[derive(Clone)]
pub(super) struct BySize;

impl Weighter<ObjectName, Stored> for BySize {
    fn weight(&self, object: &ObjectName, stored: &Stored) -> u64 {
        OVERHEAD + (object.as_str().len() + stored.record.len()) as u64
    }
}

impl Weighter<PageKey, Bytes> for BySize {
    fn weight(&self, _: &PageKey, page: &Bytes) -> u64 {
        OVERHEAD + page.len() as u64
    }
}

type Bounded<K, V> = Cache<K, V, BySize, foldhash::fast::RandomState>;

pub(super) struct Memory {
    records: Bounded<ObjectName, Stored>,
    pub(super) pages: Bounded<PageKey, Bytes>,
    last_conflict: Option<Instant>,
}

impl Memory {
    pub(super) fn new(store: &dyn Store) -> Self {
        let partitions = store.partitions().len() as u64;
        let (records, pages) = (
            favouring_recent(RECORD_BYTES / partitions, 512),
            favouring_recent(PAGE_BYTES / partitions, 8 << 10),
        );
        Self {
            records: Cache::with_options(records, BySize, Default::default(), DefaultLifecycle::default()),
            pages: Cache::with_options(pages, BySize, Default::default(), DefaultLifecycle::default()),
            last_conflict: None,
        }
    }

    pub(super) fn is_trusted(&self) -> bool {
        self.last_conflict.is_none_or(|conflict| conflict.elapsed() > DISTRUST)
    }

    pub(super) fn saw_conflict(&mut self) {
        self.last_conflict = Some(Instant::now());
    }

    /// Takes it out: a record that goes back in counts as new, so the busy ones stay.
    pub(super) fn take_record(&mut self, object: &ObjectName) -> Option<Stored> {
        self.records.remove(object).map(|(_, stored)| stored)
    }

    pub(super) fn keep_record(&mut self, object: ObjectName, stored: Stored) {
        self.records.insert(object, stored);
    }

    pub(super) fn swap_pages(&mut self, committed: &mut Write) {
        for id in committed.dropped_pages.drain(..) {
            self.pages.remove(&(committed.object.clone(), id));
        }
        for (id, page) in committed.new_pages.drain(..) {
            self.pages.insert((committed.object.clone(), id), page);
        }
    }

    pub(super) fn forget_records(&mut self) {
        self.records.clear();
    }
}
