//! From TOML text to a [`Config`].

mod alerts;
mod api;
mod destination;
mod endpoints;
mod nats;
mod reconcile;
mod rule;
mod scalar;
mod side;
mod signature;
mod source;
mod table;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytesize::{ByteSize, KIB, MIB};
use secrecy::SecretString;

#[cfg(feature = "admin")]
pub(crate) use self::scalar::parse_duration;
pub(super) use self::source::preset_named;
use self::table::{Document, Result, Table, Value};
pub(super) use self::table::{Input, check_name};
use super::{Config, Limits, Place};
use crate::store::{Durability, StoreConfig};

pub(super) const DATA_FOLDER: &str = "trailhook-data";
const TOP_LEVEL_KEYS: &[&str] = &[
    "listen",
    "admin_listen",
    "admin_token",
    "store",
    "durability",
    "retention",
    "history_max",
    "lease",
    "drain",
    "max_body",
    "limits",
    "alerts",
    "sources",
    "destinations",
    "reconcile",
    "endpoints",
    "nats",
];

pub(super) fn config(input: &Input<'_>) -> Result<Config> {
    let document = Document::new(input);
    let toml = document.parse()?;
    let root = Value { document: &document, name: String::new(), toml: &toml }.table()?;
    root.allow(TOP_LEVEL_KEYS)?;

    let source_tables = root.named_tables("sources")?;
    let source_names: Vec<&str> = source_tables.iter().map(|(name, _)| *name).collect();
    let mut destinations = BTreeMap::new();
    for (name, table) in root.named_tables("destinations")? {
        destinations
            .insert(name.into(), Arc::new(destination::read(name, &table, &source_names, input.folder)?));
    }
    let endpoints = endpoints::read(&root, &source_tables)?;
    let mut sources = BTreeMap::new();
    for (name, table) in &source_tables {
        let takers: Vec<_> = destinations
            .values()
            .map(Arc::as_ref)
            .chain([&endpoints.delivery])
            .filter(|to| to.takes_source(name))
            .collect();
        sources.insert((*name).into(), Arc::new(source::read(name, table, &takers)?));
    }
    let mut jobs = BTreeMap::new();
    for (name, table) in root.named_tables("reconcile")? {
        jobs.insert(name.into(), Arc::new(reconcile::read(name, &table, &sources, &destinations)?));
    }

    let max_body = root.read("max_body", |value| in_memory(value, 1))?.unwrap_or(26 * MIB as usize);
    let config = Config {
        listen: address(input, &root, "listen", 8080)?,
        admin_listen: address(input, &root, "admin_listen", 8081)?,
        admin_token: admin_token(input, &root)?,
        store: store(&document, &root)?,
        retention: root.read("retention", Value::nonzero_duration)?.unwrap_or(Duration::from_hours(7 * 24)),
        history_max: root.read("history_max", |value| value.size(KIB))?,
        lease: root
            .read("lease", |value| value.duration_from(Duration::from_millis(100)))?
            .unwrap_or(Duration::from_secs(10)),
        drain: root.read("drain", Value::duration)?.unwrap_or(Duration::from_secs(25)),
        max_body,
        limits: limits(root.read("limits", Value::table)?.as_ref(), max_body)?,
        sources,
        jobs,
        destinations,
        endpoints,
        nats: nats::read(&root, &source_tables)?,
        alerts: root.read("alerts", alerts::read)?,
        place: document.place(None),
        folder: input.folder.to_owned(),
        // Last, since reading the rest adds to it.
        private: Arc::new(document.private.take()),
    };
    if config.listen == config.admin_listen && config.listen.port() != 0 {
        let place =
            root.get("admin_listen").or(root.get("listen")).map_or(config.place, |value| value.place());
        return Err(place.error(format!(
            "`listen` and `admin_listen` are both {}. Give one another port",
            config.listen
        )));
    }
    Ok(config)
}

