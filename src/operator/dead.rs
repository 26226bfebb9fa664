//! Dead letters: listing, retrying and discarding them. They are read from records, so they outlast
//! history.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;

use super::index::{Index, Place, Search, Stretch, selects};
use super::pages::Pages;
use super::paging::{self, Allowance};
use super::view::{DeadPage, DeadQuery, DeadSelection, Discarded, Retried, State};
use super::{Error, Operator, Result};
use crate::debounce::{Entry, Lane, Position};
use crate::event::{ObjectName, Text};
use crate::store::StoreError;
use crate::time::Timestamp;

const LANES_AT_ONCE: usize = 128;
const LETTERS_AT_ONCE: usize = 256;
const MOST_IDS: usize = 1_000;
/// How often a list is read afresh because it changed while it was being read.
const MOST_READINGS: usize = 16;

/// Which of a lane's letters are meant.
#[derive(Clone, Copy)]
struct Wanted {
    since: Option<Timestamp>,
    until: Timestamp,
    /// Only the letter that holds this event.
    event: Option<Timestamp>,
}

impl Wanted {
    fn takes(self, letter: &Entry) -> bool {
        self.since.is_none_or(|since| letter.due >= since)
            && letter.due <= self.until
            && self.event.is_none_or(|event| letter.members().any(|member| member.arrived == event))
    }
}

#[derive(Clone, Copy)]
enum Action {
    Retry { force: bool },
    Discard,
}

/// Letters that an action took, and those that it left as outdated.
#[derive(Clone, Copy, Default)]
struct Tally {
    taken: u64,
    outdated: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.taken += other.taken;
        self.outdated += other.outdated;
    }
}

impl Operator {
    pub(crate) async fn dead(&self, query: &DeadQuery) -> Result<DeadPage> {
        let (limit, destination) = (paging::limit(query.limit)?, self.known(&query.destination).await?);
        let wanted = Wanted { since: query.since.map(|since| since.0), until: Timestamp::NEVER, event: None };
        // With a position, the place's own letters go on after it.
        let mut cursor: Option<(Place, Option<Position>)> = paging::place(query.cursor.as_deref())?;
        let (allowance, lanes, mut letters) = (Allowance::start(), LANES_AT_ONCE.max(limit + 1), Vec::new());
        loop {
            let after = cursor.as_ref().map(|(place, _)| place);
            let places = self.places(Search { index: Index::Dead, destination, after, limit: lanes }).await?;
            let is_last = places.len() < lanes;
            let unfinished = cursor.clone().filter(|(_, position)| position.is_some());
            let places: Vec<_> =
                unfinished.into_iter().chain(places.into_iter().map(|it| (it, None))).collect();
            let records = self.records_of(places.iter().map(|(place, _)| &place.object)).await?;
            for (index, (place, after)) in places.into_iter().enumerate() {
                let room = limit - letters.len();
                if room == 0 || (index > 0 && allowance.is_spent()) {
                    return Ok(DeadPage { letters, next: cursor.as_ref().map(paging::cursor) });
                }
                let mut last = None;
                if let Some(lane) = records.get(&place.object).and_then(|record| record.lane(&place.lane)) {
                    let found = self.letters(&place.object, lane, wanted, after, room + 1).await?;
                    last = found.get(room).and(found.get(room - 1)).map(Entry::position);
                    let shown = found.iter().take(room);
                    letters
                        .extend(shown.map(|letter| self.delivery(&place.object, lane, letter, State::Dead)));
                }
                cursor = Some((place, last));
            }
            if is_last {
                let next = cursor.filter(|(_, position)| position.is_some());
                return Ok(DeadPage { letters, next: next.as_ref().map(paging::cursor) });
            }
        }
    }

    /// The first `limit` wanted letters of a lane past `after`, in order.
    async fn letters(
        &self,
        object: &ObjectName,
        lane: &Lane,
        wanted: Wanted,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        let mut list = lane.dead.clone();
        for _ in 0..MOST_READINGS {
            let mut best = BTreeMap::new();
            let mut pages = Pages::below(&list, self.engine.partition_of(object), object);
            let mut page = Some(list);
            while let Some(read) = page {
                let is_new = |letter: &&Entry| Some(letter.position()) > after && wanted.takes(letter);
                best.extend(read.loose().iter().filter(is_new).map(|it| (it.position(), it.clone())));
                while best.len() > limit {
                    best.pop_last();
                }
                let worst = best.keys().next_back().copied().filter(|_| best.len() == limit);
                page =
                    pages.next(|first, last| Some(last) > after && worst.is_none_or(|it| first < it)).await?;
            }
            if !pages.outdated {
                return Ok(best.into_values().collect());
            }
            list = self.lane(object, &lane.destination).await?.dead;
        }
        Err(StoreError::unavailable(format!("the dead letters of {object} keep changing")).into())
    }

    /// An empty one if there is none.
    async fn lane(&self, object: &ObjectName, destination: &str) -> Result<Lane> {
        let record = self.record(object).await?.unwrap_or_default();
        Ok(record.lanes.into_iter().find(|lane| lane.destination == destination).unwrap_or_default())
    }

