//! The clock, the workers and the operator, all acting on one object by the throw of seeded dice.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use fastrand::Rng;

use super::faults::Fault;
use super::input::{Answer, Destination, Exchange, Input, LANDMARKS};
use super::judge::{Judge, Verdict};
use super::sender::{DESTINATIONS, Sender, pick};
use crate::debounce::tests::rig::{Body, Rig};
use crate::debounce::tests::scene::{Sent, ms};
use crate::debounce::{Claim, Ending, Event, Lease, Note, Position};
use crate::event::{Collapse, Text};
use crate::time::Timestamp;

const LEASE: Duration = Duration::from_secs(4);

/// How often things happen, each out of a hundred.
struct Habits {
    claims: u8,
    failures: u8,
    /// Of failures.
    deaths: u8,
    operator: u8,
    waits: u8,
    /// Of claims and operators' inputs: those that go to the first destination, on top of its share.
    favours: u8,
    /// Of reruns, on top of `failures`.
    rerun_failures: u8,
    /// Whether the first retries come at once and the rest much later, so that failures pile up.
    backs_off: bool,
}

/// An event as history holds it for a replay.
struct Recorded {
    event: Event,
    collapse: Collapse,
    destinations: Vec<Text>,
    body: Body,
}

pub(in crate::debounce::tests) struct World {
    pub(in crate::debounce::tests) rig: Rig,
    pub(super) witnessed: BTreeSet<&'static str>,
    rng: Rng,
    habits: Habits,
    fault: Option<Fault>,
    judge: Judge,
    arrivals: VecDeque<Sent>,
    /// Runs that have yet to report, whether or not they still hold their lease.
    workers: Vec<(Destination, Claim)>,
    history: Vec<Recorded>,
    story: Vec<(Timestamp, Exchange)>,
}

impl World {
    pub(super) fn new(seed: u64, fault: Option<Fault>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let sender = Sender::new(&mut rng);
        // Off the second, so that no arrival ties with a sender's time.
        let mut rig = Rig::at(ms(0) + Duration::from_micros(500));
        rig.cold = rng.bool();
        let habits = Habits {
            claims: pick(&mut rng, &[2, 30, 70, 90]),
            failures: pick(&mut rng, &[0, 20, 60, 95]),
            deaths: pick(&mut rng, &[0, 0, 10, 80]),
            operator: pick(&mut rng, &[0, 3, 15]),
            waits: pick(&mut rng, &[5, 30, 70]),
            favours: pick(&mut rng, &[30, 100]),
            rerun_failures: pick(&mut rng, &[0, 90]),
            backs_off: rng.bool(),
        };
        let (judge, arrivals) = (Judge::new(sender.uniform), sender.arrivals.into());
        let (witnessed, workers, history, story) = Default::default();
        Self { rig, witnessed, rng, habits, fault, judge, arrivals, workers, history, story }
    }

    /// A world at the moment of its last arrival.
    pub(in crate::debounce::tests) fn midway(seed: u64) -> Self {
        let mut world = Self::new(seed, None);
        while !world.arrivals.is_empty() {
            world.step().expect("the promises hold");
        }
        world
    }

    /// Takes in every event, struggles on for a while, then lets all be delivered and expire.
    pub(super) fn live(&mut self) -> Verdict {
        while !self.arrivals.is_empty() {
            self.step()?;
        }
        self.habits.claims = 90;
        (0..self.rng.usize(..150)).try_for_each(|_| self.step())?;
        self.rig.audit();
        self.drain()?;
        self.judge.all_is_settled()?;
        for destination in DESTINATIONS {
            let letters = self.letters(destination, 100);
            self.commit(vec![Input::Discard(destination, letters)])?;
        }
        self.commit(vec![Input::Expire(Timestamp::NEVER)])?;
        assert!(self.rig.stored.is_none() && self.rig.pages.is_empty() && self.rig.pins.is_empty());
        Ok(())
    }

    pub(in crate::debounce::tests) fn notes(&self) -> impl Iterator<Item = &Note> {
        self.story.iter().flat_map(|(_, exchange)| &exchange.notes)
    }

