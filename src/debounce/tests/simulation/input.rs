//! Everything that can be asked of the rules, and what they answer.

use crate::debounce::tests::scene::{Sent, report};
use crate::debounce::{
    Accepted, Blocked, BodyRef, Change, Claim, Ending, Event, Finished, Lease, Note, Position, Replayed,
};
use crate::event::Collapse;
use crate::time::Timestamp;

pub(super) type Destination = &'static str;

#[derive(Clone, Debug)]
pub(super) enum Input {
    Arrive(Sent, BodyRef),
    Claim(Destination, Lease),
    Renew(Destination, u64, Timestamp),
    Finish(Destination, u64, Ending),
    /// Takes back every run whose lease has ended.
    Recover,
    Flush(Option<Destination>),
    Replay {
        destination: Destination,
        event: Event,
        collapse: Collapse,
        force: bool,
    },
    Revive {
        destination: Destination,
        letters: Vec<Position>,
        force: bool,
    },
    Discard(Destination, Vec<Position>),
    Abandon(Destination),
    Expire(Timestamp),
    Erase,
}

#[derive(Clone, Debug)]
pub(super) enum Answer {
    Accepted(Accepted),
    Claimed(Option<Box<Claim>>),
    Renewed(bool),
    Finished(Finished),
    Replayed(Replayed),
    Done,
}

/// An input, with the answer and the notes that it led to.
#[derive(Debug)]
pub(super) struct Exchange {
    pub(super) input: Input,
    pub(super) answer: Answer,
    pub(super) notes: Vec<Note>,
}

/// What some world must reach, as it appears in the debug text of an answer or a note.
pub(super) const LANDMARKS: [&str; 21] = [
    "Duplicate",
    "Filtered",
    "Stale {",
    "reason: Time",
    "reason: Phase",
    "reason: Rank",
    "reason: Chain",
    "reason: Arrival",
    "reason: Deleted",
    "late: true",
    "rerun: true",
    "undecided: true",
    "attempt: 5",
    "Postponed",
    "Skipped",
    "LeaseLost",
    "Ignored",
    "DeadLetter",
    "Discarded",
    "AlreadyPending",
    "Outdated",
];

impl Input {
    pub(super) fn apply(&self, change: &mut Change) -> Result<Answer, Blocked> {
        let now = change.step.now;
        match self {
            Self::Arrive(sent, body) => {
                return change
                    .arrive(&sent.identity, sent.timing, &sent.destinations, *body)
                    .map(Answer::Accepted);
            }
            Self::Claim(destination, lease) => {
                return change.claim(destination, *lease).map(|claim| Answer::Claimed(claim.map(Box::new)));
            }
            Self::Renew(destination, sequence, until) => {
                return Ok(Answer::Renewed(change.renew(destination, *sequence, *until)));
            }
            Self::Finish(destination, sequence, ending) => {
                return Ok(Answer::Finished(change.finish(destination, &report(*sequence, *ending), None)));
            }
            Self::Replay { destination, event, collapse, force } => {
                return change
                    .replay(&(*destination).into(), event.clone(), *collapse, *force)
                    .map(Answer::Replayed);
            }
            Self::Recover => change.recover(|_, run| run.lease.until <= now),
            Self::Flush(destination) => change.flush(*destination),
            Self::Revive { destination, letters, force } => {
                _ = change.revive(destination, letters, *force)?
            }
            Self::Discard(destination, letters) => _ = change.discard(destination, letters)?,
            Self::Abandon(destination) => change.abandon(destination)?,
            Self::Expire(cutoff) => change.expire(*cutoff)?,
            Self::Erase => change.erase()?,
        }
        Ok(Answer::Done)
    }
}
