//! A URL, taken apart once for many requests.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use secrecy::SecretString;
use url::{Position, Url};

use crate::destination::Delivery;
use crate::json::Piece;
use crate::provider::Message;
use crate::secrets::Redactor;
use crate::time::Timestamp;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A part of the path this long may be a token, as in a chat service's hook URL.
const TOKEN_LENGTH: usize = 20;

/// Where a request goes.
#[derive(Clone)]
pub(crate) struct Address {
    /// Without its user, password and fragment.
    text: String,
    pub(super) uri: Uri,
    pub(super) host: HeaderValue,
    /// The URL's user and password, as HTTP carries them.
    pub(super) authorization: Option<HeaderValue>,
    /// Masks the URL's password, query and tokens in a reply.
    pub(super) redactor: Redactor,
}

impl Address {
    /// The error does not quote the URL, which may hold a credential.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        Self::try_parse(text).map_err(|cause| format!("the URL is not valid: {cause}"))
    }

    fn try_parse(text: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let url = Url::parse(text)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("it must start with http:// or https://".into());
        }
        let decode = |part| percent_decode_str(part).decode_utf8_lossy();
        let (user, password) = (decode(url.username()), decode(url.password().unwrap_or_default()));
        let mut secrets: Vec<SecretString> = url.query().into_iter().map(Into::into).collect();
        secrets.extend(url.query_pairs().map(|(_, value)| value.as_ref().into()));
        secrets.extend(url.path().split('/').filter(|part| part.len() >= TOKEN_LENGTH).map(Into::into));
        let mut authorization = None;
        if !user.is_empty() || !password.is_empty() {
            let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
            authorization = Some(format!("Basic {encoded}").try_into()?);
            secrets
                .extend([encoded.into(), if password.is_empty() { user } else { password }.as_ref().into()]);
        }
        let text = [url.scheme(), "://", &url[Position::BeforeHost..Position::AfterQuery]].concat();
        Ok(Self {
            uri: text.parse()?,
            host: url[Position::BeforeHost..Position::AfterPort].parse()?,
            text,
            authorization,
            redactor: Redactor::new(secrets),
        })
    }

    /// What a scheme signs for a delivery to this address, now.
    pub(crate) fn message<'a>(&'a self, delivery: &'a Delivery) -> Message<'a> {
        Message { payload: &delivery.payload, url: &self.text, id: &delivery.id, now: Timestamp::now() }
    }
}

/// Joins a URL so that no value can leave its place. Only the event's type keeps its slashes, and
/// only in the path, so that a topic such as `orders/updated` finds its route.
pub(super) fn fill(pieces: &[Piece<'_>], event_type: &str) -> String {
    let mut url = String::new();
    for piece in pieces {
        match piece {
            Piece::Literal(text) => url.push_str(text),
            Piece::Value(value) if url.contains('?') => url.extend(utf8_percent_encode(value, RESERVED)),
            Piece::Value(value) => {
                let is_route =
                    value == event_type && !value.split('/').any(|part| part.is_empty() || is_dots(part));
                let parts: Vec<_> = value.split('/').map(encode_segment).collect();
                url.push_str(&parts.join(if is_route { "/" } else { "%2F" }));
            }
        }
    }
    url
}

fn is_dots(segment: &str) -> bool {
    matches!(segment, "." | "..")
}

fn encode_segment(segment: &str) -> String {
    // Servers and proxies read `%2E%2E` as `..`, so these are encoded twice.
    if is_dots(segment) {
        "%252E".repeat(segment.len())
    } else {
        utf8_percent_encode(segment, RESERVED).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_leave_its_place_in_the_url() {
        for (start, value, path) in [
            ("/in/", "orders/updated", "/in/orders/updated"),
            ("/in/", "a?b#c d%é", "/in/a%3Fb%23c%20d%25%C3%A9"),
            ("/in/", "..", "/in/%252E%252E"),
            ("/in/", "../admin", "/in/%252E%252E%2Fadmin"),
            ("/in/", "..\\admin", "/in/..%5Cadmin"),
            ("/", "/other.example", "/%2Fother.example"),
            ("/in?topic=", "a/b&admin=1", "/in?topic=a%2Fb%26admin%3D1"),
        ] {
            let pieces = [Piece::Literal("http://app"), Piece::Literal(start), Piece::Value(value.into())];
            assert_eq!(Address::parse(&fill(&pieces, value)).unwrap().text, format!("http://app{path}"));
        }
        let id = [Piece::Literal("http://app/"), Piece::Value("a/b".into())];
        assert_eq!(fill(&id, "orders/updated"), "http://app/a%2Fb");
    }

    #[test]
    fn credentials_move_from_the_url_to_a_header() {
        let address = Address::parse("https://ada:p%40ssword@app:8443/in?key=abcdef123#top").unwrap();
        assert_eq!(address.uri, "https://app:8443/in?key=abcdef123");
        assert_eq!(address.host, "app:8443");
        assert_eq!(address.authorization.unwrap(), "Basic YWRhOnBAc3N3b3Jk");
        assert_eq!(address.redactor.start_of(b"p@ssword abcdef123"), "[redacted] [redacted]");
    }
}