    pub(super) fn story(&self) -> String {
        self.story.iter().map(|(now, exchange)| format!("{now:?} {exchange:?}\n")).collect()
    }

    fn happens(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn destination(&mut self) -> Destination {
        if self.happens(self.habits.favours) { DESTINATIONS[0] } else { pick(&mut self.rng, &DESTINATIONS) }
    }

    fn soon(&mut self) -> Timestamp {
        self.rig.now + Duration::from_millis(pick(&mut self.rng, &[0, 1, 100, 400, 1500, 5000]))
    }

    fn step(&mut self) -> Verdict {
        if self.happens(self.habits.waits) {
            let destination = self.destination();
            let due = self.rig.lane(destination).due;
            self.rig.now = match due.filter(|&due| due > self.rig.now && self.rng.bool()) {
                Some(due) => due - Duration::from_micros(u64::from(self.happens(20))),
                None => self.soon(),
            };
        }
        if self.happens(2) {
            self.rig.trim();
        }
        if self.happens(10) {
            self.rig.audit();
        }
        let inputs = match self.happens(self.habits.operator) {
            true => self.operator_input().into_iter().collect(),
            false => (0..self.rng.u8(1..5)).filter_map(|_| self.ordinary_input()).collect(),
        };
        self.commit(inputs)
    }

    fn ordinary_input(&mut self) -> Option<Input> {
        if !self.happens(self.habits.claims) {
            let sent = self.arrivals.pop_front()?;
            let body = match self.rng.bool() {
                true => self.rig.keep_edited(&sent.identity.event_type, sent.body.clone()),
                false => self.rig.keep(sent.body.clone()),
            };
            return Some(Input::Arrive(sent, body));
        }
        let until = self.rig.now + LEASE;
        if self.workers.is_empty() || self.rng.bool() {
            let destination = self.destination();
            return Some(match self.happens(10) {
                true => Input::Recover,
                false => Input::Claim(destination, Lease { holder: 1, until }),
            });
        }
        let worker = self.rng.usize(..self.workers.len());
        if self.happens(15) {
            return Some(Input::Renew(self.workers[worker].0, self.workers[worker].1.sequence, until));
        }
        let (destination, claim) = self.workers.swap_remove(worker);
        let ending = self.ending(&claim);
        // Now and then a worker vanishes.
        self.happens(97).then_some(Input::Finish(destination, claim.sequence, ending))
    }

    fn ending(&mut self, claim: &Claim) -> Ending {
        if claim.rerun && self.rig.body(claim.event.body).is_none() {
            Ending::Skipped
        } else if !self.happens(self.habits.failures.max(self.habits.rerun_failures * u8::from(claim.rerun)))
        {
            Ending::Delivered
        } else if !claim.rerun && self.happens(self.habits.deaths) {
            Ending::Dead
        } else if self.happens(2) {
            Ending::Discarded
        } else if self.happens(10) {
            Ending::Postponed { until: self.soon() }
        } else if self.habits.backs_off {
            let wait = if claim.attempt < 3 { 0 } else { self.rng.u64(..20_000) };
            Ending::Retry { at: self.rig.now + Duration::from_millis(wait) }
        } else {
            Ending::Retry { at: self.soon() }
        }
    }

    fn operator_input(&mut self) -> Option<Input> {
        let (destination, force) = (self.destination(), self.happens(30));
        Some(match self.rng.u8(..40) {
            0 => Input::Erase,
            1 => Input::Abandon(destination),
            2..8 => Input::Expire(self.rig.now - Duration::from_millis(self.rng.u64(1..4000))),
            8..13 => Input::Flush(self.rng.bool().then_some(destination)),
            13..20 => Input::Revive { destination, letters: self.letters(destination, 60), force },
            20..28 => Input::Discard(destination, self.letters(destination, 70)),
            _ => {
                let recorded = self.history.get(self.rng.usize(..=self.history.len()))?;
                // A batch is found by its last event, so its other events could be queued twice.
                let is_in_batch = matches!(recorded.collapse, Collapse::Batch { .. })
                    && self.judge.is_unsettled(destination, recorded.event.arrived);
                if is_in_batch || !recorded.destinations.iter().any(|name| name == destination) {
                    return None;
                }
                let event = Event { body: self.rig.keep(recorded.body.clone()), ..recorded.event.clone() };
                Input::Replay { destination, event, collapse: recorded.collapse, force }
            }
        })
    }

    fn letters(&mut self, destination: Destination, percent: u8) -> Vec<Position> {
        let letters = self.rig.dead_letters(destination);
        letters.iter().filter(|_| self.happens(percent)).map(|letter| letter.position()).collect()
    }

    /// Goes from one due time to the next with every destination healthy.
    fn drain(&mut self) -> Verdict {
        self.rig.now = self.rig.now + LEASE;
        self.commit(vec![Input::Recover])?;
        self.workers.clear();
        (self.habits.failures, self.habits.rerun_failures) = (0, 0);
        let next =
            |rig: &Rig| DESTINATIONS.into_iter().filter_map(|name| Some((rig.lane(name).due?, name))).min();
        for _ in 0..2000 {
            let Some((due, destination)) = next(&self.rig) else { return Ok(()) };
            self.rig.now = self.rig.now.max(due);
            self.commit(vec![Input::Claim(destination, Lease { holder: 1, until: self.rig.now + LEASE })])?;
            if let Some((_, claim)) = self.workers.pop() {
                let ending = self.ending(&claim);
                self.commit(vec![Input::Finish(destination, claim.sequence, ending)])?;
            }
        }
        panic!("{}\nthe work never ends", self.story());
    }

    fn commit(&mut self, inputs: Vec<Input>) -> Verdict {
        let (now, fault) = (self.rig.now, self.fault);
        let was_due = match inputs[..] {
            [Input::Claim(name, _)] => Some((name, self.rig.lane(name))),
            _ => None,
        };
        let (answers, effects) = self.rig.commit(|change| {
            let answer = |input: &Input| {
                let answer = match fault {
                    Some(fault) => fault.apply(input.clone(), change)?,
                    None => input.apply(change)?,
                };
                Ok((answer, change.step.effects.notes.len()))
            };
            inputs.iter().map(answer).collect::<Result<Vec<_>, _>>()
        });
        if let Some((name, before)) = was_due.filter(|(_, lane)| lane.due.is_some_and(|due| due <= now)) {
            let after = self.rig.lane(name);
            assert!(after.due.is_none() || after.pending < before.pending, "a due lane made no progress");
        }
        let mut noted = 0;
        for (input, (answer, end)) in inputs.into_iter().zip(answers) {
            let notes = effects.notes.get(noted..end).unwrap_or_default().to_vec();
            noted = end;
            let exchange = Exchange { input, answer, notes };
            self.follow(&exchange);
            let verdict = self.judge.hear(&exchange, &self.rig);
            self.story.push((now, exchange));
            verdict?;
        }
        self.judge.inspect_indexes(&self.rig)?;
        if self.rig.stored.is_none() {
            // Sequences and arrival stamps go on by the clock.
            self.rig.now = now + Duration::from_millis(1);
        }
        Ok(())
    }

    fn follow(&mut self, exchange: &Exchange) {
        match (&exchange.input, &exchange.answer, exchange.notes.first().cloned()) {
            (Input::Claim(name, _), Answer::Claimed(Some(claim)), _) => {
                self.workers.push((name, Claim::clone(claim)))
            }
            (Input::Arrive(sent, _), _, Some(Note::Arrived { event, collapse, destinations, .. })) => {
                self.history.push(Recorded { event, collapse, destinations, body: sent.body.clone() });
            }
            (Input::Erase, ..) => self.history.clear(),
            _ => {}
        }
        if self.rng.u8(..4) == 0 {
            let text = format!("{:?} {:?}", exchange.answer, exchange.notes);
            self.witnessed.extend(LANDMARKS.into_iter().filter(|landmark| text.contains(landmark)));
        }
    }
}
