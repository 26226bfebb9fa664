//! All that is stored about one object.

use serde::{Deserialize, Serialize};

use super::seen::Seen;
use super::{Blocked, Entry, Lane};
use crate::event::Text;
use crate::store::BlockId;
use crate::time::Timestamp;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(super) last_arrival: Timestamp,
    /// The last change that left a note. The record is kept for `retention` after it.
    pub(crate) touched: Timestamp,
    /// Of the latest run, at any destination.
    pub(super) sequence: u64,
    /// The newest block with notes on this object. Each such block names the one before it.
    pub(crate) last_block: BlockId,
    pub(super) seen: Seen,
    pub(crate) lanes: Vec<Lane>,
}

impl Record {
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Blocked> {
        postcard::from_bytes(bytes).map_err(|_| Blocked::Damaged)
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    pub(crate) fn lane(&self, destination: &str) -> Option<&Lane> {
        self.lanes.iter().find(|lane| lane.destination == destination)
    }

    /// The bodies in `block` that its deliveries need, leaving out those that lie in pages.
    pub(crate) fn bodies_needed_in(&self, block: BlockId) -> impl Iterator<Item = u32> {
        let events = self.lanes.iter().flat_map(Lane::loose).flat_map(Entry::events);
        let places = events.flat_map(|event| event.body.places());
        places.filter(move |place| place.block == block).map(|place| place.index)
    }

    /// When the first of its leases ends.
    pub(crate) fn lease_end(&self) -> Option<Timestamp> {
        self.lanes.iter().filter_map(|lane| Some(lane.run.as_ref()?.lease.until)).min()
    }

    /// Whether a sweep that forgets what is older than `cutoff` would change it.
    pub(crate) fn has_expired_parts(&self, cutoff: Timestamp) -> bool {
        self.is_expired(cutoff) || self.seen.has_pages_before(cutoff)
    }

    pub(super) fn is_expired(&self, cutoff: Timestamp) -> bool {
        self.touched < cutoff && self.lanes.iter().all(|lane| lane.pending() == 0 && lane.dead.len() == 0)
    }

    pub(super) fn lane_mut(&mut self, destination: &str) -> Option<&mut Lane> {
        self.lanes.iter_mut().find(|lane| lane.destination == destination)
    }

    pub(super) fn lane_or_new(&mut self, destination: &Text) -> &mut Lane {
        let index =
            self.lanes.iter().position(|lane| lane.destination == *destination).unwrap_or_else(|| {
                self.lanes.reserve_exact(1);
                self.lanes.push(Lane::new(destination.clone()));
                self.lanes.len() - 1
            });
        &mut self.lanes[index]
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::serialize_with_flavor(value, Vec::with_capacity(256))
        .expect("plain data always fits in a growing buffer")
}
