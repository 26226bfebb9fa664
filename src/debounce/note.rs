//! What the rules report for history. Events are named by [`Event::arrived`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{BodyRef, Event};
use crate::event::{Collapse, Text};
use crate::time::Timestamp;

/// Stored: variants may be added at the end, and none may change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Note {
    /// An acknowledged event. Unless it is a duplicate, having no destinations means it was filtered.
    Arrived {
        event: Event,
        collapse: Collapse,
        window: Duration,
        max_wait: Duration,
        destinations: Vec<Text>,
        duplicate: bool,
    },
    /// The end of an event at one destination, until it is queued again.
    Settled {
        destination: Text,
        event: Timestamp,
        outcome: Outcome,
    },
    Attempted(AttemptNote),
    /// A replay, a retried dead letter or a notice, with the body that it will send.
    Queued {
        destination: Text,
        event: Timestamp,
        body: BodyRef,
    },
    /// A run's holder vanished, so the delivery waits again.
    LeaseLost {
        destination: Text,
        event: Timestamp,
    },
}

impl Note {
    /// The event that it is about.
    pub(crate) fn event(&self) -> Timestamp {
        match self {
            Self::Arrived { event, .. } => event.arrived,
            Self::Attempted(AttemptNote { event, .. })
            | Self::Settled { event, .. }
            | Self::Queued { event, .. }
            | Self::LeaseLost { event, .. } => *event,
        }
    }

    /// `None` for an arrival.
    pub(crate) fn destination(&self) -> Option<&Text> {
        match self {
            Self::Arrived { .. } => None,
            Self::Attempted(AttemptNote { destination, .. })
            | Self::Settled { destination, .. }
            | Self::Queued { destination, .. }
            | Self::LeaseLost { destination, .. } => Some(destination),
        }
    }

    /// The payload that this note names, if any. Only a retried dead letter's lies in another block.
    pub(crate) fn body(&self) -> Option<BodyRef> {
        match self {
            Self::Arrived { event, .. } => Some(event.body),
            Self::Queued { body, .. } => Some(*body),
            Self::Attempted(attempt) => attempt.sent,
            Self::Settled { .. } | Self::LeaseLost { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Delivered,
    /// A newer event under its key goes in its place.
    Superseded {
        by: Timestamp,
        reason: Reason,
    },
    /// A newer event had already been delivered.
    Stale {
        behind: Timestamp,
        reason: Reason,
    },
    Dead,
    Discarded,
}

/// What showed one event to be older than another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reason {
    Time,
    /// At one time, a creation is first and a deletion last.
    Phase,
    /// A status rank or a trigger time.
    Rank,
    Chain,
    /// Nothing decided, so the later arrival won.
    Arrival,
    /// The object's deletion.
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct AttemptNote {
    pub(crate) destination: Text,
    pub(crate) event: Timestamp,
    /// The sequence of the delivery's first run, from which its id is made.
    pub(crate) delivery: u64,
    pub(crate) sequence: u64,
    pub(crate) attempt: u32,
    pub(crate) collapsed: u32,
    pub(crate) late: bool,
    /// The newest snapshot, run again after a late event.
    pub(crate) rerun: bool,
    pub(crate) started: Timestamp,
    pub(crate) took: Duration,
    pub(crate) ending: super::Ending,
    pub(crate) status: Option<i32>,
    pub(crate) detail: Text,
    /// The body that was sent, where it differs from the event's own.
    pub(crate) sent: Option<BodyRef>,
}
