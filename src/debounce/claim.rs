//! Choosing what runs next, and holding it under a lease.

use std::mem;

use serde::{Deserialize, Serialize};

use super::chain;
use super::entry::{Role, Tries};
use super::step::Step;
use super::{Blocked, Change, Entry, Event, Lane, Note, Run};
use crate::event::{Collapse, Origin, Text};
use crate::time::Timestamp;

/// One claim drops at most this many outdated deliveries. The lane then stays due for the next.
const MOST_DROPPED: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lease {
    /// The process that runs it.
    pub(crate) holder: u64,
    pub(crate) until: Timestamp,
}

/// A delivery to run once.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Claim {
    pub(crate) event: Event,
    pub(crate) collapse: Collapse,
    /// Oldest first: the rest of a batch, or the events whose old values are to be merged in.
    pub(crate) older: Vec<Event>,
    pub(crate) types: Vec<Text>,
    pub(crate) collapsed: u32,
    /// The sequence of its first run.
    pub(crate) delivery: u64,
    pub(crate) sequence: u64,
    /// From one.
    pub(crate) attempt: u32,
    pub(crate) late: bool,
    pub(crate) rerun: bool,
    /// The event tied with another, and no chain between them said which was newer.
    pub(crate) undecided: bool,
    pub(crate) due: Timestamp,
}

