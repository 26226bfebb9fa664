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

use std::time::Duration;

pub(crate) use self::findings::{Detail, Findings};
pub(crate) use self::progress::{Meter, Progress, Stage};
pub(crate) use self::run::{Options, Run};
pub(crate) use self::server::Server;
use super::Error;

fn too_slow(timeout: Duration) -> Error {
    Error::new(format!(
        "the query did not finish within {}: raise `timeout`",
        humantime::format_duration(timeout)
    ))
}
