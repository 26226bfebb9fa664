//! How far a connection has come. Only its own task writes this; the server reads it to find the slow.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// New, or part of the way through a request's headers.
    Head,
    /// The body is being read or verified.
    Body,
    /// A signed request is waiting for its commit.
    Storing,
    /// Kept alive between requests.
    Idle,
}

/// A stage, and a count that tells one visit to it from the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Progress(u64);

impl Progress {
    pub(super) fn stage(self) -> Stage {
        [Stage::Head, Stage::Body, Stage::Storing, Stage::Idle][(self.0 % 4) as usize]
    }
}

#[derive(Default)]
pub(super) struct Peer {
    progress: AtomicU64,
    proven: AtomicBool,
}

impl Peer {
    pub(super) fn enter(&self, stage: Stage) {
        self.progress.store((self.progress.load(Relaxed) / 4 + 1) * 4 + stage as u64, Relaxed);
        if stage == Stage::Storing {
            self.proven.store(true, Relaxed);
        }
    }

    pub(super) fn progress(&self) -> Progress {
        Progress(self.progress.load(Relaxed))
    }

    /// Whether it has ever carried a correctly signed request.
    pub(super) fn is_proven(&self) -> bool {
        self.proven.load(Relaxed)
    }
}
