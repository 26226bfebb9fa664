//! From stored events and entries to what the operator is shown.

use super::Operator;
use super::view::{Delivery, EventSummary, Failure, State, Time};
use crate::debounce::{Entry, Event, Lane};
use crate::event::ObjectName;

impl Operator {
    pub(super) fn summary(&self, object: &ObjectName, event: &Event) -> EventSummary {
        EventSummary {
            reference: self.ref_of(object, event.body).to_string(),
            id: event.id.as_deref().map(String::from),
            event_type: event.event_type.to_string(),
            key: object.has_object().then(|| format!("{}:{}", event.event_type, object.id())),
            arrived: Time(event.arrived),
            time: Time(event.time),
            origin: event.origin.as_str().into(),
            size: event.body.size,
        }
    }

    /// The sender's id for an event, or else its ref.
    pub(super) fn name_of(&self, object: &ObjectName, event: &Event) -> String {
        event.id.as_deref().map_or_else(|| self.ref_of(object, event.body).to_string(), String::from)
    }

    pub(super) fn delivery(&self, object: &ObjectName, lane: &Lane, entry: &Entry, state: State) -> Delivery {
        let is_dead = state == State::Dead;
        Delivery {
            object: object.into(),
            destination: lane.destination.to_string(),
            event: self.summary(object, &entry.event),
            state,
            collapsed: entry.collapsed,
            opened: Time(entry.opened),
            due: (!is_dead).then_some(Time(entry.due)),
            died: is_dead.then_some(Time(entry.due)),
            attempts: entry.attempts(),
            failure: failure(entry),
            of_object: if is_dead { lane.dead.len() } else { lane.pending() },
        }
    }
}

pub(super) fn failure(entry: &Entry) -> Option<Failure> {
    entry.failure().map(|failure| Failure { status: failure.status, detail: failure.detail.to_string() })
}

/// The deliveries that lie in the record and are running or waiting, in that order.
pub(super) fn unfinished(lane: &Lane) -> impl Iterator<Item = (&Entry, State)> {
    let running = lane.run.iter().map(|run| (&run.entry, State::Running));
    running.chain(lane.waiting().map(|entry| (entry, State::Pending)))
}
