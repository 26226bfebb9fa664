//! What an operator, or the passing of `retention`, does to an object.

use super::chain;
use super::entry::Role;
use super::paged::PageRef;
use super::step::Step;
use super::{Blocked, Change, Entry, Event, Lane, Note, Outcome, Position, Record};
use crate::event::{Collapse, Origin, Text};
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Replayed {
    Queued,
    /// It is waiting or running already.
    AlreadyPending,
    /// A newer event was delivered, so it needs force.
    Outdated {
        newer: Timestamp,
    },
}

/// What came of retrying dead letters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Revived {
    pub(crate) queued: u64,
    /// Left dead, since they would undo newer state. They need force.
    pub(crate) outdated: u64,
}

impl Change<'_> {
    /// Makes what is waiting due now, retries included, at one destination or at all.
    pub(crate) fn flush(&mut self, destination: Option<&str>) {
        let now = self.step.now;
        for lane in &mut self.record.lanes {
            if destination.is_none_or(|name| lane.destination == name) {
                lane.keys.iter_mut().for_each(|entry| entry.due = entry.due.min(now));
                lane.queued.make_due_by(now);
                lane.passed.make_due_by(now);
            }
        }
    }

    /// Makes a destination's retries due now, and leaves open bursts to their windows.
    pub(crate) fn hurry_retries(&mut self, destination: &str) {
        let now = self.step.now;
        if let Some(lane) = self.record.lane_mut(destination) {
            for entry in
                lane.keys.iter_mut().chain(lane.queued.loose_mut()).filter(|entry| entry.tries.is_some())
            {
                entry.due = entry.due.min(now);
            }
            lane.passed.make_due_by(now);
        }
    }

    /// Runs an event from history again. `event.body` must lie in this commit's block. If the event is
    /// in a dead letter, that is what runs.
    pub(crate) fn replay(
        &mut self,
        destination: &Text,
        event: Event,
        collapse: Collapse,
        force: bool,
    ) -> Result<Replayed, Blocked> {
        let step = &mut self.step;
        // The record may have expired while the event stayed in history.
        self.record.last_arrival = self.record.last_arrival.max(event.arrived);
        let lane = self.record.lane_or_new(destination);
        if lane.is_pending(&event, collapse, step)? {
            return Ok(Replayed::AlreadyPending);
        }
        if let Some(newest) = lane.newest_delivered()
            && !force
            && chain::is_before(&event, newest, true, step)?
        {
            return Ok(Replayed::Outdated { newer: newest.arrived });
        }
        match lane.dead.find(holds(&event), may_hold(&event, collapse), step)? {
            Some(index) => {
                let mut entry = lane.dead.remove(index);
                let members = entry.carried.iter_mut().chain(&mut entry.tied).chain([&mut entry.event]);
                members.filter(|it| it.arrived == event.arrived).for_each(|it| it.body = event.body);
                lane.requeue(entry, force, step);
            }
            None => lane.requeue(Entry::new(event, collapse, Role::Sealed, step.now, step.now), force, step),
        }
        Ok(Replayed::Queued)
    }

    /// Gives dead letters a fresh set of attempts. Those that are not there any more are passed over.
    pub(crate) fn revive(
        &mut self,
        destination: &str,
        letters: &[Position],
        force: bool,
    ) -> Result<Revived, Blocked> {
        let mut revived = Revived::default();
        let Some(lane) = self.record.lane_mut(destination) else { return Ok(revived) };
        for &position in letters {
            let Some(entry) = lane.take_dead(position, &mut self.step)? else { continue };
            if !force && lane.would_undo_newer(&entry, &mut self.step)? {
                revived.outdated += 1;
                lane.dead.insert(entry);
                continue;
            }
            revived.queued += 1;
            lane.requeue(entry, force, &mut self.step);
        }
        Ok(revived)
    }

    /// Drops dead letters, and gives how many were there.
    pub(crate) fn discard(&mut self, destination: &str, letters: &[Position]) -> Result<u64, Blocked> {
        let mut discarded = 0;
        let Some(lane) = self.record.lane_mut(destination) else { return Ok(0) };
        for &position in letters {
            let Some(entry) = lane.take_dead(position, &mut self.step)? else { continue };
            entry.members().for_each(|event| self.step.settle(&lane.destination, event, Outcome::Discarded));
            lane.forget_dead(&entry.event);
            discarded += 1;
        }
        Ok(discarded)
    }

    /// Discards what waits or is dead at a destination that is gone for good. Of a long list, one
    /// change takes only the start.
    pub(crate) fn abandon(&mut self, destination: &str) -> Result<(), Blocked> {
        const MOST: usize = 1_024;
        let Some(lane) = self.record.lane_mut(destination) else { return Ok(()) };
        let mut dropped = std::mem::take(&mut lane.keys);
        for list in [&mut lane.queued, &mut lane.passed, &mut lane.dead] {
            while dropped.len() < MOST
                && let Some(index) = list.find(|_| true, |_| true, &mut self.step)?
            {
                dropped.push(list.remove(index));
            }
        }
        lane.queued.reveal_front(&mut self.step)?;
        lane.marks.retain(|mark| !mark.dead);
        lane.rerun_of = None;
        dropped.iter().for_each(|entry| lane.settle(entry, Outcome::Discarded, &mut self.step));
        Ok(())
    }

    /// Forgets what is older than `cutoff`: the whole record, if nothing in it is pending or dead.
    pub(crate) fn expire(&mut self, cutoff: Timestamp) -> Result<(), Blocked> {
        if self.step.effects.notes.is_empty() && self.record.is_expired(cutoff) {
            return self.erase();
        }
        self.record.seen.forget_pages_before(cutoff, &mut self.step);
        Ok(())
    }

    /// Removes the record, with all that is pending or dead. A run in progress loses its lease.
    pub(crate) fn erase(&mut self) -> Result<(), Blocked> {
        for lane in &mut self.record.lanes {
            for list in [&mut lane.queued, &mut lane.passed, &mut lane.dead] {
                list.drop_pages(&mut self.step)?;
            }
        }
        self.record.seen.forget_pages_before(Timestamp::NEVER, &mut self.step);
        self.record = Record::default();
        Ok(())
    }
}

