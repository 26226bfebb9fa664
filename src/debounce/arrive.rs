//! What an arriving event does to its object.

use std::time::Duration;

use super::entry::Role;
use super::step::Step;
use super::{Blocked, BodyRef, Change, Entry, Event, Lane, Note, Outcome};
use crate::event::{Collapse, Identity, Text, Timing};
use crate::time::Timestamp;

/// A batch is sent early at this size, so that it can be held in memory.
const LARGEST_BATCH_BYTES: u64 = 32 << 20;

/// What intake made of an event. Each is answered with success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accepted {
    Queued,
    Duplicate,
    /// Every destination has had something newer.
    Stale,
    Filtered,
}

impl Change<'_> {
    /// Takes in an event whose payload lies at `body`. No other event's body is read.
    pub(crate) fn arrive(
        &mut self,
        identity: &Identity,
        timing: Timing,
        destinations: &[Text],
        body: BodyRef,
    ) -> Result<Accepted, Blocked> {
        let duplicate = match &identity.id {
            Some(id) => !self.record.seen.insert(id, &mut self.step)?,
            None => false,
        };
        let event = Event::new(identity, self.next_arrival(), body);
        let destinations = if duplicate { &[] } else { destinations };
        self.step.note(Note::Arrived {
            event: event.without_changes(),
            collapse: timing.collapse,
            window: timing.window,
            max_wait: timing.max_wait,
            destinations: destinations.to_vec(),
            duplicate,
        });
        let mut stale = 0;
        for (destination, event) in destinations.iter().zip(std::iter::repeat_n(event, destinations.len())) {
            stale += usize::from(!self.record.lane_or_new(destination).admit(event, timing, &mut self.step));
        }
        Ok(match destinations.len() {
            _ if duplicate => Accepted::Duplicate,
            0 => Accepted::Filtered,
            all if stale == all => Accepted::Stale,
            _ => Accepted::Queued,
        })
    }

    /// Later than every earlier arrival, even within one commit or after the clock went back.
    pub(super) fn next_arrival(&mut self) -> Timestamp {
        self.record.last_arrival = self.step.now.max(self.record.last_arrival + Duration::from_micros(1));
        self.record.last_arrival
    }
}

impl Lane {
    /// False if the event is stale.
    fn admit(&mut self, event: Event, timing: Timing, step: &mut Step) -> bool {
        let role = if timing.collapse == Collapse::Never { Role::Sealed } else { Role::Open };
        let due = step.now + timing.window.min(timing.max_wait);
        let entry = Entry::new(event, timing.collapse, role, step.now, due);
        if let Some(outcome) = self.outcome_on_arrival(&entry) {
            step.settle(&self.destination, &entry.event, outcome);
            return !matches!(outcome, Outcome::Stale { .. });
        }
        match timing.collapse {
            Collapse::Never => self.enqueue(entry),
            Collapse::Batch { max } => self.join_batch(entry, max, timing, step),
            Collapse::Type | Collapse::Object => self.join_key(entry, timing, step),
        }
        true
    }

    /// The outcome of an event that is older than what has left, or is leaving, under its key.
    fn outcome_on_arrival(&self, entry: &Entry) -> Option<Outcome> {
        let event = &entry.event;
        let behind_mark = || self.marks_for(entry).find_map(|mark| mark.outcome_if_older(event));
        // The body of a delivery that has been tried is fixed, so an older event adds nothing to it.
        let behind_tried = || {
            let tried = self.run.iter().map(|run| &run.entry).chain(&self.keys);
            tried.filter(|other| other.tries.is_some() && other.is_open_under(entry.key())).find_map(
                |other| {
                    Some(Outcome::Superseded {
                        by: other.event.arrived,
                        reason: event.plainly_before(&other.event)?,
                    })
                },
            )
        };
        self.pointless_outcome(event, entry.collapse).or_else(behind_mark).or_else(behind_tried)
    }

    fn join_key(&mut self, entry: Entry, timing: Timing, step: &mut Step) {
        let Some(waiting) = self.keys.iter_mut().find(|other| other.is_open_under(entry.key())) else {
            return self.enqueue(entry);
        };
        if waiting.tries.take().is_some() {
            waiting.opened = step.now;
        }
        waiting.absorb(entry, &self.destination, step);
        extend_burst(waiting, timing, step);
    }

    fn join_batch(&mut self, entry: Entry, max: u16, timing: Timing, step: &mut Step) {
        let mut batch = match self.keys.iter().position(Entry::is_batch) {
            Some(index) => {
                let mut batch = self.keys.remove(index);
                batch.append(entry);
                extend_burst(&mut batch, timing, step);
                batch
            }
            None => entry,
        };
        let bytes: u64 = batch.events().map(|event| u64::from(event.body.size)).sum();
        if batch.collapsed >= u32::from(max) || bytes >= LARGEST_BATCH_BYTES {
            batch.role = Role::Sealed;
            batch.due = batch.due.min(step.now);
        }
        self.enqueue(batch);
    }
}

/// The trailing edge, bounded.
fn extend_burst(entry: &mut Entry, timing: Timing, step: &Step) {
    entry.due = (step.now + timing.window).min(entry.opened + timing.max_wait);
}
