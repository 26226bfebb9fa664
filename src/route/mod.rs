//! From a request to the events in it: verified, identified, and matched to rules and destinations.

use bytes::Bytes;
use http::request::Parts;

use crate::config::{Config, SourceConfig};
use crate::event::{Arrival, Payload};
use crate::time::Timestamp;

#[derive(Debug)]
pub(crate) enum Admitted {
    /// At least one. The sender is acknowledged once all are stored.
    Events(Vec<Arrival>),
    /// The sender is testing the endpoint: answer 200 with this, and store nothing.
    Handshake { content_type: &'static str, body: Bytes },
}

/// Why a request was refused. The text is for the log, and holds nothing that the sender wrote.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Rejection {
    /// Answered with 405. Every other rejection is answered with 401.
    #[error("the method is not allowed")]
    Method,
    #[error("the signature matches no secret")]
    WrongSecret,
}

impl Rejection {
    /// A short word for metrics.
    pub(crate) fn label(&self) -> &'static str {
        todo!()
    }
}

/// Verifies a request of any method, then answers its handshake or identifies its events.
pub(crate) fn admit(
    config: &Config,
    source: &SourceConfig,
    request: &Parts,
    body: Bytes,
    now: Timestamp,
) -> Result<Admitted, Rejection> {
    let _ = (config, source, request, body, now);
    todo!()
}

/// Reads an event that needs no verification.
pub(crate) fn identify(config: &Config, source: &SourceConfig, payload: Payload) -> Arrival {
    let _ = (config, source, payload);
    todo!()
}
