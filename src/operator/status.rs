//! The counters and the state of each source and destination, and pausing.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;

use super::view::{Deliveries, DestinationStatus, Pause, SourceStatus, Status, Time};
use super::{Error, Operator, Result, millis};
use crate::engine::{Backlog, Counter, queues};
use crate::event::Text;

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
        let served = self.engine.families();
        let paused = self.engine.load_pauses().await?;
        let running = self.running().await?;
        let runs = running.iter().flat_map(|(_, record)| &record.lanes).filter(|lane| lane.run.is_some());
        let runs: Vec<_> = runs.map(|lane| queues::family_of(&lane.destination)).collect();
        let with_work = counters.names(Counter::Pending).chain(counters.names(Counter::Dead));
        // Every process serves managed endpoints, but most have none.
        let in_use = served.iter().filter(|name| {
            *name != crate::config::EndpointsConfig::FAMILY
                || self.engine.config().endpoints.declared
                || counters.get(Counter::Delivered, name) > 0
        });
        let names: BTreeSet<_> = in_use.chain(&paused).cloned().chain(with_work).collect();
        let backlogs = try_join_all(names.iter().map(|name| self.engine.backlog(name))).await?;
        let status = |(name, backlog): (Text, Backlog)| DestinationStatus {
            paused: paused.contains(&name),
            down: backlog.down,
            held: !served.contains(&name),
            counts: Deliveries {
                pending: counters.get(Counter::Pending, &name),
                running: runs.iter().filter(|&&family| family == name).count() as u64,
                dead: counters.get(Counter::Dead, &name),
                delivered: counters.get(Counter::Delivered, &name),
                collapsed: counters.get(Counter::Collapsed, &name),
                stale: counters.get(Counter::Stale, &name),
                failed: counters.get(Counter::Failed, &name),
            },
            next_due: backlog.next_due.map(Time),
            backlog_age_ms: millis(backlog.age),
            name: name.into(),
        };
        Ok(names.into_iter().zip(backlogs).map(status).collect())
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

    /// The destination that a request names, if it names one.
    pub(super) async fn known<'a>(&self, destination: &'a Option<String>) -> Result<Option<&'a str>> {
        if let Some(name) = destination {
            self.require_destination(name).await?;
        }
        Ok(destination.as_deref())
    }

    /// Refuses a name that is not configured, not paused, and was never delivered to.
    async fn require_destination(&self, destination: &str) -> Result<()> {
        let (family, served) = (queues::family_of(destination), self.engine.families());
        if served.contains(family) || self.engine.load_pauses().await?.contains(family) {
            return Ok(());
        }
        let counters = Counters(self.engine.counters().await?);
        let used = [Counter::Pending, Counter::Dead, Counter::Delivered];
        if used.into_iter().any(|counter| counters.get(counter, &family.into()) > 0) {
            return Ok(());
        }
        let known = served
            .iter()
            .map(Text::as_str)
            .filter(|name| !name.starts_with('@'))
            .collect::<Vec<_>>()
            .join(", ");
        Err(Error::NotFound(format!("there is no destination `{destination}`; there are: {known}")))
    }
}
