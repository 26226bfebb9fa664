//! One destination's progress with one object.

use serde::{Deserialize, Serialize};

use super::entry::{Role, same_key};
use super::{Entry, Event, Lease, Outcome, Page, Reason};
use crate::event::{Collapse, Origin, Phase, Text};
use crate::time::Timestamp;

/// An object that gathers many resources remembers the deletion of this many.
const MOST_DELETIONS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lane {
    pub(crate) destination: Text,
    /// Deliveries that later events join or replace: one for each key, and one batch.
    pub(super) keys: Vec<Entry>,
    /// All other deliveries that hold their place in the order. The oldest is always loose.
    pub(super) queued: Page,
    /// Those that have failed so often that newer ones pass them.
    pub(super) passed: Page,
    pub(crate) dead: Page,
    pub(crate) run: Option<Box<Run>>,
    /// The newest event delivered.
    pub(super) newest: Option<Mark>,
    /// For other keys, the newest event delivered, and the newest that died.
    pub(super) marks: Vec<Mark>,
    pub(super) deletions: Vec<Deletion>,
    /// The latest events that lost a tie. A chain from a straggler to a mark may lead through them.
    pub(super) links: Vec<Event>,
    /// The event of a rerun that is queued and has not been tried.
    pub(super) rerun_of: Option<Timestamp>,
    /// A run of a snapshot newer than `newest` ended without a result. The handler may have applied it,
    /// so a rerun of `newest` could roll it back.
    pub(super) may_be_ahead: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) entry: Entry,
    pub(crate) lease: Lease,
    /// Names this run: a result or a renewal with another sequence is from an earlier holder.
    pub(crate) sequence: u64,
    pub(crate) started: Timestamp,
    /// Its newest event is older than one delivered.
    pub(super) behind: bool,
    /// Any of its events is.
    pub(super) late: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) event: Event,
    pub(super) collapse: Collapse,
    pub(super) dead: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Deletion {
    subject: u32,
    time: Timestamp,
    event: Timestamp,
}

impl Mark {
    fn of(entry: &Entry, dead: bool) -> Self {
        Self { event: entry.event.without_changes(), collapse: entry.collapse, dead }
    }

    fn key(&self) -> (Collapse, &Event) {
        (self.collapse, &self.event)
    }

    fn is_keyed(&self) -> bool {
        matches!(self.collapse, Collapse::Type | Collapse::Object)
    }

    /// The outcome of an event under this mark's key, if it is plainly the older.
    pub(super) fn outcome_if_older(&self, event: &Event) -> Option<Outcome> {
        event.plainly_before(&self.event).map(|reason| self.outcome_of_older(reason))
    }

    /// What becomes of an event under this mark's key that is older than it.
    pub(super) fn outcome_of_older(&self, reason: Reason) -> Outcome {
        match self.dead {
            true => Outcome::Superseded { by: self.event.arrived, reason },
            false => Outcome::Stale { behind: self.event.arrived, reason },
        }
    }
}

impl Lane {
    pub(super) fn new(destination: Text) -> Self {
        Self { destination, ..Self::default() }
    }

    /// Deliveries that are waiting or running.
    pub(crate) fn pending(&self) -> u64 {
        let listed = self.queued.len().saturating_add(self.passed.len());
        listed.saturating_add(self.keys.len() as u64 + u64::from(self.run.is_some()))
    }

    /// The waiting deliveries that lie in the record.
    pub(crate) fn waiting(&self) -> impl Iterator<Item = &Entry> {
        self.keys.iter().chain(self.queued.loose()).chain(self.passed.loose())
    }

    /// The lists whose pages hold the other waiting deliveries.
    pub(crate) fn waiting_lists(&self) -> [&Page; 2] {
        [&self.queued, &self.passed]
    }

    /// Every delivery that lies in the record: waiting, running or dead.
    pub(crate) fn loose(&self) -> impl Iterator<Item = &Entry> {
        self.waiting().chain(self.run.as_ref().map(|run| &run.entry)).chain(self.dead.loose())
    }

    /// Whether a flush at `time` might bring something forward.
    pub(crate) fn may_wait_past(&self, time: Timestamp) -> bool {
        self.keys.iter().any(|entry| entry.due > time)
            || self.waiting_lists().iter().any(|list| list.may_wait_past(time))
    }

    /// The newest event that was delivered.
    pub(crate) fn newest_delivered(&self) -> Option<&Event> {
        self.newest.as_ref().map(|mark| &mark.event)
    }

