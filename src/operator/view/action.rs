//! Steering. Unknown fields are refused, since a mistyped one could widen what is changed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{EventSummary, Object, Time};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Pause {
    pub(crate) destination: String,
    pub(crate) paused: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FlushRequest {
    /// Only this destination.
    pub(crate) destination: Option<String>,
    /// Only the object that this id names.
    pub(crate) id: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Flushed {
    /// Objects with deliveries that were made due, counted once for each destination.
    pub(crate) objects: u64,
    /// Destinations that are paused, and so run nothing yet.
    pub(crate) paused: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReplayRequest {
    /// A sender's event id or a ref. An object's id or name means its newest event.
    pub(crate) id: String,
    /// Read `id` as an event's, even if an object has it too.
    #[serde(default)]
    pub(crate) event: bool,
    /// By default, those that the event was routed to.
    pub(crate) destination: Option<String>,
    /// Run it even where a newer event has been delivered.
    #[serde(default)]
    pub(crate) force: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Replay {
    pub(crate) object: Object,
    pub(crate) event: EventSummary,
    /// Destinations at which it will run.
    pub(crate) queued: Vec<String>,
    /// Destinations at which it was waiting or running already.
    pub(crate) already_pending: Vec<String>,
}

/// Which dead letters. Give `ids`, `since` or `all`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DeadSelection {
    /// Refs or event ids. An object's id or name means all of its letters.
    pub(crate) ids: Vec<String>,
    pub(crate) all: bool,
    /// Only those that died at or after this time.
    pub(crate) since: Option<Time>,
    /// Only at this destination.
    pub(crate) destination: Option<String>,
    /// For a retry: run them even where that undoes newer state.
    pub(crate) force: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Retried {
    pub(crate) retried: u64,
    /// Left dead, since something newer has been delivered. They need `force`.
    pub(crate) outdated: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Discarded {
    pub(crate) discarded: u64,
}

/// What to erase. Give `object` or `tenant`; the others narrow it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PurgeRequest {
    /// An object's id or name.
    pub(crate) object: Option<String>,
    pub(crate) tenant: Option<String>,
    pub(crate) source: Option<String>,
    /// Only count the objects and their deliveries.
    pub(crate) dry_run: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub(crate) struct Purged {
    pub(crate) objects: u64,
    /// Deliveries that will now never run.
    pub(crate) pending: u64,
    pub(crate) dead: u64,
    /// Events erased from history. Zero in a dry run.
    pub(crate) events: u64,
}
