//! What became of some of an object's events.
//!
//! The record says what is pending or dead, and names the newest block with notes on the object. Each
//! such block names the one before it. Going back along that chain meets an event's outcome before its
//! arrival, so only the events that will be shown are remembered, however long the chain is.

use std::collections::BTreeMap;
use std::time::Duration;

use super::blocks::Reader;
use super::describe::{failure, unfinished};
use super::pages::Pages;
use super::view::{Failure, State};
use super::{Operator, Result};
use crate::debounce::{AttemptNote, Entry, Event, Note, Outcome, Record};
use crate::event::{Collapse, ObjectName, Text};
use crate::store::{BlockId, CommitId};
use crate::time::Timestamp;

/// Of one event's attempts, replays or lost runs at one destination.
const MOST_LISTED: usize = 100;

#[derive(Clone)]
pub(super) struct Arrival {
    pub(super) event: Event,
    pub(super) collapse: Collapse,
    pub(super) window: Duration,
    pub(super) max_wait: Duration,
    pub(super) destinations: Vec<Text>,
    pub(super) duplicate: bool,
}

impl Arrival {
    pub(super) fn of(note: &Note) -> Option<Self> {
        let &Note::Arrived { ref event, collapse, window, max_wait, ref destinations, duplicate } = note
        else {
            return None;
        };
        Some(Self {
            event: event.clone(),
            collapse,
            window,
            max_wait,
            destinations: destinations.clone(),
            duplicate,
        })
    }
}

/// All that is known of one event.
#[derive(Default)]
pub(super) struct Told {
    pub(super) arrival: Option<Arrival>,
    /// The record's copy, whose body outlasts history.
    pub(super) held: Option<(Event, Collapse)>,
    pub(super) fates: BTreeMap<Text, Fate>,
    newest_note: BlockId,
}

/// One event at one destination. Lists are newest first.
#[derive(Default)]
pub(super) struct Fate {
    /// `None` until the record or a note tells.
    state: Option<State>,
    pub(super) at: Option<Timestamp>,
    pub(super) due: Option<Timestamp>,
    pub(super) outcome: Option<Outcome>,
    /// The event in whose batch it went.
    pub(super) batch: Option<Timestamp>,
    pub(super) failure: Option<Failure>,
    pub(super) replays: Vec<Timestamp>,
    pub(super) lost_runs: Vec<Timestamp>,
    pub(super) attempts: Vec<AttemptNote>,
    pub(super) attempts_omitted: u64,
}

impl Fate {
    pub(super) fn state(&self) -> State {
        self.state.unwrap_or(State::Unknown)
    }
}

impl Told {
    pub(super) fn event(&self) -> Option<(&Event, Collapse)> {
        let arrived = self.arrival.as_ref().map(|arrival| (&arrival.event, arrival.collapse));
        arrived.or(self.held.as_ref().map(|(event, collapse)| (event, *collapse)))
    }

    /// The state that most needs attention.
    pub(super) fn state(&self) -> State {
        use State::*;
        let has = |state: &State| self.fates.values().any(|fate| fate.state() == *state);
        let found =
            [Dead, Running, Pending, Unknown, Delivered, Discarded, Superseded, Stale].into_iter().find(has);
        found.unwrap_or(if self.arrival.as_ref().is_some_and(|it| it.duplicate) {
            Duplicate
        } else {
            Filtered
        })
    }

    fn arrive(&mut self, arrival: Arrival) {
        for destination in &arrival.destinations {
            self.fates.entry(destination.clone()).or_default();
        }
        self.arrival = Some(arrival);
    }
}

/// Which events a story is about.
#[derive(Clone, Copy)]
pub(super) enum Cast {
    /// Those that it was given.
    Given,
    /// The nearest `older` that arrived by `anchor`, and the nearest `newer` after it.
    Around { anchor: Timestamp, older: usize, newer: usize },
}

/// What an earlier page has read: notes from `top` down to `resume` are not on the events that follow it.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(super) struct Skip {
    top: BlockId,
    resume: BlockId,
}

pub(super) struct Story<'a> {
    object: &'a ObjectName,
    record: &'a Record,
    cast: Cast,
    older: BTreeMap<Timestamp, Told>,
    newer: BTreeMap<Timestamp, Told>,
    /// Set once an older event has been left out, to the newest block with a note on such an event.
    left_out: Option<BlockId>,
    /// The chain has been followed past the oldest event of the cast.
    is_complete: bool,
    pub(super) is_trimmed: bool,
}

