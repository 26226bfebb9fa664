//! Shopify's Admin API: REST, whose records are shaped like its webhooks, and GraphQL.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use serde_json::json;

use super::paging::with_parameter;
use super::{Client, Listing, Lookup, Paging, Reply, Request, Result, Window, items, text_at};
use crate::time::Timestamp;

pub(crate) const DEFAULT_VERSION: &str = "2026-10";

/// All of a REST resource such as `orders`.
pub(crate) fn listing(client: &Arc<Client>, version: &str, resource: &str) -> Listing {
    let get = |path: &str| Request::get(client.url(&format!("admin/api/{version}/{path}.json")));
    let plural = resource.rsplit('/').next().unwrap_or(resource);
    let lookup = Lookup {
        by: "id".to_owned(),
        request: get(&format!("{resource}/{{id}}")),
        record: Some(plural.trim_suffix('s').to_owned()),
        deleted: None,
    };
    let listing = Listing {
        records: Some(plural.to_owned()),
        narrow: Some(narrow),
        hides_old: resource == "orders",
        lookup: Some(lookup),
        ..Listing::new(client, get(resource))
    };
    match (resource, listing.with("limit", "250")) {
        ("orders", listing) => listing.with("status", "any"),
        ("draft_orders", listing) => listing.for_each_of("status", &["open", "invoice_sent", "completed"]),
        (_, listing) => listing,
    }
}

fn narrow(first: &mut Request, window: Window) {
    let (since, until) = whole_seconds(window);
    first.url =
        with_parameter(&with_parameter(&first.url, "updated_at_min", &since), "updated_at_max", &until);
}

/// The window's ends in RFC 3339, moved outwards to whole seconds.
pub(super) fn whole_seconds(window: Window) -> (String, String) {
    let text = |seconds| Timestamp::from_seconds(seconds).to_string().replace(".000Z", "Z");
    (text(window.since.seconds()), text(window.until.seconds() + 1))
}

/// The topic that announces a change to a REST resource.
pub(crate) fn update_topic(resource: &str) -> String {
    match resource.rsplit('/').next().unwrap_or(resource) {
        "orders" => "orders/updated".to_owned(),
        "custom_collections" | "smart_collections" => "collections/update".to_owned(),
        plural => format!("{plural}/update"),
    }
}

/// Whether the token is known to see only the last 60 days of orders.
pub(crate) async fn sees_only_recent_orders(client: &Client) -> Result<bool> {
    let reply = client.find(Request::get(client.url("admin/oauth/access_scopes.json"))).await?;
    let scopes = reply.and_then(|reply| items(&reply.json("access_scopes")?));
    Ok(scopes.is_some_and(|scopes| {
        scopes.iter().all(|scope| text_at(scope, "handle").as_deref() != Some("read_all_orders"))
    }))
}

/// All of a GraphQL connection such as `orders`, with the fields in `selection`.
pub(crate) fn graphql_listing(
    client: &Arc<Client>,
    version: &str,
    connection: &str,
    selection: &str,
) -> Listing {
    let post = |query: String| Request {
        method: Method::POST,
        body: Some(json!({ "query": query, "variables": {} }).to_string().into()),
        ..Request::get(client.url(&format!("admin/api/{version}/graphql.json")))
    };
    let first = post(format!(
        "query($after: String, $query: String) {{ list: {connection}(first: 250, after: $after, query: $query) \
         {{ nodes {{ id updatedAt {selection} }} pageInfo {{ hasNextPage endCursor }} }} }}"
    ));
    let singular = connection
        .strip_suffix("ies")
        .map_or_else(|| connection.trim_end_matches('s').to_owned(), |stem| format!("{stem}y"));
    let request =
        post(format!("query($id: ID!) {{ record: {singular}(id: $id) {{ id updatedAt {selection} }} }}"));
    Listing {
        records: Some("data.list.nodes".to_owned()),
        paging: Paging::GraphQl,
        narrow: Some(narrow_graphql),
        hides_old: connection == "orders",
        lookup: Some(Lookup {
            by: "id".to_owned(),
            request,
            record: Some("data.record".to_owned()),
            deleted: None,
        }),
        ..Listing::new(client, first)
    }
}

fn narrow_graphql(first: &mut Request, window: Window) {
    let (since, until) = whole_seconds(window);
    let search = format!("updated_at:>='{since}' updated_at:<='{until}'");
    first.body = first.body.as_ref().map(|body| with_variable(body, "query", &search));
}

pub(super) fn next_graphql_page(request: &Request, reply: &Reply) -> Result<Option<Request>> {
    match (
        reply.text("data.list.pageInfo.hasNextPage").as_deref(),
        reply.text("data.list.pageInfo.endCursor"),
    ) {
        (Some("false"), _) => Ok(None),
        (Some("true"), Some(cursor)) => {
            let body = request.body.as_ref().map(|body| with_variable(body, "after", &cursor));
            Ok(Some(Request { body, ..request.clone() }))
        }
        _ => Err(reply.unusable("the reply does not say whether there is another page")),
    }
}

/// GraphQL reports failure with status 200, and may send partial data beside it.
pub(super) fn refuse_graphql_errors(reply: &Reply) -> Result<()> {
    let error = reply.url.path().ends_with("/graphql.json").then(|| reply.text("errors.0.message")).flatten();
    error.map_or(Ok(()), |message| Err(reply.unusable(format!("{message:?}"))))
}

/// A GraphQL request's body with one more variable.
pub(super) fn with_variable(body: &[u8], name: &str, value: &str) -> Bytes {
    let mut body: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    body["variables"][name] = value.into();
    body.to_string().into()
}
