//! What every rule can read and write besides the record.

use bytes::Bytes;

use super::{Base, Effects, Event, Note, Outcome, Place};
use crate::event::{Text, stable_hash};
use crate::store::{CommitId, PageId};
use crate::time::Timestamp;

/// Why a change could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blocked {
    /// The [`Lookup`] has yet to load something, and knows what.
    NotLoaded,
    /// A page could not be decoded.
    Damaged,
}

/// What a record refers to but does not hold.
pub(crate) trait Lookup {
    fn page(&mut self, id: PageId) -> Result<Bytes, Blocked>;

    /// For each event, a bit for every other event whose object holds its old values. An event whose
    /// body has left history is linked to nothing.
    fn follows(&mut self, events: &[&Event]) -> Result<Vec<u32>, Blocked>;

    /// A whole body, if it is recent and at hand.
    fn base(&mut self, _: Place) -> Option<Base> {
        None
    }
}

pub(super) struct Step<'a> {
    pub(super) now: Timestamp,
    pub(super) lookup: &'a mut dyn Lookup,
    pub(super) effects: Effects,
    commit: CommitId,
    pages_written: u64,
}

impl<'a> Step<'a> {
    pub(super) fn new(now: Timestamp, commit: CommitId, lookup: &'a mut dyn Lookup) -> Self {
        Self { now, lookup, effects: Effects::default(), commit, pages_written: 0 }
    }

    pub(super) fn note(&mut self, note: Note) {
        self.effects.notes.push(note);
    }

    pub(super) fn settle(&mut self, destination: &Text, event: &Event, outcome: Outcome) {
        self.note(Note::Settled { destination: destination.clone(), event: event.arrived, outcome });
    }

    pub(super) fn read_page(&mut self, id: PageId) -> Result<Bytes, Blocked> {
        match self.effects.new_pages.iter().find(|(new, _)| *new == id) {
            Some((_, bytes)) => Ok(bytes.clone()),
            None => self.lookup.page(id),
        }
    }

    /// Pages never change, so each gets an id that no other commit will use.
    pub(super) fn write_page(&mut self, bytes: Vec<u8>) -> PageId {
        self.pages_written += 1;
        let seed = u128::from(self.commit.0) << 64 | u128::from(self.pages_written);
        let id = stable_hash(&seed.to_le_bytes()) >> 1;
        self.effects.new_pages.push((id, bytes.into()));
        id
    }

    pub(super) fn drop_page(&mut self, id: PageId) {
        match self.effects.new_pages.iter().position(|(new, _)| *new == id) {
            Some(index) => drop(self.effects.new_pages.swap_remove(index)),
            None => self.effects.dropped_pages.push(id),
        }
    }

    /// Counts an event toward, or out of, the blocks that its body needs.
    pub(super) fn pin(&mut self, event: &Event, by: i64) {
        self.effects.pins.extend(event.body.places().map(|place| (place.block, by)));
    }
}
