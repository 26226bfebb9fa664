//! Senders none of whose events are known to be snapshots. Their events are ordered where they name an
//! object, and collapse only by a rule.

use super::{BASE64, HEX, STANDARD_SIGNATURE};
use crate::provider::handshake::Handshake;
use crate::provider::key::Algorithm;
use crate::provider::preset::{Kind, Preset, Row};
use crate::provider::scheme::{Clock, SignatureSpec, Stamp, Used};

const fn about(events: &'static [&'static str], kind: &'static str, id: &'static str) -> Row {
    Row { events, kind: Kind::Named(kind), id: Some(id), ..Row::BASE }
}

pub(super) const GITLAB: Preset = Preset {
    name: "gitlab",
    signatures: &[
        SignatureSpec { header: "X-Gitlab-Token", algorithm: Algorithm::Token, ..HEX },
        SignatureSpec { used: Used::WithWhsec, ..STANDARD_SIGNATURE },
    ],
    headers: &["x-gitlab-event", "x-gitlab-event-uuid", "x-gitlab-instance", "x-gitlab-webhook-uuid"],
    event_type: &["{object_kind|event_name}"],
    event_id: Some("{header:idempotency-key|header:webhook-id}"),
    tenant: Some("{project.id|project_id}"),
    rows: &[Row {
        time: Some("{object_attributes.updated_at}"),
        ..about(&["*"], "{object_kind}", "{object_attributes.id}")
    }],
    ..Preset::BASE
};

pub(super) const HUBSPOT: Preset = Preset {
    name: "hubspot",
    signatures: &[SignatureSpec {
        header: "X-HubSpot-Signature-v3",
        signs: "{method}{url}{body}{timestamp}",
        timestamp: Some(Stamp::Header("X-HubSpot-Request-Timestamp")),
        clock: Clock::Milliseconds,
        ..BASE64
    }],
    sends_arrays: true,
    event_type: &["{0.subscriptionType}"],
    tenant: Some("{0.portalId}"),
    time: Some("{0.occurredAt}"),
    deletions: &["*.deletion"],
    rows: &[Row { detail: Some("{0.propertyName}"), ..about(&["*"], "{0.objectTypeId}", "{0.objectId}") }],
    ..Preset::BASE
};

pub(super) const LEMON_SQUEEZY: Preset = Preset {
    name: "lemonsqueezy",
    signatures: &[HEX],
    event_type: &["{meta.event_name|header:x-event-name}"],
    tenant: Some("{data.attributes.store_id}"),
    time: Some("{data.attributes.updated_at}"),
    rows: &[about(&["*"], "{data.type}", "{data.id}")],
    ..Preset::BASE
};

pub(super) const LINEAR: Preset = Preset {
    name: "linear",
    signatures: &[SignatureSpec {
        header: "Linear-Signature",
        timestamp: Some(Stamp::Body("webhookTimestamp")),
        clock: Clock::Milliseconds,
        ..HEX
    }],
    headers: &["linear-event"],
    event_type: &["{type}.{action}", "{type}"],
    event_id: Some("{header:linear-delivery}"),
    tenant: Some("{organizationId}"),
    time: Some("{createdAt}"),
    changes: Some("updatedFrom"),
    deletions: &["*.remove"],
    rows: &[about(&["*"], "{type}", "{data.id}")],
    ..Preset::BASE
};

pub(super) const META: Preset = Preset {
    name: "meta",
    signatures: super::github::GITHUB.signatures,
    handshake: Handshake::Meta,
    event_type: &["{object}"],
    ..Preset::BASE
};

pub(super) const PADDLE: Preset = Preset {
    name: "paddle",
    signatures: &[SignatureSpec {
        header: "Paddle-Signature",
        prefix: "h1=",
        separator: Some(';'),
        signs: "{timestamp}:{body}",
        timestamp: Some(Stamp::Item("ts=")),
        ..HEX
    }],
    headers: &["paddle-version"],
    event_type: &["{event_type}"],
    event_id: Some("{event_id}"),
    time: Some("{occurred_at}"),
    rows: &[Row { id: Some("{data.id}"), ..Row::BASE }],
    ..Preset::BASE
};

