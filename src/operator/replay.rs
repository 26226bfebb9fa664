//! Running an event again. It takes its place in the object's order, under the same lock as any other.

use super::blocks::Reader;
use super::index::selects;
use super::locate::Found;
use super::story::{Cast, Story, Told};
use super::view::{Replay, ReplayRequest, State};
use super::{Error, Operator, Result};
use crate::debounce::{Event, Lane, Record, Replayed};
use crate::engine::queues;
use crate::event::{Collapse, ObjectName, Payload, Text};
use crate::time::Timestamp;

/// An object's newest event is sought among this many of its latest arrivals, and in its record.
const LATEST_ARRIVALS: usize = 256;

impl Operator {
    pub(crate) async fn replay(&self, request: &ReplayRequest) -> Result<Replay> {
        let (id, named) = (&request.id, self.known(&request.destination).await?);
        let Found { object, event, arrival } = self.locate_one(id, request.event).await?;
        let (record, mut reader) = (self.record(&object).await?.unwrap_or_default(), Reader::new(self));
        let gone =
            || Error::NotFound(format!("the payload of `{id}` has left history, so it cannot run again"));
        let anchor = match event {
            Some(event) => event,
            None => newest(&object, &record, &mut reader).await?.ok_or_else(gone)?,
        };
        let most_blocks = if arrival.is_some() { 0 } else { usize::MAX };
        let cast = Cast::Around { anchor, older: 1, newer: 0 };
        let mut story = Story::new(&object, &record, cast, Vec::from_iter(arrival));
        story.read(&mut reader, None, most_blocks).await?;
        let told = story.get(anchor).ok_or_else(gone)?;
        let (event, collapse) = told.event().ok_or_else(gone)?;
        let mut payload = None;
        for copy in [event].into_iter().chain(told.held.as_ref().map(|(held, _)| held)) {
            payload = payload.or(reader.payload(self.ref_of(&object, copy.body)).await?);
        }
        let (lanes, payload) = (self.replay_lanes(id, told, named)?, payload.ok_or_else(gone)?);
        let results = self
            .queue_again(&object, (event.clone(), collapse, payload), lanes.clone(), request.force)
            .await?;
        let with = |result| {
            let lanes = lanes.iter().zip(&results).filter(|(_, its)| **its == result);
            lanes.map(|(lane, _)| lane.to_string()).collect::<Vec<_>>()
        };
        let (queued, already_pending) = (with(Replayed::Queued), with(Replayed::AlreadyPending));
        tracing::info!(%object, ?queued, force = request.force, "replayed");
        let outdated =
            lanes.iter().zip(&results).filter(|(_, result)| matches!(result, Replayed::Outdated { .. }));
        let outdated: Vec<_> = outdated.map(|(lane, _)| lane).collect();
        if !outdated.is_empty() {
            return Err(self.refusal(&object, event, &outdated, &queued).await?);
        }
        Ok(Replay { object: (&object).into(), event: self.summary(&object, event), queued, already_pending })
    }

    /// An event goes to a managed endpoint only if intake routed it there, which is what keeps tenants apart.
    fn replay_lanes(&self, id: &str, told: &Told, named: Option<&str>) -> Result<Vec<Text>> {
        let served = self.engine.families();
        let own =
            told.fates.keys().filter(|lane| selects(named, lane) && served.contains(queues::family_of(lane)));
        let own: Vec<_> = own.cloned().collect();
        let problem = match named {
            _ if !own.is_empty() => return Ok(own),
            Some(name) if self.engine.config().destinations.contains_key(name) => {
                return Ok(vec![name.into()]);
            }
            Some(name) => format!("`{name}` is not a destination in the configuration"),
            None if told.state() == State::Duplicate => {
                format!("`{id}` was a duplicate, so name a destination")
            }
            None if told.fates.is_empty() => format!("`{id}` passed no destination's filters, so name one"),
            None => format!("the destinations of `{id}` have left the configuration, so name one"),
        };
        Err(Error::Invalid(problem))
    }

    async fn queue_again(
        &self,
        object: &ObjectName,
        (event, collapse, payload): (Event, Collapse, Payload),
        lanes: Vec<Text>,
        force: bool,
    ) -> Result<Vec<Replayed>> {
        let change = self.engine.change(object.clone(), payload.body.len(), move |change, bodies| {
            let before = bodies.savepoint();
            let event = Event { body: bodies.put(&payload), ..event.clone() };
            let results = lanes.iter().map(|lane| change.replay(lane, event.clone(), collapse, force));
            let results = results.collect::<std::result::Result<Vec<_>, _>>()?;
            // A purge finds a body only through a note that names it.
            if !results.contains(&Replayed::Queued) {
                bodies.roll_back(before);
            }
            Ok(results)
        });
        Ok(change.await?)
    }

    async fn refusal(
        &self,
        object: &ObjectName,
        event: &Event,
        lanes: &[&Text],
        queued: &[String],
    ) -> Result<Error> {
        let record = self.record(object).await?.unwrap_or_default();
        let newer = |lane: &&Text| match record.lane(lane).and_then(Lane::newest_delivered) {
            Some(newer) => {
                format!("`{lane}` has had the newer {} ({})", self.name_of(object, newer), newer.event_type)
            }
            None => format!("`{lane}` has had a newer event"),
        };
        let newer = lanes.iter().map(newer).collect::<Vec<_>>().join(", and ");
        let others = if queued.is_empty() {
            String::new()
        } else {
            format!(" It was queued for {}.", queued.join(", "))
        };
        let name = self.name_of(object, event);
        Ok(Error::Outdated(format!(
            "{newer}, which {name} could undo. It runs there only by force (--force).{others}"
        )))
    }
}

/// The newest by the sender's order, which need not be the last to arrive.
async fn newest(object: &ObjectName, record: &Record, reader: &mut Reader<'_>) -> Result<Option<Timestamp>> {
    let cast = Cast::Around { anchor: Timestamp::NEVER, older: LATEST_ARRIVALS, newer: 0 };
    let mut story = Story::new(object, record, cast, Vec::new());
    story.read(reader, None, usize::MAX).await?;
    let with_state = |wanted: fn(State) -> bool| {
        story
            .events()
            .filter(move |(_, told)| wanted(told.state()))
            .filter_map(|(_, told)| Some(told.event()?.0))
    };
    // Among what has been delivered, the rules have already broken every tie.
    let delivered = record.lanes.iter().filter_map(Lane::newest_delivered);
    let undelivered =
        with_state(|it| matches!(it, State::Pending | State::Running | State::Dead | State::Discarded));
    let order = |event: &&Event| event.position(true);
    let newest = delivered.chain(undelivered).max_by_key(order);
    Ok(newest
        .or_else(|| with_state(|it| it != State::Duplicate).max_by_key(order))
        .map(|event| event.arrived))
}
