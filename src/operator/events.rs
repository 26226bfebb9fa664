//! Recent events, read from history's blocks in one order across partitions.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use wildmatch::WildMatch;

use super::blocks::{Reader, Ref};
use super::index::selects;
use super::locate::Selector;
use super::paging::{self, Allowance};
use super::story::{Arrival, Cast, Story, Told};
use super::view::{EventsPage, EventsQuery, ListedEvent, ListedOutcome, State};
use super::{Error, Operator, Result};
use crate::debounce::{Lane, Note, Record};
use crate::event::ObjectName;
use crate::store::{CommitId, Order, Shelf};

const BLOCKS_AT_ONCE: usize = 16;
const EVENTS_AT_ONCE: usize = 128;
/// How far back along one object's chain a listing looks for outcomes. A trace has no such limit.
const MOST_BLOCKS_OF_AN_OBJECT: usize = 2_000;
/// Nodes name their commits before they make them, so the newest blocks may have gaps yet to be filled.
const SETTLING: Duration = Duration::from_secs(1);

struct Candidate {
    at: Ref,
    object: ObjectName,
    arrival: Arrival,
}

struct Scan<'a> {
    query: &'a EventsQuery,
    objects: Selector,
    types: Option<WildMatch>,
    order: Order,
    /// All up to here has been looked at.
    passed: Option<Ref>,
    reader: Reader<'a>,
    limit: usize,
    allowance: Allowance,
    events: Vec<ListedEvent>,
}

impl Operator {
    pub(crate) async fn events(&self, query: &EventsQuery) -> Result<EventsPage> {
        let (order, from) = match (&query.cursor, &query.after) {
            (cursor, None) => (Order::NewestFirst, cursor),
            (None, after) => (Order::OldestFirst, after),
            _ => return Err(Error::Invalid("give `cursor` or `after`, not both".into())),
        };
        self.known(&query.destination).await?;
        let mut scan = Scan {
            query,
            objects: Selector::new(query.object.as_deref(), query.tenant.as_deref(), query.source.as_deref()),
            types: query.event_type.as_deref().map(WildMatch::new),
            order,
            passed: from
                .as_deref()
                .map(|text| Ref::parse(text).ok_or_else(paging::bad_cursor))
                .transpose()?,
            reader: Reader::new(self),
            limit: paging::limit(query.limit)?,
            allowance: Allowance::start(),
            events: Vec::new(),
        };
        if let Some(since) = query.since.filter(|_| order == Order::OldestFirst) {
            let block = CommitId(CommitId::first_at(since.0).0.saturating_sub(1));
            scan.passed = scan.passed.max(Some(Ref { block, ..Ref::default() }));
        }
        let mut top = None;
        let has_more = loop {
            let blocks = scan.next_blocks().await?;
            let Some(&last) = blocks.last() else { break false };
            top = top.or(blocks.first().map(|&first| Ref { index: u32::MAX, ..first }));
            let candidates = scan.candidates(&blocks).await?;
            if scan.list(&candidates).await? {
                scan.passed = Some(last);
            }
            if scan.is_done() {
                break true;
            }
        };
        let newest = if order == Order::NewestFirst { top.or(scan.passed) } else { scan.passed };
        let next = scan.passed.filter(|_| has_more).map(|passed| passed.to_string());
        Ok(EventsPage { events: scan.events, next, newest: newest.unwrap_or_default().to_string() })
    }
}