fn holds(event: &Event) -> impl Fn(&Entry) -> bool {
    |entry| entry.members().any(|member| member.arrived == event.arrived)
}

/// A batch lies where its newest event does.
fn may_hold(event: &Event, collapse: Collapse) -> impl Fn(&PageRef) -> bool {
    let is_batched = matches!(collapse, Collapse::Batch { .. });
    let positions = [event.position(false), event.position(true)];
    move |page| positions.iter().any(|&at| page.spans(at) || (is_batched && at <= page.last))
}

impl Lane {
    fn is_pending(&mut self, event: &Event, collapse: Collapse, step: &mut Step) -> Result<bool, Blocked> {
        if self.keys.iter().chain(self.run.as_ref().map(|run| &run.entry)).any(holds(event)) {
            return Ok(true);
        }
        for list in [&mut self.queued, &mut self.passed] {
            if list.find(holds(event), may_hold(event, collapse), step)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn take_dead(&mut self, position: Position, step: &mut Step) -> Result<Option<Entry>, Blocked> {
        let found =
            self.dead.find(|entry| entry.position() == position, |page| page.spans(position), step)?;
        Ok(found.map(|index| self.dead.remove(index)))
    }

    fn would_undo_newer(&self, entry: &Entry, step: &mut Step) -> Result<bool, Blocked> {
        let under_its_key = self.marks_for(entry).filter(|mark| !mark.dead).map(|mark| &mark.event);
        // A snapshot overwrites whatever any newer event wrote.
        let overwrites = |newest: &&Event| {
            entry.event.snapshot && !entry.is_batch() && newest.subject == entry.event.subject
        };
        for delivered in under_its_key.chain(self.newest_delivered().filter(overwrites)) {
            if chain::is_before(&entry.event, delivered, true, step)? {
                return Ok(true);
            }
        }
        Ok(!entry.is_batch() && self.pointless_outcome(&entry.event, entry.collapse).is_some())
    }

    fn requeue(&mut self, mut entry: Entry, force: bool, step: &mut Step) {
        for event in entry.members() {
            let destination = self.destination.clone();
            step.note(Note::Queued { destination, event: event.arrived, body: event.body });
        }
        self.forget_dead(&entry.event);
        entry.event.origin = Origin::Replay;
        let role = if force { Role::Forced } else { Role::Sealed };
        self.enqueue(Entry { role, tries: None, opened: step.now, due: step.now, ..entry });
    }
}
