//! The senders that Trailhook knows. `docs/providers.md` describes each entry.

mod github;
mod others;
mod shopify;
mod stripe;

use super::key::KeyForm;
use super::preset::{Preset, Row};
use super::scheme::{Encoding, SignatureSpec, Stamp, Used};

pub(crate) static PRESETS: [&Preset; 19] = [
    &GENERIC,
    &stripe::STRIPE,
    &shopify::SHOPIFY,
    &github::GITHUB,
    &STANDARD,
    &SVIX,
    &others::GITLAB,
    &others::HUBSPOT,
    &others::LEMON_SQUEEZY,
    &others::LINEAR,
    &others::META,
    &others::PADDLE,
    &others::RAZORPAY,
    &others::SLACK,
    &others::SQUARE,
    &others::TWILIO,
    &others::TYPEFORM,
    &others::WOOCOMMERCE,
    &others::ZOOM,
];

const HEX: SignatureSpec<'_> = SignatureSpec::HEX_OF_BODY;
const BASE64: SignatureSpec<'_> = SignatureSpec { encoding: Encoding::Base64, ..HEX };

pub(crate) const GENERIC: Preset = Preset {
    name: "generic",
    signatures: &[HEX],
    is_open: true,
    event_type: &["{type|event}"],
    event_id: Some("{id}"),
    event_id_needs_object: true,
    time: Some("{created}"),
    rows: &[Row { id: Some("{data.object.id}"), snapshots: &["*"], ..Row::BASE }],
    ..Preset::BASE
};

const STANDARD_SIGNATURE: SignatureSpec<'_> = SignatureSpec {
    header: "webhook-signature",
    key: KeyForm::Base64,
    prefix: "v1,",
    separator: Some(' '),
    signs: "{id}.{timestamp}.{body}",
    timestamp: Some(Stamp::Header("webhook-timestamp")),
    id_header: Some("webhook-id"),
    ..BASE64
};

const SVIX_SIGNATURE: SignatureSpec<'_> = SignatureSpec {
    header: "svix-signature",
    timestamp: Some(Stamp::Header("svix-timestamp")),
    id_header: Some("svix-id"),
    ..STANDARD_SIGNATURE
};

/// The specification only suggests a body, so no object id is assumed.
pub(super) const STANDARD: Preset = Preset {
    name: "standard",
    signatures: &[
        STANDARD_SIGNATURE,
        SignatureSpec { used: Used::WithHeader("svix-id", ""), ..SVIX_SIGNATURE },
    ],
    is_open: true,
    event_type: &["{type|event_type|event}"],
    event_id: Some("{header:webhook-id|header:svix-id}"),
    time: Some("{timestamp}"),
    ..Preset::BASE
};

const SVIX: Preset = Preset {
    name: "svix",
    signatures: &[
        SVIX_SIGNATURE,
        SignatureSpec { used: Used::WithHeader("webhook-id", ""), ..STANDARD_SIGNATURE },
    ],
    ..STANDARD
};