#[cfg(feature = "cli")]
pub(super) fn admin_access(input: &Input<'_>) -> Result<super::AdminAccess> {
    let document = Document::new(input);
    let toml = document.parse()?;
    let root = Value { document: &document, name: String::new(), toml: &toml }.table()?;
    Ok(super::AdminAccess {
        listen: address(input, &root, "admin_listen", 8081)?,
        token: admin_token(input, &root)?,
        // A store that needs an unset variable is a Redis URL with its password.
        token_file: super::admin::token_file(store(&document, &root).ok().as_ref(), input.folder),
    })
}

fn admin_token(input: &Input<'_>, root: &Table<'_>) -> Result<Option<SecretString>> {
    match overriding(input, "admin_token") {
        Some((_, token)) => Ok(Some(token.into())),
        None => root.read("admin_token", Value::secret),
    }
}

/// The name and value of the variable that overrides a key, such as `TRAILHOOK_LISTEN`.
fn overriding(input: &Input<'_>, key: &str) -> Option<(String, String)> {
    let name = format!("TRAILHOOK_{}", key.to_ascii_uppercase());
    let value = (input.environment)(&name)?.trim().to_owned();
    (!value.is_empty()).then_some((name, value))
}

fn address(input: &Input<'_>, root: &Table<'_>, key: &str, default_port: u16) -> Result<SocketAddr> {
    match overriding(input, key) {
        Some((name, text)) => scalar::parse_address(&text)
            .ok_or_else(|| Place(name).error(format!("must be {}", scalar::AN_ADDRESS))),
        None => Ok(root.read(key, Value::address)?.unwrap_or(([127, 0, 0, 1], default_port).into())),
    }
}

fn store(document: &Document<'_>, root: &Table<'_>) -> Result<StoreConfig> {
    let in_file = |value: &Value<'_>| match value.string()? {
        url if url.contains("://") => Ok(url.trim().to_owned()),
        _ => Ok(value.path()?.display().to_string()),
    };
    let location = match overriding(document.input, "store") {
        Some((_, location)) => location,
        None => root
            .read("store", in_file)?
            .unwrap_or_else(|| document.input.folder.join(DATA_FOLDER).display().to_string()),
    };
    if location.contains("://") && (location.contains('@') || location.contains("password=")) {
        document.private.borrow_mut().secrets.push(location.as_str().into());
    }
    let choices = [("strict", Durability::Strict), ("relaxed", Durability::Relaxed)];
    let durability = root.read("durability", |value| value.choice(&choices))?.unwrap_or_default();
    Ok(StoreConfig { location: SecretString::from(location), durability })
}

fn in_memory(value: &Value<'_>, smallest: u64) -> Result<usize> {
    const LARGEST: u64 = 1 << 40;
    let size =
        Some(value.size(smallest)?).filter(|size| *size <= LARGEST).and_then(|size| size.try_into().ok());
    size.ok_or_else(|| value.error("is more than memory can hold"))
}

fn limits(table: Option<&Table<'_>>, max_body: usize) -> Result<Limits> {
    let default = Limits {
        max_header: 64 * KIB as usize,
        header_timeout: Duration::from_secs(10),
        body_timeout: Duration::from_secs(30),
        max_connections: 4096,
        max_buffered: max_body.saturating_mul(4).max(128 * MIB as usize),
    };
    let Some(table) = table else { return Ok(default) };
    table.allow(&["max_header", "header_timeout", "body_timeout", "max_connections", "max_buffered"])?;
    let holds_a_body = |value: &Value<'_>| match in_memory(value, 1)? {
        size if size >= max_body => Ok(size),
        _ => Err(value.error(format!(
            "is less than `max_body` ({}). Raise it, or lower that",
            ByteSize(max_body as u64)
        ))),
    };
    Ok(Limits {
        max_header: table
            .read("max_header", |value| in_memory(value, 8 * KIB))?
            .unwrap_or(default.max_header),
        header_timeout: table
            .read("header_timeout", Value::nonzero_duration)?
            .unwrap_or(default.header_timeout),
        body_timeout: table.read("body_timeout", Value::nonzero_duration)?.unwrap_or(default.body_timeout),
        max_connections: table
            .read("max_connections", |value| value.count(1..=1_000_000))?
            .unwrap_or(default.max_connections),
        max_buffered: table.read("max_buffered", holds_a_body)?.unwrap_or(default.max_buffered),
    })
}
