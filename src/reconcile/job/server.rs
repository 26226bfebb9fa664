//! What a job asks of the serving process: an object's past, and taking in a repair.

use std::time::Duration;

use super::findings::{Detail, LastEvent};
use crate::config::{EndpointsConfig, JobConfig};
use crate::debounce::{Accepted, Event, Lane, Record};
use crate::engine::{Engine, queues};
use crate::event::{Arrival, ObjectName, Text};
use crate::reconcile::error::{Error, Result};
use crate::store::{Partition, partition_of};
use crate::time::Timestamp;

/// How many objects that share an id are looked at in each partition.
const MOST_NAMESAKES: usize = 256;

#[derive(Clone)]
pub(crate) struct Server(pub(crate) Engine);

/// What has happened to an object at the job's destinations.
#[derive(Debug, Default)]
pub(super) struct Past {
    /// `None` if no event is remembered.
    pub(super) object: Option<ObjectName>,
    /// The newest event delivered, and where to.
    pub(super) newest: Option<(Text, Event)>,
    pending: u64,
    dead: u64,
    touched: Timestamp,
    /// How many objects have its id, in any source.
    namesakes: usize,
    /// Every object that it was made from.
    objects: Vec<Known>,
}

#[derive(Debug)]
pub(super) struct Known {
    pub(super) object: ObjectName,
    /// Its events went to managed endpoints, so its tenant is an account.
    pub(super) has_account: bool,
}

impl Server {
    pub(crate) fn now(&self) -> Timestamp {
        self.0.store().now()
    }

    pub(crate) async fn accept(&self, arrival: Arrival) -> Result<Accepted> {
        self.0.accept(arrival).await.map_err(Error::caused)
    }

    /// `None` if the job has no source.
    pub(super) async fn past(
        &self,
        job: &JobConfig,
        id: &str,
        templated: Option<&ObjectName>,
    ) -> Result<Option<Past>> {
        let Some(source) = &job.source else { return Ok(None) };
        let kind = job.shape.as_ref().and_then(|shape| shape.kind());
        // Webhooks carry the number that ends a GraphQL id.
        let id = id.strip_prefix("gid://shopify/").and_then(|rest| rest.rsplit('/').next()).unwrap_or(id);
        let mut past = Past::default();
        for (index, partition) in self.0.store().partitions().iter().enumerate() {
            let mut names = namesakes(&**partition, id).await?;
            past.namesakes += names.len();
            names.retain(|name| {
                name.has_object()
                    && name.source() == source.name.as_str()
                    && kind.is_none_or(|kind| name.kind() == kind)
            });
            if let Some(templated) = templated {
                names.extend(self.filed_as(index, templated).await?);
            }
            if names.is_empty() {
                continue;
            }
            let records = partition.records(&names).await.map_err(Error::caused)?;
            for (name, stored) in
                names.into_iter().zip(records).filter_map(|(name, stored)| Some((name, stored?)))
            {
                let record = Record::decode(&stored.record)
                    .map_err(|_| Error::new(format!("the record of {name} is damaged")))?;
                past.include(name, &record, job.destination.as_ref());
            }
        }
        Ok(Some(past))
    }

    /// Within one partition. A record may not tell its tenant, and then any tenant's object could be meant.
    async fn filed_as(&self, partition: usize, templated: &ObjectName) -> Result<Vec<ObjectName>> {
        let partitions = self.0.store().partitions();
        if !templated.tenant().is_empty() {
            let is_here = partition_of(templated, partitions.len()) == partition;
            return Ok(Vec::from_iter(is_here.then(|| templated.clone())));
        }
        let mut names = namesakes(&*partitions[partition], &templated.id()).await?;
        names.retain(|name| {
            name.has_object() && name.source() == templated.source() && name.kind() == templated.kind()
        });
        Ok(names)
    }
}

async fn namesakes(partition: &dyn Partition, id: &str) -> Result<Vec<ObjectName>> {
    partition.names(&ObjectName::prefix_for_id(id), None, MOST_NAMESAKES).await.map_err(Error::caused)
}

impl Past {
    /// The object of this kind and id, if exactly one tenant has one.
    pub(super) fn only_namesake_of(&self, object: &ObjectName) -> Option<&Known> {
        let is_alike = |it: &&Known| it.object.id() == object.id() && it.object.kind() == object.kind();
        let mut alike = self.objects.iter().filter(is_alike);
        alike.next().filter(|_| alike.next().is_none())
    }

    fn include(&mut self, object: ObjectName, record: &Record, destination: Option<&Text>) {
        let is_endpoint = |lane: &Lane| queues::family_of(&lane.destination) == EndpointsConfig::FAMILY;
        self.objects
            .push(Known { object: object.clone(), has_account: record.lanes.iter().any(is_endpoint) });
        if record.touched >= self.touched {
            (self.object, self.touched) = (Some(object), record.touched);
        }
        for lane in
            record.lanes.iter().filter(|lane| destination.is_none_or(|only| lane.destination == *only))
        {
            self.pending += lane.pending();
            self.dead += lane.dead.len();
            let is_newer =
                |event: &&Event| self.newest.as_ref().is_none_or(|(_, newest)| event.time > newest.time);
            if let Some(event) = lane.newest_delivered().filter(is_newer) {
                self.newest = Some((lane.destination.clone(), event.clone()));
            }
        }
    }

    /// Why a difference proves nothing yet, if the object has not been quiet since `quiet_from`.
    pub(super) fn excuse(&self, quiet_from: Timestamp) -> Option<&'static str> {
        if self.pending > 0 {
            Some("a delivery is pending or retrying")
        } else {
            (self.touched >= quiet_from).then_some("an event arrived or was delivered during the run")
        }
    }

    pub(super) fn detail(&self, retention: Duration) -> Detail {
        let last_event = self.newest.as_ref().map(|(destination, event)| LastEvent {
            id: event.id.as_ref().map(Text::to_string),
            event_type: event.event_type.to_string(),
            arrived: event.arrived.to_string(),
            destination: destination.to_string(),
            origin: event.origin.as_str().to_owned(),
        });
        let mut story = match (&last_event, &self.object) {
            (Some(LastEvent { id, event_type, arrived, destination, .. }), _) => {
                let id = id.as_ref().map(|id| format!(" {id}")).unwrap_or_default();
                format!(
                    "last written by {event_type}{id}, which arrived at {arrived} and was delivered to {destination}"
                )
            }
            (None, Some(_)) => "events arrived, and none was delivered".to_owned(),
            (None, None) => format!("no event arrived in the last {}", humantime::format_duration(retention)),
        };
        if self.dead > 0 {
            story += &format!("; dead letters: {}", self.dead);
        }
        let name = |object: &ObjectName| {
            if self.namesakes > 1 { object.to_string() } else { object.id().into_owned() }
        };
        let trace = self.object.as_ref().map(name);
        Detail { trace, last_event, story: Some(story), ..Detail::default() }
    }
}
