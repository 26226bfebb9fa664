use super::HEX;
use crate::provider::preset::{Kind, Preset, Row, TieRule};
use crate::provider::scheme::{Clock, SignatureSpec, Stamp};

const SNAPSHOT_EVENT: Row = Row {
    kind: Kind::Named("{data.object.object}"),
    id: Some("{data.object.id}"),
    tie: TieRule::Bodies,
    snapshots: &["*.updated"],
    ..Row::BASE
};

pub(super) const STRIPE: Preset = Preset {
    name: "stripe",
    signatures: &[SignatureSpec {
        header: "Stripe-Signature",
        prefix: "v1=",
        separator: Some(','),
        signs: "{timestamp}.{body}",
        timestamp: Some(Stamp::Item("t=")),
        clock: Clock::SecondsNotTooOld,
        ..HEX
    }],
    event_type: &["{type}"],
    event_id: Some("{id}"),
    tenant: Some("{account|context}"),
    live_mode: Some("{livemode}"),
    time: Some("{created}"),
    changes: Some("data.previous_attributes"),
    state: Some("data.object"),
    // Checkout holds the customer's redirect for it.
    at_once: &["checkout.session.completed"],
    rows: &[
        Row {
            when: Some(("object", "v2.core.event")),
            kind: Kind::Named("{related_object.type}"),
            id: Some("{related_object.id}"),
            tie: TieRule::None,
            ..SNAPSHOT_EVENT
        },
        // Its id, such as `card_payments`, is the same for every account.
        Row {
            events: &["capability.updated"],
            id: Some("{data.object.account}:{data.object.id}"),
            ..SNAPSHOT_EVENT
        },
        Row {
            events: &["entitlements.active_entitlement_summary.updated"],
            id: Some("{data.object.customer}"),
            ..SNAPSHOT_EVENT
        },
        // A preview, whose id, where it has one, names no invoice.
        Row { events: &["invoice.upcoming"], id: None, snapshots: &[], ..SNAPSHOT_EVENT },
        SNAPSHOT_EVENT,
    ],
    ..Preset::BASE
};
