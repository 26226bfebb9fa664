//! What came of trying a delivery once.

use std::time::Duration;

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
    /// The run was cancelled, which uses no attempt.
    Interrupted,
}

impl Attempt {
    /// An attempt that got no status.
    pub(crate) fn new(verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { verdict, status: None, detail: detail.into() }
    }
}
