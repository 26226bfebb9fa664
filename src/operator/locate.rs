//! From an id to what it names: a ref, an object's name, an object's id or an event's id, in that order.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;

use super::blocks::{Reader, Ref};
use super::story::Arrival;
use super::view::{Match, SearchQuery, SearchResults, Time};
use super::{Error, Operator, Result, paging};
use crate::debounce::{Lane, Note};
use crate::event::ObjectName;
use crate::history::id_hash;
use crate::time::Timestamp;

/// How many namesakes a trace shows, or a refusal lists.
pub(super) const MOST_NAMESAKES: usize = 20;
/// The most blocks that are read for one event id. Each repeat of the event adds one.
const MOST_BLOCKS: usize = 4_096;

pub(super) struct Found {
    pub(super) object: ObjectName,
    /// Set if one event is meant.
    pub(super) event: Option<Timestamp>,
    pub(super) arrival: Option<Arrival>,
}

impl Found {
    fn whole(object: ObjectName) -> Self {
        Self { object, event: None, arrival: None }
    }

    fn of_note(object: &ObjectName, note: &Note) -> Self {
        Self { object: object.clone(), event: Some(note.event()), arrival: Arrival::of(note) }
    }
}

impl Operator {
    /// At least one, and at most one more than [`MOST_NAMESAKES`].
    pub(super) async fn locate(&self, id: &str, is_event: bool) -> Result<Vec<Found>> {
        if id.is_empty() {
            return Err(Error::Invalid("the id is empty".into()));
        }
        let mut found = Vec::from_iter(self.by_ref(id).await?);
        if found.is_empty() && !is_event {
            let objects = self.objects(id, &ObjectName::prefix_for_id(id), MOST_NAMESAKES + 1).await?;
            found.extend(objects.into_iter().map(Found::whole));
        }
        if found.is_empty() {
            found = self.by_event_id(id).await?;
        }
        found.truncate(MOST_NAMESAKES + 1);
        Some(found).filter(|found| !found.is_empty()).ok_or_else(|| {
            let retention = humantime::format_duration(self.engine.config().retention);
            Error::NotFound(format!("no object or event has the id `{id}`; `retention` is {retention}"))
        })
    }

    pub(super) async fn locate_one(&self, id: &str, is_event: bool) -> Result<Found> {
        <[Found; 1]>::try_from(self.locate(id, is_event).await?).map(|[found]| found).map_err(|found| {
            let name = |found: &Found| match &found.arrival {
                Some(arrival) => {
                    format!("{} ({})", self.ref_of(&found.object, arrival.event.body), found.object)
                }
                None => found.object.to_string(),
            };
            ambiguous(id, found.iter().map(name))
        })
    }

    async fn by_ref(&self, id: &str) -> Result<Option<Found>> {
        let Some(at) = Ref::parse(id).filter(|at| self.partition(at.partition).is_ok()) else {
            return Ok(None);
        };
        let block = Reader::new(self).notes(at.partition, at.block).await?;
        let mut notes = block.iter().flat_map(|it| it.notes.iter().map(move |note| (&it.object, note)));
        let found =
            notes.find(|(_, note)| note.body().is_some_and(|body| Ref::new(at.partition, body) == at));
        Ok(found.map(|(object, note)| Found::of_note(object, note)))
    }

    /// The object with this name if there is one, or else the first of those whose names start so.
    async fn objects(&self, name: &str, prefix: &str, limit: usize) -> Result<Vec<ObjectName>> {
        if let Some(exact) = as_name(name)
            && self.record(&exact).await?.is_some()
        {
            return Ok(vec![exact]);
        }
        let partitions = self.engine.store().partitions().iter();
        let mut names =
            try_join_all(partitions.map(|partition| partition.names(prefix, None, limit))).await?.concat();
        names.sort();
        names.truncate(limit);
        Ok(names)
    }

