//! The `[alerts]` table.

use std::sync::Arc;
use std::time::Duration;

use super::DestinationConfig;

#[derive(Clone, Debug)]
pub(crate) struct AlertsConfig {
    /// A URL with a secret of its own.
    pub(crate) destination: Arc<DestinationConfig>,
    /// The shortest time between two notices of one kind about one subject.
    pub(crate) every: Duration,
    /// How overdue a delivery may be.
    pub(crate) backlog_age: Duration,
    /// How many a source may get on one node within `every`.
    pub(crate) bad_signatures: u64,
}

impl AlertsConfig {
    /// What the alerts' destination is called.
    pub(crate) const FAMILY: &str = "@alerts";
}
