//! What came of trying a delivery once.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Attempt {
    pub(crate) verdict: Verdict,
    /// The HTTP status or the exit code.
    pub(crate) status: Option<i32>,
    /// For the trace: the start of the reply, the end of the output, or the cause of the failure.
    pub(crate) detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Delivered,
    /// The destination refused this delivery.
    Failed {
        retry_after: Option<Duration>,
    },
    /// No connection, no reply in time, or a gateway's 502 to 504. Many of these in a row mean that the
    /// destination is down as a whole.
    Unreachable {
        retry_after: Option<Duration>,
    },
    /// A 429 with `Retry-After`, which uses no attempt.
    Throttled {
        retry_after: Duration,
    },
    /// Trying again cannot help, so this is a dead letter at once.
    GiveUp,
    /// Nobody wants it any more, so it is discarded.
    Withdrawn,
    /// The run was cancelled, which uses no attempt.
    Interrupted,
}

impl Verdict {
    pub(crate) const FAILED: Self = Self::Failed { retry_after: None };
    pub(crate) const UNREACHABLE: Self = Self::Unreachable { retry_after: None };
}

impl Attempt {
    /// An attempt that got no status.
    pub(crate) fn new(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { verdict, status: None, detail: detail.into() }
    }
}

/// What ends an attempt early.
#[derive(Clone, Copy)]
pub(crate) struct Bounds<'a> {
    pub(crate) timeout: Duration,
    pub(crate) cancel: &'a CancellationToken,
}

/// Why an attempt was cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stopped {
    TimedOut(Duration),
    Cancelled,
}

impl Bounds<'_> {
    /// Drives `work` until it ends or a bound is met. Work that is already cancelled never starts.
    pub(super) async fn run<T>(self, work: impl Future<Output = T>) -> Result<T, Stopped> {
        match self.cancel.run_until_cancelled(tokio::time::timeout(self.timeout, work)).await {
            Some(Ok(done)) => Ok(done),
            Some(Err(_)) => Err(Stopped::TimedOut(self.timeout)),
            None => Err(Stopped::Cancelled),
        }
    }
}

impl Stopped {
    /// The attempt that this makes, with `on_timeout` as a timeout's verdict.
    pub(super) fn attempt(self, on_timeout: Verdict) -> Attempt {
        match self {
            Self::TimedOut(after) => {
                Attempt::new(on_timeout, format!("timed out after {}", humantime::format_duration(after)))
            }
            Self::Cancelled => Attempt::new(Verdict::Interrupted, "interrupted"),
        }
    }
}
