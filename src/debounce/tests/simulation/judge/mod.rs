//! The eight promises, stated again over plain lists. The judge knows the sender's truth, and sees
//! only inputs, answers, notes and what the store indexes.

/// Gives up with a verdict against the numbered promise, unless the condition holds.
macro_rules! promise {
    ($number:expr, $holds:expr, $($how:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(Broken { promise: $number, how: format!($($how)+) });
        }
    };
}

mod ledger;
mod outcomes;
mod runs;
mod truth;

use std::collections::BTreeMap;
use std::rc::Rc;

use self::ledger::{Ledger, Owed};
use self::truth::Known;
use super::input::{Answer, Destination, Exchange, Input};
use super::sender::DESTINATIONS;
use crate::debounce::tests::rig::Rig;
use crate::debounce::tests::scene::Sent;
use crate::debounce::{Accepted, BodyRef, Note, Outcome};
use crate::event::Text;
use crate::time::Timestamp;

#[derive(Debug)]
pub(super) struct Broken {
    pub(super) promise: u8,
    pub(super) how: String,
}

pub(super) type Verdict<T = ()> = Result<T, Broken>;

#[derive(Default)]
pub(super) struct Judge {
    uniform: bool,
    ledgers: BTreeMap<Destination, Ledger>,
    events: BTreeMap<Timestamp, Rc<Known>>,
    /// When each event id was first seen.
    seen: BTreeMap<Text, Timestamp>,
    /// Ids from before this may have been forgotten.
    cutoff: Timestamp,
    last_note: Timestamp,
    sequence: u64,
}

/// A note's destination and event, if it has them.
fn about(note: &Note) -> Option<(&str, Timestamp)> {
    match note {
        Note::Arrived { .. } => None,
        Note::Attempted(attempt) => Some((&attempt.destination, attempt.event)),
        Note::Settled { destination, event, .. }
        | Note::Queued { destination, event, .. }
        | Note::LeaseLost { destination, event } => Some((destination, *event)),
    }
}

impl Judge {
    pub(super) fn new(uniform: bool) -> Self {
        let mut judge = Self { uniform, ..Self::default() };
        judge.forget();
        judge
    }

    fn forget(&mut self) {
        self.ledgers = DESTINATIONS.map(|name| (name, Ledger::new(self.uniform))).into();
        self.seen.clear();
    }

    pub(super) fn hear(&mut self, exchange: &Exchange, rig: &Rig) -> Verdict {
        let Exchange { input, answer, notes } = exchange;
        let mut arrival = None;
        match (input, answer) {
            (Input::Arrive(sent, body), &Answer::Accepted(accepted)) => {
                arrival = self.acknowledged(sent, *body, accepted, notes, rig.now)?;
            }
            (Input::Claim(..), Answer::Claimed(Some(claim))) => {
                promise!(4, claim.sequence > self.sequence, "the sequence did not rise");
                self.sequence = claim.sequence;
            }
            (Input::Expire(cutoff), _) => self.expired(*cutoff, rig)?,
            (Input::Erase, _) => self.forget(),
            _ => {}
        }
        if !notes.is_empty() {
            self.last_note = rig.now;
        }
        for (&name, ledger) in &mut self.ledgers {
            let notes: Vec<_> =
                notes.iter().filter(|note| about(note).is_some_and(|(at, _)| at == name)).collect();
            ledger.now = rig.now;
            match (input, answer, &arrival) {
                (.., Some(event)) if event.sent.destinations.iter().any(|passed| passed == name) => {
                    ledger.arrived(event, &notes)?;
                }
                (&Input::Claim(at, lease), Answer::Claimed(claim), _) if at == name => {
                    ledger.claimed(claim.as_deref(), lease, &notes, rig)?;
                }
                (&Input::Renew(at, sequence, until), &Answer::Renewed(renewed), _) if at == name => {
                    ledger.renewed(sequence, until, renewed)?;
                }
                (&Input::Finish(at, sequence, ending), &Answer::Finished(finished), _) if at == name => {
                    ledger.finished(sequence, ending, finished, &notes)?;
                }
                (Input::Recover, ..) => ledger.recovered(&notes)?,
                (Input::Flush(at), ..) if at.is_none_or(|at| at == name) => {
                    ledger.waiting.iter_mut().for_each(|owed| owed.due = owed.due.min(rig.now));
                }
                (Input::Replay { destination, event, force, .. }, &Answer::Replayed(replayed), _)
                    if *destination == name =>
                {
                    ledger.replayed(&self.events[&event.arrived], *force, replayed, &notes)?;
                }
                (Input::Revive { destination, letters, force }, ..) if *destination == name => {
                    ledger.revived(letters.len(), *force, &notes)?;
                }
                (Input::Discard(at, letters), ..) if *at == name => {
                    ledger.discarded(letters.len(), &notes)?
                }
                (Input::Abandon(at), ..) if *at == name => ledger.abandoned(&notes)?,
                _ => {
                    promise!(2, notes.is_empty(), "{name} was touched by what does not concern it");
                }
            }
        }
        Ok(())
    }

