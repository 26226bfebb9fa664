//! What is running or waiting, and running it now.

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::describe::unfinished;
use super::index::{Index, Place, Search, selects};
use super::view::{Delivery, FlushRequest, Flushed, PendingPage, PendingQuery, State, Time};
use super::{Operator, Result, paging};
use crate::debounce::{Lane, Record};
use crate::engine::Counter;
use crate::event::ObjectName;

const SHOWN_OF_A_LANE: usize = 10;
const FLUSHED_AT_ONCE: usize = 256;

/// What the last page ended with.
#[derive(Serialize, Deserialize)]
enum Cursor {
    Running(ObjectName),
    Waiting(Place),
}

impl Operator {
    pub(crate) async fn pending(&self, query: &PendingQuery) -> Result<PendingPage> {
        let (mut limit, destination) = (paging::limit(query.limit)?, self.known(&query.destination).await?);
        let mut page =
            PendingPage { now: Time(self.engine.store().now()), deliveries: Vec::new(), next: None };
        let cursor = paging::place(query.cursor.as_deref())?;
        let (mut running, after) = match &cursor {
            Some(Cursor::Waiting(place)) => (Vec::new(), Some(place)),
            _ => (self.running().await?, None),
        };
        running.retain(|(object, _)| !matches!(&cursor, Some(Cursor::Running(last)) if object <= last));
        for (object, record) in running {
            let before = page.deliveries.len();
            for lane in
                record.lanes.iter().filter(|it| it.run.is_some() && selects(destination, &it.destination))
            {
                page.deliveries.extend(self.soonest_of(&object, lane));
            }
            limit -= usize::from(page.deliveries.len() > before);
            if limit == 0 {
                return Ok(PendingPage { next: Some(paging::cursor(&Cursor::Running(object))), ..page });
            }
        }
        let mut places =
            self.places(Search { index: Index::Waiting, destination, after, limit: limit + 1 }).await?;
        if places.len() > limit {
            places.truncate(limit);
            page.next = places.last().map(|last| paging::cursor(&Cursor::Waiting(last.clone())));
        }
        let records = self.records_of(places.iter().map(|place| &place.object)).await?;
        for Place { object, lane, .. } in &places {
            let lane = records.get(object).and_then(|record| record.lane(lane));
            page.deliveries.extend(lane.map(|lane| self.soonest_of(object, lane)).unwrap_or_default());
        }
        Ok(page)
    }

    fn soonest_of(&self, object: &ObjectName, lane: &Lane) -> Vec<Delivery> {
        let mut entries: Vec<_> = unfinished(lane).collect();
        entries.sort_by_key(|&(entry, state)| (state != State::Running, entry.due));
        entries.truncate(SHOWN_OF_A_LANE);
        entries.into_iter().map(|(entry, state)| self.delivery(object, lane, entry, state)).collect()
    }

    /// Makes what is waiting due now, retries included.
    pub(crate) async fn flush(&self, request: &FlushRequest) -> Result<Flushed> {
        let destination = self.known(&request.destination).await?;
        let objects = match &request.id {
            Some(id) => {
                let records = self.records_of([&self.locate_one(id, false).await?.object]).await?;
                self.flush_lanes(records.iter().flat_map(|it| lanes(it, destination)).collect()).await?
            }
            None => self.flush_all(destination).await?,
        };
        tracing::info!(destination, objects, "flushed");
        let paused = self.engine.load_pauses().await?;
        let paused =
            paused.iter().filter(|&family| destination.is_none_or(|name| selects(Some(family), name)));
        Ok(Flushed { objects, paused: paused.map(ToString::to_string).collect() })
    }

    async fn flush_all(&self, destination: Option<&str>) -> Result<u64> {
        let counters = self.engine.counters().await?;
        let pending =
            counters.iter().filter(|(key, _)| key.0 == Counter::Pending).map(|(_, total)| total.max(&0));
        // A lane moves in the index when it is flushed, and so may be met twice. Under heavy intake the
        // index has no end, so what was pending at the start bounds the walk.
        let most_steps = (2 * pending.sum::<i64>()).cast_unsigned() as usize / FLUSHED_AT_ONCE + 2;
        let search = Search { index: Index::Waiting, destination, after: None, limit: FLUSHED_AT_ONCE };
        let mut flushed = 0;
        for stretch in self.stretches(search).await? {
            let mut after = None;
            for _ in 0..most_steps {
                let mut places = stretch.places(Search { after: after.as_ref(), ..search }).await?;
                let records = self.records_of(places.iter().map(|place| &place.object)).await?;
                let found = places
                    .iter()
                    .filter_map(|it| Some((&it.object, records.get(&it.object)?.lane(&it.lane)?)));
                flushed += self.flush_lanes(found.collect()).await?;
                if places.len() < FLUSHED_AT_ONCE {
                    break;
                }
                after = places.pop();
            }
        }
        // A lane with a run in progress is not in that index.
        let running = self.running().await?;
        let running = running.iter().flat_map(|(object, record)| lanes((object, record), destination));
        Ok(flushed + self.flush_lanes(running.collect()).await?)
    }

    /// Gives how many of them had something that was not yet due.
    async fn flush_lanes(&self, lanes: Vec<(&ObjectName, &Lane)>) -> Result<u64> {
        let now = self.engine.store().now();
        let mut changes = Vec::new();
        for (object, lane) in lanes.into_iter().filter(|(_, lane)| lane.may_wait_past(now)) {
            let destination = lane.destination.clone();
            changes.push(self.engine.change(object.clone(), 0, move |change, _| {
                change.flush(Some(&destination));
                Ok(())
            }));
        }
        Ok(try_join_all(changes).await?.len() as u64)
    }
}

fn lanes<'a>(
    (object, record): (&'a ObjectName, &'a Record),
    destination: Option<&str>,
) -> Vec<(&'a ObjectName, &'a Lane)> {
    record
        .lanes
        .iter()
        .filter(|lane| selects(destination, &lane.destination))
        .map(|lane| (object, lane))
        .collect()
}
