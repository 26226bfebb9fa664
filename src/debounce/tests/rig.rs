//! What the engine and a store do for one object, in memory, with the books checked.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use crate::debounce::{Base, Blocked, BodyRef, Change, Effects, Entry, Event, Lookup, Page, Place, Record};
use crate::event::Text;
use crate::store::{BlockId, CommitId, PageId};
use crate::time::Timestamp;

/// A payload in the manner of Stripe's: the object's fields, and the old values of those that changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Body {
    pub(super) label: usize,
    pub(super) fields: [u32; 4],
    pub(super) old: Vec<(u32, u32)>,
}

impl Body {
    pub(super) fn follows(&self, earlier: &Self) -> bool {
        !self.old.is_empty() && self.old.iter().all(|&(field, value)| earlier.fields[field as usize] == value)
    }
}

/// What the store's indexes and counters say about a lane.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Indexed {
    pub(super) due: Option<Timestamp>,
    pub(super) first_death: Option<Timestamp>,
    pub(super) pending: u64,
    pub(super) dead: u64,
}

#[derive(Clone, Default)]
pub(super) struct Rig {
    pub(super) now: Timestamp,
    pub(super) stored: Option<Vec<u8>>,
    pub(super) pages: BTreeMap<PageId, Bytes>,
    pub(super) blocks: BTreeMap<BlockId, Vec<Body>>,
    pub(super) pins: BTreeMap<BlockId, i64>,
    pub(super) lease_end: Option<Timestamp>,
    /// Whether every page and body is missed once before it is at hand.
    pub(super) cold: bool,
    lanes: BTreeMap<Text, Indexed>,
    commits: u64,
}

pub(super) struct Shelf<'a> {
    rig: &'a Rig,
    loaded: BTreeSet<(u64, u32)>,
    missed: BTreeSet<(u64, u32)>,
}

impl Shelf<'_> {
    fn is_at_hand(&mut self, item: (u64, u32)) -> bool {
        let at_hand = !self.rig.cold || self.loaded.contains(&item);
        self.missed.extend((!at_hand).then_some(item));
        at_hand
    }
}

impl Lookup for Shelf<'_> {
    fn page(&mut self, id: PageId) -> Result<Bytes, Blocked> {
        let page = self.rig.pages.get(&id).ok_or(Blocked::Damaged)?;
        self.is_at_hand((id, u32::MAX)).then(|| page.clone()).ok_or(Blocked::NotLoaded)
    }

    fn follows(&mut self, events: &[&Event]) -> Result<Vec<u32>, Blocked> {
        if events.iter().filter(|event| !self.is_at_hand((event.body.block.0, event.body.index))).count() > 0
        {
            return Err(Blocked::NotLoaded);
        }
        let bodies: Vec<_> = events.iter().map(|event| self.rig.body(event.body)).collect();
        let links = |later: usize| {
            let holds = |at: &usize| bodies[later].zip(bodies[*at]).is_some_and(|(a, b)| a.follows(b));
            (0..bodies.len()).filter(|&at| at != later).filter(holds).map(|at| 1 << at).sum()
        };
        Ok((0..bodies.len()).map(links).collect())
    }

    fn base(&mut self, place: Place) -> Option<Base> {
        let is_safe = self.rig.pins.contains_key(&place.block) && self.rig.blocks.contains_key(&place.block);
        assert!(is_safe, "trimming could take this base");
        Some(Base { place, body: Bytes::new() })
    }
}

impl Rig {
    pub(super) fn at(now: Timestamp) -> Self {
        Self { now, ..Self::default() }
    }

    pub(super) fn record(&self) -> Record {
        self.stored.as_deref().map(|bytes| Record::decode(bytes).unwrap()).unwrap_or_default()
    }

    pub(super) fn lane(&self, destination: &str) -> Indexed {
        self.lanes.get(destination).copied().unwrap_or_default()
    }

    pub(super) fn body(&self, at: BodyRef) -> Option<&Body> {
        let is_whole = at.places().all(|place| self.blocks.contains_key(&place.block));
        self.blocks.get(&at.block)?.get(at.index as usize).filter(|_| is_whole)
    }

    /// Puts a body in the next commit's block.
    pub(super) fn keep(&mut self, body: Body) -> BodyRef {
        let block = CommitId(self.commits + 1);
        let bodies = self.blocks.entry(block).or_default();
        bodies.push(body);
        BodyRef { block, index: bodies.len() as u32 - 1, size: 100, base: None }
    }

    /// The same, as edits to an earlier body if the record offers one.
    pub(super) fn keep_edited(&mut self, event_type: &str, body: Body) -> BodyRef {
        let (base, ..) = self.attempt(|change| Ok(change.base_for(event_type))).expect("nothing is damaged");
        BodyRef { base: base.map(|base| base.place), ..self.keep(body) }
    }

    /// Deletes all history that is not pinned.
    pub(super) fn trim(&mut self) {
        self.blocks.retain(|block, _| self.pins.contains_key(block));
    }

