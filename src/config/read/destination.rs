//! A `[destinations.NAME]` table.

use std::path::Path;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::SecretString;

use super::rule;
use super::table::{Result, Table, Value, hint};
use crate::config::{CommandTarget, DestinationConfig, SignatureChoice, Target, Transform, UrlTarget};
use crate::event::Text;
use crate::json::Template;

const KEYS: &[&str] = &[
    "url",
    "command",
    "sources",
    "events",
    "when",
    "retries",
    "timeout",
    "concurrency",
    "transform",
    "rate",
    "tenant_rate",
    "tenant_concurrency",
    "exclusive",
];
pub(super) const URL_KEYS: &[&str] = &["headers", "ca_file", "secret", "secret_file", "signature"];
const COMMAND_KEYS: &[&str] = &["cwd", "env"];
const MOST_RETRIES: usize = 1_000;

pub(super) fn read(
    name: &str,
    table: &Table<'_>,
    source_names: &[&str],
    folder: &Path,
) -> Result<DestinationConfig> {
    table.refuse(rule::SHARED_KEYS, "belongs in a source or one of its rules. Move it there")?;
    table.allow(&[KEYS, URL_KEYS, COMMAND_KEYS].concat())?;
    read_settings(table, DestinationConfig::new(name, target(table, folder)?), source_names)
}

/// Filters, retries and limits.
pub(super) fn read_settings(
    table: &Table<'_>,
    default: DestinationConfig,
    source_names: &[&str],
) -> Result<DestinationConfig> {
    let source = |value: &Value<'_>| match value.string()? {
        name if source_names.contains(&name.as_str()) => Ok(Text::from(name)),
        name => {
            Err(value.error(format!("names `{name}`, which is no source. {}", hint(&name, source_names))))
        }
    };
    let runs = |value: &Value<'_>| value.count(1..=100_000);
    Ok(DestinationConfig {
        place: table.place(),
        sources: table.read("sources", |value| value.some(source))?.or(default.sources),
        filter: rule::filter(table)?,
        retries: table.read("retries", retries)?.unwrap_or(default.retries),
        timeout: table.read("timeout", Value::nonzero_duration)?.unwrap_or(default.timeout),
        concurrency: table.read("concurrency", runs)?.unwrap_or(default.concurrency),
        transform: table
            .read("transform", |value| Ok(Transform { text: value.string()?, place: value.place() }))?,
        rate: table.read("rate", Value::rate)?,
        tenant_rate: table.read("tenant_rate", Value::rate)?,
        tenant_concurrency: table.read("tenant_concurrency", runs)?,
        exclusive: table.read("exclusive", Value::flag)?.unwrap_or(default.exclusive),
        ..default
    })
}

pub(super) fn retries(value: &Value<'_>) -> Result<Vec<Duration>> {
    match value.list(Value::duration) {
        Ok(waits) if value.is_list() && waits.len() <= MOST_RETRIES => Ok(waits),
        Err(error) if value.is_list() => Err(error),
        _ => Err(value.error(format!(
            "must be a list of up to {MOST_RETRIES} waits, such as [\"10s\", \"5m\"], or [] for none"
        ))),
    }
}

fn target(table: &Table<'_>, folder: &Path) -> Result<Target> {
    let (url, command) = (table.get("url"), table.get("command"));
    if url.is_none() {
        table.refuse(URL_KEYS, "applies only to a destination with a `url`")?;
    }
    if command.is_none() {
        table.refuse(COMMAND_KEYS, "applies only to a destination with a `command`")?;
    }
    match (url, command) {
        (Some(_), Some(command)) => Err(command.error("cannot be used with `url`. Make two destinations")),
        (Some(url), None) => url_target(table, &url).map(Target::Url),
        (None, Some(command)) => command_target(table, &command, folder).map(Target::Command),
        (None, None) => Ok(Target::Handler),
    }
}

