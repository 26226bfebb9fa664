//! Puts Stripe's current object in an event that is about to be delivered. The caller holds the object's
//! lock, so no other run can write older state after this one.

use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;

use super::{Request, Result, SenderApi, SenderApiError, json_at, stripe, texts_at};
use crate::event::Payload;
use crate::json::{Path, with_member};

/// A delivery waits meanwhile, and has retries of its own for longer limits.
const PATIENCE: Duration = Duration::from_secs(3);
const FIELDS: [&str; 8] = [
    "object",
    "account",
    "context",
    "api_version",
    "related_object.url",
    "data.object.object",
    "data.object.id",
    "data.object.account",
];

/// Which deliveries fetch their object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refresh {
    Never,
    /// Snapshots that won a tie only by arriving later, and those that run again.
    Ties,
    /// Every snapshot, and every thin event.
    Always,
}

/// What the engine knows about a delivery.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub(crate) snapshot: bool,
    pub(crate) undecided: bool,
    /// Whether the delivery can be put off if Stripe does not answer.
    pub(crate) may_wait: bool,
}

impl SenderApi {
    /// The payload to send in place of this one, if any. An error is a failed attempt.
    pub(crate) async fn refreshed(&self, payload: &Payload, wanted: Wanted) -> Result<Option<Payload>> {
        match self.refresh {
            Refresh::Always => self.fetch_into(payload, wanted.snapshot).await,
            Refresh::Ties if wanted.snapshot && wanted.undecided => {
                match self.fetch_into(payload, true).await {
                    // The handler would have had this event without us, so it is not held back for good.
                    Err(error) if !(wanted.may_wait && may_pass(&error)) => {
                        tracing::warn!(%error, "could not settle a tie by fetching, so the later arrival goes");
                        Ok(None)
                    }
                    result => result,
                }
            }
            Refresh::Ties | Refresh::Never => Ok(None),
        }
    }

    /// `None` if Stripe has no such object, as after its deletion.
    async fn fetch_into(&self, payload: &Payload, snapshot: bool) -> Result<Option<Payload>> {
        let fields = texts_at(&payload.body, &FIELDS);
        let field =
            |name: &str| fields.iter().find(|(found, _)| *found == name).map(|(_, value)| value.as_str());
        let object = if field("object") == Some("v2.core.event") {
            let Some(path) = field("related_object.url").filter(|_| self.refresh == Refresh::Always) else {
                return Ok(None);
            };
            self.related_object(path, field("context")).await?
        } else {
            let resource = field("data.object.object")
                .and_then(|kind| stripe::resource_of(kind, field("data.object.account")));
            let Some((resource, id)) = resource.zip(field("data.object.id")).filter(|_| snapshot) else {
                return Ok(None);
            };
            // The event's own version gives the shape that the handler expects.
            let headers = stripe::headers(&[
                ("stripe-account", field("account")),
                ("stripe-version", field("api_version")),
            ]);
            let mut lookup = stripe::lookup(&self.client, &resource, headers);
            lookup.request.patience = PATIENCE;
            lookup.fetch(&self.client, id).await?.map(|fetched| fetched.record)
        };
        Ok(object.and_then(|object| with_object(payload, str::from_utf8(&object).ok()?.trim())))
    }

    async fn related_object(&self, path: &str, context: Option<&str>) -> Result<Option<Bytes>> {
        // Only its path is used, under the configured base, whatever host it names.
        let Ok(named) = self.client.url("").join(path) else { return Ok(None) };
        let mut url =
            self.client.url(&percent_encoding::percent_decode_str(named.path()).decode_utf8_lossy());
        url.set_query(named.query());
        let headers = stripe::headers(&[("stripe-context", context)]);
        let Some(reply) =
            self.client.find(Request { headers, patience: PATIENCE, ..Request::get(url) }).await?
        else {
            return Ok(None);
        };
        reply.text("object").ok_or_else(|| reply.unusable("the reply is not a Stripe object"))?;
        Ok(Some(reply.body))
    }
}

fn with_object(payload: &Payload, object: &str) -> Option<Payload> {
    match json_at(&payload.body, "data") {
        Some(_) => with_member(payload, &Path::parse("data.object")?, object),
        None => with_member(payload, &Path::parse("data")?, &format!(r#"{{"object":{object}}}"#)),
    }
}

fn may_pass(error: &SenderApiError) -> bool {
    !matches!(error, SenderApiError::Status { status, .. } if status.is_client_error() && *status != StatusCode::TOO_MANY_REQUESTS)
}
