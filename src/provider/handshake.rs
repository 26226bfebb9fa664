//! Requests with which a sender tests an endpoint before it sends events.

use bytes::Bytes;
use http::Method;
use http::request::Parts;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::key::{Algorithm, Key};
use super::verifier::{Rejection, same_token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handshake {
    None,
    /// A signed `url_verification`, whose `challenge` is echoed.
    Slack,
    /// A signed `endpoint.url_validation`, whose token is returned with its HMAC.
    Zoom,
    /// A GET with the `verify_token`, whose `hub.challenge` is echoed.
    Meta,
    /// An unsigned form with only `webhook_id`.
    WooCommerce,
}

/// The body of a 200 answer.
#[derive(Debug, PartialEq)]
pub(crate) struct Reply {
    pub(crate) content_type: &'static str,
    pub(crate) body: Bytes,
}

impl Reply {
    fn text(body: impl Into<String>) -> Self {
        Self { content_type: "text/plain; charset=utf-8", body: body.into().into() }
    }
}

impl Handshake {
    /// The answer to a handshake that carries no signature. `None` for any other request.
    pub(crate) fn unsigned(
        self,
        request: &Parts,
        body: &[u8],
        verify_token: Option<&SecretString>,
    ) -> Result<Option<Reply>, Rejection> {
        match self {
            Self::Meta if request.method == Method::GET => {
                let query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
                let value = |name| { query }.find(|(key, _)| key == name).map(|(_, value)| value);
                let challenge = value("hub.challenge").ok_or(Rejection::Method)?;
                match (value("hub.verify_token"), verify_token) {
                    (Some(given), Some(token)) if same_token(&given, token) => {
                        Ok(Some(Reply::text(challenge)))
                    }
                    _ => Err(Rejection::WrongToken),
                }
            }
            Self::WooCommerce => {
                let id = body.strip_prefix(b"webhook_id=");
                Ok(id.filter(|id| id.iter().all(u8::is_ascii_digit)).map(|_| Reply::text("ok")))
            }
            _ => Ok(None),
        }
    }

    /// The answer to a verified request that is a handshake. `secret` is the one that signed it.
    pub(crate) fn signed(self, body: &[u8], secret: &SecretString) -> Option<Reply> {
        let token = |type_name: &str, event_type: &str, pointer: &str| {
            memchr::memmem::find(body, event_type.as_bytes())?;
            let request =
                serde_json::from_slice::<Value>(body).ok().filter(|json| json[type_name] == event_type)?;
            Some(request.pointer(pointer)?.as_str()?.to_owned())
        };
        match self {
            Self::Slack => token("type", "url_verification", "/challenge").map(Reply::text),
            Self::Zoom => {
                let token = token("event", "endpoint.url_validation", "/payload/plainToken")?;
                let mut key = Key::new(Algorithm::Sha256, secret.expose_secret().as_bytes());
                key.update(token.as_bytes());
                let answer = json!({"plainToken": token, "encryptedToken": const_hex::encode(key.finish(&mut [0; _]))});
                Some(Reply { content_type: "application/json", body: answer.to_string().into() })
            }
            Self::None | Self::Meta | Self::WooCommerce => None,
        }
    }
}