    /// When a claim will next find something to run.
    pub(crate) fn due(&self) -> Option<Timestamp> {
        if self.run.is_some() {
            return None;
        }
        let holding = self.front().filter(|front| front.tries.is_some());
        let ahead_of = holding.map(Entry::position);
        let keys = self.keys.iter().filter(|entry| ahead_of.is_none_or(|front| entry.position() < front));
        let rest = holding.map_or_else(|| self.queued.earliest_due(None), |front| Some(front.due));
        keys.map(|entry| entry.due).chain(rest).chain(self.passed.earliest_due(ahead_of)).min()
    }

    /// The oldest delivery that newer ones may not pass.
    pub(super) fn front(&self) -> Option<&Entry> {
        let keys = self.keys.iter().filter(|entry| !entry.is_passed());
        keys.chain(self.queued.loose().first()).min_by_key(|entry| entry.position())
    }

    /// Puts a delivery where it waits. An open one's key must be free.
    pub(super) fn enqueue(&mut self, entry: Entry) {
        match entry.role {
            Role::Open => {
                self.keys.reserve_exact(1);
                self.keys.push(entry);
            }
            _ if entry.is_passed() => self.passed.insert(entry),
            _ => self.queued.insert(entry),
        }
    }

    /// What is remembered under a delivery's key, delivered before dead.
    pub(super) fn marks_for<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Mark> {
        self.newest.iter().chain(&self.marks).filter(|mark| same_key(mark.key(), entry.key()))
    }

    /// The outcome of an event that a delivery under any key has made pointless.
    pub(super) fn pointless_outcome(&self, event: &Event, collapse: Collapse) -> Option<Outcome> {
        self.deleted_outcome(event, collapse).or_else(|| self.outdated_repair(event))
    }

    /// A repair tells of nothing that happened, so after a newer event it could only roll state back.
    fn outdated_repair(&self, event: &Event) -> Option<Outcome> {
        let newest = self
            .newest_delivered()
            .filter(|newest| event.origin == Origin::Repair && newest.subject == event.subject)?;
        Some(Outcome::Stale { behind: newest.arrived, reason: event.plainly_before(newest)? })
    }

    fn deleted_outcome(&self, event: &Event, collapse: Collapse) -> Option<Outcome> {
        let restores = event.phase == Phase::Creation || (event.snapshot && event.phase != Phase::Deletion);
        // Such a delivery says "look again" about more than the deleted resource.
        let gathered = collapse == Collapse::Object && event.subject != 0;
        let deletion = self.deletions.iter().find(|deletion| deletion.subject == event.subject)?;
        (restores && !gathered && event.time <= deletion.time)
            .then_some(Outcome::Stale { behind: deletion.event, reason: Reason::Deleted })
    }

    pub(super) fn remember_delivered(&mut self, entry: &Entry, behind: bool) {
        entry.members().filter(|event| event.phase == Phase::Deletion).for_each(|event| {
            self.remember_deletion(event);
        });
        let is_newer = |mark: &Mark| entry.event.plainly_before(&mark.event).is_some();
        if behind && self.marks_for(entry).any(|mark| !mark.dead && is_newer(mark)) {
            return;
        }
        self.marks.retain(|mark| !same_key(mark.key(), entry.key()) || (mark.dead && is_newer(mark)));
        self.links.retain(|link| {
            !same_key((entry.collapse, link), entry.key()) || link.plainly_before(&entry.event).is_none()
        });
        self.may_be_ahead &= behind;
        let mark = Mark::of(entry, false);
        let displaced = if behind {
            Some(mark)
        } else {
            self.newest.replace(mark).filter(|older| !same_key(older.key(), entry.key()))
        };
        if let Some(mark) = displaced.filter(Mark::is_keyed) {
            self.marks.insert(0, mark);
        }
    }

    pub(super) fn remember_dead(&mut self, entry: &Entry) {
        if entry.role == Role::Open {
            self.marks.retain(|mark| !(mark.dead && same_key(mark.key(), entry.key())));
            self.marks.push(Mark::of(entry, true));
        }
    }

    /// Once an operator has dropped a dead letter, it no longer stands in for older events.
    pub(super) fn forget_dead(&mut self, event: &Event) {
        self.marks.retain(|mark| !(mark.dead && mark.event.arrived == event.arrived));
    }

    fn remember_deletion(&mut self, event: &Event) {
        if self.deletions.iter().any(|known| known.subject == event.subject && known.time >= event.time) {
            return;
        }
        self.deletions.retain(|known| known.subject != event.subject);
        if self.deletions.len() >= MOST_DELETIONS {
            self.deletions.remove(0);
        }
        self.deletions.push(Deletion { subject: event.subject, time: event.time, event: event.arrived });
    }
}
