//! The `[alerts]` table.

use std::sync::Arc;
use std::time::Duration;

use super::destination::{URL_KEYS, retries, url_target};
use super::table::{Result, Value};
use crate::config::{AlertsConfig, DestinationConfig, SignatureChoice, Target};

const KEYS: &[&str] = &["url", "retries", "every", "backlog_age", "bad_signatures"];

pub(super) fn read(value: &Value<'_>) -> Result<AlertsConfig> {
    let table = value.table()?;
    table.allow(&[KEYS, URL_KEYS].concat())?;
    let url = table.get("url").ok_or_else(|| table.error("needs a `url` to send notices to"))?;
    let mut target = url_target(&table, &url)?;
    if target.secret.is_none() {
        return Err(table.error("needs a `secret` to sign its notices with"));
    }
    if target.signature == SignatureChoice::Source {
        table.refuse(&["signature"], "must be \"generic\" or \"standard\", since an alert has no source")?;
        target.signature = SignatureChoice::Generic;
    }
    let default = DestinationConfig::new(AlertsConfig::FAMILY, Target::Url(target));
    let retries = table.read("retries", retries)?.unwrap_or(default.retries);
    let bad_signatures = table.read("bad_signatures", |value| value.count(1..=1_000_000_000))?;
    Ok(AlertsConfig {
        destination: Arc::new(DestinationConfig { place: table.place(), retries, concurrency: 4, ..default }),
        every: table.read("every", Value::nonzero_duration)?.unwrap_or(Duration::from_mins(15)),
        backlog_age: table.read("backlog_age", Value::nonzero_duration)?.unwrap_or(Duration::from_mins(5)),
        bad_signatures: bad_signatures.unwrap_or(10) as u64,
    })
}
