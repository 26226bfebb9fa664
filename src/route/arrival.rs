//! Applies a source's rules to what its provider reads from an event.

use std::borrow::Cow;
use std::time::Duration;

use crate::config::{Config, Rule, SourceConfig};
use crate::event::{Arrival, Collapse, Identity, ObjectName, Origin, Payload, Timing, stable_hash};
use crate::json::Fields;
use crate::provider::Reading;

/// The kind of an object that a template names without giving one.
const PLAIN_KIND: &str = "object";

/// The first rule that matches, if any does.
pub(crate) fn rule_for<'s>(
    source: &'s SourceConfig,
    event_type: &str,
    fields: &Fields<'_>,
) -> Option<&'s Rule> {
    source.rules.iter().find(|rule| rule.filter.passes(event_type, fields))
}

/// Everything that is fixed at intake. The payload is left empty, since `fields` borrows it.
pub(crate) fn arrival_of<'a>(config: &Config, source: &'a SourceConfig, fields: &Fields<'a>) -> Arrival {
    arrival_as(config, source, fields, source.reader.read(fields))
}

pub(super) fn arrival_as<'a>(
    config: &Config,
    source: &SourceConfig,
    fields: &Fields<'a>,
    reading: Reading<'a>,
) -> Arrival {
    let rule = rule_for(source, &reading.event_type, fields).unwrap_or(&source.defaults);
    let takers = config
        .destinations
        .values()
        .map(|destination| &**destination)
        .chain((!reading.tenant.is_empty() && !reading.lacks_account).then_some(&config.endpoints.delivery))
        .filter(|to| !rule.ignore && to.takes(&source.name, &reading.event_type, fields));
    let destinations = takers.map(|destination| destination.name.clone()).collect();

    let (object, timing, snapshot, subject) = match landing(source, rule, &reading, fields) {
        Some(landing) => {
            let object = ObjectName::new(&source.name, &reading.tenant, landing.kind, &landing.id);
            let object = if reading.is_test { object.in_test_mode() } else { object };
            let (window, max_wait) = if reading.goes_at_once && !rule.states_window {
                (Duration::ZERO, Duration::ZERO)
            } else {
                (rule.window, rule.max_wait)
            };
            (
                object,
                Timing { collapse: landing.collapse, window, max_wait },
                landing.is_snapshot,
                landing.subject,
            )
        }
        None => (
            ObjectName::of_lone_event(&source.name, &reading.tenant, reading.event_id.as_deref()),
            Timing::AT_ONCE,
            false,
            0,
        ),
    };
    let merges = rule.merge_changes && matches!(timing.collapse, Collapse::Type | Collapse::Object);
    let identity = Identity {
        id: reading.event_id,
        event_type: reading.event_type,
        time: reading.time,
        phase: reading.phase,
        tie: reading.tie,
        snapshot,
        subject,
        changed: if merges { source.reader.changed(fields) } else { Vec::new() },
        origin: Origin::Sender,
    };
    Arrival { object, identity, timing, destinations, payload: Payload::default() }
}

/// The object that an event belongs to, and how it collapses there.
struct Landing<'a> {
    kind: &'a str,
    id: Cow<'a, str>,
    subject: u32,
    collapse: Collapse,
    is_snapshot: bool,
}

fn landing<'a>(
    source: &SourceConfig,
    rule: &'a Rule,
    reading: &'a Reading<'a>,
    fields: &Fields<'a>,
) -> Option<Landing<'a>> {
    let is_open = source.preset.is_open;
    let (own_kind, own_id) = (reading.kind.as_str(), reading.id.as_deref());
    let named =
        rule.object.as_ref().and_then(|object| Some((object.kind.as_deref(), object.id.name(fields)?)));
    let (kind, id, chosen) = match named {
        Some((Some(kind), id)) => (kind, id, rule.collapse),
        // The template only says where this sender keeps its ids, so a user 42 is still no order 42.
        Some((None, id))
            if is_open && reading.event_type.contains('.') && own_id.is_none_or(|own| own == id) =>
        {
            (own_kind, id, rule.collapse)
        }
        Some((None, id)) => (PLAIN_KIND, id, rule.collapse),
        None => {
            // A mode that was chosen for one object could lose events on another.
            let is_meant = rule.object.as_ref().is_none_or(|object| object.kind.as_deref() == Some(own_kind));
            let chosen = rule
                .collapse
                .filter(|mode| is_meant || matches!(mode, Collapse::Never | Collapse::Batch { .. }));
            let id = match &reading.detail {
                Some(detail) if chosen == Some(Collapse::Type) && !reading.is_snapshot => {
                    format!("{}:{detail}", own_id?).into()
                }
                _ => Cow::Borrowed(own_id?),
            };
            return Some(Landing::new(own_kind, id, 0, chosen, reading, is_open));
        }
    };
    let is_own = kind == own_kind && own_id.is_none_or(|own| own == id);
    let subject = if is_own {
        0
    } else {
        stable_hash(format!("{own_kind}\n{}", own_id.unwrap_or_default()).as_bytes()) as u32 | 1
    };
    Some(Landing::new(kind, id, subject, chosen, reading, is_open))
}

impl<'a> Landing<'a> {
    fn new(
        kind: &'a str,
        id: Cow<'a, str>,
        subject: u32,
        chosen: Option<Collapse>,
        reading: &Reading<'_>,
        is_open: bool,
    ) -> Self {
        let is_snapshot = match chosen {
            // Whoever keeps only the newest has said that it holds all that matters.
            Some(Collapse::Type) => true,
            // An open preset only presumes a snapshot, and this is how a rule says otherwise.
            Some(Collapse::Never) if is_open => false,
            _ => reading.is_snapshot,
        };
        let collapse = chosen.unwrap_or(if is_snapshot { Collapse::Type } else { Collapse::Never });
        Self { kind, id, subject, collapse, is_snapshot }
    }
}
