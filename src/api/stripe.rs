//! Stripe's lists and objects.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue};

use super::paging::with_parameter;
use super::{Client, Listing, Lookup, Paging, Request, Window};

/// The objects whose path is not their kind with an `s`, dots as slashes.
const IRREGULAR: [(&str, &str); 2] =
    [("capability", "accounts/{account}/capabilities"), ("person", "accounts/{account}/persons")];
/// The objects whose events are not named after their kind alone.
const EVENT_PREFIXES: [(&str, &str); 4] = [
    ("subscription", "customer.subscription"),
    ("dispute", "charge.dispute"),
    ("tax_id", "customer.tax_id"),
    ("fee_refund", "application_fee.refund"),
];

/// Headers with these values, leaving out those that are absent or could not be sent.
pub(crate) fn headers(pairs: &[(&'static str, Option<&str>)]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        if let Some(value) = value.and_then(|value| HeaderValue::from_str(value).ok()) {
            headers.insert(*name, value);
        }
    }
    headers
}

/// All of a resource such as `subscriptions` or `checkout/sessions`, for one connected account if given.
pub(crate) fn listing(client: &Arc<Client>, resource: &str, account: Option<&str>) -> Listing {
    let headers = headers(&[("stripe-account", account)]);
    let first = Request { headers: headers.clone(), ..Request::get(client.url(&format!("v1/{resource}"))) };
    let listing = Listing {
        records: Some("data".to_owned()),
        paging: Paging::After("starting_after".to_owned()),
        narrow: Some(narrow),
        lookup: Some(lookup(client, resource, headers)),
        ..Listing::new(client, first)
    };
    match (resource, listing.with("limit", "100")) {
        ("subscriptions", listing) => listing.with("status", "all"),
        ("prices", listing) => listing.for_each_of("active", &["true", "false"]),
        (_, listing) => listing,
    }
}

pub(crate) fn lookup(client: &Client, resource: &str, headers: HeaderMap) -> Lookup {
    let request = Request { headers, ..Request::get(client.url(&format!("v1/{resource}/{{id}}"))) };
    Lookup { by: "id".to_owned(), request, record: None, deleted: Some("deleted") }
}

fn narrow(first: &mut Request, window: Window) {
    let from = with_parameter(&first.url, "created[gte]", &window.since.seconds().to_string());
    first.url = with_parameter(&from, "created[lt]", &(window.until.seconds() + 1).to_string());
}

/// The resource that holds objects of a kind such as `checkout.session`, unless the names are not Stripe's.
pub(crate) fn resource_of(kind: &str, owner: Option<&str>) -> Option<String> {
    let is_name = |name: &str| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') && !name.is_empty()
    };
    match IRREGULAR.iter().find(|(irregular, _)| *irregular == kind) {
        Some((_, path)) => Some(path.replace("{account}", owner.filter(|owner| is_name(owner))?)),
        None => kind.split('.').all(is_name).then(|| kind.replace('.', "/") + "s"),
    }
}

/// The event that Stripe sends when an object of this kind reaches this state.
pub(crate) fn event_type(kind: &str, status: Option<&str>) -> String {
    let prefix = EVENT_PREFIXES.iter().find(|(known, _)| *known == kind).map_or(kind, |(_, prefix)| prefix);
    let ended = kind == "subscription" && status == Some("canceled");
    format!("{prefix}.{}", if ended { "deleted" } else { "updated" })
}
