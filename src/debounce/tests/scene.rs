//! A short way to tell one object's story. Times are milliseconds from its start, the window is one
//! second, the max wait five, and the one destination is `app`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::rig::{Body, Rig};
use crate::debounce::{
    Accepted, Blocked, Change, Claim, Ending, Event, Finished, Lease, Note, Outcome, Position, Replayed,
    Report,
};
use crate::event::{Collapse, Identity, Phase, Text, Tie, Timing};
use crate::time::Timestamp;

const START: i64 = 1_700_000_000_000;
pub(super) const APP: &str = "app";

pub(super) fn ms(millis: i64) -> Timestamp {
    Timestamp::from_millis(START + millis)
}

/// An event to send. Its name is its id.
#[derive(Clone, Debug)]
pub(super) struct Sent {
    pub(super) identity: Identity,
    pub(super) timing: Timing,
    pub(super) body: Body,
    pub(super) destinations: Vec<Text>,
}

/// A snapshot from the second `time` on the sender's clock.
pub(super) fn update(name: &str, time: i64) -> Sent {
    let (id, time) = (Some(name.into()), Some(Timestamp::from_seconds(time)));
    let (window, max_wait) = (Duration::from_secs(1), Duration::from_secs(5));
    Sent {
        identity: Identity { id, time, event_type: "updated".into(), snapshot: true, ..Identity::default() },
        timing: Timing { collapse: Collapse::Type, window, max_wait },
        body: Body::default(),
        destinations: vec![APP.into()],
    }
}

pub(super) fn fact(name: &str, time: i64) -> Sent {
    let mut sent = update(name, time).of_type("paid").collapsing(Collapse::Never);
    sent.identity.snapshot = false;
    sent
}

pub(super) fn creation(name: &str, time: i64) -> Sent {
    fact(name, time).of_type("created").with(|identity| identity.phase = Phase::Creation)
}

pub(super) fn deletion(name: &str, time: i64) -> Sent {
    fact(name, time).of_type("deleted").with(|identity| identity.phase = Phase::Deletion)
}

impl Sent {
    pub(super) fn with(mut self, edit: impl FnOnce(&mut Identity)) -> Self {
        edit(&mut self.identity);
        self
    }

    pub(super) fn of_type(self, event_type: &str) -> Self {
        self.with(|identity| identity.event_type = event_type.into())
    }

    pub(super) fn collapsing(mut self, collapse: Collapse) -> Self {
        self.timing.collapse = collapse;
        self
    }

    /// It changed the first field from one value to another, and its body says so.
    pub(super) fn moving(mut self, from: u32, to: u32) -> Self {
        self.body = Body { label: 0, fields: [to, 0, 0, 0], old: vec![(0, from)] };
        self.with(|identity| (identity.tie, identity.changed) = (Tie::Bodies, vec![0]))
    }
}

pub(super) fn name(event: &Event) -> String {
    event.id.as_deref().unwrap_or_default().to_owned()
}

pub(super) fn report(sequence: u64, ending: Ending) -> Report {
    Report { sequence, ending, took: Duration::ZERO, status: None, detail: Text::default() }
}

#[derive(Clone)]
pub(super) struct Scene {
    pub(super) rig: Rig,
    events: BTreeMap<String, (Event, Collapse, Body)>,
    outcomes: BTreeMap<Timestamp, Outcome>,
}

impl Scene {
    pub(super) fn new() -> Self {
        let mut rig = Rig::at(ms(0));
        rig.cold = true;
        Self { rig, events: BTreeMap::new(), outcomes: BTreeMap::new() }
    }

    /// A scene in which these events have just arrived.
    pub(super) fn with(events: impl IntoIterator<Item = Sent>) -> Self {
        let mut scene = Self::new();
        events.into_iter().for_each(|sent| _ = scene.send(sent));
        scene
    }

    /// A scene in which these events have arrived together and run their course.
    pub(super) fn after(events: impl IntoIterator<Item = Sent>) -> Self {
        let mut scene = Self::with(events);
        scene.drain();
        scene
    }

