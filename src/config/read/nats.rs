//! The `[nats]` table, and each source's `nats`.

use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use url::{Position, Url};

use super::table::{Result, Table, Value};
use crate::config::nats::{Feed, Login, NatsConfig};

pub(super) fn read(root: &Table<'_>, sources: &[(&str, Table<'_>)]) -> Result<Option<NatsConfig>> {
    let Some(table) = root.read("nats", Value::table)? else {
        let needs_table = "needs a server. Add a [nats] table with url = \"nats://127.0.0.1:4222\"";
        return sources
            .iter()
            .try_for_each(|(_, source)| source.refuse(&["nats"], needs_table))
            .map(|()| None);
    };
    if !cfg!(feature = "nats") {
        return Err(table.error("needs the cargo feature `nats`, which this build lacks"));
    }
    table.allow(&["url", "credentials_file", "ca_file", "dead_letter_subject"])?;
    let url =
        table.get("url").ok_or_else(|| table.error("needs a `url`, such as \"nats://127.0.0.1:4222\""))?;
    let (servers, logins): (Vec<_>, Vec<_>) = url.some(servers)?.concat().into_iter().unzip();
    let mut logins = logins.into_iter().flatten();
    let login = logins.next();
    if logins.any(|other| Some(other) != login) {
        return Err(
            url.error("has different credentials for different servers. Give the same, or give them once")
        );
    }
    let dead_letter_subject = table.read("dead_letter_subject", |value| subject(value, false))?;
    let mut feeds = Vec::new();
    for (name, source) in sources {
        let feed = source.read("nats", |value| feed(name, value, &feeds, dead_letter_subject.as_deref()))?;
        feeds.extend(feed);
    }
    Ok(Some(NatsConfig {
        servers,
        login,
        credentials_file: table.read("credentials_file", Value::path)?,
        ca_file: table.read("ca_file", Value::path)?,
        dead_letter_subject,
        feeds,
    }))
}

/// NATS clients take several URLs in one string, between commas. Errors quote none of them.
fn servers(value: &Value<'_>) -> Result<Vec<(String, Option<Login>)>> {
    let server = |text: &str| {
        let url = Url::parse(text.trim()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "nats" | "tls") && url.has_host());
        let url = url.ok_or_else(|| value.error("must be a URL that starts with nats:// or tls://"))?;
        let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let login = match (url.username(), url.password()) {
            ("", None) => None,
            (token, None) => Some(Login { user: None, secret: decode(token).into() }),
            (user, Some(password)) => {
                Some(Login { user: Some(decode(user)), secret: decode(password).into() })
            }
        };
        login.iter().for_each(|login| value.keep_private(login.secret.expose_secret()));
        Ok(([url.scheme(), "://", &url[Position::BeforeHost..Position::AfterPort]].concat(), login))
    };
    value.string()?.split(',').map(server).collect()
}

fn feed(source: &str, value: &Value<'_>, others: &[Feed], notices: Option<&str>) -> Result<Feed> {
    let table = value.table()?;
    table.allow(&["subject", "stream", "consumer"])?;
    let subject = table.read("subject", |value| subject(value, true))?;
    let feed = Feed {
        source: source.into(),
        subject: subject.ok_or_else(|| table.error("needs a `subject`, such as \"events.>\""))?,
        stream: table.read("stream", name)?,
        consumer: table.read("consumer", name)?.unwrap_or(format!("trailhook-{}", source.replace('.', "_"))),
    };
    if notices.is_some_and(|notices| covers(&feed.subject, notices)) {
        return Err(table.error(
            "would take in the dead-letter notices, and each could make another. Narrow its `subject`, or \
             choose another `dead_letter_subject`",
        ));
    }
    let may_share_stream =
        |other: &Feed| feed.stream.iter().zip(&other.stream).all(|(ours, theirs)| ours == theirs);
    match others.iter().find(|other| other.consumer == feed.consumer && may_share_stream(other)) {
        Some(other) => Err(table.error(format!(
            "has the same `consumer` as the source `{}`, so each would miss messages. Give it another",
            other.source
        ))),
        None => Ok(feed),
    }
}

fn subject(value: &Value<'_>, wildcards: bool) -> Result<String> {
    let text = value.string()?;
    let is_word = |word: &str| !word.is_empty() && !word.contains(|c| is_blank(c) || "*>".contains(c));
    let words = if wildcards { text.trim_suffix(".>") } else { &text };
    if (wildcards && text == ">") || words.split('.').all(|word| is_word(word) || (wildcards && word == "*"))
    {
        return Ok(text);
    }
    Err(value.error(match wildcards {
        true => "must be words between dots, such as \"events.sms\", \"events.*.sms\" or \"events.>\"",
        false => "must be words between dots, with no wildcard, such as \"webhook.dispatch.deadletter\"",
    }))
}

fn name(value: &Value<'_>) -> Result<String> {
    Some(value.string()?)
        .filter(|name| !name.is_empty() && !name.contains(|c| is_blank(c) || ".*>/\\".contains(c)))
        .ok_or_else(|| value.error("must be a name with no space, dot, slash or wildcard"))
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c.is_control()
}

/// Whether a subject with wildcards matches one without.
fn covers(pattern: &str, subject: &str) -> bool {
    let mut words = subject.split('.');
    for wanted in pattern.split('.') {
        match words.next() {
            Some(_) if wanted == ">" => return true,
            Some(word) if wanted == "*" || wanted == word => {}
            _ => return false,
        }
    }
    words.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_as_they_do_in_nats() {
        for pattern in ["a.b.c", "a.*.c", "a.>", ">", "*.*.*", "a.b.>"] {
            assert!(covers(pattern, "a.b.c"), "{pattern}");
        }
        for pattern in ["a.b", "a.*", "a.b.c.>", "a.b.c.d", "b.>", "a.b.cd"] {
            assert!(!covers(pattern, "a.b.c"), "{pattern}");
        }
    }
}
