//! A `[sources.NAME]` table.

use std::time::Duration;

use http::{HeaderName, StatusCode, header};
use secrecy::{ExposeSecret, SecretString};

use super::table::{Result, Table, Value, hint};
use super::{api, rule, signature};
use crate::config::{DestinationConfig, SourceConfig, Target};
use crate::event::Text;
use crate::json::{Field, Picker, Template};
use crate::provider::{GENERIC, Handshake, Overrides, PRESETS, Preset, Reader, Scheme, Verifier};

const KEYS: &[&str] = &[
    "provider",
    "secret",
    "secret_file",
    "signature",
    "tolerance",
    "public_url",
    "verify_token",
    "type",
    "type_map",
    "event_id",
    "order_by",
    "tenant",
    "keep_headers",
    "rules",
    "nats",
];

/// The error follows the name of the setting.
pub(in crate::config) fn preset_named(name: &str) -> std::result::Result<&'static Preset, String> {
    let plain = name.to_ascii_lowercase().replace([' ', '_', '-'], "");
    let plain = if plain == "standardwebhooks" { "standard" } else { &plain };
    let unknown = || format!("is unknown. {}", hint(plain, &PRESETS.map(|preset| preset.name)));
    PRESETS.into_iter().find(|preset| preset.name == plain).ok_or_else(unknown)
}

/// `takers` are the destinations that take this source's events.
pub(super) fn read(name: &str, table: &Table<'_>, takers: &[&DestinationConfig]) -> Result<SourceConfig> {
    table.refuse(
        &["events", "when"],
        "belongs in a rule or a destination. To drop events, add a rule with `ignore = true`",
    )?;
    table.allow(&[KEYS, rule::SHARED_KEYS, &api::TOKEN_KEYS, api::KEYS, api::SOURCE_KEYS].concat())?;
    let named = |value: &Value<'_>| preset_named(&value.string()?).map_err(|problem| value.error(problem));
    let preset = table.read("provider", named)?.unwrap_or(&GENERIC);
    let scheme = table.read("signature", signature::read)?.unwrap_or_else(|| preset.scheme());
    let secrets = secrets(table, &scheme, takers)?;
    if !scheme.signs_url() {
        table.refuse(&["public_url"], "applies only to a provider that signs the URL. Remove it")?;
    }
    if !scheme.is_timed() {
        table.refuse(
            &["tolerance"],
            "applies only to a signature with a timestamp. Remove it, or set `signature.timestamp_header`",
        )?;
    }
    if preset.handshake != Handshake::Meta {
        table.refuse(&["verify_token"], "applies only with `provider = \"meta\"`. Remove it")?;
    }
    let tolerance = table.read("tolerance", Value::nonzero_duration)?.unwrap_or(Duration::from_secs(300));
    let public_url = table.read("public_url", public_url)?;
    let reader = Reader::new(preset, overrides(table)?);
    let (defaults, rules) = rule::read_all(table)?;

    let asked_for = table.read("keep_headers", |value| value.list(kept_header))?.unwrap_or_default();
    let objects = rules.iter().chain([&defaults]).filter_map(|rule| rule.object.as_ref());
    let at_intake: Vec<&Field> = (reader.fields())
        .chain(objects.flat_map(|object| object.id.fields()))
        .chain(rules.iter().flat_map(|rule| rule.filter.fields()))
        .chain(takers.iter().flat_map(|destination| destination.filter.fields()))
        .collect();
    let at_delivery =
        takers.iter().flat_map(|destination| destination.templates()).flat_map(Template::fields);
    let named = at_intake.iter().copied().chain(at_delivery).chain(&asked_for);
    Ok(SourceConfig {
        name: name.into(),
        provider: preset.name,
        preset,
        verifier: Verifier::new(&scheme, &secrets, tolerance, public_url.clone()),
        verify_token: table.read("verify_token", Value::secret)?,
        public_url,
        accepted_status: if preset.name == GENERIC.name { StatusCode::ACCEPTED } else { StatusCode::OK },
        picker: Picker::new(at_intake.iter().filter_map(|field| field.path())),
        kept_headers: kept_headers(preset, &scheme, named),
        api: api::read(table, preset.name)?,
        scheme,
        secrets,
        reader,
        rules,
        defaults,
    })
}

fn secrets(table: &Table<'_>, scheme: &Scheme, takers: &[&DestinationConfig]) -> Result<Vec<SecretString>> {
    let (value, secrets) = match (table.get("secret"), table.get("secret_file")) {
        (Some(_), Some(file)) => return Err(file.error("cannot be used with `secret`. Keep one")),
        (Some(value), None) => (value.clone(), value.some(Value::secret)?),
        (None, Some(value)) => (value.clone(), value.some(Value::secrets_in_file)?.concat()),
        // NATS has its own accounts. With no secret, nothing that comes by HTTP verifies.
        (None, None) if table.get("nats").is_some() => {
            let needs_key =
                |to: &&&DestinationConfig| matches!(&to.target, Target::Url(url) if url.secret.is_none());
            return takers.iter().find(needs_key).map_or(Ok(Vec::new()), |to| {
                Err(table.error(format!(
                    "has no `secret` to sign deliveries with. Give `destinations.{}` one",
                    to.name
                )))
            });
        }
        (None, None) => {
            return Err(
                table.error("needs a `secret`, such as secret = \"${WEBHOOK_SECRET}\", or a `secret_file`")
            );
        }
    };
    match secrets.iter().find_map(|secret| scheme.fault_in(secret.expose_secret())) {
        Some(fault) => Err(value.error(fault)),
        None => Ok(secrets),
    }
}

fn public_url(value: &Value<'_>) -> Result<String> {
    let text = value.string()?.trim().to_owned();
    let is_web = url::Url::parse(&text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    is_web
        .then_some(text)
        .ok_or_else(|| value.error("must be the whole URL that the sender was given, from https://"))
}

fn overrides(table: &Table<'_>) -> Result<Overrides> {
    let type_map = table
        .read("type_map", |value| value.table()?.dotted_entries().into_iter().map(renaming).collect())?;
    Ok(Overrides {
        event_type: table.read("type", rule::template)?,
        event_id: table.read("event_id", rule::varying_template)?,
        order_by: table.read("order_by", rule::varying_template)?,
        tenant: table.read("tenant", rule::template)?,
        type_map: type_map.unwrap_or_default(),
    })
}

fn renaming((raw, value): (String, Value<'_>)) -> Result<(Text, Text)> {
    let renamed = Some(value.string()?).filter(|name| !name.is_empty());
    Ok((raw.into(), renamed.ok_or_else(|| value.error("is empty. Give an event type"))?.into()))
}

fn kept_header(value: &Value<'_>) -> Result<Field> {
    let field = Field::Header(value.header_name()?);
    rule::refuse_credentials(value, [&field])?;
    Ok(field)
}

fn kept_headers<'f>(
    preset: &Preset,
    scheme: &Scheme,
    named: impl Iterator<Item = &'f Field>,
) -> Vec<HeaderName> {
    let mut names = vec![header::CONTENT_TYPE, header::CONTENT_ENCODING, header::USER_AGENT];
    let others = (preset.headers.iter().map(|name| HeaderName::from_static(name)))
        .chain(scheme.id_headers().cloned())
        .chain(named.filter_map(Field::header).cloned());
    for name in others {
        if !names.contains(&name) && !scheme.rewrites(&name) {
            names.push(name);
        }
    }
    names
}