impl<'a> Story<'a> {
    /// Starts from arrivals that are at hand, and what lies in the record.
    pub(super) fn new(object: &'a ObjectName, record: &'a Record, cast: Cast, known: Vec<Arrival>) -> Self {
        let (older, newer) = (BTreeMap::new(), BTreeMap::new());
        let mut story = Self {
            object,
            record,
            cast,
            older,
            newer,
            left_out: None,
            is_complete: false,
            is_trimmed: false,
        };
        for arrival in known {
            story.older.entry(arrival.event.arrived).or_default().arrive(arrival);
        }
        for lane in &record.lanes {
            let dead = lane.dead.loose().iter().map(|entry| (entry, State::Dead));
            unfinished(lane)
                .chain(dead)
                .for_each(|(entry, state)| story.hold(&lane.destination, entry, state));
        }
        story
    }

    /// In order of arrival.
    pub(super) fn events(&self) -> impl DoubleEndedIterator<Item = (Timestamp, &Told)> {
        self.older.iter().chain(&self.newer).map(|(&arrived, told)| (arrived, told))
    }

    pub(super) fn get(&self, arrived: Timestamp) -> Option<&Told> {
        self.older.get(&arrived).or(self.newer.get(&arrived))
    }

    /// The anchor and the skip for the page of older events, if there are any.
    pub(super) fn next(&self) -> Option<(Timestamp, Skip)> {
        let skip = Skip { top: self.record.last_block, resume: self.left_out? };
        Some((*self.older.keys().next()? - Duration::from_micros(1), skip))
    }

    /// Follows the chain through at most `most_blocks`.
    pub(super) async fn read(
        &mut self,
        reader: &mut Reader<'_>,
        skip: Option<Skip>,
        most_blocks: usize,
    ) -> Result<()> {
        let partition = reader.operator.partition_index(self.object);
        // If the record has expired since, or history has a gap, the chain no longer leads to them.
        let given = self.older.values().filter_map(|told| Some(told.arrival.as_ref()?.event.body.block));
        let (mut stray, oldest_given) = (given.clone().max(), given.min());
        let mut block = self.record.last_block;
        for _ in 0..most_blocks {
            if let Some(skip) = skip.filter(|skip| block <= skip.top && block > skip.resume) {
                (block, self.is_trimmed) = (skip.resume, skip.resume == CommitId::ABSENT);
            }
            if block == CommitId::ABSENT {
                let Some(entry) = stray.take() else { break };
                block = entry;
            }
            stray.take_if(|entry| *entry >= block);
            let notes = reader.notes(partition, block).await?;
            let Some(notes) = notes.iter().find(|notes| notes.object == *self.object) else {
                (block, self.is_trimmed) = (CommitId::ABSENT, true);
                continue;
            };
            self.hear(block, &notes.notes);
            if matches!(self.cast, Cast::Given) {
                self.is_complete = oldest_given >= Some(block) || self.is_all_told();
            }
            if self.is_complete {
                break;
            }
            block = Some(notes.previous).filter(|&previous| previous < block).unwrap_or_default();
        }
        if self.is_trimmed && !self.is_complete {
            self.read_pages(reader.operator).await?;
        }
        self.conclude(self.is_complete || block == CommitId::ABSENT);
        Ok(())
    }

    pub(super) fn is_all_told(&self) -> bool {
        self.events().flat_map(|(_, told)| told.fates.values()).all(|fate| fate.state.is_some())
    }

    /// Without history, only the record's pages tell of the rest of a long backlog.
    async fn read_pages(&mut self, operator: &Operator) -> Result<()> {
        for lane in &self.record.lanes {
            let [queued, passed] = lane.waiting_lists();
            for (list, state) in
                [(queued, State::Pending), (passed, State::Pending), (&lane.dead, State::Dead)]
            {
                let mut pages = Pages::below(list, operator.engine.partition_of(self.object), self.object);
                while let Some(page) = pages.next(|_, _| true).await? {
                    page.loose().iter().for_each(|entry| self.hold(&lane.destination, entry, state));
                }
            }
        }
        Ok(())
    }

