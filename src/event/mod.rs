//! The vocabulary that intake, the debounce rules and destinations share.

mod object_name;
mod payload;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::object_name::ObjectName;
pub use self::payload::Headers;
pub(crate) use self::payload::Payload;
use crate::time::Timestamp;

/// Short text that is cheap to clone.
pub(crate) type Text = smol_str::SmolStr;

/// The hash of ids and field paths. It is stored, so it must never change.
pub(crate) fn stable_hash(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

/// A verified event with everything that is fixed at intake, ready to be committed.
#[derive(Clone, Debug)]
pub(crate) struct Arrival {
    pub(crate) object: ObjectName,
    pub(crate) identity: Identity,
    pub(crate) timing: Timing,
    /// The destinations whose filters it passed. With none, the event is recorded as filtered.
    /// The last may be a family, such as `@endpoints`, which stands for those of its lanes that take it.
    pub(crate) destinations: Vec<Text>,
    pub(crate) payload: Payload,
}

/// What a provider reads from an event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// The sender's id for the event, if it marks duplicates.
    pub(crate) id: Option<Text>,
    pub(crate) event_type: Text,
    /// The sender's time. `None` orders the event by its arrival.
    pub(crate) time: Option<Timestamp>,
    pub(crate) phase: Phase,
    pub(crate) tie: Tie,
    /// Whether the body holds the object's whole state, however the event is collapsed.
    pub(crate) snapshot: bool,
    /// Zero, unless an `object` template gathers several of the sender's resources under one object:
    /// then a hash of the resource's own kind and id. Deletion memory, tie rules and the merging of
    /// old values apply only between events with one subject.
    pub(crate) subject: u32,
    /// Hashes of the leaf paths that the event carries old values for. Empty with `merge_changes` off.
    pub(crate) changed: Vec<u32>,
    pub(crate) origin: Origin,
}

/// Where an event stands in its object's life. At equal times, events run in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Phase {
    Creation,
    #[default]
    Change,
    Deletion,
}

/// What orders two events with equal times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Tie {
    /// Nothing: the later arrival is the newer.
    #[default]
    None,
    /// The higher is the newer: a status rank, or a trigger time in nanoseconds.
    Rank(i64),
    /// Hashes of the states that the event moves between, such as a push's two commits.
    Chain { before: u64, after: u64 },
    /// The bodies decide: an event follows the one whose object holds its old values.
    Bodies,
}

/// How an event came to be here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// The sender sent it.
    #[default]
    Sender,
    /// An operator ran it again.
    Replay,
    /// A reconcile job fetched the object's current state.
    Repair,
    /// It never arrived, and was fetched from the sender's event list.
    Recovery,
    /// Trailhook made it: a test event, an alert or a dead-letter notice.
    Trailhook,
}

impl Origin {
    /// The word for it in headers, logs and the API.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sender => "sender",
            Self::Replay => "replay",
            Self::Repair => "repair",
            Self::Recovery => "recovery",
            Self::Trailhook => "trailhook",
        }
    }
}

/// What one delivery carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Collapse {
    /// The newest event of its type.
    Type,
    /// The newest event of the object, whatever its type.
    Object,
    /// Every event of the burst, up to `max` of them.
    Batch { max: u16 },
    /// Each event.
    Never,
}

/// How an event waits. An event that goes at once has a zero window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timing {
    pub(crate) collapse: Collapse,
    pub(crate) window: Duration,
    pub(crate) max_wait: Duration,
}

impl Timing {
    /// Neither waits nor collapses.
    pub(crate) const AT_ONCE: Self =
        Self { collapse: Collapse::Never, window: Duration::ZERO, max_wait: Duration::ZERO };
}