impl Scan<'_> {
    fn is_done(&self) -> bool {
        self.events.len() == self.limit || self.allowance.is_spent()
    }

    fn is_ahead(&self, at: Ref) -> bool {
        self.passed
            .is_none_or(|passed| if self.order == Order::NewestFirst { at < passed } else { at > passed })
    }

    fn sort<T>(&self, items: &mut [T], at: impl Fn(&T) -> Ref) {
        items.sort_by_key(at);
        if self.order == Order::NewestFirst {
            items.reverse();
        }
    }

    /// Each as the ref at which the scan leaves it.
    async fn next_blocks(&self) -> Result<Vec<Ref>> {
        let store = self.reader.operator.engine.store();
        let is_backward = self.order == Order::NewestFirst;
        // The block that was passed last may have more to give.
        let step_back =
            |passed: Ref| CommitId(passed.block.0.saturating_add_signed(if is_backward { 1 } else { -1 }));
        let from = self.passed.map(step_back);
        let lists = store
            .partitions()
            .iter()
            .map(|it| it.blocks(Shelf::History, from, self.order, BLOCKS_AT_ONCE + 1));
        let index = if is_backward { 0 } else { u32::MAX };
        let mut blocks = Vec::new();
        for (partition, list) in try_join_all(lists).await?.into_iter().enumerate() {
            blocks.extend(list.into_iter().map(|block| Ref { block: block.id, partition, index }));
        }
        let oldest = self.query.since.filter(|_| is_backward).map(|since| CommitId::first_at(since.0));
        let unsettled =
            (!is_backward && !store.is_exclusive()).then(|| CommitId::first_at(store.now() - SETTLING));
        blocks.retain(|at| {
            self.is_ahead(*at) && Some(at.block) >= oldest && unsettled.is_none_or(|it| at.block < it)
        });
        self.sort(&mut blocks, |at| *at);
        blocks.truncate(BLOCKS_AT_ONCE);
        Ok(blocks)
    }

    /// The arrivals in these blocks that pass every filter but the state.
    async fn candidates(&mut self, blocks: &[Ref]) -> Result<Vec<Candidate>> {
        let mut by_partition = BTreeMap::<_, Vec<_>>::new();
        blocks.iter().for_each(|at| by_partition.entry(at.partition).or_default().push(at.block));
        let mut candidates = Vec::new();
        for (partition, blocks) in by_partition {
            let loaded = self.reader.load(partition, &blocks).await?;
            for notes in
                loaded.iter().flat_map(|block| block.iter()).filter(|it| self.objects.takes(&it.object))
            {
                for arrival in notes.notes.iter().filter(|note| self.may_take(note)).filter_map(Arrival::of) {
                    let at = Ref::new(partition, arrival.event.body);
                    candidates.extend(self.is_ahead(at).then(|| Candidate {
                        at,
                        object: notes.object.clone(),
                        arrival,
                    }));
                }
            }
        }
        self.sort(&mut candidates, |candidate| candidate.at);
        Ok(candidates)
    }

    fn may_take(&self, note: &Note) -> bool {
        let Note::Arrived { event, destinations, duplicate, .. } = note else { return false };
        let only = self.query.destination.as_deref();
        self.types.as_ref().is_none_or(|types| types.matches(&event.event_type))
            && self.query.since.is_none_or(|since| event.arrived >= since.0)
            && (only.is_none() || destinations.iter().any(|lane| selects(only, lane)))
            && match self.query.state {
                Some(State::Duplicate) => *duplicate,
                Some(State::Filtered) => !duplicate && destinations.is_empty(),
                _ => true,
            }
    }

    /// Finds the candidates' states, and lists those that pass. False if it stopped short.
    async fn list(&mut self, candidates: &[Candidate]) -> Result<bool> {
        let operator = self.reader.operator;
        let at_once =
            if self.query.state.is_some() { EVENTS_AT_ONCE } else { self.limit.min(EVENTS_AT_ONCE) };
        for chunk in candidates.chunks(at_once) {
            let (records, blank) =
                (operator.records_of(chunk.iter().map(|it| &it.object)).await?, Record::default());
            let mut stories = BTreeMap::new();
            for Candidate { at, object, arrival } in chunk {
                let record = records.get(object).unwrap_or(&blank);
                if !stories.contains_key(object) && self.may_hold(record) {
                    let given = chunk.iter().filter(|it| it.object == *object).map(|it| it.arrival.clone());
                    let mut story = Story::new(object, record, Cast::Given, given.collect());
                    if !story.is_all_told() {
                        story.read(&mut self.reader, None, MOST_BLOCKS_OF_AN_OBJECT).await?;
                    }
                    stories.insert(object, story);
                }
                let told = stories.get(object).and_then(|story| story.get(arrival.event.arrived));
                if let Some(told) = told.filter(|told| self.is_in_state(told)) {
                    let outcomes = told.fates.iter().map(|(to, fate)| (to.to_string(), fate.state()));
                    self.events.push(ListedEvent {
                        object: object.into(),
                        event: operator.summary(object, &arrival.event),
                        state: told.state(),
                        outcomes: outcomes
                            .map(|(destination, state)| ListedOutcome { destination, state })
                            .collect(),
                    });
                }
                self.passed = Some(*at);
                if self.is_done() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether the record leaves room for an event in the state asked for.
    fn may_hold(&self, record: &Record) -> bool {
        match self.query.state {
            Some(State::Pending | State::Running) => {
                record.lanes.iter().map(Lane::pending).any(|count| count > 0)
            }
            Some(State::Dead) => record.lanes.iter().any(|lane| lane.dead.len() > 0),
            _ => true,
        }
    }

    fn is_in_state(&self, told: &Told) -> bool {
        let mut fates =
            told.fates.iter().filter(|(lane, _)| selects(self.query.destination.as_deref(), lane));
        match self.query.state {
            None | Some(State::Duplicate | State::Filtered) => true,
            Some(state) => fates.any(|(_, fate)| fate.state() == state),
        }
    }
}
