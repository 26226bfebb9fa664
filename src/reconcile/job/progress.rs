//! How far a run has got, for a progress bar or the dashboard to read while it goes on.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicUsize);

impl Counter {
    pub(crate) fn set(&self, count: usize) {
        self.0.store(count, Ordering::Relaxed);
    }

    pub(crate) fn add(&self, count: usize) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }

    fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema), schema(as = ReconcileStage))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    #[default]
    Reading,
    Rechecking,
    Repairing,
    Recovering,
}

#[derive(Debug, Default)]
pub(crate) struct Meter {
    pub(crate) theirs: Counter,
    pub(crate) ours: Counter,
    pub(crate) done: Counter,
    stage: Mutex<(Stage, usize)>,
}

/// How far a run has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema), schema(as = ReconcileProgress))]
pub(crate) struct Progress {
    pub(crate) stage: Stage,
    /// Records read from theirs so far.
    pub(crate) theirs: usize,
    /// Rows read from ours so far.
    pub(crate) ours: usize,
    /// Differences that this stage has dealt with, out of `total`. Both are zero while reading.
    pub(crate) done: usize,
    pub(crate) total: usize,
}

impl Meter {
    pub(crate) fn begin(&self, stage: Stage, total: usize) {
        self.done.set(0);
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = (stage, total);
    }

    pub(crate) fn read(&self) -> Progress {
        let (stage, total) = *self.stage.lock().unwrap_or_else(PoisonError::into_inner);
        Progress { stage, theirs: self.theirs.get(), ours: self.ours.get(), done: self.done.get(), total }
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { theirs, ours, done, total, .. } = self;
        match self.stage {
            Stage::Reading => write!(out, "reading: {theirs} of theirs, {ours} of ours"),
            Stage::Rechecking => write!(out, "rechecking: {done} of {total}"),
            Stage::Repairing => write!(out, "repairing: {done} of {total}"),
            Stage::Recovering => write!(out, "recovering: {done} of {total}"),
        }
    }
}
