//! The `[endpoints]` table.

use std::path::PathBuf;

use ipnet::IpNet;

use super::DestinationConfig;

/// How events reach the endpoints that accounts register through the API.
#[derive(Clone, Debug)]
pub(crate) struct EndpointsConfig {
    /// Whether the file has the table.
    pub(crate) declared: bool,
    /// Filters, retries and limits. Each endpoint stands where a destination has a tenant.
    pub(crate) delivery: DestinationConfig,
    /// Ranges that the address guard would refuse, opened on purpose.
    pub(crate) allow_networks: Vec<IpNet>,
    pub(crate) ca_file: Option<PathBuf>,
}

impl EndpointsConfig {
    /// The family of their lanes.
    pub(crate) const FAMILY: &str = "@endpoints";
    /// An account has at most this many active endpoints.
    pub(crate) const MOST_ACTIVE: usize = 10;

    /// Whether any source's events go to endpoints.
    pub(crate) fn is_fed(&self) -> bool {
        self.delivery.sources.as_ref().is_none_or(|sources| !sources.is_empty())
    }
}
