//! Senders' conventions: signatures, ids, order, and which events are snapshots.

use http::{HeaderName, HeaderValue};
use secrecy::SecretString;

use crate::event::Payload;
use crate::time::Timestamp;

/// How a sender signs.
#[derive(Clone, Debug)]
pub(crate) struct Scheme;

/// What is about to be posted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    pub(crate) payload: &'a Payload,
    /// The whole URL, which a few schemes sign.
    pub(crate) url: &'a str,
    /// For a scheme that signs a message id, when the payload's headers have none: the delivery's id.
    pub(crate) id: &'a str,
    pub(crate) now: Timestamp,
}

impl Scheme {
    /// Standard Webhooks.
    pub(crate) fn standard() -> &'static Self {
        &Self
    }

    /// A hex HMAC-SHA256 of the body in `X-Signature`.
    pub(crate) fn generic() -> &'static Self {
        &Self
    }

    /// The headers that sign a message. A scheme with room for one signature uses the first secret.
    pub(crate) fn sign(
        &self,
        secrets: &[SecretString],
        message: &Message<'_>,
    ) -> Vec<(HeaderName, HeaderValue)> {
        let _ = (secrets, message);
        todo!()
    }
}
