//! A stored event, and which of two came first.

use std::cmp::Ordering;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{BodyRef, Reason};
use crate::event::{Identity, Origin, Phase, Text, Tie};
use crate::time::Timestamp;

/// A sender's time further ahead than this is not believed: it would make all later events stale.
pub(crate) const CLOCK_TOLERANCE: Duration = Duration::from_secs(5 * 60);

/// An event as records and history hold it. [`Identity`] explains the fields that it shares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Event {
    /// Rises with every event of the object, so it also names the event and is its key's token.
    pub(crate) arrived: Timestamp,
    /// The sender's time, or failing that the arrival.
    pub(crate) time: Timestamp,
    pub(crate) id: Option<Text>,
    pub(crate) event_type: Text,
    pub(crate) phase: Phase,
    pub(crate) tie: Tie,
    pub(crate) snapshot: bool,
    pub(crate) subject: u32,
    pub(crate) changed: Vec<u32>,
    pub(crate) origin: Origin,
    pub(crate) body: BodyRef,
}

/// An event's place in its object's order, as far as it is known without following chains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    time: Timestamp,
    phase: Phase,
    rank: i64,
    /// A delivery that has been tried stays ahead of those that it ties with.
    untried: bool,
    arrived: Timestamp,
}

impl Position {
    pub(super) fn ties_with(&self, other: &Self) -> bool {
        (self.time, self.phase, self.rank, self.untried)
            == (other.time, other.phase, other.rank, other.untried)
    }
}

/// How one event stands to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Precedence {
    Before(Reason),
    After(Reason),
    /// Tied, but a chain through these and other events may decide.
    Chained,
    Undecided,
}

impl Event {
    pub(super) fn new(identity: &Identity, arrived: Timestamp, body: BodyRef) -> Self {
        Self {
            arrived,
            time: identity.time.filter(|&time| time <= arrived + CLOCK_TOLERANCE).unwrap_or(arrived),
            id: identity.id.clone(),
            event_type: identity.event_type.clone(),
            phase: identity.phase,
            tie: identity.tie,
            snapshot: identity.snapshot,
            subject: identity.subject,
            changed: identity.changed.clone(),
            origin: identity.origin,
            body,
        }
    }

    /// A copy for memory and history, which have no use for the changed fields.
    pub(super) fn without_changes(&self) -> Self {
        Self { changed: Vec::new(), id: self.id.clone(), event_type: self.event_type.clone(), ..*self }
    }

    pub(crate) fn position(&self, untried: bool) -> Position {
        let rank = if let Tie::Rank(rank) = self.tie { rank } else { 0 };
        Position { time: self.time, phase: self.phase, rank, untried, arrived: self.arrived }
    }

    pub(super) fn precedence(&self, other: &Self) -> Precedence {
        let by = |ordering, reason| match ordering {
            Ordering::Less => Some(Precedence::Before(reason)),
            Ordering::Greater => Some(Precedence::After(reason)),
            Ordering::Equal => None,
        };
        if let Some(precedence) = by(self.time.cmp(&other.time), Reason::Time) {
            return precedence;
        }
        if self.subject != other.subject || self.arrived == other.arrived {
            return Precedence::Undecided;
        }
        by(self.phase.cmp(&other.phase), Reason::Phase).unwrap_or(match (self.tie, other.tie) {
            (Tie::Rank(ours), Tie::Rank(theirs)) => {
                by(ours.cmp(&theirs), Reason::Rank).unwrap_or(Precedence::Undecided)
            }
            _ if self.chain_name().is_some() && self.chain_name() == other.chain_name() => {
                Precedence::Chained
            }
            _ => Precedence::Undecided,
        })
    }

    /// Tied events can form a chain only if they share this.
    pub(super) fn chain_name(&self) -> Option<(u32, bool)> {
        let by_bodies = self.tie == Tie::Bodies;
        (by_bodies || matches!(self.tie, Tie::Chain { .. })).then_some((self.subject, by_bodies))
    }

    pub(super) fn is_chained_to(&self, other: &Self) -> bool {
        self.precedence(other) == Precedence::Chained
    }

    /// Why this event is older than `other`, if that is plain without following a chain.
    pub(super) fn plainly_before(&self, other: &Self) -> Option<Reason> {
        match self.precedence(other) {
            Precedence::Before(reason) => Some(reason),
            _ => None,
        }
    }
}
