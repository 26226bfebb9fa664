//! What one destination is owed, and by when.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::truth::{Events, Known};
use super::{Broken, Verdict};
use crate::debounce::tests::rig::Indexed;
use crate::debounce::{BodyRef, Note, Outcome};
use crate::event::{Collapse, Text};
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// Later events may join it.
    Burst,
    Fixed,
    Forced,
    Rerun,
    /// A rerun of what is, or may be, no longer the newest. It may be dropped without a word.
    NeedlessRerun,
}

/// One delivery.
#[derive(Clone)]
pub(super) struct Owed {
    pub(super) kind: Kind,
    /// Its events that have no outcome yet.
    pub(super) live: Events,
    /// Those that it has superseded.
    pub(super) merged: Events,
    pub(super) types: BTreeSet<Text>,
    opened: Timestamp,
    pub(super) due: Timestamp,
    /// Its id, once it has been tried.
    pub(super) delivery: Option<u64>,
    pub(super) failures: u32,
}

impl Owed {
    pub(super) fn new(kind: Kind, event: &Rc<Known>, now: Timestamp) -> Self {
        let (live, types) = (vec![event.clone()], [event.sent.identity.event_type.clone()].into());
        Self { kind, live, merged: Vec::new(), types, opened: now, due: now, delivery: None, failures: 0 }
    }

    pub(super) fn holds(&self, stamp: Timestamp) -> bool {
        self.live.iter().any(|event| event.stamp == stamp)
    }

    pub(super) fn is_optional(&self) -> bool {
        self.kind == Kind::NeedlessRerun
    }

    pub(super) fn is_rerun(&self) -> bool {
        self.kind == Kind::Rerun || self.is_optional()
    }

    pub(super) fn may_be_passed(&self) -> bool {
        self.failures >= 3
    }

    pub(super) fn time(&self) -> Option<Timestamp> {
        self.live.iter().map(|event| event.time).max()
    }

    pub(super) fn gathers(&self, event: &Known) -> bool {
        let ours = &self.live[0];
        self.kind == Kind::Burst && (ours.shares_key(event) || (ours.is_batched() && event.is_batched()))
    }

    fn take_in(&mut self, other: Self) {
        self.live.extend(other.live);
        self.merged.extend(other.merged);
        self.types.extend(other.types);
    }
}

pub(super) struct Running {
    pub(super) owed: Owed,
    pub(super) last: Delivered,
    pub(super) sequence: u64,
    pub(super) until: Timestamp,
    pub(super) behind: bool,
}

/// An event, and the copy of its body that was sent.
pub(super) type Delivered = (Rc<Known>, BodyRef);

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) now: Timestamp,
    pub(super) uniform: bool,
    pub(super) waiting: Vec<Owed>,
    pub(super) run: Option<Running>,
    pub(super) dead: Vec<Owed>,
    pub(super) delivered: Events,
    /// The last event of each delivery, in the order that they were made.
    pub(super) deliveries: Vec<Delivered>,
    pub(super) newest: Option<Delivered>,
    /// Since then, a newer snapshot's run has ended without a result.
    pub(super) newest_is_in_doubt: bool,
    pub(super) admitted: Events,
    pub(super) tie_losers: Events,
}

impl Ledger {
    pub(super) fn new(uniform: bool) -> Self {
        Self { uniform, ..Self::default() }
    }

    pub(super) fn pending(&self) -> impl Iterator<Item = &Owed> {
        self.waiting.iter().chain(self.run.iter().map(|run| &run.owed))
    }

    pub(super) fn unsettled(&self) -> impl Iterator<Item = &Owed> {
        self.pending().chain(&self.dead)
    }

    /// Where subjects or tie rules are mixed, a third event may tie with both and so hide their order.
    pub(super) fn is_surely_older(&self, event: &Known, other: &Known) -> bool {
        event.time < other.time || (self.uniform && event.is_older(other))
    }

    /// Fails if what has been delivered makes the event stale.
    pub(super) fn must_be_fresh(&self, event: &Known) -> Verdict {
        for delivered in &self.delivered {
            let rolls_back = event.shares_key(delivered) && self.is_surely_older(event, delivered);
            promise!(5, !rolls_back, "{} would roll {} back", event.label(), delivered.label());
            promise!(6, !event.is_undone_by(delivered), "{} would undo a deletion", event.label());
        }
        Ok(())
    }

