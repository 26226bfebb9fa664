//! From a request to the events in it: verified, identified, and matched to rules and destinations.

mod arrival;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Method};

use self::arrival::arrival_as;
pub(crate) use self::arrival::{arrival_of, rule_for};
use crate::config::{Config, SourceConfig};
use crate::event::{Arrival, Headers, Payload};
use crate::json::{self, Fields};
pub(crate) use crate::provider::Rejection;
use crate::provider::{Reading, Reply};
use crate::time::Timestamp;

#[derive(Debug)]
pub(crate) enum Admitted {
    /// At least one. The sender is acknowledged once all are stored.
    Events(Vec<Arrival>),
    /// The sender is testing the endpoint: answer 200 with this, and store nothing.
    Handshake { content_type: &'static str, body: Bytes },
}

impl From<Reply> for Admitted {
    fn from(Reply { content_type, body }: Reply) -> Self {
        Self::Handshake { content_type, body }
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
    let handshake = source.preset.handshake;
    if let Some(reply) = handshake.unsigned(request, &body, source.verify_token.as_ref())? {
        return Ok(reply.into());
    }
    if request.method != Method::POST {
        return Err(Rejection::Method);
    }
    let secret = source.verifier.verify(&source.secrets, request, &body, now)?;
    if let Some(reply) = handshake.signed(&body, secret) {
        return Ok(reply.into());
    }
    let payload = Payload { headers: kept_headers(source, &request.headers), body };
    Ok(Admitted::Events(match split(source, &payload) {
        Some(payloads) => payloads.into_iter().map(|payload| identify(config, source, payload)).collect(),
        None => vec![identify(config, source, payload)],
    }))
}

/// The headers that travel with a source's events.
pub(crate) fn kept_headers(source: &SourceConfig, all: &HeaderMap) -> Headers {
    Headers::from_pairs(
        source.kept_headers.iter().filter_map(|name| Some((name.as_str(), all.get(name)?.as_bytes()))),
    )
}

/// A payload for each event, if the body holds several.
pub(crate) fn split(source: &SourceConfig, payload: &Payload) -> Option<Vec<Payload>> {
    source.preset.sends_arrays.then(|| json::split_array(payload))?
}

/// Reads an event that needs no verification.
pub(crate) fn identify(config: &Config, source: &SourceConfig, payload: Payload) -> Arrival {
    identify_with(config, source, payload, |_| {})
}

/// The same, with a chance to correct what was read before the rules see it.
pub(crate) fn identify_with(
    config: &Config,
    source: &SourceConfig,
    payload: Payload,
    correct: impl FnOnce(&mut Reading<'_>),
) -> Arrival {
    let arrival = {
        let json = json::json_of(&payload);
        let fields = Fields::read(&source.picker, &payload.headers, &json);
        let mut reading = source.reader.read(&fields);
        correct(&mut reading);
        arrival_as(config, source, &fields, reading)
    };
    Arrival { payload, ..arrival }
}