pub(super) fn url_target(table: &Table<'_>, url: &Value<'_>) -> Result<UrlTarget> {
    if table.get("secret").is_some() {
        table.refuse(&["secret_file"], "cannot be used with `secret`. Keep one")?;
    }
    let in_file =
        table.read("secret_file", Value::secrets_in_file)?.and_then(|secrets| secrets.into_iter().next());
    let schemes = [
        ("source", SignatureChoice::Source),
        ("standard", SignatureChoice::Standard),
        ("generic", SignatureChoice::Generic),
    ];
    Ok(UrlTarget {
        url: url_template(url)?,
        headers: table.read("headers", headers)?.unwrap_or_default(),
        ca_file: table.read("ca_file", Value::path)?,
        secret: table.read("secret", Value::secret)?.or(in_file),
        signature: table.read("signature", |value| value.choice(&schemes))?.unwrap_or_default(),
    })
}

/// Errors do not quote the URL, which may hold a token.
fn url_template(value: &Value<'_>) -> Result<Template> {
    let template = Template::for_destination(value.string()?.trim());
    rule::refuse_credentials(value, template.fields())?;
    let start = template.leading_literal().unwrap_or_default();
    let after_scheme = start
        .split_once("://")
        .filter(|(scheme, _)| ["http", "https"].contains(&&*scheme.to_ascii_lowercase()));
    let (_, after_scheme) = after_scheme.ok_or_else(|| value.error("must start with http:// or https://"))?;
    if template.as_literal().is_none() && !after_scheme.trim_start_matches('/').contains(['/', '?']) {
        return Err(value.error("has a placeholder in its host, which would let a sender choose where events go. Move it to the path"));
    }
    let sample = template.filled_with("x");
    if sample.contains(['{', '}']) {
        return Err(
            value.error("has a brace that holds no field. Write {type}, {json.path} or {header:Name}")
        );
    }
    url::Url::parse(&sample).map_err(|cause| value.error(format!("is not a URL: {cause}")))?;
    Ok(template)
}

/// Whether a header belongs to one connection or to a message's framing.
pub(super) fn is_framing(name: &HeaderName) -> bool {
    ["connection", "content-length", "expect", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"]
        .contains(&name.as_str())
}

pub(super) fn headers(value: &Value<'_>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in value.table()?.entries() {
        let name: HeaderName = name.parse().map_err(|_| value.error("is not a header name"))?;
        if is_framing(&name) {
            return Err(value.error("is set by Trailhook for each request. Remove it"));
        }
        let mut text = HeaderValue::from_bytes(value.text()?.trim().as_bytes())
            .map_err(|_| value.error("holds a line break or a control character"))?;
        text.set_sensitive(true);
        if headers.try_insert(name, text).map_err(|_| value.error("is one header too many"))?.is_some() {
            return Err(value.error("is given twice, in different letter case. Keep one"));
        }
    }
    Ok(headers)
}

fn command_target(table: &Table<'_>, command: &Value<'_>, folder: &Path) -> Result<CommandTarget> {
    if !command.is_list() {
        return Err(
            command.error("must be a list, such as [\"./deploy.sh\", \"{after}\"]. No shell splits it")
        );
    }
    let argv = command.some(|value| Ok(Template::for_destination(&without_nul(value)?)))?;
    rule::refuse_credentials(command, argv.iter().flat_map(Template::fields))?;
    if argv[0].as_literal().is_none_or(str::is_empty) {
        return Err(command.error("must start with a program's name, with no placeholder in it"));
    }
    if table.get("timeout").is_none() {
        return Err(table.error("runs a command, so it needs a `timeout`, such as timeout = \"10m\""));
    }
    Ok(CommandTarget {
        argv,
        cwd: table.read("cwd", Value::path)?.unwrap_or_else(|| folder.to_owned()),
        env: table.read("env", environment)?.unwrap_or_default(),
    })
}

pub(super) fn environment(value: &Value<'_>) -> Result<Vec<(String, SecretString)>> {
    let variable = |(name, value): (&str, Value<'_>)| {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(value.error("is not a variable's name"));
        }
        Ok((name.to_owned(), without_nul(&value)?.into()))
    };
    value.table()?.entries().into_iter().map(variable).collect()
}

pub(super) fn without_nul(value: &Value<'_>) -> Result<String> {
    Some(value.text()?)
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| value.error("holds a NUL, which no program can be given"))
}