    pub(super) fn arrived(&mut self, event: &Rc<Known>, notes: &[&Note]) -> Verdict {
        let (now, timing) = (self.now, event.sent.timing);
        self.admitted.push(event.clone());
        let burst = self.waiting.iter().position(|owed| owed.gathers(event));
        let is_in_untried_burst = |stamp| {
            burst.is_some_and(|at| self.waiting[at].delivery.is_none() && self.waiting[at].holds(stamp))
        };
        let is_turned_away = matches!(notes, [Note::Settled { event: settled, outcome, .. }]
            if *settled == event.stamp && !matches!(*outcome, Outcome::Superseded { by, .. } if is_in_untried_burst(by)));
        let kind =
            if timing.collapse == Collapse::Never || is_turned_away { Kind::Fixed } else { Kind::Burst };
        let mut owed = Owed::new(kind, event, now);
        if !is_turned_away {
            self.must_be_fresh(event)?;
            let restarts =
                |owed: &Owed| owed.delivery.is_some() && owed.gathers(event) && event.is_older(&owed.live[0]);
            promise!(5, !self.pending().any(restarts), "an older event restarted a delivery");
            if let Some(burst) = burst.map(|index| self.waiting.remove(index)) {
                owed.opened = if burst.delivery.is_some() { now } else { burst.opened };
                owed.take_in(burst);
            }
        }
        owed.due = (now + timing.window).min(owed.opened + timing.max_wait);
        if matches!(timing.collapse, Collapse::Batch { max } if owed.live.len() >= max.into()) {
            (owed.kind, owed.due) = (Kind::Fixed, owed.due.min(now));
        }
        self.waiting.push(owed);
        self.settle_unrun(notes, false)
    }

    /// Takes back a delivery that did not succeed. Gives it back if no newer burst takes it in.
    pub(super) fn hand_over(&mut self, owed: Owed) -> Option<Owed> {
        let is_successor = |other: &&mut Owed| owed.kind == Kind::Burst && other.gathers(&owed.live[0]);
        let Some(successor) = self.waiting.iter_mut().find(is_successor) else { return Some(owed) };
        successor.take_in(owed);
        None
    }

    /// The time by which something must run: the first that no failing delivery may hold back.
    pub(super) fn deadline(&self) -> Option<Timestamp> {
        let is_held = |owed: &Owed| {
            let mut holders =
                self.waiting.iter().filter(|other| other.delivery.is_some() && !other.may_be_passed());
            holders.any(|holder| {
                !std::ptr::eq(holder, owed) && (owed.may_be_passed() || holder.time() <= owed.time())
            })
        };
        self.waiting.iter().filter(|owed| !owed.is_optional() && !is_held(owed)).map(|owed| owed.due).min()
    }

    pub(super) fn inspect_index(&mut self, indexed: Indexed) -> Verdict {
        let most = self.pending().count() as u64;
        let least = most - self.waiting.iter().filter(|owed| owed.is_optional()).count() as u64;
        let is_rerun_owed = self.waiting.iter().any(|owed| owed.kind == Kind::Rerun);
        let promise = if indexed.pending > most {
            3
        } else if is_rerun_owed {
            6
        } else {
            2
        };
        promise!(
            promise,
            (least..=most).contains(&indexed.pending),
            "{} pending, not {least}",
            indexed.pending
        );
        promise!(2, indexed.dead == self.dead.len() as u64, "{} dead, not {}", indexed.dead, self.dead.len());
        if indexed.pending == least {
            self.waiting.retain(|owed| !owed.is_optional());
        }
        if self.run.is_none() {
            let earliest = self.waiting.iter().map(|owed| owed.due).min();
            let due = indexed.due.unwrap_or(Timestamp::NEVER);
            promise!(3, due >= earliest.unwrap_or(Timestamp::NEVER), "due at {due:?}, before {earliest:?}");
            promise!(
                3,
                self.deadline().is_none_or(|by| due <= by),
                "due at {due:?}, after {:?}",
                self.deadline()
            );
        }
        Ok(())
    }
}