    /// Gives the event, unless it is a duplicate.
    fn acknowledged(
        &mut self,
        sent: &Sent,
        body: BodyRef,
        accepted: Accepted,
        notes: &[Note],
        now: Timestamp,
    ) -> Verdict<Option<Rc<Known>>> {
        let Some(Note::Arrived { event, duplicate, .. }) = notes.first() else {
            return Err(Broken { promise: 1, how: "an acknowledged event left no note".into() });
        };
        promise!(1, event.body == body && event.arrived >= now, "the note is not this event's");
        let first_seen = sent.identity.id.as_ref().and_then(|id| self.seen.get(id));
        promise!(1, !duplicate || first_seen.is_some(), "a new event was called a duplicate");
        promise!(1, *duplicate || first_seen.is_none_or(|&at| at < self.cutoff), "an id was forgotten");
        let is_stale = |note: &&Note| matches!(note, Note::Settled { outcome: Outcome::Stale { .. }, .. });
        let expected = match sent.destinations.len() {
            _ if *duplicate => Accepted::Duplicate,
            0 => Accepted::Filtered,
            all if notes.iter().filter(is_stale).count() == all => Accepted::Stale,
            _ => Accepted::Queued,
        };
        promise!(2, accepted == expected, "answered {accepted:?} for {expected:?}");
        if *duplicate {
            return Ok(None);
        }
        self.seen.extend(sent.identity.id.clone().map(|id| (id, now)));
        let known = Known::new(sent, event.arrived, body);
        promise!(1, self.events.insert(known.stamp, known.clone()).is_none(), "two events share a token");
        Ok(Some(known))
    }

    fn expired(&mut self, cutoff: Timestamp, rig: &Rig) -> Verdict {
        self.cutoff = self.cutoff.max(cutoff);
        if rig.stored.is_none() && !self.seen.is_empty() {
            promise!(5, self.last_note < cutoff, "memory was dropped within retention");
        }
        if rig.stored.is_none() {
            let is_clear = |ledger: &Ledger| ledger.unsettled().all(Owed::is_optional);
            promise!(2, self.ledgers.values().all(is_clear), "something pending or dead expired");
            self.forget();
        }
        Ok(())
    }

    pub(super) fn inspect_indexes(&mut self, rig: &Rig) -> Verdict {
        let lease_end = self.ledgers.values().filter_map(|ledger| Some(ledger.run.as_ref()?.until)).min();
        promise!(4, rig.lease_end == lease_end, "the lease index is wrong");
        self.ledgers.iter_mut().try_for_each(|(name, ledger)| ledger.inspect_index(rig.lane(name)))
    }

    pub(super) fn is_unsettled(&self, destination: Destination, stamp: Timestamp) -> bool {
        self.ledgers[destination].unsettled().any(|owed| owed.holds(stamp))
    }

    pub(super) fn all_is_settled(&self) -> Verdict {
        for ledger in self.ledgers.values() {
            promise!(2, ledger.run.is_none() && ledger.waiting.is_empty(), "an event never ran");
        }
        Ok(())
    }
}
