//! The `[endpoints]` table.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;

use super::destination;
use super::table::{Result, Table, Value};
use crate::config::{DestinationConfig, EndpointsConfig, Target};

const KEYS: &[&str] = &[
    "sources",
    "events",
    "when",
    "retries",
    "timeout",
    "concurrency",
    "rate",
    "endpoint_concurrency",
    "endpoint_rate",
    "allow_networks",
    "ca_file",
];
const RETRY_SECONDS: [u64; 4] = [30, 5 * 60, 30 * 60, 2 * 3600];
const CONCURRENCY: usize = 512;
const ENDPOINT_CONCURRENCY: usize = 16;

pub(super) fn read(root: &Table<'_>, sources: &[(&str, Table<'_>)]) -> Result<EndpointsConfig> {
    // A provider's own tenants are not taken for accounts unasked: GitHub's repository 7 is not customer 7.
    let with_accounts = sources.iter().filter(|(_, source)| source.get("tenant").is_some());
    let delivery = DestinationConfig {
        sources: Some(with_accounts.map(|(name, _)| (*name).into()).collect()),
        retries: RETRY_SECONDS.map(Duration::from_secs).into(),
        concurrency: CONCURRENCY,
        tenant_concurrency: Some(ENDPOINT_CONCURRENCY),
        ..DestinationConfig::new(EndpointsConfig::FAMILY, Target::Handler)
    };
    let Some(table) = root.read("endpoints", Value::table)? else {
        return Ok(EndpointsConfig { declared: false, delivery, allow_networks: Vec::new(), ca_file: None });
    };
    table.allow(KEYS)?;
    let source_names: Vec<&str> = sources.iter().map(|(name, _)| *name).collect();
    let delivery = destination::read_settings(&table, delivery, &source_names)?;
    Ok(EndpointsConfig {
        declared: true,
        delivery: DestinationConfig {
            tenant_concurrency: Some(endpoint_concurrency(&table, delivery.concurrency)?),
            tenant_rate: table.read("endpoint_rate", Value::rate)?,
            ..delivery
        },
        allow_networks: table.read("allow_networks", |value| value.list(network))?.unwrap_or_default(),
        ca_file: table.read("ca_file", Value::path)?,
    })
}

fn endpoint_concurrency(table: &Table<'_>, concurrency: usize) -> Result<usize> {
    const ENDPOINTS: usize = EndpointsConfig::MOST_ACTIVE;
    let stated = table.read("endpoint_concurrency", |value| value.count(1..=100_000))?;
    let each = stated.unwrap_or((concurrency / (3 * ENDPOINTS)).clamp(1, ENDPOINT_CONCURRENCY));
    if each * ENDPOINTS < concurrency {
        return Ok(each);
    }
    Err(table.error(format!(
        "lets one account's {ENDPOINTS} endpoints take every slot, with {each} each. Set `concurrency` above {}",
        each * ENDPOINTS
    )))
}

fn network(value: &Value<'_>) -> Result<IpNet> {
    let text = value.string()?;
    let range = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    range.map_err(|_| value.error(format!("has {text:?}, which is not a range such as \"10.1.0.0/16\"")))
}