pub(super) const RAZORPAY: Preset = Preset {
    name: "razorpay",
    signatures: &[SignatureSpec { header: "X-Razorpay-Signature", ..HEX }],
    event_type: &["{event}"],
    event_id: Some("{header:x-razorpay-event-id}"),
    tenant: Some("{account_id}"),
    time: Some("{created_at}"),
    rows: &[
        about(&["payment.dispute.*"], "dispute", "{payload.dispute.entity.id}"),
        about(&["payment.*"], "payment", "{payload.payment.entity.id}"),
        about(&["order.*"], "order", "{payload.order.entity.id}"),
        about(&["refund.*"], "refund", "{payload.refund.entity.id}"),
        about(&["subscription.*"], "subscription", "{payload.subscription.entity.id}"),
        about(&["invoice.*"], "invoice", "{payload.invoice.entity.id}"),
        about(&["payment_link.*"], "payment_link", "{payload.payment_link.entity.id}"),
        about(&["payout.*"], "payout", "{payload.payout.entity.id}"),
        about(&["settlement.*"], "settlement", "{payload.settlement.entity.id}"),
        about(&["transfer.*"], "transfer", "{payload.transfer.entity.id}"),
        about(&["virtual_account.*"], "virtual_account", "{payload.virtual_account.entity.id}"),
    ],
    ..Preset::BASE
};

const SLACK_SIGNATURE: SignatureSpec<'_> = SignatureSpec {
    header: "X-Slack-Signature",
    prefix: "v0=",
    signs: "v0:{timestamp}:{body}",
    timestamp: Some(Stamp::Header("X-Slack-Request-Timestamp")),
    ..HEX
};

pub(super) const SLACK: Preset = Preset {
    name: "slack",
    signatures: &[SLACK_SIGNATURE],
    handshake: Handshake::Slack,
    headers: &["x-slack-retry-num", "x-slack-retry-reason"],
    event_type: &["{event.type|type|command}"],
    event_id: Some("{event_id}"),
    tenant: Some("{team_id|team.id}"),
    time: Some("{event_time}"),
    ..Preset::BASE
};

pub(super) const SQUARE: Preset = Preset {
    name: "square",
    signatures: &[SignatureSpec { header: "x-square-hmacsha256-signature", signs: "{url}{body}", ..BASE64 }],
    headers: &[
        "square-environment",
        "square-initial-delivery-timestamp",
        "square-subscription-id",
        "square-version",
    ],
    event_type: &["{type}"],
    event_id: Some("{event_id}"),
    tenant: Some("{merchant_id}"),
    time: Some("{created_at}"),
    rows: &[about(&["*"], "{data.type}", "{data.id}")],
    ..Preset::BASE
};

const TWILIO_SIGNATURE: SignatureSpec<'_> =
    SignatureSpec { header: "X-Twilio-Signature", signs: "{url}{form}", ..BASE64 };
const TWILIO_SETTINGS: &str = "x-twilio-webhooks-signature-settings";

pub(super) const TWILIO: Preset = Preset {
    name: "twilio",
    signatures: &[
        SignatureSpec { algorithm: Algorithm::Sha1, ..TWILIO_SIGNATURE },
        SignatureSpec { used: Used::WithHeader(TWILIO_SETTINGS, "HMAC_SHA256"), ..TWILIO_SIGNATURE },
    ],
    headers: &[TWILIO_SETTINGS, "i-twilio-idempotency-token"],
    event_type: &["message.{MessageStatus|SmsStatus}", "call.{CallStatus}"],
    tenant: Some("{AccountSid}"),
    rows: &[about(&["message.*"], "message", "{MessageSid}"), about(&["call.*"], "call", "{CallSid}")],
    ..Preset::BASE
};

pub(super) const TYPEFORM: Preset = Preset {
    name: "typeform",
    signatures: &[SignatureSpec { header: "Typeform-Signature", prefix: "sha256=", ..BASE64 }],
    event_type: &["{event_type}"],
    ..Preset::BASE
};

/// Its delivery id repeats within a second, so it marks no duplicate.
pub(super) const WOOCOMMERCE: Preset = Preset {
    name: "woocommerce",
    signatures: &[SignatureSpec { header: "X-WC-Webhook-Signature", ..BASE64 }],
    handshake: Handshake::WooCommerce,
    headers: &["x-wc-webhook-delivery-id", "x-wc-webhook-event", "x-wc-webhook-id", "x-wc-webhook-resource"],
    event_type: &["{header:x-wc-webhook-topic}"],
    tenant: Some("{header:x-wc-webhook-source}"),
    time: Some("{date_modified_gmt}"),
    rows: &[Row { id: Some("{id}"), ..Row::BASE }],
    ..Preset::BASE
};

pub(super) const ZOOM: Preset = Preset {
    name: "zoom",
    signatures: &[SignatureSpec {
        header: "x-zm-signature",
        timestamp: Some(Stamp::Header("x-zm-request-timestamp")),
        ..SLACK_SIGNATURE
    }],
    handshake: Handshake::Zoom,
    headers: &["x-zm-request-id", "x-zm-trackingid"],
    event_type: &["{event}"],
    tenant: Some("{payload.account_id}"),
    time: Some("{event_ts}"),
    ..Preset::BASE
};
