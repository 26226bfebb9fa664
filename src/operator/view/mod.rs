//! What the operator asks and is told, as the admin API and `--json` spell it.
//!
//! Times are RFC 3339 text, and ids, tokens and sequences are strings, so that no client rounds them.

mod action;
mod listing;
mod status;
mod trace;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) use self::action::*;
pub(crate) use self::listing::*;
pub(crate) use self::status::*;
pub(crate) use self::trace::*;
use crate::event::ObjectName;
use crate::time::Timestamp;

/// An instant in RFC 3339, to the microsecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, format = DateTime)]
pub(crate) struct Time(pub(crate) Timestamp);

impl From<Time> for String {
    fn from(Time(time): Time) -> Self {
        let time = jiff::Timestamp::from_microsecond(time.micros());
        format!("{:.6}", time.unwrap_or(jiff::Timestamp::MIN))
    }
}

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time: jiff::Timestamp =
            text.parse().map_err(|_| "expected a time such as 2030-01-31T12:00:00Z")?;
        Ok(Self(Timestamp::from_micros(time.as_microsecond())))
    }
}

/// To the millisecond, or with any precision in full.
impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match out.precision() {
            Some(_) => out.write_str(&String::from(*self)),
            None => self.0.fmt(out),
        }
    }
}

/// What an event is about.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Object {
    /// Names this object and no other, wherever an id is asked for.
    pub(crate) name: String,
    pub(crate) source: String,
    pub(crate) tenant: Option<String>,
    /// `null` for an event that is about no object.
    pub(crate) kind: Option<String>,
    /// The object's id, or the event's own if there is no object.
    pub(crate) id: String,
}

impl From<&ObjectName> for Object {
    fn from(name: &ObjectName) -> Self {
        Self {
            name: name.to_string(),
            source: name.source().into(),
            tenant: Some(name.tenant().into_owned()).filter(|tenant| !tenant.is_empty()),
            kind: name.has_object().then(|| name.kind().into()),
            id: name.id().into(),
        }
    }
}

/// One stored event.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct EventSummary {
    /// Names this event wherever an id is asked for, and its payload in `/api/payloads/{ref}`.
    #[serde(rename = "ref")]
    pub(crate) reference: String,
    /// The sender's id.
    pub(crate) id: Option<String>,
    #[serde(rename = "type")]
    pub(crate) event_type: String,
    /// `type:object-id`, or `null` without an object.
    pub(crate) key: Option<String>,
    /// No two events of an object share it, so it also names the event within a trace.
    pub(crate) arrived: Time,
    /// The sender's time, or failing that the arrival.
    pub(crate) time: Time,
    /// `sender`, `replay`, `repair`, `recovery` or `trailhook`.
    pub(crate) origin: String,
    /// The body's length in bytes.
    pub(crate) size: u32,
}

#[cfg(feature = "cli")]
impl EventSummary {
    /// What to call it in a command.
    pub(crate) fn name(&self) -> &str {
        self.id.as_ref().unwrap_or(&self.reference)
    }

    /// Its key, or without an object its type.
    pub(crate) fn label(&self) -> &str {
        self.key.as_ref().unwrap_or(&self.event_type)
    }
}

/// Where an event stands at a destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Pending,
    Running,
    Delivered,
    Superseded,
    Stale,
    Dead,
    Discarded,
    Duplicate,
    Filtered,
    // It is no longer pending, and how it ended is too far back for a listing, or has left history.
    Unknown,
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

/// The last failed attempt.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Failure {
    /// The HTTP status or the exit code.
    pub(crate) status: Option<i32>,
    /// The start of the reply, or the cause. `transform:` or `load:` names an earlier stage.
    pub(crate) detail: String,
}

/// Its start, to fit a table.
impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 80;
        self.status.iter().try_for_each(|status| write!(out, "{status} "))?;
        let detail = self.detail.trim();
        write!(out, "{detail:.LONGEST$}{}", if detail.chars().count() > LONGEST { "..." } else { "" })
    }
}
