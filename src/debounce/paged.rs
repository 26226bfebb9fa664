//! An ordered list of deliveries that stays small inside its record however long it grows.
//!
//! The oldest entries lie loose in the record. The rest are spilled into pages, and the references to
//! pages are spilled in turn, so a change costs about the same with ten entries or a million. Pages
//! are sorted within, and may overlap.

use std::mem;

use serde::{Deserialize, Serialize};

use super::step::Step;
use super::{Blocked, Entry, Position, chain};
use crate::store::PageId;
use crate::time::Timestamp;

/// A spill leaves this many events, or references of one height, and starts at twice as many.
pub(super) const LOOSE: usize = if cfg!(test) { 3 } else { 32 };
/// The most events in one page, unless a single batch has more.
const PAGE_WEIGHT: usize = 4 * LOOSE;

/// The part of a list that lies in a record, or in one stored page.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Page {
    /// Oldest first.
    entries: Vec<Entry>,
    refs: Vec<PageRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct PageRef {
    id: PageId,
    /// Zero for a page of entries.
    height: u8,
    count: u64,
    pub(super) first: Position,
    pub(super) last: Position,
    pub(super) earliest_due: Timestamp,
    /// Set by a flush: nothing inside is due later than this.
    due_by: Option<Timestamp>,
}

impl PageRef {
    pub(super) fn spans(&self, position: Position) -> bool {
        (self.first..=self.last).contains(&position)
    }

    /// Takes the page, whose stored form is `bytes`, out of the store.
    fn take(self, bytes: &[u8], step: &mut Step) -> Result<Page, Blocked> {
        let mut page = Page::decode(bytes)?;
        // Otherwise a page could lead back to itself.
        if page.refs.iter().any(|child| child.height >= self.height) {
            return Err(Blocked::Damaged);
        }
        step.drop_page(self.id);
        if let Some(time) = self.due_by {
            page.make_due_by(time);
        }
        // The change counts what lies in the record afterwards.
        page.entries.iter().flat_map(Entry::events).for_each(|event| step.pin(event, -1));
        Ok(page)
    }
}

impl Page {
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Blocked> {
        postcard::from_bytes(bytes).map_err(|_| Blocked::Damaged)
    }

    /// The entries that lie here, oldest first.
    pub(crate) fn loose(&self) -> &[Entry] {
        &self.entries
    }

    /// The pages that hold the other entries.
    pub(crate) fn children(&self) -> impl Iterator<Item = PageId> {
        self.refs.iter().map(|page| page.id)
    }

    /// The first and last position in each of those pages, and its id.
    pub(crate) fn child_spans(&self) -> impl Iterator<Item = (Position, Position, PageId)> {
        self.refs.iter().map(|page| (page.first, page.last, page.id))
    }

    /// Whether a flush at `time` might bring something forward.
    pub(super) fn may_wait_past(&self, time: Timestamp) -> bool {
        self.entries.iter().any(|entry| entry.due > time) || !self.refs.is_empty()
    }

    pub(crate) fn len(&self) -> u64 {
        self.refs.iter().fold(self.entries.len() as u64, |total, page| total.saturating_add(page.count))
    }

    /// The earliest due time, among entries that are surely ahead of `before` if that is given.
    pub(crate) fn earliest_due(&self, before: Option<Position>) -> Option<Timestamp> {
        let counts = |position| before.is_none_or(|before| position < before);
        let loose = self.entries.iter().filter(|entry| counts(entry.position())).map(|entry| entry.due);
        loose.chain(self.refs.iter().filter(|page| counts(page.last)).map(|page| page.earliest_due)).min()
    }

    /// Their order must be left as it is.
    pub(super) fn loose_mut(&mut self) -> &mut [Entry] {
        &mut self.entries
    }

    pub(super) fn insert(&mut self, entry: Entry) {
        let position = entry.position();
        self.entries.insert(self.entries.partition_point(|other| other.position() <= position), entry);
    }

    pub(super) fn remove(&mut self, index: usize) -> Entry {
        self.entries.remove(index)
    }

    pub(super) fn make_due_by(&mut self, time: Timestamp) {
        for entry in &mut self.entries {
            entry.due = entry.due.min(time);
        }
        for page in &mut self.refs {
            page.earliest_due = page.earliest_due.min(time);
            page.due_by = Some(page.due_by.map_or(time, |earlier| earlier.min(time)));
        }
    }