    /// Gives dead letters a fresh set of attempts, under today's transform.
    pub(crate) async fn retry_dead(&self, selection: &DeadSelection) -> Result<Retried> {
        let Tally { taken, outdated } = self.act(selection, Action::Retry { force: selection.force }).await?;
        tracing::info!(retried = taken, outdated, force = selection.force, "retried dead letters");
        Ok(Retried { retried: taken, outdated })
    }

    pub(crate) async fn discard_dead(&self, selection: &DeadSelection) -> Result<Discarded> {
        let discarded = self.act(selection, Action::Discard).await?.taken;
        tracing::info!(discarded, "discarded dead letters");
        Ok(Discarded { discarded })
    }

    async fn act(&self, selection: &DeadSelection, action: Action) -> Result<Tally> {
        let invalid = |message: &str| Err(Error::Invalid(message.into()));
        let destination = self.known(&selection.destination).await?;
        // A letter that dies again meanwhile is not taken twice.
        let until = self.engine.store().now();
        let wanted = Wanted { since: selection.since.map(|since| since.0), until, event: None };
        match (selection.ids.len(), selection.all) {
            (0, false) if wanted.since.is_none() => {
                invalid("say which dead letters: give ids, `since` or `all`")
            }
            (0, _) => self.act_on_all(destination, wanted, action).await,
            (1..=MOST_IDS, false) => self.act_on_named(&selection.ids, destination, wanted, action).await,
            (_, false) => invalid("give at most 1,000 ids at once"),
            (_, true) => invalid("give ids or `all`, not both"),
        }
    }

    /// Nothing changes unless every id names a dead letter.
    async fn act_on_named(
        &self,
        ids: &[String],
        destination: Option<&str>,
        wanted: Wanted,
        action: Action,
    ) -> Result<Tally> {
        let mut named = BTreeSet::new();
        for id in ids {
            let found = self.locate_one(id, false).await?;
            let (wanted, mut is_dead) = (Wanted { event: found.event, ..wanted }, false);
            for lane in self.record(&found.object).await?.unwrap_or_default().lanes {
                if !selects(destination, &lane.destination) {
                    continue;
                }
                if let Some(letter) = self.letters(&found.object, &lane, wanted, None, 1).await?.pop() {
                    named.insert((
                        found.object.clone(),
                        lane.destination,
                        found.event.map(|_| letter.event.arrived),
                    ));
                    is_dead = true;
                }
            }
            if !is_dead {
                return Err(Error::NotFound(format!(
                    "`{id}` has no such dead letter, so nothing was changed"
                )));
            }
        }
        let mut tally = Tally::default();
        for (object, lane, event) in named {
            tally += self.act_on_lane(&object, &lane, Wanted { event, ..wanted }, action).await?;
        }
        Ok(tally)
    }

    async fn act_on_all(&self, destination: Option<&str>, wanted: Wanted, action: Action) -> Result<Tally> {
        let search = Search { index: Index::Dead, destination, after: None, limit: LANES_AT_ONCE };
        let mut total = Tally::default();
        for stretch in self.stretches(search).await? {
            total += self.act_on_stretch(&stretch, search, wanted, action).await?;
        }
        Ok(total)
    }

    async fn act_on_stretch(
        &self,
        stretch: &Stretch<'_>,
        search: Search<'_>,
        wanted: Wanted,
        action: Action,
    ) -> Result<Tally> {
        let (mut total, mut after) = (Tally::default(), None);
        // A lane that loses its oldest letters moves on in the index, and is met again with the others.
        let mut met = BTreeSet::new();
        loop {
            let mut places = stretch.places(Search { after: after.as_ref(), ..search }).await?;
            places.retain(|place| place.due <= wanted.until);
            let Some(last) = places.last().cloned() else { return Ok(total) };
            places.retain(|place| !met.contains(&(place.object.clone(), place.lane.clone())));
            let mut acts = Vec::new();
            for place in &places {
                acts.push(self.act_on_lane(&place.object, &place.lane, wanted, action));
            }
            for (tally, place) in try_join_all(acts).await?.into_iter().zip(places) {
                if tally.taken > 0 && tally.outdated > 0 {
                    met.insert((place.object, place.lane));
                }
                total += tally;
            }
            after = Some(last);
        }
    }

    async fn act_on_lane(
        &self,
        object: &ObjectName,
        lane: &Text,
        wanted: Wanted,
        action: Action,
    ) -> Result<Tally> {
        let (mut tally, mut after) = (Tally::default(), None);
        loop {
            let letters =
                self.letters(object, &self.lane(object, lane).await?, wanted, after, LETTERS_AT_ONCE).await?;
            let (positions, lane): (Vec<_>, _) =
                (letters.iter().map(Entry::position).collect(), lane.clone());
            after = positions.last().copied();
            if after.is_some() {
                let change = self.engine.change(object.clone(), 0, move |change, _| match action {
                    Action::Retry { force } => change
                        .revive(&lane, &positions, force)
                        .map(|revived| Tally { taken: revived.queued, outdated: revived.outdated }),
                    Action::Discard => {
                        change.discard(&lane, &positions).map(|taken| Tally { taken, outdated: 0 })
                    }
                });
                tally += change.await?;
            }
            if letters.len() < LETTERS_AT_ONCE {
                return Ok(tally);
            }
        }
    }
}
