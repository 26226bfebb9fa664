//! A `[reconcile.NAME]` table.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::side;
use super::table::{Result, Table, Value, hint};
use crate::config::{DestinationConfig, FieldMatch, JobConfig, Shape, SourceConfig};
use crate::event::Text;
use crate::json::Globs;

const KEYS: &[&str] = &[
    "source",
    "destination",
    "theirs",
    "ours",
    "key",
    "fields",
    "exclude",
    "every",
    "repair",
    "repair_event",
    "settle",
    "timeout",
];

pub(super) fn read(
    name: &str,
    table: &Table<'_>,
    sources: &BTreeMap<Text, Arc<SourceConfig>>,
    destinations: &BTreeMap<Text, Arc<DestinationConfig>>,
) -> Result<JobConfig> {
    table.allow(KEYS)?;
    let needed = |key: &str, example: &str| {
        table.get(key).ok_or_else(|| table.error(format!("needs `{key}`, such as {key} = {example}")))
    };
    let source = table.read("source", |value| named(value, sources))?;
    let (our_key, their_key) = table.read("key", key)?.unwrap_or_else(|| ("id".to_owned(), "id".to_owned()));
    let their_table = needed("theirs", "{ list = \"subscriptions\" }")?.table()?;
    let our_table = needed("ours", "{ file = \"rows.csv\" }")?.table()?;
    our_table.refuse(&["list"], "lists the sender's records, so it belongs in `theirs`")?;
    let theirs = side::read(&their_table, source.as_deref(), &their_key)?;
    let ours = side::read(&our_table, None, &our_key)?;
    let fields = pairs(&needed("fields", "[\"status\"]")?)?;

    let mut exclude = table.read("exclude", |value| value.some(conditions))?.unwrap_or_default();
    exclude.extend(
        theirs.foreign.map(|path| vec![FieldMatch { path: path.to_owned(), globs: Globs::new(["*"]) }]),
    );
    let mapped_time =
        fields.iter().find(|(_, path)| Some(path) == theirs.time.as_ref()).map(|(column, _)| column.clone());
    let is_generic = source.as_ref().is_some_and(|source| source.provider == "generic");
    let job = JobConfig {
        name: name.into(),
        destination: table.read("destination", |value| named(value, destinations))?.map(|to| to.name.clone()),
        key: (our_key, their_key.clone()),
        fields,
        object_id: if their_table.get("list").is_some() { "id".to_owned() } else { their_key },
        shape: match table.get("repair_event") {
            Some(value) => Some(with_event(theirs.shape, is_generic, &value)?),
            None => theirs.shape,
        },
        source,
        theirs: theirs.side,
        ours: ours.side,
        exclude,
        their_time: theirs.time,
        our_time: ours.time.or(mapped_time),
        every: table.read("every", |value| value.duration_from(Duration::from_secs(1)))?,
        repair: table.read("repair", Value::flag)?.unwrap_or(false),
        settle: table.read("settle", Value::duration)?.unwrap_or(Duration::from_secs(5)),
        timeout: table.read("timeout", Value::nonzero_duration)?.unwrap_or(Duration::from_secs(600)),
    };
    if job.every.is_none() {
        table.refuse(&["repair"], "applies only to runs that `every` starts. For one run, pass --repair")?;
    }
    if let Some(obstacle) = job.repair_obstacle().filter(|_| job.repair) {
        table.refuse(&["repair"], &format!("cannot be done: {obstacle}"))?;
    }
    Ok(job)
}

fn named<T>(value: &Value<'_>, all: &BTreeMap<Text, Arc<T>>) -> Result<Arc<T>> {
    let name = value.string()?;
    let known: Vec<&str> = all.keys().map(Text::as_str).collect();
    let unknown =
        || value.error(format!("names `{name}`, which is not in this file. {}", hint(&name, &known)));
    all.get(name.as_str()).cloned().ok_or_else(unknown)
}

/// Our name and theirs: from `{ ours = "theirs" }`, or from names that both sides use.
fn pairs(value: &Value<'_>) -> Result<Vec<(String, String)>> {
    if !value.is_table() {
        return value.list(|name| Ok((name.string()?, name.string()?)));
    }
    value.table()?.dotted_entries().into_iter().map(|(ours, theirs)| Ok((ours, theirs.string()?))).collect()
}

fn key(value: &Value<'_>) -> Result<(String, String)> {
    let [pair] = <[_; 1]>::try_from(pairs(value)?)
        .map_err(|_| value.error("must be one name, or one pair such as { stripe_id = \"id\" }"))?;
    Ok(pair)
}

fn conditions(value: &Value<'_>) -> Result<Vec<FieldMatch>> {
    let condition = |(path, value): (String, Value<'_>)| {
        Ok(FieldMatch { path, globs: Globs::new(value.some(Value::text)?) })
    };
    let conditions =
        value.table()?.dotted_entries().into_iter().map(condition).collect::<Result<Vec<_>>>()?;
    Some(conditions)
        .filter(|all| !all.is_empty())
        .ok_or_else(|| value.error("is empty, which would exclude every record"))
}

fn with_event(shape: Option<Shape>, is_generic: bool, value: &Value<'_>) -> Result<Shape> {
    let name = super::api::word(value)?;
    Ok(match shape {
        Some(Shape::Stripe { account, version, .. }) => {
            Shape::Stripe { event_type: Some(name), account, version }
        }
        Some(Shape::Shopify { shop, version, .. }) => Shape::Shopify { topic: name, shop, version },
        Some(Shape::GitHub { event, member, repository, .. }) => {
            let action = name.strip_prefix(&format!("{event}.")).map(str::to_owned);
            let action = action.ok_or_else(|| value.error(format!("must be `{event}.` and an action")))?;
            Shape::GitHub { event, action, member, repository }
        }
        _ if is_generic => Shape::Generic { event_type: name },
        _ => return Err(value.error("applies only to a generic source, or to a `list` that can be repaired")),
    })
}