    /// For each object, the event that was taken, rather than a later duplicate of it.
    async fn by_event_id(&self, id: &str) -> Result<Vec<Found>> {
        let partitions = self.engine.store().partitions().iter();
        let blocks = try_join_all(partitions.map(|it| it.find_blocks(id_hash(id), MOST_BLOCKS))).await?;
        let (mut reader, mut found) = (Reader::new(self), BTreeMap::<ObjectName, Found>::new());
        for (partition, blocks) in blocks.into_iter().enumerate() {
            for block in blocks {
                for object in reader.notes(partition, block).await?.iter() {
                    let has_id = |note: &&Note| matches!(note, Note::Arrived { event, .. } if event.id.as_deref() == Some(id));
                    for note in object.notes.iter().rev().filter(has_id) {
                        let known = found.get(&object.object).and_then(|found| found.arrival.as_ref());
                        if known.map_or(found.len() <= MOST_NAMESAKES, |known| known.duplicate) {
                            found.insert(object.object.clone(), Found::of_note(&object.object, note));
                        }
                    }
                }
            }
        }
        Ok(found.into_values().collect())
    }

    pub(crate) async fn search(&self, query: &SearchQuery) -> Result<SearchResults> {
        let (text, limit) = (query.q.trim(), paging::limit(query.limit)?);
        let objects =
            self.objects(text, ObjectName::prefix_for_id(text).trim_end_matches('/'), limit + 1).await?;
        let mut found: Vec<_> = objects.into_iter().map(Found::whole).collect();
        // An event id has no index, so history is scanned only as the last resort.
        if found.is_empty() && !text.is_empty() {
            found = match self.locate(text, true).await {
                Err(Error::NotFound(_)) => Vec::new(),
                located => located?,
            };
        }
        let records = self.records_of(found.iter().map(|found| &found.object)).await?;
        let describe = |Found { object, arrival, .. }: &Found| {
            let record = records.get(object);
            let lanes = || record.into_iter().flat_map(|record| &record.lanes);
            Match {
                object: object.into(),
                event: arrival.as_ref().map(|arrival| self.summary(object, &arrival.event)),
                updated: record.map(|record| Time(record.last_block.time())),
                pending: lanes().map(Lane::pending).sum(),
                dead: lanes().map(|lane| lane.dead.len()).sum(),
            }
        };
        Ok(SearchResults {
            matches: found.iter().take(limit).map(describe).collect(),
            more: found.len() > limit,
        })
    }
}

/// The text as an object's name, if it has that form.
pub(super) fn as_name(text: &str) -> Option<ObjectName> {
    (text.matches('/').count() == 3).then(|| ObjectName::from_stored(text))
}

pub(super) fn ambiguous(id: &str, names: impl Iterator<Item = String>) -> Error {
    let names = names.take(MOST_NAMESAKES).collect::<Vec<_>>().join(", ");
    Error::Ambiguous(format!("several things have the id `{id}`; give one of these instead: {names}"))
}

/// Objects by id or name, tenant and source, told from their names alone.
#[derive(Clone)]
pub(super) struct Selector {
    /// As given, and what the names of objects with that id start with.
    pub(super) object: Option<(String, String)>,
    tenant: Option<String>,
    source: Option<String>,
}

impl Selector {
    pub(super) fn new(object: Option<&str>, tenant: Option<&str>, source: Option<&str>) -> Self {
        Self {
            object: object.map(|text| (text.to_owned(), ObjectName::prefix_for_id(text))),
            // As a name holds it, which shortens a very long one.
            tenant: tenant.map(|tenant| ObjectName::new("", tenant, "", "").tenant().into_owned()),
            source: source.map(String::from),
        }
    }

    pub(super) fn takes(&self, name: &ObjectName) -> bool {
        let text = name.as_str();
        self.object.as_ref().is_none_or(|(given, prefix)| text == given || text.starts_with(prefix))
            && self.tenant.as_ref().is_none_or(|tenant| name.tenant() == *tenant)
            && self.source.as_ref().is_none_or(|source| name.source() == *source)
    }
}
