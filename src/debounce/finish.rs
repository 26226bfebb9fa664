//! What the end of a run does to its object.

use serde::{Deserialize, Serialize};

use super::entry::Role;
use super::step::Step;
use super::{AttemptNote, BodyRef, Change, Entry, Event, Failure, Lane, Note, Outcome, Run};
use crate::event::{Collapse, Identity, Origin, Text};
use crate::time::Timestamp;

/// A record keeps this many bytes of a failure's detail. History has the rest.
const FAILURE_DETAIL: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Delivered,
    /// A failed attempt, with more to come.
    Retry {
        at: Timestamp,
    },
    /// Not an attempt: it was throttled or interrupted, or the destination is down as a whole.
    Postponed {
        until: Timestamp,
    },
    /// The last failed attempt.
    Dead,
    /// A rerun whose body has left history. Any other delivery that ends so is dead.
    Skipped,
    /// Nobody wants it any more, as when its endpoint has been deleted.
    Discarded,
}

/// How a run went.
#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub(crate) sequence: u64,
    pub(crate) ending: Ending,
    pub(crate) took: std::time::Duration,
    pub(crate) status: Option<i32>,
    pub(crate) detail: Text,
}

/// What a run's result led to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finished {
    /// The run was no longer this holder's, so nothing changed.
    Ignored,
    Recorded,
    DeadLetter,
}

impl Change<'_> {
    /// Ends a run. `sent` is where the body that it sent lies, if that was not the event's own.
    pub(crate) fn finish(&mut self, destination: &str, report: &Report, sent: Option<BodyRef>) -> Finished {
        let Some(lane) = self.record.lane_mut(destination) else { return Finished::Ignored };
        let Some(run) = lane.run.take_if(|run| run.sequence == report.sequence) else {
            return Finished::Ignored;
        };
        let step = &mut self.step;
        step.note(Note::Attempted(attempt_note(&lane.destination, &run, report, sent)));
        let Run { mut entry, behind, .. } = *run;
        match report.ending {
            Ending::Delivered => lane.deliver(&entry, behind, step),
            Ending::Discarded => lane.settle(&entry, Outcome::Discarded, step),
            Ending::Skipped if entry.role == Role::Rerun => {}
            Ending::Postponed { until } => {
                lane.note_unknown_result(&entry, behind);
                record_failure(&mut entry, report, 0);
                lane.put_back(entry, until, step);
            }
            Ending::Retry { at } => {
                record_failure(&mut entry, report, 1);
                lane.put_back(entry, at, step);
            }
            Ending::Dead | Ending::Skipped => {
                record_failure(&mut entry, report, 1);
                if let Some(entry) = lane.yield_to_newer(entry, step) {
                    lane.bury(entry, step);
                    return Finished::DeadLetter;
                }
            }
        }
        Finished::Recorded
    }

    /// Queues a message about this object, to go at once. It is committed with what it reports.
    pub(crate) fn notify(&mut self, destination: &Text, event_type: Text, body: BodyRef) {
        let identity = Identity { event_type, origin: Origin::Trailhook, ..Identity::default() };
        let event = Event::new(&identity, self.next_arrival(), body);
        self.step.note(Note::Queued { destination: destination.clone(), event: event.arrived, body });
        let entry = Entry::new(event, Collapse::Never, Role::Forced, self.step.now, self.step.now);
        self.record.lane_or_new(destination).enqueue(entry);
    }
}

impl Lane {
    /// A rerun's event has had its outcome already.
    pub(super) fn settle(&self, entry: &Entry, outcome: Outcome, step: &mut Step) {
        if entry.role != Role::Rerun {
            entry.members().for_each(|event| step.settle(&self.destination, event, outcome));
        }
    }

    fn deliver(&mut self, entry: &Entry, behind: bool, step: &mut Step) {
        self.settle(entry, Outcome::Delivered, step);
        self.remember_delivered(entry, behind);
        // A handler that ignores the late header has just gone back to older state.
        let Some(newest) = self.newest.as_ref().filter(|newest| behind && newest.event.snapshot) else {
            return;
        };
        if self.rerun_of.replace(newest.event.arrived) != Some(newest.event.arrived) {
            self.enqueue(Entry::new(newest.event.clone(), newest.collapse, Role::Rerun, step.now, step.now));
        }
    }

    pub(super) fn note_unknown_result(&mut self, entry: &Entry, behind: bool) {
        self.may_be_ahead |= entry.event.snapshot && entry.role != Role::Rerun && !behind;
    }

    /// Returns an unfinished delivery to the line, unless a newer one under its key replaces it.
    pub(super) fn put_back(&mut self, entry: Entry, due: Timestamp, step: &mut Step) {
        if let Some(entry) = self.yield_to_newer(entry, step) {
            self.enqueue(Entry { due, ..entry });
        }
    }

    /// Hands a delivery to the one that gathered under its key while it ran, or else gives it back.
    fn yield_to_newer(&mut self, entry: Entry, step: &mut Step) -> Option<Entry> {
        let is_successor = |other: &&mut Entry| entry.is_open_under(other.key());
        let Some(newer) = self.keys.iter_mut().find(is_successor) else { return Some(entry) };
        newer.absorb(entry, &self.destination, step);
        None
    }

    fn bury(&mut self, entry: Entry, step: &mut Step) {
        entry.members().for_each(|event| step.settle(&self.destination, event, Outcome::Dead));
        self.remember_dead(&entry);
        self.dead.insert(Entry { due: step.now, ..entry });
    }
}

fn record_failure(entry: &mut Entry, report: &Report, attempts: u32) {
    if let Some(tries) = &mut entry.tries {
        tries.attempts = tries.attempts.saturating_add(attempts);
        let detail = report.detail[..report.detail.floor_char_boundary(FAILURE_DETAIL)].into();
        tries.failure = Some(Failure { status: report.status, detail });
    }
}

fn attempt_note(destination: &Text, run: &Run, report: &Report, sent: Option<BodyRef>) -> AttemptNote {
    AttemptNote {
        destination: destination.clone(),
        event: run.entry.event.arrived,
        delivery: run.entry.tries.as_ref().map_or(run.sequence, |tries| tries.delivery),
        sequence: run.sequence,
        attempt: run.entry.attempts().saturating_add(1),
        collapsed: run.entry.collapsed,
        late: run.late,
        rerun: run.entry.role == Role::Rerun,
        started: run.started,
        took: report.took,
        ending: report.ending,
        status: report.status,
        detail: report.detail.clone(),
        sent,
    }
}
