//! Finding lanes through the store's queues, in one order across destinations, tenants and partitions.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::{Operator, Result, records};
use crate::debounce::Record;
use crate::engine::queues;
use crate::event::{ObjectName, Text};
use crate::store::{DueQuery, Head, Partition, Queue};
use crate::time::Timestamp;

const GROUPS_AT_ONCE: usize = 32;
const GROUPS_IN_A_STRETCH: usize = 128;
const RUNS_AT_ONCE: usize = 512;
/// Entries with one due time come from one commit, and a cursor may have to step over them.
const FEWEST_ENTRIES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Index {
    Waiting,
    Dead,
}

/// A lane's entry in an index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Place {
    pub(super) due: Timestamp,
    pub(super) object: ObjectName,
    pub(super) lane: Text,
}

/// Whether a destination that the operator named, if any, is this lane or its family.
pub(super) fn selects(destination: Option<&str>, lane: &str) -> bool {
    destination.is_none_or(|name| name == lane || name == queues::family_of(lane))
}

#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub(super) index: Index,
    pub(super) destination: Option<&'a str>,
    pub(super) after: Option<&'a Place>,
    pub(super) limit: usize,
}

/// Some of an index's groups. A walk over all of it takes one stretch after another, since every step of
/// a walk in order of time would look at every group again.
pub(super) struct Stretch<'a> {
    partition: &'a dyn Partition,
    family: Text,
    groups: Vec<Queue>,
}

impl Stretch<'_> {
    /// Like [`Operator::places`].
    pub(super) async fn places(&self, search: Search<'_>) -> Result<Vec<Place>> {
        let mut best = BTreeSet::new();
        search.in_groups(self.partition, &self.family, self.groups.clone(), &mut best).await?;
        Ok(Vec::from_iter(best))
    }
}

impl Operator {
    pub(super) async fn stretches(&self, search: Search<'_>) -> Result<Vec<Stretch<'_>>> {
        let mut stretches = Vec::new();
        for partition in self.engine.store().partitions() {
            for (stored, family) in search.families(&**partition).await? {
                let queue = |head: &Head| Queue { family: stored.clone(), group: head.group.clone() };
                for heads in partition.heads(&stored, 0, usize::MAX).await?.chunks(GROUPS_IN_A_STRETCH) {
                    let groups = heads.iter().map(queue).collect();
                    stretches.push(Stretch { partition: &**partition, family: family.clone(), groups });
                }
            }
        }
        Ok(stretches)
    }

    /// The first `limit` places. Fewer means that there are no more.
    pub(super) async fn places(&self, search: Search<'_>) -> Result<Vec<Place>> {
        let partitions = self.engine.store().partitions().iter();
        let found = try_join_all(partitions.map(|partition| search.in_partition(&**partition))).await?;
        let all: BTreeSet<_> = found.into_iter().flatten().collect();
        Ok(all.into_iter().take(search.limit).collect())
    }

    /// The objects with a run in progress, by name. Their number is within a few times all nodes' `concurrency`.
    pub(super) async fn running(&self) -> Result<Vec<(ObjectName, Record)>> {
        let partitions = self.engine.store().partitions().iter();
        let found = try_join_all(partitions.map(|partition| running_in(&**partition))).await?;
        let mut running: Vec<_> = found.into_iter().flatten().collect();
        running.sort_by(|one, other| one.0.cmp(&other.0));
        running.dedup_by(|one, other| one.0 == other.0);
        Ok(running)
    }
}

async fn running_in(partition: &dyn Partition) -> Result<Vec<(ObjectName, Record)>> {
    let mut running = Vec::new();
    for offset in (0..).step_by(RUNS_AT_ONCE) {
        let query = DueQuery { queue: queues::leases(), from: None, offset, limit: RUNS_AT_ONCE };
        let leased: Vec<_> =
            partition.due(&[query]).await?.into_iter().flatten().map(|it| it.object).collect();
        let is_last = leased.len() < RUNS_AT_ONCE;
        running.extend(records(partition, leased).await?);
        if is_last {
            break;
        }
    }
    Ok(running)
}

impl Search<'_> {
    /// The families that it covers: each as the store names it, and as its lanes do.
    async fn families(self, partition: &dyn Partition) -> Result<Vec<(Text, Text)>> {
        let covered = |stored: Text| {
            let family = match (self.index, queues::dead_of(&stored)) {
                (Index::Dead, Some(family)) => Text::from(family),
                (Index::Waiting, None) if !queues::is_leases(&stored) => stored.clone(),
                _ => return None,
            };
            self.destination.is_none_or(|name| queues::family_of(name) == family).then_some((stored, family))
        };
        Ok(partition.families().await?.into_iter().filter_map(covered).collect())
    }

    async fn in_partition(self, partition: &dyn Partition) -> Result<BTreeSet<Place>> {
        let mut best = BTreeSet::new();
        for (stored, family) in self.families(partition).await? {
            for offset in (0..).step_by(GROUPS_AT_ONCE) {
                let heads = partition.heads(&stored, offset, GROUPS_AT_ONCE).await?;
                let worst = best.last().filter(|_| best.len() == self.limit).map(|place: &Place| place.due);
                let useful = heads.into_iter().take_while(|head| worst.is_none_or(|worst| head.due <= worst));
                let groups: Vec<_> =
                    useful.map(|head| Queue { family: stored.clone(), group: head.group }).collect();
                let is_last = groups.len() < GROUPS_AT_ONCE;
                self.in_groups(partition, &family, groups, &mut best).await?;
                if is_last {
                    break;
                }
            }
        }
        Ok(best)
    }

    async fn in_groups(
        self,
        partition: &dyn Partition,
        family: &Text,
        groups: Vec<Queue>,
        best: &mut BTreeSet<Place>,
    ) -> Result<()> {
        let (from, limit) = (self.after.map(|place| place.due), self.limit.max(FEWEST_ENTRIES));
        let wanted =
            groups.into_iter().filter(|it| selects(self.destination, &queues::lane_of(family, &it.group)));
        let mut queries: Vec<_> = wanted.map(|queue| DueQuery { queue, from, offset: 0, limit }).collect();
        while !queries.is_empty() {
            let answers = partition.due(&queries).await?;
            for (query, entries) in std::mem::take(&mut queries).into_iter().zip(answers) {
                let (lane, mut may_have_more) =
                    (queues::lane_of(family, &query.queue.group), entries.len() == limit);
                for entry in entries {
                    let place = Place { due: entry.due, object: entry.object, lane: lane.clone() };
                    if best.len() == self.limit && best.last().is_some_and(|worst| place >= *worst) {
                        may_have_more = false;
                        break;
                    }
                    if self.after.is_none_or(|after| place > *after)
                        && best.insert(place)
                        && best.len() > self.limit
                    {
                        best.pop_last();
                    }
                }
                queries.extend(may_have_more.then(|| DueQuery { offset: query.offset + limit, ..query }));
            }
        }
        Ok(())
    }
}
