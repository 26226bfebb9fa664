//! Running recorded arrivals through the debounce rules, with a destination that always succeeds.

use std::slice;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;

use super::Point;
use super::sample::Track;
use super::traffic::{Arrival, Traffic};
use crate::debounce::{
    Blocked, BodyRef, Change, Ending, Event, Lease, Lookup, Note, Outcome, Record, Report,
};
use crate::event::{Identity, Text, Tie, Timing};
use crate::operator::millis;
use crate::store::{CommitId, PageId};
use crate::time::Timestamp;

const LANE: Text = Text::new_static("replay");
const LEASE: Lease = Lease { holder: 0, until: Timestamp::NEVER };

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Waiting {
    pub(super) window: Duration,
    pub(super) max_wait: Duration,
}

/// One flow's results, each weighted as its track is.
#[derive(Clone, Default)]
struct Tally {
    arrivals: f64,
    syncs: f64,
    delays: Vec<(u64, f64)>,
}

/// What each flow comes to, if it waits as `waiting` says.
pub(super) fn points(traffic: &Traffic, tracks: &[Track], waiting: &[Waiting]) -> Vec<Point> {
    let mut tallies = vec![Tally::default(); waiting.len()];
    for track in tracks {
        let mut replay = Replay::default();
        // Nothing here is stored, so nothing can be missing or damaged.
        let Ok(()) = replay.run(track, traffic, waiting) else { continue };
        for &index in &replay.synced {
            tallies[traffic.flow_of(&track.arrivals[index])].syncs += track.weight;
        }
        for (arrival, start) in track.arrivals.iter().zip(replay.starts()) {
            let tally = &mut tallies[traffic.flow_of(arrival)];
            tally.arrivals += track.weight;
            tally.delays.extend(start.map(|start| (millis(start.since(arrival.arrived)), track.weight)));
        }
    }
    let flows = tallies.into_iter().zip(waiting).zip(&traffic.flows);
    flows.map(|((tally, waiting), flow)| tally.point(*waiting, flow.undebounced)).collect()
}

impl Tally {
    fn point(mut self, waiting: Waiting, undebounced: u64) -> Point {
        self.delays.sort_unstable_by_key(|&(delay, _)| delay);
        let total: f64 = self.delays.iter().map(|(_, weight)| weight).sum();
        let percentile = |share: f64| {
            let mut below = 0.0;
            let reaches_share = |(_, weight): &&(u64, f64)| {
                below += weight;
                below >= share * total
            };
            self.delays.iter().find(reaches_share).map_or(0, |&(delay, _)| delay)
        };
        let synced = if self.arrivals > 0.0 { self.syncs / self.arrivals } else { 1.0 };
        Point {
            window_ms: millis(waiting.window),
            max_wait_ms: millis(waiting.max_wait),
            syncs: (synced * undebounced as f64).round() as u64,
            saved: 1.0 - synced,
            delay_p50_ms: percentile(0.5),
            delay_p99_ms: percentile(0.99),
        }
    }
}

#[derive(Default)]
struct Pages(HashMap<PageId, Bytes>);

impl Lookup for Pages {
    fn page(&mut self, id: PageId) -> Result<Bytes, Blocked> {
        self.0.get(&id).cloned().ok_or(Blocked::Damaged)
    }

    fn follows(&mut self, events: &[&Event]) -> Result<Vec<u32>, Blocked> {
        Ok(vec![0; events.len()])
    }
}

/// One track's replay. Events are named by their place in the track.
#[derive(Default)]
struct Replay {
    now: Timestamp,
    record: Record,
    pages: Pages,
    commits: u64,
    due: Option<Timestamp>,
    /// The sequence of the run in progress, and when it started.
    running: Option<(u64, Timestamp)>,
    /// What notes call each event.
    stamps: Vec<Timestamp>,
    /// When each event's own sync started.
    starts: Vec<Option<Timestamp>>,
    /// Each superseded event with the one that took its place, in the order that they did.
    superseded: Vec<(usize, usize)>,
    /// The last event of each sync.
    synced: Vec<usize>,
}

