//! What a job's run adds to its report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// What a job found besides the three lists. Times are RFC 3339.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema), schema(as = ReconcileFindings))]
pub(crate) struct Findings {
    pub(crate) job: String,
    pub(crate) since: Option<String>,
    pub(crate) until: Option<String>,
    /// Records that `exclude` left out.
    pub(crate) excluded: usize,
    /// Differences that were gone when they were checked again.
    pub(crate) cleared: usize,
    /// Ids that differed but cannot be judged yet, and are in none of the lists.
    pub(crate) set_aside: Vec<String>,
    pub(crate) set_aside_count: usize,
    /// Repairs that were queued, if any were asked for.
    pub(crate) repaired: Option<usize>,
    /// By id, for the first 10,000 differences and ids set aside.
    pub(crate) details: BTreeMap<String, Detail>,
    /// What the run could not do, and what was cut from a kept report.
    pub(crate) notes: Vec<String>,
}

/// What is known about one difference.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema), schema(as = ReconcileDetail))]
pub(crate) struct Detail {
    /// For a missing or extra row, a JSON object with the compared fields of the side that has it.
    #[cfg_attr(feature = "admin", schema(value_type = Option<Object>))]
    pub(crate) values: Option<Box<RawValue>>,
    /// What to ask a trace for, if any event arrived: the object's id, or its name if others share the id.
    pub(crate) trace: Option<String>,
    /// The newest event that was delivered for it.
    pub(crate) last_event: Option<LastEvent>,
    /// The above in a sentence, or why the id was set aside. Absent if events were not looked at.
    pub(crate) story: Option<String>,
    pub(crate) repair: Option<RepairOutcome>,
}

/// The event that last wrote an object.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema), schema(as = ReconcileLastEvent))]
pub(crate) struct LastEvent {
    pub(crate) id: Option<String>,
    #[serde(rename = "type")]
    pub(crate) event_type: String,
    pub(crate) arrived: String,
    pub(crate) destination: String,
    /// Such as `sender` or `repair`.
    pub(crate) origin: String,
}

/// What came of repairing one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema), schema(as = ReconcileRepair))]
#[serde(rename_all = "snake_case")]
pub(crate) enum RepairOutcome {
    Queued,
    /// A newer event has been delivered.
    Stale,
    /// No destination takes an event of the repair's type.
    Filtered,
    /// The sender changed or removed the record during the run, so its own event is on the way.
    Changing,
    /// The record could not be fetched, or the event stored. The report's notes say why.
    Failed,
}

impl RepairOutcome {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Queued => "repair queued",
            Self::Stale => "not repaired: a newer event has been delivered",
            Self::Filtered => "not repaired: no destination takes the event; see `repair_event`",
            Self::Changing => "not repaired: the sender has just changed it",
            Self::Failed => "the repair failed",
        }
    }
}
