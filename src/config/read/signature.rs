//! A source's `signature` table, which describes a scheme that no preset has.

use super::table::{Result, Value};
use crate::provider::{Algorithm, Clock, Encoding, KeyForm, Scheme, Signature, SignatureSpec, Stamp};

const KEYS: &[&str] = &[
    "header",
    "algorithm",
    "encoding",
    "key",
    "prefix",
    "separator",
    "signs",
    "timestamp_header",
    "timestamp_prefix",
    "timestamp_unit",
    "id_header",
];

pub(super) fn read(value: &Value<'_>) -> Result<Scheme> {
    let table = value.table()?;
    table.allow(KEYS)?;
    let default = SignatureSpec::HEX_OF_BODY;
    let header_text = |key| table.read(key, |value| value.string().and_then(|text| visible(value, text)));
    let (header, time_header, id_header) =
        (header_text("header")?, header_text("timestamp_header")?, header_text("id_header")?);
    let (prefix, time_prefix) = (header_text("prefix")?, header_text("timestamp_prefix")?);
    let signs = table.read("signs", Value::string)?;
    let timestamp = match (time_header.as_deref(), time_prefix.as_deref()) {
        (Some(_), Some(_)) => {
            return Err(table.error("has both `timestamp_header` and `timestamp_prefix`. Keep one"));
        }
        (Some(name), None) => Some(Stamp::Header(name)),
        (None, Some(prefix)) => Some(Stamp::Item(prefix)),
        (None, None) => None,
    };
    let algorithms = [
        ("sha256", Algorithm::Sha256),
        ("sha512", Algorithm::Sha512),
        ("sha1", Algorithm::Sha1),
        ("token", Algorithm::Token),
    ];
    let encodings = [("hex", Encoding::Hex), ("base64", Encoding::Base64)];
    let key_forms = [("text", KeyForm::Text), ("base64", KeyForm::Base64)];
    let units = [("s", Clock::Seconds), ("ms", Clock::Milliseconds)];
    let separators = [",", ";", " "];
    let separator = |value: &Value<'_>| {
        let text = Some(value.string()?).filter(|text| separators.contains(&text.as_str()));
        text.and_then(|text| text.chars().next()).ok_or_else(|| value.error("must be \",\", \";\" or \" \""))
    };
    let spec = SignatureSpec {
        header: header.as_deref().unwrap_or(default.header),
        algorithm: table.read("algorithm", |value| value.choice(&algorithms))?.unwrap_or(default.algorithm),
        encoding: table.read("encoding", |value| value.choice(&encodings))?.unwrap_or(default.encoding),
        key: table.read("key", |value| value.choice(&key_forms))?.unwrap_or(default.key),
        prefix: prefix.as_deref().unwrap_or_default(),
        separator: table.read("separator", separator)?,
        signs: signs.as_deref().unwrap_or(if timestamp.is_some() {
            "{timestamp}.{body}"
        } else {
            default.signs
        }),
        timestamp,
        clock: table.read("timestamp_unit", |value| value.choice(&units))?.unwrap_or(default.clock),
        id_header: id_header.as_deref(),
        ..default
    };
    Signature::new(&spec).map(Scheme::from).map_err(|problem| table.error(format!("cannot work: {problem}")))
}

fn visible(value: &Value<'_>, text: String) -> Result<String> {
    let is_visible = text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
    is_visible.then_some(text).ok_or_else(|| value.error("must be plain ASCII, as a header is"))
}