impl Replay {
    fn run(&mut self, track: &Track, traffic: &Traffic, waiting: &[Waiting]) -> Result<(), Blocked> {
        let mut arrivals = track.arrivals.iter().peekable();
        loop {
            let wake = self.running.map(|(_, started)| started + track.run_time).or(self.due);
            match (arrivals.next_if(|arrival| wake.is_none_or(|wake| arrival.arrived < wake)), wake) {
                (Some(arrival), _) => self.arrive(arrival, traffic, waiting)?,
                (None, Some(wake)) => self.work(wake, track.run_time)?,
                (None, None) => return Ok(()),
            }
        }
    }

    fn arrive(&mut self, arrival: &Arrival, traffic: &Traffic, waiting: &[Waiting]) -> Result<(), Blocked> {
        let (class, flow) = &traffic.classes[usize::from(arrival.class)];
        let identity = Identity {
            event_type: class.event_type.clone(),
            time: Some(arrival.time),
            phase: class.phase,
            tie: Tie::Rank(arrival.rank),
            snapshot: class.snapshot,
            subject: arrival.subject.into(),
            ..Identity::default()
        };
        let Waiting { window, max_wait } = waiting[*flow];
        let timing = Timing { collapse: class.collapse, window, max_wait };
        let body = BodyRef { index: self.stamps.len() as u32, ..BodyRef::default() };
        self.change(arrival.arrived, |change| {
            change.arrive(&identity, timing, slice::from_ref(&LANE), body).map(drop)
        })
    }

    /// Ends the run in progress, or starts the next.
    fn work(&mut self, now: Timestamp, run_time: Duration) -> Result<(), Blocked> {
        let finish = |change: &mut Change, sequence| {
            let (ending, detail) = (Ending::Delivered, Text::default());
            change.finish(&LANE, &Report { sequence, ending, took: run_time, status: None, detail }, None);
        };
        if let Some((sequence, _)) = self.running.take() {
            return self.change(now, |change| {
                finish(change, sequence);
                Ok(())
            });
        }
        let claim = self.change(now, |change| {
            let claim = change.claim(&LANE, LEASE)?;
            claim.iter().filter(|_| run_time.is_zero()).for_each(|claim| finish(change, claim.sequence));
            Ok(claim)
        })?;
        self.synced.extend(claim.as_ref().map(|claim| claim.event.body.index as usize));
        self.running = claim.filter(|_| !run_time.is_zero()).map(|claim| (claim.sequence, self.now));
        Ok(())
    }

    fn change<T>(
        &mut self,
        now: Timestamp,
        input: impl FnOnce(&mut Change) -> Result<T, Blocked>,
    ) -> Result<T, Blocked> {
        self.now = self.now.max(now);
        self.commits += 1;
        let record = std::mem::take(&mut self.record);
        let mut change = Change::begin(record, self.now, CommitId(self.commits), &mut self.pages);
        let result = input(&mut change)?;
        let (record, effects) = change.end();
        self.record = record.unwrap_or_default();
        self.due = effects.lanes.first().and_then(|lane| lane.due[1]);
        self.pages.0.extend(effects.new_pages);
        effects.dropped_pages.iter().for_each(|id| drop(self.pages.0.remove(id)));
        self.read(&effects.notes);
        Ok(result)
    }

    fn read(&mut self, notes: &[Note]) {
        let mut started = None;
        for note in notes {
            let place = |stamp| self.stamps.partition_point(|other| other < stamp);
            match note {
                Note::Arrived { event, .. } => {
                    self.stamps.push(event.arrived);
                    self.starts.push(None);
                }
                Note::Attempted(attempt) => started = Some(attempt.started),
                Note::Settled { event, outcome: Outcome::Delivered, .. } => {
                    self.starts[place(event)] = started
                }
                Note::Settled { event, outcome: Outcome::Superseded { by, .. }, .. } => {
                    self.superseded.push((place(event), place(by)));
                }
                _ => {}
            }
        }
    }

    /// When the sync that stands for each event started. A stale event has none.
    fn starts(mut self) -> Vec<Option<Timestamp>> {
        for &(event, by) in self.superseded.iter().rev() {
            self.starts[event] = self.starts[by];
        }
        self.starts
    }
}
