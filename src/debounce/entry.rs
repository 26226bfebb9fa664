//! One delivery that is waiting, running or dead, with the events that it stands for.

use std::mem;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::chain;
use super::order::Precedence;
use super::step::Step;
use super::{Event, Outcome, Position, Reason};
use crate::event::{Collapse, Text};
use crate::time::Timestamp;

/// A failing delivery holds back newer ones for this many attempts.
const HOLDING_ATTEMPTS: u32 = 3;
/// How many tied events stay candidates until the claim.
pub(super) const MOST_TIED: usize = 8;
/// Bounds the header that lists them.
const MOST_TYPES: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The newest event, or among candidates the latest to arrive.
    pub(crate) event: Event,
    pub(crate) collapse: Collapse,
    pub(super) role: Role,
    /// Events that a chain may yet show to be newer than `event`, in order of arrival.
    pub(super) tied: Vec<Event>,
    /// A batch's other events, or superseded events whose old values are still to be merged.
    pub(super) carried: Vec<Event>,
    /// The types seen, where one delivery stands for several.
    pub(super) types: Vec<Text>,
    pub(crate) collapsed: u32,
    /// The burst's first arrival.
    pub(crate) opened: Timestamp,
    /// When it should run, or for a dead letter when it died.
    pub(crate) due: Timestamp,
    pub(super) tries: Option<Tries>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Role {
    /// Later events under its key join or replace it.
    Open,
    /// Nothing joins it.
    Sealed,
    /// The newest snapshot, to be run again after a late event.
    Rerun,
    /// An operator wants it run, whatever has been delivered since.
    Forced,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Tries {
    pub(super) delivery: u64,
    /// Failed attempts that count.
    pub(super) attempts: u32,
    /// Only arrival chose this event over one that it tied with.
    pub(super) undecided: bool,
    pub(super) failure: Option<Failure>,
}

/// The latest failure, which must outlast history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) status: Option<i32>,
    pub(crate) detail: Text,
}

/// Whether events with these modes and types share a key.
pub(super) fn same_key(a: (Collapse, &Event), b: (Collapse, &Event)) -> bool {
    match (a.0, b.0) {
        (Collapse::Type, Collapse::Type) => a.1.event_type == b.1.event_type,
        (Collapse::Object, Collapse::Object) => true,
        _ => false,
    }
}

impl Entry {
    pub(super) fn new(
        event: Event,
        collapse: Collapse,
        role: Role,
        opened: Timestamp,
        due: Timestamp,
    ) -> Self {
        let lists_types = matches!(collapse, Collapse::Object | Collapse::Batch { .. });
        let types = if lists_types { vec![event.event_type.clone()] } else { Vec::new() };
        let (tied, carried) = (Vec::new(), Vec::new());
        Self { event, collapse, role, tied, carried, types, collapsed: 1, opened, due, tries: None }
    }

    pub(crate) fn position(&self) -> Position {
        self.event.position(self.tries.is_none())
    }

    pub(crate) fn attempts(&self) -> u32 {
        self.tries.as_ref().map_or(0, |tries| tries.attempts)
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.tries.as_ref()?.failure.as_ref()
    }

    /// Every event whose body it needs.
    pub(crate) fn events(&self) -> impl Iterator<Item = &Event> {
        self.carried.iter().chain(&self.tied).chain([&self.event])
    }

    /// The events whose outcome is this delivery's outcome.
    pub(crate) fn members(&self) -> impl Iterator<Item = &Event> {
        let carried = if self.is_batch() { &self.carried[..] } else { &[] };
        carried.iter().chain(&self.tied).chain([&self.event])
    }

    pub(super) fn key(&self) -> (Collapse, &Event) {
        (self.collapse, &self.event)
    }

    /// Whether later events can join or replace it.
    pub(super) fn is_open_under(&self, key: (Collapse, &Event)) -> bool {
        self.role == Role::Open && same_key(self.key(), key)
    }