    pub(super) fn at(&mut self, millis: i64) -> &mut Self {
        self.rig.now = ms(millis);
        self
    }

    pub(super) fn change<T>(&mut self, inputs: impl FnMut(&mut Change) -> Result<T, Blocked>) -> T {
        let (result, effects) = self.rig.commit(inputs);
        self.rig.audit();
        for note in effects.notes {
            match note {
                Note::Arrived { event, collapse, duplicate: false, .. } => {
                    let body = self.rig.body(event.body).unwrap().clone();
                    self.events.insert(name(&event), (event, collapse, body));
                }
                Note::Settled { destination, event, outcome } if destination == APP => {
                    self.outcomes.insert(event, outcome);
                }
                _ => {}
            }
        }
        result
    }

    /// Applies an input that cannot be blocked.
    pub(super) fn apply<T>(&mut self, mut input: impl FnMut(&mut Change) -> T) -> T {
        self.change(|change| Ok(input(change)))
    }

    pub(super) fn send(&mut self, sent: Sent) -> Accepted {
        let body = self.rig.keep(sent.body);
        self.change(|change| change.arrive(&sent.identity, sent.timing, &sent.destinations, body))
    }

    pub(super) fn due(&self) -> Option<i64> {
        self.rig.lane(APP).due.map(|due| due.millis() - START)
    }

    /// Claims under a lease of ten seconds.
    pub(super) fn claim(&mut self) -> Option<Claim> {
        let lease = Lease { holder: 1, until: self.rig.now + Duration::from_secs(10) };
        self.change(|change| change.claim(APP, lease))
    }

    /// Waits for the next run, and starts it.
    pub(super) fn next(&mut self) -> Option<Claim> {
        loop {
            self.rig.now = self.rig.now.max(self.rig.lane(APP).due?);
            if let Some(claim) = self.claim() {
                return Some(claim);
            }
        }
    }

    pub(super) fn finish(&mut self, claim: &Claim, ending: Ending) -> Finished {
        self.apply(|change| change.finish(APP, &report(claim.sequence, ending), None))
    }

    /// Waits for the next run, and ends it so.
    pub(super) fn run(&mut self, ending: Ending) -> Claim {
        let claim = self.next().expect("something to run");
        self.finish(&claim, ending);
        claim
    }

    /// Delivers all that waits. Gives the names, with `!` after a late one and `*` after a rerun.
    pub(super) fn drain(&mut self) -> String {
        let mut names = Vec::new();
        while let Some(claim) = self.next() {
            self.finish(&claim, Ending::Delivered);
            let (late, rerun) = (usize::from(claim.late), usize::from(claim.rerun));
            names.push(name(&claim.event) + &"!".repeat(late) + &"*".repeat(rerun));
        }
        names.join(" ")
    }

    pub(super) fn replay(&mut self, name: &str, force: bool) -> Replayed {
        let (event, collapse, body) = self.events[name].clone();
        let event = Event { body: self.rig.keep(body), ..event };
        self.change(|change| change.replay(&APP.into(), event.clone(), collapse, force))
    }

    pub(super) fn letters(&self) -> Vec<Position> {
        self.rig.dead_letters(APP).iter().map(|letter| letter.position()).collect()
    }

    /// An event's latest outcome, in words.
    pub(super) fn outcome(&self, name: &str) -> String {
        let named = |stamp| self.events.iter().find(|(_, (event, ..))| event.arrived == stamp).unwrap().0;
        match self.outcomes.get(&self.events[name].0.arrived) {
            Some(&Outcome::Superseded { by, reason }) => format!("Superseded by {} ({reason:?})", named(by)),
            Some(&Outcome::Stale { behind, reason }) => {
                format!("Stale behind {} ({reason:?})", named(behind))
            }
            Some(outcome) => format!("{outcome:?}"),
            None => "Pending".into(),
        }
    }
}
