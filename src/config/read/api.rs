//! The `api_*` keys of a source, which a job's `theirs` may also have.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderName;
use http::header::AUTHORIZATION;
use url::Url;

use super::destination::{environment, without_nul};
use super::table::{Result, Table, Value};
use crate::api::{Client, ClientSettings, KnownApi, Program, Refresh, SenderApi, Token, stripe};

pub(super) const TOKEN_KEYS: [&str; 3] = ["api_key", "api_key_file", "api_key_command"];
pub(super) const KEYS: &[&str] = &["api_url", "api_version", "api_timeout"];
pub(super) const SOURCE_KEYS: &[&str] = &["api_hook", "refresh"];
const GITHUB_VERSION: &str = "2022-11-28";

/// `None` if the table has no API key.
pub(super) fn read(table: &Table<'_>, provider: &str) -> Result<Option<SenderApi>> {
    let settings = [KEYS, SOURCE_KEYS].concat();
    let Some(sender) = KnownApi::of_provider(provider) else {
        let keys = [&TOKEN_KEYS[..], &settings].concat();
        return table.refuse(&keys, "applies only to Stripe, Shopify and GitHub. Remove it").map(|()| None);
    };
    let Some(token) = token(table)? else {
        return table
            .refuse(&settings, "needs `api_key`, `api_key_file` or `api_key_command` beside it")
            .map(|()| None);
    };
    if sender != KnownApi::Stripe {
        table.refuse(&["refresh"], "applies only to Stripe. Remove it")?;
    }
    if sender != KnownApi::GitHub {
        table.refuse(&["api_hook"], "applies only to GitHub. Remove it")?;
    }
    let version = table.read("api_version", word)?;
    let (default_base, token_header, headers) = match sender {
        KnownApi::Stripe => (
            "https://api.stripe.com",
            AUTHORIZATION,
            stripe::headers(&[("stripe-version", version.as_deref())]),
        ),
        KnownApi::Shopify => ("", HeaderName::from_static("x-shopify-access-token"), http::HeaderMap::new()),
        KnownApi::GitHub => {
            let version = version.as_deref().or(Some(GITHUB_VERSION));
            let headers = stripe::headers(&[
                ("accept", Some("application/vnd.github+json")),
                ("x-github-api-version", version),
            ]);
            ("https://api.github.com", AUTHORIZATION, headers)
        }
    };
    let base = table.read("api_url", web_url)?.or_else(|| default_base.parse().ok());
    let base =
        base.ok_or_else(|| table.error("needs `api_url`, such as \"https://example.myshopify.com\""))?;
    let client = Client::new(ClientSettings {
        base,
        token: Some(token),
        token_header,
        headers,
        timeout: timeout(table)?,
    });
    let choices = [("ties", Refresh::Ties), ("always", Refresh::Always), ("never", Refresh::Never)];
    let by_default = if sender == KnownApi::Stripe { Refresh::Ties } else { Refresh::Never };
    Ok(Some(SenderApi {
        sender,
        client: Arc::new(client),
        version,
        refresh: table.read("refresh", |value| value.choice(&choices))?.unwrap_or(by_default),
        hook: table.read("api_hook", api_path)?,
    }))
}

pub(super) fn timeout(table: &Table<'_>) -> Result<Duration> {
    Ok(table.read("api_timeout", Value::nonzero_duration)?.unwrap_or(Duration::from_secs(30)))
}

pub(super) fn token(table: &Table<'_>) -> Result<Option<Token>> {
    let Some((key, value)) = one_of(table, &TOKEN_KEYS)? else { return Ok(None) };
    Ok(Some(match key {
        "api_key" => Token::Fixed(value.secret()?),
        "api_key_file" => Token::File(value.path()?),
        _ => Token::Command(program(&value, None)?),
    }))
}

/// The one of these keys that is present, if any is.
pub(super) fn one_of<'a, 'k>(table: &Table<'a>, keys: &[&'k str]) -> Result<Option<(&'k str, Value<'a>)>> {
    let mut present = keys.iter().filter_map(|key| Some((*key, table.get(key)?)));
    match (present.next(), present.next()) {
        (Some((first, _)), Some((_, second))) => {
            Err(second.error(format!("cannot be used with `{first}`. Keep one")))
        }
        (first, _) => Ok(first),
    }
}

/// `settings` is the table that may hold its `cwd` and `env`.
pub(super) fn program(command: &Value<'_>, settings: Option<&Table<'_>>) -> Result<Program> {
    if !command.is_list() {
        return Err(command.error("must be a list, such as [\"./export.sh\", \"--all\"]. No shell splits it"));
    }
    let mut words = command.some(without_nul)?.into_iter();
    let setting = |key: &str| settings.and_then(|table| table.get(key));
    Ok(Program {
        name: words.next().unwrap_or_default(),
        arguments: words.map(Into::into).collect(),
        cwd: setting("cwd").map_or_else(|| Ok(command.document.input.folder.to_owned()), |cwd| cwd.path())?,
        env: setting("env").as_ref().map(environment).transpose()?.unwrap_or_default(),
    })
}

/// Errors do not quote the URL, which may hold a token.
pub(super) fn web_url(value: &Value<'_>) -> Result<Url> {
    let url = Url::parse(value.string()?.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| value.error("must be a URL that starts with https:// or http://"))
}

/// Text that fits in a header, or in one part of a path.
pub(super) fn word(value: &Value<'_>) -> Result<String> {
    let is_word = |text: &String| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    Some(value.string()?.trim().to_owned())
        .filter(is_word)
        .ok_or_else(|| value.error("must be one word of ASCII"))
}

/// A path under an API's base URL.
pub(super) fn api_path(value: &Value<'_>) -> Result<String> {
    match word(value)?.trim_matches('/') {
        path if path.contains(['?', ':']) => {
            Err(value.error("must be a path alone, with no host and no query"))
        }
        path => Ok(path.to_owned()),
    }
}
