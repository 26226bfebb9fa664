use super::BASE64;
use crate::provider::preset::{Kind, Preset, Row};
use crate::provider::scheme::{SignatureSpec, Used};

const TOPIC: Row = Row { kind: Kind::Before('/'), time: Some("{updated_at}"), ..Row::BASE };
const WITH_UPDATES: Row = Row { snapshots: &["*/update"], ..TOPIC };

pub(super) const SHOPIFY: Preset = Preset {
    name: "shopify",
    signatures: &[
        SignatureSpec { header: "X-Shopify-Hmac-Sha256", ..BASE64 },
        SignatureSpec {
            header: "Shopify-Hmac-Sha256",
            used: Used::WithHeader("shopify-topic", ""),
            ..BASE64
        },
    ],
    headers: &[
        "x-shopify-api-version",
        "x-shopify-event-id",
        "x-shopify-name",
        "x-shopify-sub-topic",
        "x-shopify-test",
        "shopify-api-version",
        "shopify-event-id",
        "shopify-handle",
    ],
    event_type: &[
        "{header:shopify-topic}/{header:shopify-action}",
        "{header:x-shopify-topic|header:shopify-topic}",
    ],
    // The event id is shared by every delivery that one action causes, so it marks no duplicate.
    event_id: Some("{header:x-shopify-webhook-id|header:shopify-webhook-id}"),
    tenant: Some("{header:x-shopify-shop-domain|header:shopify-shop-domain}"),
    trigger_time: Some("{header:x-shopify-triggered-at|header:shopify-triggered-at}"),
    at_once: &["app/uninstalled"],
    rows: &[
        // The Events format, whose bodies are deltas.
        Row {
            when: Some(("header:shopify-topic", "*")),
            id: Some("{header:shopify-resource-id}"),
            time: None,
            ..TOPIC
        },
        Row { events: &["customers/data_request", "customers/redact", "shop/redact"], ..TOPIC },
        Row { events: &["checkouts/*"], id: Some("{token}"), ..WITH_UPDATES },
        Row {
            events: &["inventory_levels/*"],
            id: Some("{inventory_item_id}:{location_id}"),
            ..WITH_UPDATES
        },
        Row { events: &["discounts/*", "companies/*"], id: Some("{admin_graphql_api_id}"), ..WITH_UPDATES },
        Row {
            events: &["app_subscriptions/*"],
            id: Some("{app_subscription.admin_graphql_api_id}"),
            time: Some("{app_subscription.updated_at}"),
            ..WITH_UPDATES
        },
        Row {
            id: Some("{id}"),
            snapshots: &[
                "orders/updated",
                "products/update",
                "customers/update",
                "collections/update",
                "draft_orders/update",
                "fulfillments/update",
                "inventory_items/update",
                "carts/update",
                "shop/update",
            ],
            ..TOPIC
        },
    ],
    ..Preset::BASE
};
