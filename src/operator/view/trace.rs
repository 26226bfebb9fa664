//! What happened to this event?

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{EventSummary, Failure, Object, State, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct TraceQuery {
    /// An object's id or name, a sender's event id, or a ref.
    pub(crate) id: String,
    /// Read `id` as an event's, even if an object has it too.
    #[serde(default)]
    pub(crate) event: bool,
    /// Events for each object: 50 by default, and at most 1,000.
    pub(crate) limit: Option<usize>,
    /// An object's `next`, with its `name` as `id`.
    pub(crate) cursor: Option<String>,
    /// Include bodies, up to 64 KiB of each and 4 MiB in all. True by default.
    pub(crate) payloads: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Trace {
    pub(crate) now: Time,
    /// Several if objects of different kinds, tenants or sources share the id.
    pub(crate) objects: Vec<ObjectTrace>,
    /// More objects share the id than are listed.
    pub(crate) more: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct ObjectTrace {
    pub(crate) object: Object,
    /// The `arrived` of the event that was asked for. The events around it are listed too.
    pub(crate) focus: Option<Time>,
    /// In order of arrival.
    pub(crate) events: Vec<TracedEvent>,
    /// Gives older events.
    pub(crate) next: Option<String>,
    /// Older events have left history.
    pub(crate) trimmed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct TracedEvent {
    #[serde(flatten)]
    pub(crate) event: EventSummary,
    /// The state that most needs attention among its destinations, or `duplicate` or `filtered`.
    pub(crate) state: State,
    /// `type`, `object`, `batch` or `never`.
    pub(crate) collapse: String,
    /// `null` if its arrival has left history.
    pub(crate) window_ms: Option<u64>,
    pub(crate) max_wait_ms: Option<u64>,
    /// As it arrived. `null` if it has left history, or bodies were not asked for.
    pub(crate) payload: Option<Body>,
    pub(crate) outcomes: Vec<Outcome>,
}

/// An event's story at one destination.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Outcome {
    pub(crate) destination: String,
    pub(crate) state: State,
    /// When it reached a final state.
    pub(crate) at: Option<Time>,
    /// When it is due, while it is pending.
    pub(crate) due: Option<Time>,
    /// The event that superseded it, that made it stale, or in whose batch it went.
    pub(crate) by: Option<Cause>,
    /// When it was replayed or retried by an operator.
    pub(crate) replays: Vec<Time>,
    /// When a run was lost with its node, which costs no attempt.
    pub(crate) lost_runs: Vec<Time>,
    /// Oldest first. Of very many, the newest hundred.
    pub(crate) attempts: Vec<Attempt>,
    /// Older attempts that are not listed.
    pub(crate) attempts_omitted: u64,
    /// For what is pending or dead. It outlasts history.
    pub(crate) failure: Option<Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Cause {
    /// Names the other event within the object.
    pub(crate) arrived: Time,
    /// The sender's id for it, if that is known.
    pub(crate) id: Option<String>,
    /// `time`, `phase`, `rank`, `chain`, `arrival`, `deleted` or `batch`.
    pub(crate) reason: String,
    /// The reason in words.
    pub(crate) why: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Attempt {
    /// The `Trailhook-Delivery-Id` header.
    pub(crate) delivery_id: String,
    pub(crate) sequence: String,
    /// From 1.
    pub(crate) attempt: u32,
    pub(crate) collapsed: u32,
    pub(crate) late: bool,
    /// The newest snapshot, run again after a late event.
    pub(crate) rerun: bool,
    pub(crate) started: Time,
    pub(crate) took_ms: f64,
    /// `delivered`, `retry`, `dead`, `postponed` (which uses no attempt), `skipped` or `discarded`.
    pub(crate) result: String,
    pub(crate) retry_at: Option<Time>,
    /// The HTTP status or the exit code.
    pub(crate) status: Option<i32>,
    /// The start of the reply, the end of the output, or the cause of the failure.
    pub(crate) detail: String,
    /// The body that was sent differs from the payload: it was merged, batched or transformed.
    pub(crate) rewritten: bool,
    /// That body, if it differs and bodies were asked for.
    pub(crate) sent: Option<Body>,
}

/// Stored bytes as a JSON string, never parsed, so that numbers keep their digits.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Body {
    /// `/api/payloads/{ref}` gives the exact bytes.
    #[serde(rename = "ref")]
    pub(crate) reference: String,
    /// The whole body's length in bytes.
    pub(crate) size: u32,
    /// Bytes that are not UTF-8 show as U+FFFD.
    pub(crate) text: String,
    /// `text` is only the start.
    pub(crate) truncated: bool,
    /// The sender's headers that were kept, as name and value.
    pub(crate) headers: Vec<[String; 2]>,
}
