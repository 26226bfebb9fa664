//! Is anything stuck?

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Time;

/// Counts are totals for all nodes since the store was made. Two readings give a rate.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Status {
    pub(crate) version: String,
    /// The store's clock, which rules due times.
    pub(crate) now: Time,
    /// Its folder or servers, without a password.
    pub(crate) store: String,
    pub(crate) history_bytes: u64,
    pub(crate) history_max_bytes: u64,
    pub(crate) retention_ms: u64,
    /// The sum over sources.
    pub(crate) received: u64,
    /// The sums over destinations.
    #[serde(flatten)]
    pub(crate) totals: Deliveries,
    pub(crate) sources: Vec<SourceStatus>,
    pub(crate) destinations: Vec<DestinationStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct SourceStatus {
    pub(crate) name: String,
    /// `null` if the source has left the configuration.
    pub(crate) provider: Option<String>,
    pub(crate) window_ms: Option<u64>,
    pub(crate) max_wait_ms: Option<u64>,
    /// Events acknowledged, duplicates and filtered ones included.
    pub(crate) received: u64,
    pub(crate) duplicate: u64,
    pub(crate) filtered: u64,
    /// Requests that the answering node has refused since it started, by reason.
    pub(crate) rejected: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct DestinationStatus {
    /// Names that start with `@` are Trailhook's own, such as `@alerts`.
    pub(crate) name: String,
    pub(crate) paused: bool,
    /// The answering node cannot reach it, and only probes it.
    pub(crate) down: bool,
    /// It has left the configuration, so its work waits.
    pub(crate) held: bool,
    #[serde(flatten)]
    pub(crate) counts: Deliveries,
    /// The earliest due time of what waits.
    pub(crate) next_due: Option<Time>,
    /// How far past its due time the most overdue delivery is.
    pub(crate) backlog_age_ms: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Deliveries {
    /// Waiting or running now.
    pub(crate) pending: u64,
    /// Running now, on any node.
    pub(crate) running: u64,
    /// Dead letters now.
    pub(crate) dead: u64,
    /// Deliveries that succeeded.
    pub(crate) delivered: u64,
    /// Syncs saved: events that were superseded, or sent in another's batch.
    pub(crate) collapsed: u64,
    /// Events dropped because a newer one had been delivered.
    pub(crate) stale: u64,
    /// Attempts that failed.
    pub(crate) failed: u64,
}