impl Change<'_> {
    /// Starts the destination's next delivery, if one is due and none is running.
    pub(crate) fn claim(&mut self, destination: &str, lease: Lease) -> Result<Option<Claim>, Blocked> {
        // By the clock, so that it goes on rising after the record has expired.
        let by_clock = u64::try_from(self.step.now.micros()).unwrap_or(0);
        let sequence = self.record.sequence.saturating_add(1).max(by_clock);
        let Some(lane) = self.record.lane_mut(destination) else { return Ok(None) };
        for _ in 0..MOST_DROPPED {
            let Some(mut entry) = lane.take_next(&mut self.step)? else { break };
            if let Some(undecided) = lane.confirm(&mut entry, &mut self.step)? {
                let claim = lane.start(entry, undecided, sequence, lease, &mut self.step)?;
                self.record.sequence = sequence;
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    pub(crate) fn is_running(&self, destination: &str, sequence: u64) -> bool {
        self.record
            .lane(destination)
            .and_then(|lane| lane.run.as_ref())
            .is_some_and(|run| run.sequence == sequence)
    }

    /// Extends a run's lease. False if the run is no longer this holder's.
    pub(crate) fn renew(&mut self, destination: &str, sequence: u64, until: Timestamp) -> bool {
        let run = self.record.lane_mut(destination).and_then(|lane| lane.run.as_mut());
        run.filter(|run| run.sequence == sequence).map(|run| run.lease.until = until).is_some()
    }

    /// Puts a run that never started back where it was in line.
    pub(crate) fn give_back(&mut self, destination: &str, sequence: u64) {
        if let Some(lane) = self.record.lane_mut(destination)
            && let Some(run) = lane.run.take_if(|run| run.sequence == sequence)
        {
            let due = run.entry.due;
            lane.put_back(run.entry, due, &mut self.step);
        }
    }

    /// Puts the runs that `is_lost` picks back in line. That costs them no attempt.
    pub(crate) fn recover(&mut self, is_lost: impl Fn(&Text, &Run) -> bool) {
        for lane in &mut self.record.lanes {
            if let Some(run) = lane.run.take_if(|run| is_lost(&lane.destination, run)) {
                let (destination, event) = (lane.destination.clone(), run.entry.event.arrived);
                self.step.note(Note::LeaseLost { destination, event });
                let now = self.step.now;
                lane.note_unknown_result(&run.entry, run.behind);
                lane.put_back(run.entry, now, &mut self.step);
            }
        }
    }
}

impl Lane {
    fn take_next(&mut self, step: &mut Step) -> Result<Option<Entry>, Blocked> {
        if self.due().is_none_or(|due| due > step.now) {
            return Ok(None);
        }
        let entry = match self.take_passed(step)? {
            Some(entry) => Some(entry),
            None => self.take_front(step)?,
        };
        self.queued.reveal_front(step)?;
        Ok(entry)
    }

    /// A retry that is due and older than the front.
    fn take_passed(&mut self, step: &mut Step) -> Result<Option<Entry>, Blocked> {
        let (front, now) = (self.front().map(Entry::position), step.now);
        let ahead = |position| front.is_none_or(|front| position < front);
        let ready = |entry: &Entry| entry.is_passed() && entry.due <= now && ahead(entry.position());
        let listed = self.passed.find(ready, |page| page.earliest_due <= now && ahead(page.first), step)?;
        let key = (0..self.keys.len())
            .filter(|&at| ready(&self.keys[at]))
            .min_by_key(|&at| self.keys[at].position());
        Ok(match (key, listed) {
            (Some(key), Some(listed))
                if self.passed.loose()[listed].position() < self.keys[key].position() =>
            {
                Some(self.passed.remove(listed))
            }
            (Some(key), _) => Some(self.keys.remove(key)),
            (None, listed) => listed.map(|index| self.passed.remove(index)),
        })
    }

    /// The front, or the delivery tied with it that a chain shows to be older.
    fn take_front(&mut self, step: &mut Step) -> Result<Option<Entry>, Blocked> {
        self.queued.reveal_front(step)?;
        let Some(front) = self.front() else { return Ok(None) };
        let chosen = self.oldest_tied_with(front, step)?;
        let is_chosen = |entry: &Entry| entry.position() == chosen && !entry.is_passed();
        Ok(match self.keys.iter().position(is_chosen) {
            Some(index) => Some(self.keys.remove(index)),
            None => self.queued.loose().iter().position(is_chosen).map(|index| self.queued.remove(index)),
        })
    }

    /// Settles what deliveries since its arrival have outdated, and picks the winner of a tie. Gives
    /// whether only arrival picked it, or `None` if nothing is left to run.
    fn confirm(&mut self, entry: &mut Entry, step: &mut Step) -> Result<Option<bool>, Blocked> {
        match entry.role {
            Role::Forced => return Ok(Some(false)),
            Role::Rerun => {
                self.rerun_of.take_if(|event| *event == entry.event.arrived && entry.tries.is_none());
                let still_newest = self.newest_delivered().is_some_and(|e| e.arrived == entry.event.arrived);
                return Ok((still_newest && !self.may_be_ahead).then_some(false));
            }
            Role::Open | Role::Sealed => {}
        }
        if entry.is_batch() {
            return self.confirm_batch(entry, step).map(|any_left| any_left.then_some(false));
        }
        let behind_mark = || {
            self.marks_for(entry)
                .filter(|mark| !mark.dead)
                .find_map(|mark| mark.outcome_if_older(&entry.event))
        };
        if let Some(outcome) = self.pointless_outcome(&entry.event, entry.collapse).or_else(behind_mark) {
            entry.members().for_each(|event| step.settle(&self.destination, event, outcome));
            return Ok(None);
        }
        if let Some(tries) = &entry.tries {
            return Ok(Some(tries.undecided));
        }
        chain::sort_events(&mut entry.carried, step)?;
        self.break_tie(entry, step)
    }

    fn confirm_batch(&self, entry: &mut Entry, step: &mut Step) -> Result<bool, Blocked> {
        let mut events = mem::take(&mut entry.carried);
        events.push(entry.event.clone());
        events.retain(|event| {
            let outcome = self.pointless_outcome(event, entry.collapse);
            outcome.inspect(|&outcome| step.settle(&self.destination, event, outcome)).is_none()
        });
        if entry.tries.is_none() {
            chain::sort_events(&mut events, step)?;
        }
        entry.collapsed = events.len() as u32;
        let Some(newest) = events.pop() else { return Ok(false) };
        (entry.event, entry.carried) = (newest, events);
        Ok(true)
    }

    fn start(
        &mut self,
        mut entry: Entry,
        undecided: bool,
        sequence: u64,
        lease: Lease,
        step: &mut Step,
    ) -> Result<Claim, Blocked> {
        let (mut behind, mut late) = (false, false);
        if let Some(newest) = self.newest_delivered() {
            // Only these can have been overtaken by a later arrival that they tie with.
            let by_arrival = entry.tries.is_some() || entry.event.origin == Origin::Replay;
            behind = chain::is_before(&entry.event, newest, by_arrival, step)?;
            late = behind || entry.members().any(|event| event.plainly_before(newest).is_some());
        }
        if entry.is_batch() && entry.role == Role::Open {
            entry.role = Role::Sealed;
        }
        let tries =
            entry.tries.get_or_insert(Tries { delivery: sequence, attempts: 0, undecided, failure: None });
        let (delivery, attempt) = (tries.delivery, tries.attempts.saturating_add(1));
        let merges = |event: &&Event| entry.is_batch() || event.subject == entry.event.subject;
        let claim = Claim {
            event: entry.event.clone(),
            collapse: entry.collapse,
            older: entry.carried.iter().filter(merges).cloned().collect(),
            types: entry.types.clone(),
            collapsed: entry.collapsed,
            delivery,
            sequence,
            attempt,
            late,
            rerun: entry.role == Role::Rerun,
            undecided,
            due: entry.due,
        };
        self.run = Some(Box::new(Run { entry, lease, sequence, started: step.now, behind, late }));
        Ok(claim)
    }
}