    /// Makes a change to the stored record, again and again until it has all that it asks for.
    pub(super) fn attempt<T>(
        &self,
        mut inputs: impl FnMut(&mut Change) -> Result<T, Blocked>,
    ) -> Result<(T, Option<Record>, Effects), Blocked> {
        let mut shelf = Shelf { rig: self, loaded: BTreeSet::new(), missed: BTreeSet::new() };
        loop {
            let record = self.stored.as_deref().map(Record::decode).transpose()?.unwrap_or_default();
            let mut change = Change::begin(record, self.now, CommitId(self.commits + 1), &mut shelf);
            match inputs(&mut change) {
                Ok(result) => {
                    let (record, effects) = change.end();
                    return Ok((result, record, effects));
                }
                Err(Blocked::NotLoaded) => {
                    assert!(!shelf.missed.is_empty(), "blocked without having asked for anything");
                    shelf.loaded.append(&mut shelf.missed);
                }
                Err(damaged) => return Err(damaged),
            }
        }
    }

    pub(super) fn commit<T>(
        &mut self,
        inputs: impl FnMut(&mut Change) -> Result<T, Blocked>,
    ) -> (T, Effects) {
        let (result, record, effects) = self.attempt(inputs).expect("nothing is damaged");
        self.commits += 1;
        self.stored = record.as_ref().map(Record::encode);
        for id in &effects.dropped_pages {
            assert!(self.pages.remove(id).is_some(), "a page was dropped twice");
        }
        for (id, bytes) in &effects.new_pages {
            assert!(self.pages.insert(*id, bytes.clone()).is_none(), "a page id was used twice");
        }
        for &(block, by) in &effects.pins {
            *self.pins.entry(block).or_default() += by;
        }
        self.pins.retain(|_, pins| *pins != 0);
        assert!(self.pins.values().all(|&pins| pins > 0), "pins went below zero");
        for lane in &effects.lanes {
            let side = |at: usize| Indexed {
                due: lane.due[at],
                first_death: lane.first_death[at],
                pending: lane.pending[at],
                dead: lane.dead[at],
            };
            let before = self.lanes.insert(lane.destination.clone(), side(1));
            assert_eq!(before.unwrap_or_default(), side(0), "a change did not start from what is indexed");
        }
        assert_eq!(self.lease_end, effects.lease_end[0]);
        self.lease_end = effects.lease_end[1];
        (result, effects)
    }

    /// Every entry of a list, with the ids of its pages added to `reached`.
    fn walk(&self, list: &Page, reached: &mut BTreeSet<PageId>) -> Vec<Entry> {
        let mut entries = list.loose().to_vec();
        for id in list.children() {
            assert!(reached.insert(id), "a page is referred to twice");
            let page = Page::decode(self.pages.get(&id).expect("a page dangles")).unwrap();
            entries.extend(self.walk(&page, reached));
        }
        entries
    }

    pub(super) fn dead_letters(&self, destination: &str) -> Vec<Entry> {
        let record = self.record();
        record.lane(destination).map(|lane| self.walk(&lane.dead, &mut BTreeSet::new())).unwrap_or_default()
    }

    /// Checks the pins, pages, indexes and counts against all that the record leads to.
    pub(super) fn audit(&self) {
        let record = self.record();
        let mut reached: BTreeSet<PageId> = record.seen.page_ids().collect();
        let mut pins = BTreeMap::new();
        for lane in &record.lanes {
            let queued = self.walk(&lane.queued, &mut reached);
            let oldest = queued.iter().map(Entry::position).min();
            assert_eq!(lane.queued.loose().first().map(Entry::position), oldest, "the oldest is not loose");
            let mut pending = [queued, self.walk(&lane.passed, &mut reached), lane.keys.clone()].concat();
            pending.extend(lane.run.iter().map(|run| run.entry.clone()));
            let dead = self.walk(&lane.dead, &mut reached);
            let indexed = self.lane(&lane.destination);
            assert_eq!((indexed.pending, indexed.dead), (pending.len() as u64, dead.len() as u64));
            assert_eq!(indexed.first_death, dead.iter().map(|letter| letter.due).min());
            assert_eq!(indexed.due.is_some(), lane.run.is_none() && !pending.is_empty());
            let events = pending.iter().chain(&dead).flat_map(Entry::events);
            for place in events.flat_map(|event| event.body.places()) {
                *pins.entry(place.block).or_default() += 1;
            }
        }
        let is_known = |name: &Text| record.lane(name).is_some() || self.lane(name) == Indexed::default();
        assert!(self.lanes.keys().all(is_known), "an index outlived its lane");
        assert_eq!(self.pins, pins, "the pins are not those of the pending and dead events");
        assert_eq!(self.pages.keys().copied().collect::<BTreeSet<_>>(), reached, "pages leaked or dangle");
        assert_eq!(self.lease_end, record.lease_end());
    }
}
