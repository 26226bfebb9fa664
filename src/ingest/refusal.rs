//! Why a request was not stored: what the sender is told, and what the log is told.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use http::StatusCode;

use super::buffers::Full;
use crate::event::Text;
use crate::route::Rejection;
use crate::sync::lock;

/// Each source logs each kind of refusal at most this often in a period.
const LINES: u64 = 5;
const PERIOD: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("no source is named {0:?}")]
    UnknownSource(String),
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error("the body is over `max_body`")]
    TooLarge,
    #[error("the body did not arrive within `body_timeout`")]
    SlowBody,
    #[error("the body was cut off or badly framed")]
    Broken,
    #[error("`max_buffered` is used up")]
    Overloaded,
    #[error("{0}")]
    NotStored(String),
}

impl From<Full> for Refusal {
    fn from(_: Full) -> Self {
        Self::Overloaded
    }
}

impl Refusal {
    /// The sender learns nothing of why a signature failed.
    pub(super) fn reply(&self) -> (StatusCode, &'static str) {
        match self {
            Self::UnknownSource(_) => (StatusCode::NOT_FOUND, r#"{"error":"unknown source"}"#),
            Self::Rejected(Rejection::Method) => (StatusCode::METHOD_NOT_ALLOWED, r#"{"error":"use POST"}"#),
            Self::Rejected(_) => (StatusCode::UNAUTHORIZED, r#"{"error":"invalid signature"}"#),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, r#"{"error":"body too large"}"#),
            Self::SlowBody => (StatusCode::REQUEST_TIMEOUT, r#"{"error":"body too slow"}"#),
            Self::Broken => (StatusCode::BAD_REQUEST, r#"{"error":"incomplete body"}"#),
            Self::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, r#"{"error":"overloaded"}"#),
            Self::NotStored(_) => (StatusCode::SERVICE_UNAVAILABLE, r#"{"error":"store unavailable"}"#),
        }
    }

    /// Whether some of the body may still be on its way, so that the connection cannot be used again.
    pub(super) fn leaves_body_unread(&self) -> bool {
        !matches!(self, Self::Rejected(_) | Self::NotStored(_))
    }

    /// A short word for metrics.
    pub(super) fn label(&self) -> &'static str {
        match self {
            Self::UnknownSource(_) => "unknown_source",
            Self::Rejected(rejection) => rejection.label(),
            Self::TooLarge => "too_large",
            Self::SlowBody => "slow_body",
            Self::Broken => "incomplete_body",
            Self::Overloaded => "overloaded",
            Self::NotStored(_) => "store_unavailable",
        }
    }
}

/// Keeps a flood of refusals from becoming a flood of log lines.
#[derive(Default)]
pub(super) struct LogLimit(Mutex<HashMap<(Text, &'static str), Period>>);

struct Period {
    started: Instant,
    refusals: u64,
}

impl LogLimit {
    /// If this refusal is to be logged, how many like it were left out since the last line.
    pub(super) fn admit(&self, source: &Text, label: &'static str, now: Instant) -> Option<u64> {
        let mut periods = lock(&self.0);
        let period = periods.entry((source.clone(), label)).or_insert(Period { started: now, refusals: 0 });
        let mut left_out = 0;
        if now - period.started >= PERIOD {
            left_out = period.refusals.saturating_sub(LINES);
            *period = Period { started: now, refusals: 0 };
        }
        period.refusals += 1;
        (period.refusals <= LINES).then_some(left_out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_counted_and_hides_no_other_reason() {
        let (limit, source, now) = (LogLimit::default(), Text::from("shop"), Instant::now());
        assert_eq!((0..1_000).filter_map(|_| limit.admit(&source, "wrong_secret", now)).count(), 5);
        assert_eq!(limit.admit(&source, "clock_skew", now), Some(0));
        assert_eq!(limit.admit(&source, "wrong_secret", now + PERIOD), Some(995));
    }
}
