//! A record dressed as the event that its sender would send about it.

use bytes::Bytes;
use serde_json::json;

use crate::api::{Fetched, stripe, text_at};
use crate::config::Shape;
use crate::event::{Headers, Payload};
use crate::time::Timestamp;

/// What an event needs besides its record.
#[derive(Default)]
pub(super) struct Surroundings<'a> {
    /// The tenant that the object's real events had.
    pub(super) tenant: Option<&'a str>,
    /// Whether Stripe's key is a test key. Some objects, such as refunds, do not say.
    pub(super) test_mode: bool,
    /// GitHub's record of the repository.
    pub(super) repository: Option<&'a Bytes>,
}

/// The time that an envelope gives: a whole second before the record was read, so that the event for any
/// change that the record lacks is newer.
pub(super) fn stamp(fetched: &Fetched) -> Timestamp {
    Timestamp::from_seconds(fetched.as_of.seconds() - 1)
}

impl Shape {
    /// The resource kind in the names of these objects, where ids alone may clash.
    pub(super) fn kind(&self) -> Option<&str> {
        match self {
            Self::Stripe { .. } => None,
            Self::Shopify { topic, .. } => topic.split('/').next(),
            Self::GitHub { event, .. } => Some(event),
            Self::Generic { event_type } => event_type.rsplit_once('.').map(|(kind, _)| kind),
        }
    }

    /// The record's bytes go in as they are.
    pub(super) fn payload(&self, fetched: &Fetched, around: &Surroundings<'_>) -> Payload {
        let (record, created, id) = (&fetched.record, stamp(fetched).seconds(), fastrand::u128(..));
        let mut headers = vec![("content-type", "application/json".to_owned())];
        let body = match self {
            Self::Stripe { event_type, account, version } => {
                let by_state = || {
                    stripe::event_type(
                        &text_at(record, "object").unwrap_or_default(),
                        text_at(record, "status").as_deref(),
                    )
                };
                let mut event = json!({
                    "id": format!("evt_repair_{id:032x}"),
                    "object": "event",
                    "api_version": version,
                    "created": created,
                    "livemode": text_at(record, "livemode").map_or(!around.test_mode, |live| live == "true"),
                    "pending_webhooks": 1,
                    "request": { "id": null, "idempotency_key": null },
                    "type": event_type.clone().unwrap_or_else(by_state),
                });
                if let Some(account) = account {
                    event["account"] = account.as_str().into();
                }
                with_members(&event, &[br#""data":{"object":"#, record, br#","previous_attributes":{}}"#])
            }
            Self::Shopify { topic, shop, version } => {
                headers.extend([
                    ("x-shopify-topic", topic.clone()),
                    ("x-shopify-shop-domain", around.tenant.unwrap_or(shop).to_owned()),
                    ("x-shopify-api-version", version.clone()),
                    ("x-shopify-webhook-id", uuid(id)),
                    ("x-shopify-event-id", uuid(id)),
                    ("x-shopify-triggered-at", stamp(fetched).to_string()),
                ]);
                record.clone()
            }
            Self::GitHub { event, action, member, .. } => {
                headers.extend([("x-github-event", event.clone()), ("x-github-delivery", uuid(id))]);
                let repository = around.repository.cloned().unwrap_or(Bytes::from_static(b"null"));
                let sender = crate::api::json_at(&repository, "owner").unwrap_or(Bytes::from_static(b"null"));
                let mut event = json!({ "action": action, "changes": {} });
                if *member == "pull_request" {
                    event["number"] =
                        text_at(record, "number").and_then(|number| number.parse::<u64>().ok()).into();
                }
                let name = format!("\"{member}\":");
                with_members(
                    &event,
                    &[name.as_bytes(), record, br#","repository":"#, &repository, br#","sender":"#, &sender],
                )
            }
            Self::Generic { event_type } => {
                let event =
                    json!({ "id": format!("repair_{id:032x}"), "type": event_type, "created": created });
                with_members(&event, &[br#""data":{"object":"#, record, b"}"])
            }
        };
        Payload {
            headers: Headers::from_pairs(headers.iter().map(|(name, value)| (*name, value.as_bytes()))),
            body,
        }
    }
}

/// An object that has members, with more of them appended as raw JSON.
fn with_members(object: &serde_json::Value, members: &[&[u8]]) -> Bytes {
    let mut body = object.to_string().into_bytes();
    body.pop();
    [&body, &b","[..], &members.concat(), b"}"].concat().into()
}

fn uuid(bits: u128) -> String {
    let hex = format!("{bits:032x}");
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
