//! How far behind a family of destinations is.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::Engine;
use crate::store;
use crate::time::Timestamp;

pub(crate) struct Backlog {
    /// The earliest due time of what waits.
    pub(crate) next_due: Option<Timestamp>,
    /// How long work has been overdue.
    pub(crate) age: Duration,
    /// Whether this process has found the destination to be down as a whole, and only probes it.
    pub(crate) down: bool,
}

impl Engine {
    pub(crate) async fn backlog(&self, family: &str) -> store::Result<Backlog> {
        let heads = self.store().partitions().iter().map(|partition| partition.heads(family, 0, 1));
        let next_due = try_join_all(heads).await?.into_iter().flatten().map(|head| head.due).min();
        let down_for =
            self.shared().live.load().outlets.get(family).and_then(|outlet| outlet.gate.down_for());
        // Each probe renews its delivery's due time, so in an outage those alone would never grow old.
        let age = next_due.map(|due| self.store().now().since(due).max(down_for.unwrap_or_default()));
        Ok(Backlog { next_due, age: age.unwrap_or_default(), down: down_for.is_some() })
    }
}
