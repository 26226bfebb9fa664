//! A job's `theirs` and `ours`.

use std::sync::Arc;

use http::header::AUTHORIZATION;

use super::api::{self, TOKEN_KEYS};
use super::destination::headers;
use super::table::{Result, Table, Value};
use crate::api::{
    Client, ClientSettings, KnownApi, Listing, Lookup, Paging, Request, SenderApi, github, shopify, stripe,
};
use crate::config::{Postgres, Shape, Side, SourceConfig};
use crate::json::Path;

const KINDS: [&str; 6] = ["list", "url", "file", "command", "postgres", "sqlite"];
const LIST_KEYS: &[&str] = &["params", "account", "shop", "graphql"];
const URL_KEYS: &[&str] = &["headers", "records", "paging", "record_url", "record", "api_timeout"];

/// A side, and what a known list says about its records.
pub(super) struct Described {
    pub(super) side: Side,
    pub(super) time: Option<String>,
    pub(super) shape: Option<Shape>,
    /// Records with this field belong to another list.
    pub(super) foreign: Option<&'static str>,
}

/// `key` is the side's name for the key.
pub(super) fn read(table: &Table<'_>, source: Option<&SourceConfig>, key: &str) -> Result<Described> {
    let found = api::one_of(table, &KINDS)?;
    let own_keys = match found.as_ref().map(|(kind, _)| *kind) {
        Some("list") => [LIST_KEYS, &TOKEN_KEYS, api::KEYS].concat(),
        Some("url") => [URL_KEYS, &TOKEN_KEYS].concat(),
        Some("command") => vec!["cwd", "env"],
        Some("postgres") => vec!["query", "ca_file"],
        Some("sqlite") => vec!["query"],
        Some(_) => Vec::new(),
        None => vec!["query"],
    };
    table.allow(&[&KINDS[..], &["time"], &own_keys].concat())?;
    let (kind, value) = found.ok_or_else(|| table.error(format!("needs one of: {}", KINDS.join(", "))))?;
    let query = || table.read("query", Value::string)?.ok_or_else(|| table.error("needs a `query`"));
    let plain = |side| Described { side, time: None, shape: None, foreign: None };
    let mut described = match kind {
        "list" => known_list(table, &value, source, key)?,
        "url" => plain(Side::List { listing: Box::new(url_listing(table, &value, key)?), may_shift: false }),
        "file" => plain(Side::File(value.path()?)),
        "command" => plain(Side::Command(api::program(&value, Some(table))?)),
        "sqlite" => plain(Side::Sqlite { path: value.path()?, query: query()? }),
        _ if !cfg!(feature = "postgres") => {
            return Err(value.error("needs a build with the `postgres` feature"));
        }
        _ => plain(Side::Postgres(Postgres {
            url: value.secret()?,
            ca_file: table.read("ca_file", Value::path)?,
            query: query()?,
        })),
    };
    described.time = table.read("time", Value::string)?.or(described.time);
    Ok(described)
}

fn known_list(
    table: &Table<'_>,
    list: &Value<'_>,
    source: Option<&SourceConfig>,
    key: &str,
) -> Result<Described> {
    let source = source.ok_or_else(|| list.error("needs the job's `source`, whose API it lists"))?;
    let api = api::read(table, source.provider)?.or_else(|| source.api.clone()).ok_or_else(|| {
        list.error(format!(
            "needs a Stripe, Shopify or GitHub source with `api_key`. Set it in [sources.{}], or use `url`",
            source.name
        ))
    })?;
    if api.sender != KnownApi::Stripe {
        table.refuse(&["account"], "applies only to Stripe. Remove it")?;
    }
    if api.sender != KnownApi::Shopify {
        table.refuse(&["shop", "graphql"], "applies only to Shopify. Remove it")?;
    }
    let path = api::api_path(list)?;
    let known = github::resource(&path).filter(|_| api.sender == KnownApi::GitHub);
    let (mut listing, time, shape) = match api.sender {
        KnownApi::Stripe => {
            let account = table.read("account", api::word)?;
            let listing = stripe::listing(&api.client, path.trim_prefix("v1/"), account.as_deref());
            (listing, "created", Some(Shape::Stripe { event_type: None, account, version: api.version }))
        }
        KnownApi::Shopify => shopify_list(table, &api, path.trim_suffix(".json"))?,
        KnownApi::GitHub => {
            let shape = known.and_then(|(repository, resource)| {
                let (event, member) = resource.event?;
                Some(Shape::GitHub {
                    event: event.to_owned(),
                    action: "edited".to_owned(),
                    member,
                    repository: repository.to_owned(),
                })
            });
            (github::listing(&api.client, &path), "updated_at", shape)
        }
    };
    for (name, value) in table.read("params", Value::table)?.iter().flat_map(Table::entries) {
        listing = listing.with(name, &value.text()?);
    }
    // Under any other key, a repeat is a fault in the data.
    let may_shift = key == "id" || listing.lookup.as_ref().is_some_and(|lookup| lookup.by == key);
    Ok(Described {
        side: Side::List { listing: Box::new(listing), may_shift },
        time: Some(time.to_owned()),
        shape,
        foreign: known.and_then(|(_, resource)| resource.foreign),
    })
}

