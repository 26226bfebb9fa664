//! Where payloads lie in history.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Change;
use crate::store::BlockId;

/// A payload in history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct BodyRef {
    pub(crate) block: BlockId,
    pub(crate) index: u32,
    pub(crate) size: u32,
    /// The earlier body of its object that it is stored as edits to.
    pub(crate) base: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) block: BlockId,
    pub(crate) index: u32,
}

/// A body that is stored whole, so that others may be stored as edits to it.
pub(crate) struct Base {
    pub(crate) place: Place,
    pub(crate) body: Bytes,
}

impl BodyRef {
    /// All that must stay in history for it to be read.
    pub(crate) fn places(self) -> impl Iterator<Item = Place> {
        std::iter::once(self.place()).chain(self.base)
    }

    fn place(self) -> Place {
        Place { block: self.block, index: self.index }
    }
}

impl Change<'_> {
    /// A body that an arriving event is likely to repeat. It is one that a waiting event needs, so it is
    /// pinned already, and trimming cannot take it before this change is committed.
    pub(crate) fn base_for(&mut self, event_type: &str) -> Option<Base> {
        let waiting = self.record.lanes.iter().flat_map(|lane| &lane.keys).map(|entry| &entry.event);
        let body = waiting.max_by_key(|event| (event.event_type == event_type, event.arrived))?.body;
        self.step.lookup.base(body.base.unwrap_or(body.place()))
    }
}