    /// Brings the oldest entry into the record, and as many that tie with it as a chain can order.
    pub(super) fn reveal_front(&mut self, step: &mut Step) -> Result<(), Blocked> {
        loop {
            let front = self.entries.first().map(Entry::position);
            let last_of_chain = self.entries.get(chain::LONGEST - 1).map(Entry::position);
            let has_room = front.zip(last_of_chain).is_none_or(|(front, last)| !last.ties_with(&front));
            let hides_front = |page: &PageRef| {
                front.is_none_or(|front| page.first < front || (has_room && page.first.ties_with(&front)))
            };
            if !self.open(hides_front, step)? {
                return Ok(());
            }
        }
    }

    /// The index of a loose entry that is `wanted`, opening pages that `may_hold` one as needed.
    pub(super) fn find(
        &mut self,
        wanted: impl Fn(&Entry) -> bool,
        may_hold: impl Fn(&PageRef) -> bool,
        step: &mut Step,
    ) -> Result<Option<usize>, Blocked> {
        loop {
            let found = self.entries.iter().position(&wanted);
            if found.is_some() || !self.open(&may_hold, step)? {
                return Ok(found);
            }
        }
    }

    /// Moves the contents of the oldest `wanted` page into the record, if there is one.
    fn open(&mut self, wanted: impl Fn(&PageRef) -> bool, step: &mut Step) -> Result<bool, Blocked> {
        let oldest =
            (0..self.refs.len()).filter(|&at| wanted(&self.refs[at])).min_by_key(|&at| self.refs[at].first);
        let Some(index) = oldest else { return Ok(false) };
        let reference = self.refs.remove(index);
        let bytes = step.read_page(reference.id)?;
        let mut page = reference.take(&bytes, step)?;
        self.entries.append(&mut page.entries);
        self.entries.sort_by_key(Entry::position);
        self.refs.append(&mut page.refs);
        Ok(true)
    }

    /// Drops every page. Each level is asked for whole, so that few rounds load them all.
    pub(super) fn drop_pages(&mut self, step: &mut Step) -> Result<(), Blocked> {
        while !self.refs.is_empty() {
            let level: Vec<_> = self.refs.drain(..).map(|page| (step.read_page(page.id), page)).collect();
            for (bytes, reference) in level {
                self.refs.append(&mut reference.take(&bytes?, step)?.refs);
            }
        }
        Ok(())
    }

    /// Moves the newest entries and references out, where there are too many.
    pub(super) fn spill(&mut self, step: &mut Step) {
        if self.entries.len() > 1 && weight(&self.entries) > 2 * LOOSE {
            let mut rest = self.entries.split_off(count_within(&self.entries, LOOSE));
            while !rest.is_empty() {
                let later = rest.split_off(count_within(&rest, PAGE_WEIGHT));
                self.write(Self { entries: mem::replace(&mut rest, later), refs: Vec::new() }, 0, step);
            }
        }
        for height in 0..u8::MAX {
            if self.refs.iter().filter(|page| page.height >= height).count() <= 2 * LOOSE {
                break;
            }
            let mut level: Vec<_> = self.refs.extract_if(.., |page| page.height == height).collect();
            level.sort_by_key(|page| page.first);
            while level.len() > 2 * LOOSE {
                let refs = level.split_off(level.len() - LOOSE);
                self.write(Self { entries: Vec::new(), refs }, height + 1, step);
            }
            self.refs.append(&mut level);
        }
    }

    fn write(&mut self, page: Self, height: u8, step: &mut Step) {
        let positions = || {
            let of_refs = page.refs.iter().flat_map(|page| [page.first, page.last]);
            page.entries.iter().map(Entry::position).chain(of_refs)
        };
        let (Some(first), Some(last), Some(earliest_due)) =
            (positions().min(), positions().max(), page.earliest_due(None))
        else {
            return;
        };
        page.entries.iter().flat_map(Entry::events).for_each(|event| step.pin(event, 1));
        let id = step.write_page(super::record::encode(&page));
        self.refs.push(PageRef { id, height, count: page.len(), first, last, earliest_due, due_by: None });
    }
}

fn weight(entries: &[Entry]) -> usize {
    entries.iter().map(Entry::weight).sum()
}

/// How many leading entries fit in `limit`, and at least one.
fn count_within(entries: &[Entry], limit: usize) -> usize {
    let totals = entries.iter().scan(0, |total, entry| {
        *total += entry.weight();
        Some(*total)
    });
    totals.take_while(|&total| total <= limit).count().max(1)
}