    pub(super) fn is_batch(&self) -> bool {
        matches!(self.collapse, Collapse::Batch { .. })
    }

    /// Whether it has failed so often that newer deliveries pass it.
    pub(super) fn is_passed(&self) -> bool {
        self.attempts() >= HOLDING_ATTEMPTS
    }

    pub(super) fn weight(&self) -> usize {
        1 + self.tied.len() + self.carried.len()
    }

    /// Adds another delivery's events to a batch.
    pub(super) fn append(&mut self, mut other: Self) {
        self.count_in(&mut other);
        if other.position() > self.position() {
            mem::swap(&mut self.event, &mut other.event);
        }
        self.carried.push(other.event);
    }

    /// Collapses another delivery under the same key into this one.
    pub(super) fn absorb(&mut self, mut other: Self, destination: &Text, step: &mut Step) {
        self.count_in(&mut other);
        self.carried.append(&mut other.carried);
        for event in other.tied.into_iter().chain([other.event]) {
            self.contest(event, destination, step);
        }
        self.prune_carried();
    }

    fn count_in(&mut self, other: &mut Self) {
        self.collapsed = self.collapsed.saturating_add(other.collapsed);
        for event_type in other.types.drain(..) {
            if self.types.len() < MOST_TYPES && !self.types.contains(&event_type) {
                self.types.push(event_type);
            }
        }
    }

    fn contest(&mut self, event: Event, destination: &Text, step: &mut Step) {
        let (wins, reason) = match event.precedence(&self.event) {
            Precedence::After(reason) => (true, reason),
            Precedence::Before(reason) => (false, reason),
            Precedence::Undecided => (event.arrived > self.event.arrived, Reason::Arrival),
            Precedence::Chained => return self.add_candidate(event, destination, step),
        };
        if !wins {
            return self.supersede(event, reason, destination, step);
        }
        let beaten = mem::replace(&mut self.event, event);
        for loser in mem::take(&mut self.tied).into_iter().chain([beaten]) {
            self.supersede(loser, reason, destination, step);
        }
    }

    fn add_candidate(&mut self, mut event: Event, destination: &Text, step: &mut Step) {
        if event.arrived > self.event.arrived {
            mem::swap(&mut self.event, &mut event);
        }
        self.tied.insert(self.tied.partition_point(|other| other.arrived < event.arrived), event);
        if self.tied.len() >= MOST_TIED {
            let first = self.tied.remove(0);
            self.supersede(first, Reason::Arrival, destination, step);
        }
    }

    pub(super) fn supersede(&mut self, loser: Event, reason: Reason, destination: &Text, step: &mut Step) {
        step.settle(destination, &loser, Outcome::Superseded { by: self.event.arrived, reason });
        if !loser.changed.is_empty() {
            self.carried.push(loser);
        }
    }

    /// Only a field's oldest value is merged, so an event whose fields older events cover is let go.
    fn prune_carried(&mut self) {
        if self.carried.len() < 2 {
            return;
        }
        self.carried.sort_by_key(|event| (event.subject, event.position(true)));
        let mut covered = HashSet::default();
        let mut kept = Vec::with_capacity(self.carried.len());
        // The order of tied events is unknown until the claim, so they do not cover each other.
        let ties = self.carried.chunk_by(|a, b| a.position(true).ties_with(&b.position(true)));
        for tied in ties.flat_map(|tied| tied.chunks(chain::LONGEST)) {
            let is_new =
                |event: &Event| event.changed.iter().any(|&at| !covered.contains(&(event.subject, at)));
            kept.extend(tied.iter().map(is_new));
            covered.extend(tied.iter().flat_map(|event| event.changed.iter().map(|&at| (event.subject, at))));
        }
        let mut kept = kept.into_iter();
        self.carried.retain(|_| kept.next().unwrap_or(true));
    }
}
