//! A reconcile job's settings.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;

use super::SourceConfig;
use crate::api::{Listing, Program};
use crate::event::Text;
use crate::json::Globs;

#[derive(Clone, Debug)]
pub(crate) struct JobConfig {
    pub(crate) name: Text,
    /// Whose events keep our side up to date.
    pub(crate) source: Option<Arc<SourceConfig>>,
    /// The destination that writes our side. With `None`, any may.
    pub(crate) destination: Option<Text>,
    pub(crate) theirs: Side,
    pub(crate) ours: Side,
    /// Our name and theirs.
    pub(crate) key: (String, String),
    pub(crate) fields: Vec<(String, String)>,
    /// A record that meets every condition of any one of these is not expected in ours.
    pub(crate) exclude: Vec<Vec<FieldMatch>>,
    /// The fields that place a record, and a row, in a window.
    pub(crate) their_time: Option<String>,
    pub(crate) our_time: Option<String>,
    /// The field of a record that its events know it by.
    pub(crate) object_id: String,
    /// What the source's events look like, if that is known.
    pub(crate) shape: Option<Shape>,
    pub(crate) every: Option<Duration>,
    /// Whether scheduled runs repair.
    pub(crate) repair: bool,
    /// How long an event may be on its way here.
    pub(crate) settle: Duration,
    /// For a query or a command.
    pub(crate) timeout: Duration,
}

/// Met by a record whose value at `path` matches any of the globs.
#[derive(Clone, Debug)]
pub(crate) struct FieldMatch {
    pub(crate) path: String,
    pub(crate) globs: Globs,
}

impl JobConfig {
    /// Why the job cannot repair, if it cannot.
    pub(crate) fn repair_obstacle(&self) -> Option<&'static str> {
        if self.source.is_none() {
            Some("a repair needs `source`")
        } else if self.theirs.listing().is_none_or(|listing| listing.lookup.is_none()) {
            Some(
                "a repair fetches each record afresh, so `theirs` needs a known `list`, or `url` and `record_url`",
            )
        } else if self.shape.is_none() {
            Some(
                "repairs are made for Stripe, Shopify's REST lists, GitHub's issues, pulls, milestones and releases, and a generic source with `repair_event`",
            )
        } else {
            None
        }
    }
}

/// Where one side's rows come from.
#[derive(Clone, Debug)]
pub(crate) enum Side {
    List { listing: Box<Listing>, may_shift: bool },
    File(PathBuf),
    Command(Program),
    Sqlite { path: PathBuf, query: String },
    Postgres(Postgres),
}

#[derive(Clone, Debug)]
pub(crate) struct Postgres {
    pub(crate) url: SecretString,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) query: String,
}

impl Side {
    pub(crate) fn listing(&self) -> Option<&Listing> {
        match self {
            Self::List { listing, .. } => Some(listing),
            _ => None,
        }
    }
}

/// What a source's events look like, so that a record can be dressed as one.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// With no `event_type`, it follows from the record.
    Stripe {
        event_type: Option<String>,
        account: Option<String>,
        version: Option<String>,
    },
    Shopify {
        topic: String,
        shop: String,
        version: String,
    },
    /// `repository` is its path in the API, and `member` the record's field in the event.
    GitHub {
        event: String,
        action: String,
        member: &'static str,
        repository: String,
    },
    Generic {
        event_type: String,
    },
}