    fn conclude(&mut self, heard_all: bool) {
        for (arrived, told) in self.older.iter_mut().chain(&mut self.newer) {
            for (destination, fate) in &mut told.fates {
                let Some(lane) = self.record.lane(destination) else { continue };
                if let Some(delivered) = lane.newest_delivered().filter(|event| event.arrived == *arrived) {
                    told.held.get_or_insert_with(|| (delivered.clone(), Collapse::Never));
                    fate.state.get_or_insert(State::Delivered);
                }
                // Nothing has settled it, so it lies in a page.
                if heard_all && !self.is_trimmed && lane.pending() > 0 {
                    fate.state.get_or_insert(State::Pending);
                }
            }
        }
    }

    /// The event's part, if it is or now becomes one of the cast.
    fn told(&mut self, event: Timestamp, block: BlockId) -> Option<&mut Told> {
        let Cast::Around { anchor, older, newer } = self.cast else { return self.older.get_mut(&event) };
        let side = if event > anchor { &mut self.newer } else { &mut self.older };
        let told = side.entry(event).or_default();
        told.newest_note = told.newest_note.max(block);
        if event > anchor && side.len() > newer {
            side.pop_last();
        } else if event <= anchor && side.len() > older {
            self.left_out = self.left_out.max(side.pop_first().map(|(_, told)| told.newest_note));
        }
        side.get_mut(&event)
    }

    fn hold(&mut self, destination: &Text, entry: &Entry, state: State) {
        for event in entry.members() {
            let Some(told) = self.told(event.arrived, CommitId::ABSENT) else { continue };
            told.held = Some((event.clone(), entry.collapse));
            let fate = told.fates.entry(destination.clone()).or_default();
            (fate.state, fate.failure) = (Some(state), failure(entry));
            let is_in_batch =
                matches!(entry.collapse, Collapse::Batch { .. }) && event.arrived != entry.event.arrived;
            fate.batch = is_in_batch.then_some(entry.event.arrived);
            *(if state == State::Dead { &mut fate.at } else { &mut fate.due }) = Some(entry.due);
        }
    }

    /// Takes in one commit's notes. What is heard first is the newest, and decides.
    fn hear(&mut self, block: BlockId, notes: &[Note]) {
        // An attempt's note comes just before the outcomes of its batch's events.
        let attempts = notes.iter().scan(None, |last, note| {
            *last = if let Note::Attempted(attempt) = note { Some(attempt.event) } else { *last };
            Some(*last)
        });
        for (note, attempted) in notes.iter().zip(attempts.collect::<Vec<_>>()).rev() {
            let is_older = matches!(self.cast, Cast::Around { anchor, .. } if note.event() <= anchor);
            let Some(told) = self.told(note.event(), block) else {
                self.is_complete |= is_older && matches!(note, Note::Arrived { .. });
                continue;
            };
            match note.destination() {
                Some(at) => told.fates.entry(at.clone()).or_default().hear(note, block.time(), attempted),
                None => Arrival::of(note).into_iter().for_each(|arrival| told.arrive(arrival)),
            }
        }
    }
}

impl Fate {
    fn hear(&mut self, note: &Note, time: Timestamp, attempted: Option<Timestamp>) {
        let list = |times: &mut Vec<_>| times.extend((times.len() < MOST_LISTED).then_some(time));
        match note {
            &Note::Settled { event, outcome, .. } if self.state.is_none() => {
                self.state = Some(match outcome {
                    Outcome::Delivered => State::Delivered,
                    Outcome::Superseded { .. } => State::Superseded,
                    Outcome::Stale { .. } => State::Stale,
                    Outcome::Dead => State::Dead,
                    Outcome::Discarded => State::Discarded,
                });
                (self.at, self.outcome) = (Some(time), Some(outcome));
                let was_sent = matches!(outcome, Outcome::Delivered | Outcome::Dead);
                self.batch = attempted.filter(|&head| was_sent && head != event);
            }
            Note::Queued { .. } => {
                self.state.get_or_insert(State::Pending);
                list(&mut self.replays);
            }
            Note::Attempted(attempt) if self.attempts.len() < MOST_LISTED => {
                self.attempts.push(attempt.clone())
            }
            Note::Attempted(_) => self.attempts_omitted += 1,
            Note::LeaseLost { .. } => list(&mut self.lost_runs),
            Note::Settled { .. } | Note::Arrived { .. } => {}
        }
    }
}
