//! What `tune` is asked and answers, as the admin API and `--json` spell it.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::operator::view::Time;

/// Which traffic to replay.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Scope {
    /// Only this source's.
    pub(crate) source: Option<String>,
    /// Only what has arrived since this time.
    pub(crate) since: Option<Time>,
}

/// What other windows would have made of the recorded traffic.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = TuneReport)]
pub(crate) struct Report {
    /// The arrivals that were read. Duplicates, filtered events and those without an object are left out.
    pub(crate) events: u64,
    /// How many of them were replayed. If fewer, the figures are scaled up from this sample.
    pub(crate) replayed: u64,
    /// The first and last arrival, or `null` if there was none.
    pub(crate) from: Option<Time>,
    pub(crate) to: Option<Time>,
    /// Whether history holds more than was read.
    pub(crate) truncated: bool,
    /// Busiest first.
    pub(crate) series: Vec<Series>,
    /// To add at the end of the configuration file. Changes to its own rules are comments. May be empty.
    pub(crate) toml: String,
}

/// One event type of one source, or the types that share their deliveries.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = TuneSeries)]
pub(crate) struct Series {
    pub(crate) source: String,
    /// More than one only with `collapse = "object"` or `"batch"`.
    pub(crate) types: Vec<String>,
    /// Where the rule that covers these events was written, if one does.
    pub(crate) rule: Option<String>,
    pub(crate) events: u64,
    /// The syncs that there would be with no debounce: one for each event and destination.
    pub(crate) undebounced: u64,
    pub(crate) advice: Advice,
    /// The advice as a sentence.
    pub(crate) summary: String,
    /// Under the settings now in force.
    pub(crate) current: Point,
    /// With all the recommendations in force together. `null` unless the advice is `change`.
    pub(crate) recommended: Option<Point>,
    /// By rising window, then rising max wait. Empty for events that never collapse.
    pub(crate) curve: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TuneAdvice)]
pub(crate) enum Advice {
    Change,
    Keep,
    TooLittleTraffic,
    NoBursts,
    NeverCollapses,
}

/// What one window and max wait would have done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = TunePoint)]
pub(crate) struct Point {
    pub(crate) window_ms: u64,
    pub(crate) max_wait_ms: u64,
    /// Deliveries, at all destinations together.
    pub(crate) syncs: u64,
    /// The share of `undebounced` that is saved, at most 1. Reruns after late events can take it below 0.
    pub(crate) saved: f64,
    /// From an event's arrival to the start of the sync that stands for it.
    pub(crate) delay_p50_ms: u64,
    pub(crate) delay_p99_ms: u64,
}

/// One line of the stream: `{"progress": 0.4}`, `{"report": {…}}` or `{"error": "…"}`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TuneUpdate)]
pub(crate) enum Update {
    /// From 0 to 1.
    Progress(f64),
    Report(Report),
    Error(String),
}
