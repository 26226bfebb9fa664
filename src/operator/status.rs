//! The counters and the state of each source and destination, and pausing.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;

use super::view::{Deliveries, DestinationStatus, Pause, SourceStatus, Status, Time};
use super::{Error, Operator, Result, millis, records};
use crate::engine::{Counter, queues};
use crate::event::Text;
use crate::store::{DueQuery, Partition};

const RUNS_AT_ONCE: usize = 512;

struct Counters(BTreeMap<(Counter, Text), i64>);

impl Counters {
    fn get(&self, counter: Counter, of: &Text) -> u64 {
        self.0.get(&(counter, of.clone())).map_or(0, |&total| total.max(0).cast_unsigned())
    }

    /// What the counter is above zero for.
    fn names(&self, counter: Counter) -> impl Iterator<Item = Text> {
        self.0
            .iter()
            .filter(move |(key, total)| key.0 == counter && **total > 0)
            .map(|(key, _)| key.1.clone())
    }
}

impl Operator {
    pub(crate) async fn status(&self) -> Result<Status> {
        let (store, config) = (self.engine.store(), self.engine.config());
        let counters = Counters(self.engine.counters().await?);
        let sizes = try_join_all(store.partitions().iter().map(|partition| partition.history_size())).await?;
        let (sources, destinations) = (self.sources(&counters), self.destinations(&counters).await?);
        let sum = |count: fn(&Deliveries) -> u64| destinations.iter().map(|it| count(&it.counts)).sum();
        Ok(Status {
            version: env!("CARGO_PKG_VERSION").into(),
            now: Time(store.now()),
            store: config.store.to_string(),
            history_bytes: sizes.into_iter().sum(),
            history_max_bytes: self.engine.history_max(),
            retention_ms: millis(config.retention),
            received: sources.iter().map(|source| source.received).sum(),
            totals: Deliveries {
                pending: sum(|counts| counts.pending),
                running: sum(|counts| counts.running),
                dead: sum(|counts| counts.dead),
                delivered: sum(|counts| counts.delivered),
                collapsed: sum(|counts| counts.collapsed),
                stale: sum(|counts| counts.stale),
                failed: sum(|counts| counts.failed),
            },
            sources,
            destinations,
        })
    }

    fn sources(&self, counters: &Counters) -> Vec<SourceStatus> {
        let (config, rejected) = (self.engine.config(), self.engine.stats().rejected());
        let former = counters.names(Counter::Received).filter(|name| !name.starts_with('@'));
        let names: BTreeSet<_> = config.sources.keys().cloned().chain(former).collect();
        let status = |name: Text| {
            let source = config.sources.get(&name);
            let rejected = rejected.iter().filter(|((source, _), _)| *source == name);
            SourceStatus {
                provider: source.map(|source| source.provider.into()),
                window_ms: source.map(|source| millis(source.defaults.window)),
                max_wait_ms: source.map(|source| millis(source.defaults.max_wait)),
                received: counters.get(Counter::Received, &name),
                duplicate: counters.get(Counter::Duplicate, &name),
                filtered: counters.get(Counter::Filtered, &name),
                rejected: rejected.map(|(&(_, reason), &count)| (reason.into(), count)).collect(),
                name: name.into(),
            }
        };
        names.into_iter().map(status).collect()
    }

    async fn destinations(&self, counters: &Counters) -> Result<Vec<DestinationStatus>> {
        let (store, served) = (self.engine.store(), self.engine.families());
        let paused = self.engine.load_pauses().await?;
        let running = try_join_all(store.partitions().iter().map(|partition| running(&**partition))).await?;
        let with_work = counters.names(Counter::Pending).chain(counters.names(Counter::Dead));
        // Every process serves managed endpoints, but most have none.
        let in_use = served.iter().filter(|name| {
            *name != crate::config::EndpointsConfig::FAMILY
                || self.engine.config().endpoints.declared
                || counters.get(Counter::Delivered, name) > 0
        });
        let names: BTreeSet<_> = in_use.chain(&paused).cloned().chain(with_work).collect();
        let next_dues = try_join_all(names.iter().map(|name| self.engine.next_due(name))).await?;
        let status = |(name, next_due): (Text, Option<_>)| DestinationStatus {
            paused: paused.contains(&name),
            down: self.engine.is_down(&name),
            held: !served.contains(&name),
            counts: Deliveries {
                pending: counters.get(Counter::Pending, &name),
                running: running.iter().filter_map(|runs| runs.get(&name)).sum(),
                dead: counters.get(Counter::Dead, &name),
                delivered: counters.get(Counter::Delivered, &name),
                collapsed: counters.get(Counter::Collapsed, &name),
                stale: counters.get(Counter::Stale, &name),
                failed: counters.get(Counter::Failed, &name),
            },
            next_due: next_due.map(Time),
            backlog_age_ms: next_due.map_or(0, |due| millis(store.now().since(due))),
            name: name.into(),
        };
        Ok(names.into_iter().zip(next_dues).map(status).collect())
    }

    /// Holds or releases a destination on every node.
    pub(crate) async fn set_paused(&self, destination: &str, paused: bool) -> Result<Pause> {
        if queues::family_of(destination) != destination {
            return Err(Error::Invalid(format!(
                "`{}` can be paused only as a whole",
                queues::family_of(destination)
            )));
        }
        self.require_destination(destination).await?;
        self.engine.set_paused(destination, paused).await?;
        tracing::info!(destination, "{}", if paused { "paused" } else { "resumed" });
        Ok(Pause { destination: destination.into(), paused })
    }

    /// Refuses a name that is not configured, not paused, and was never delivered to.
    pub(super) async fn require_destination(&self, destination: &str) -> Result<()> {
        let (family, served) = (queues::family_of(destination), self.engine.families());
        if served.contains(family) || self.engine.load_pauses().await?.contains(family) {
            return Ok(());
        }
        let counters = Counters(self.engine.counters().await?);
        let used = [Counter::Pending, Counter::Dead, Counter::Delivered];
        if used.into_iter().any(|counter| counters.get(counter, &family.into()) > 0) {
            return Ok(());
        }
        let known = served.iter().map(Text::as_str).collect::<Vec<_>>().join(", ");
        Err(Error::NotFound(format!("there is no destination `{destination}`; there are: {known}")))
    }
}

/// Runs in progress, by family. There are at most as many as all nodes' `concurrency` allows.
async fn running(partition: &dyn Partition) -> Result<BTreeMap<Text, u64>> {
    let mut runs = BTreeMap::new();
    for offset in (0..).step_by(RUNS_AT_ONCE) {
        let query = DueQuery { queue: queues::leases(), offset, limit: RUNS_AT_ONCE };
        let leased = partition.due(&[query]).await?.pop().unwrap_or_default();
        let is_last = leased.len() < RUNS_AT_ONCE;
        for (_, record) in records(partition, leased.into_iter().map(|entry| entry.object).collect()).await? {
            for lane in record.lanes.iter().filter(|lane| lane.run.is_some()) {
                *runs.entry(queues::family_of(&lane.destination).into()).or_default() += 1;
            }
        }
        if is_last {
            break;
        }
    }
    Ok(runs)
}
