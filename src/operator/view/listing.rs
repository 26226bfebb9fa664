//! Lists. Each reply is bounded in size and time, so a page may be short, or empty, and still have a
//! `next`.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{EventSummary, Failure, Object, State, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct PendingQuery {
    pub(crate) destination: Option<String>,
    /// How many objects: 50 by default, and at most 1,000.
    pub(crate) limit: Option<usize>,
    /// An earlier reply's `next`.
    pub(crate) cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct PendingPage {
    pub(crate) now: Time,
    /// Objects with a run in progress first, and then by due time. At most ten for each object.
    pub(crate) deliveries: Vec<Delivery>,
    pub(crate) next: Option<String>,
}

/// A delivery that is waiting, running or dead.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Delivery {
    pub(crate) object: Object,
    pub(crate) destination: String,
    /// The newest event, whose body is sent.
    pub(crate) event: EventSummary,
    /// `pending`, `running` or `dead`.
    pub(crate) state: State,
    /// How many events it stands for.
    pub(crate) collapsed: u32,
    /// The burst's first arrival.
    pub(crate) opened: Time,
    /// When it is due. `null` for a dead letter.
    pub(crate) due: Option<Time>,
    pub(crate) died: Option<Time>,
    /// Failed attempts so far.
    pub(crate) attempts: u32,
    pub(crate) failure: Option<Failure>,
    /// How many deliveries the object has pending (or, for a dead letter, dead) at this destination.
    pub(crate) of_object: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeadQuery {
    pub(crate) destination: Option<String>,
    /// Only those that died at or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub(crate) since: Option<Time>,
    /// 50 by default, and at most 1,000.
    pub(crate) limit: Option<usize>,
    /// An earlier reply's `next`.
    pub(crate) cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct DeadPage {
    /// Objects by their first death, and each object's letters in the order of their events.
    pub(crate) letters: Vec<Delivery>,
    pub(crate) next: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct EventsQuery {
    pub(crate) source: Option<String>,
    pub(crate) tenant: Option<String>,
    /// An event type, in which `*` stands for any text.
    #[serde(rename = "type")]
    pub(crate) event_type: Option<String>,
    /// An object's id or name.
    pub(crate) object: Option<String>,
    pub(crate) destination: Option<String>,
    /// Events in this state at any destination, or at `destination` if that is given.
    #[param(inline)]
    pub(crate) state: Option<State>,
    /// Only events that arrived at or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub(crate) since: Option<Time>,
    /// 50 by default, and at most 1,000.
    pub(crate) limit: Option<usize>,
    /// An earlier reply's `next`: goes on to older events.
    pub(crate) cursor: Option<String>,
    /// An earlier reply's `newest`: gives what has come since, oldest first.
    pub(crate) after: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct EventsPage {
    /// Newest first, or with `after` oldest first.
    pub(crate) events: Vec<ListedEvent>,
    /// Set if there may be more: pass it as `cursor`, or as `after` if that was given.
    pub(crate) next: Option<String>,
    /// Pass it as `after` to follow new events.
    pub(crate) newest: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct ListedEvent {
    pub(crate) object: Object,
    #[serde(flatten)]
    pub(crate) event: EventSummary,
    /// The state that most needs attention among its destinations, or `duplicate` or `filtered`.
    pub(crate) state: State,
    pub(crate) outcomes: Vec<ListedOutcome>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct ListedOutcome {
    pub(crate) destination: String,
    pub(crate) state: State,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct SearchQuery {
    /// The start of an object's id, or a whole event id or ref.
    pub(crate) q: String,
    /// 50 by default, and at most 1,000.
    pub(crate) limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct SearchResults {
    pub(crate) matches: Vec<Match>,
    /// More objects match than are listed.
    pub(crate) more: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Match {
    pub(crate) object: Object,
    /// Set if the text named one of its events.
    pub(crate) event: Option<EventSummary>,
    /// When something last happened to it.
    pub(crate) updated: Option<Time>,
    pub(crate) pending: u64,
    pub(crate) dead: u64,
}
