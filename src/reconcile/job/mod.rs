//! A `[reconcile.NAME]` job: read both sides, check each difference again, trace it, and repair it.

mod event;
mod findings;
#[cfg(feature = "postgres")]
mod postgres;
mod progress;
mod recheck;
mod repair;
mod run;
mod server;
mod side;
mod sqlite;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::event::Shape;
pub(crate) use self::findings::{Detail, Findings};
pub(crate) use self::progress::{Meter, Progress, Stage};
pub(crate) use self::run::{Options, Run};
pub(crate) use self::server::Server;
pub(crate) use self::side::{Postgres, Side};
use super::{Comparison, Error};
use crate::config::SourceConfig;
use crate::event::Text;
use crate::json::Globs;

#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub(crate) name: Text,
    /// Whose events keep our side up to date.
    pub(crate) source: Option<Arc<SourceConfig>>,
    /// The destination that writes our side. With `None`, any may.
    pub(crate) destination: Option<Text>,
    pub(crate) theirs: Side,
    pub(crate) ours: Side,
    pub(crate) comparison: Comparison,
    /// A record that meets every condition of any one of these is not expected in ours.
    pub(crate) exclude: Vec<Vec<Condition>>,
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
pub(crate) struct Condition {
    pub(crate) path: String,
    pub(crate) globs: Globs,
}

impl Job {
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

fn too_slow(timeout: Duration) -> Error {
    Error::new(format!(
        "the query did not finish within {}: raise `timeout`",
        humantime::format_duration(timeout)
    ))
}
