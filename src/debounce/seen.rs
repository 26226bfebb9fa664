//! An object's duplicate markers: a 64-bit hash of each event id.
//!
//! The newest lie in the record. Older ones lie in sorted pages, which merge as they match in size, so
//! there are few to search and each marker is rewritten only a few times.

use std::mem;

use serde::{Deserialize, Serialize};

use super::Blocked;
use super::step::Step;
use crate::event::stable_hash;
use crate::store::PageId;
use crate::time::Timestamp;

const MOST_RECENT: usize = if cfg!(test) { 4 } else { 128 };
/// Pages stop merging here, so that those of a busy object come to expire.
const LARGEST_PAGE: u32 = 64 * 1024;

type Marker = [u8; 8];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Seen {
    recent: Vec<Marker>,
    /// Oldest first.
    pages: Vec<SeenPage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SeenPage {
    id: PageId,
    count: u32,
    written: Timestamp,
}

impl Seen {
    /// Marks an id as seen. False if it already was.
    pub(super) fn insert(&mut self, id: &str, step: &mut Step) -> Result<bool, Blocked> {
        let marker = stable_hash(id.as_bytes()).to_be_bytes();
        // Every page is asked for before any is missed, so that one round loads them all.
        let pages: Vec<_> = self.pages.iter().map(|page| step.read_page(page.id)).collect();
        for page in pages {
            let key = |marker: &Marker| u64::from_be_bytes(*marker);
            if page?.as_chunks().0.binary_search_by_key(&key(&marker), key).is_ok() {
                return Ok(false);
            }
        }
        if self.recent.contains(&marker) {
            return Ok(false);
        }
        self.recent.push(marker);
        if self.recent.len() >= MOST_RECENT {
            self.spill(step)?;
        }
        Ok(true)
    }

    fn spill(&mut self, step: &mut Step) -> Result<(), Blocked> {
        let mut markers = mem::take(&mut self.recent);
        while let Some(page) =
            self.pages.pop_if(|page| page.count as usize <= markers.len() && page.count < LARGEST_PAGE)
        {
            markers.extend_from_slice(step.read_page(page.id)?.as_chunks().0);
            step.drop_page(page.id);
        }
        markers.sort_by_key(|marker| u64::from_be_bytes(*marker));
        let count = markers.len() as u32;
        self.pages.push(SeenPage { id: step.write_page(markers.into_flattened()), count, written: step.now });
        Ok(())
    }

    #[cfg(test)]
    pub(super) fn page_ids(&self) -> impl Iterator<Item = PageId> {
        self.pages.iter().map(|page| page.id)
    }

    pub(super) fn has_pages_before(&self, time: Timestamp) -> bool {
        self.pages.first().is_some_and(|page| page.written < time)
    }

    pub(super) fn forget_pages_before(&mut self, time: Timestamp, step: &mut Step) {
        self.pages.extract_if(.., |page| page.written < time).for_each(|page| step.drop_page(page.id));
    }
}