fn shopify_list(
    table: &Table<'_>,
    api: &SenderApi,
    resource: &str,
) -> Result<(Listing, &'static str, Option<Shape>)> {
    let version = api.version.as_deref().unwrap_or(shopify::DEFAULT_VERSION);
    if let Some(selection) = table.read("graphql", Value::string)? {
        table.refuse(&["params"], "cannot be used with `graphql`. Use `exclude`")?;
        return Ok((shopify::graphql_listing(&api.client, version, resource, &selection), "updatedAt", None));
    }
    let host = || api.client.url("").host_str().unwrap_or_default().to_owned();
    let shop = table.read("shop", api::word)?.unwrap_or_else(host);
    let shape = Shape::Shopify { topic: shopify::update_topic(resource), shop, version: version.to_owned() };
    Ok((shopify::listing(&api.client, version, resource), "updated_at", Some(shape)))
}

fn url_listing(table: &Table<'_>, url: &Value<'_>, key: &str) -> Result<Listing> {
    let url = api::web_url(url)?;
    let lookup = |value: &Value<'_>| match api::web_url(value)? {
        other if other.origin() != url.origin() => {
            Err(value.error("must have the scheme, host and port of `url`"))
        }
        _ if !value.string()?.contains("{id}") => Err(value.error("must hold {id}")),
        one => Ok(Lookup {
            by: key.to_owned(),
            request: Request::get(one),
            record: table.read("record", json_path)?,
            deleted: None,
        }),
    };
    let lookup = table.read("record_url", lookup)?;
    if lookup.is_none() {
        table.refuse(&["record"], "applies only with `record_url`")?;
    }
    let client = Client::new(ClientSettings {
        base: url.clone(),
        token: api::token(table)?,
        token_header: AUTHORIZATION,
        headers: table.read("headers", headers)?.unwrap_or_default(),
        timeout: api::timeout(table)?,
    });
    Ok(Listing {
        records: table.read("records", json_path)?,
        paging: table.read("paging", paging)?.unwrap_or_default(),
        lookup,
        ..Listing::new(&Arc::new(client), Request::get(url))
    })
}

fn paging(value: &Value<'_>) -> Result<Paging> {
    const STYLES: [&str; 5] = ["next", "cursor", "after", "page", "offset"];
    let table = value.table()?;
    table.allow(&[&STYLES[..], &["param"]].concat())?;
    let (style, value) = api::one_of(&table, &STYLES)?
        .ok_or_else(|| table.error(format!("needs one of: {}", STYLES.join(", "))))?;
    if style != "cursor" {
        table.refuse(&["param"], "applies only with `cursor`")?;
    }
    Ok(match style {
        "next" => Paging::NextAt(json_path(&value)?),
        "cursor" => {
            let parameter = table.read("param", Value::string)?.unwrap_or_else(|| "cursor".to_owned());
            Paging::Cursor { path: json_path(&value)?, parameter }
        }
        "after" => Paging::After(value.string()?),
        "page" => Paging::Page(value.string()?),
        _ => Paging::Offset(value.string()?),
    })
}

fn json_path(value: &Value<'_>) -> Result<String> {
    Some(value.string()?)
        .filter(|path| Path::parse(path).is_some())
        .ok_or_else(|| value.error("must be a JSON path, such as data.items"))
}
