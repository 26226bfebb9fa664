//! Figures about this process that are not in the store.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::event::Text;
use crate::sync::lock;

/// The upper bounds of a [`Latency`]'s buckets, in microseconds.
const BOUNDS: [u64; 16] = [
    500,
    1_000,
    2_500,
    5_000,
    10_000,
    25_000,
    50_000,
    100_000,
    250_000,
    500_000,
    1_000_000,
    2_500_000,
    10_000_000,
    30_000_000,
    300_000_000,
    3_600_000_000,
];

/// A histogram without a lock, since every event adds to one.
#[derive(Debug, Default)]
pub(crate) struct Latency {
    micros: AtomicU64,
    buckets: [AtomicU64; BOUNDS.len() + 1],
}

impl Latency {
    pub(crate) fn observe(&self, took: Duration) {
        let micros = took.as_micros() as u64;
        self.micros.fetch_add(micros, Relaxed);
        self.buckets[BOUNDS.partition_point(|&bound| bound < micros)].fetch_add(1, Relaxed);
    }

    pub(crate) fn count(&self) -> u64 {
        self.buckets.iter().map(|bucket| bucket.load(Relaxed)).sum()
    }

    /// The sum in seconds, and each bucket's upper bound in seconds with its own count.
    pub(crate) fn read(&self) -> (f64, Vec<(f64, u64)>) {
        let seconds = |micros: u64| micros as f64 / 1e6;
        let bounds = BOUNDS.into_iter().map(seconds).chain([f64::INFINITY]);
        (
            seconds(self.micros.load(Relaxed)),
            bounds.zip(self.buckets.iter().map(|it| it.load(Relaxed))).collect(),
        )
    }
}

#[derive(Debug, Default)]
pub(crate) struct Stats {
    /// From a verified request to its commit.
    pub(crate) acknowledgement: Latency,
    /// From a delivery's due time to the start of its run.
    pub(crate) delay: Latency,
    pub(crate) run: Latency,
    rejected: Mutex<BTreeMap<(Text, &'static str), u64>>,
}

impl Stats {
    /// Counts a refused request. `source` must be a configured one, or empty, so that labels stay bounded.
    pub(crate) fn reject(&self, source: &str, reason: &'static str) {
        *lock(&self.rejected).entry((source.into(), reason)).or_default() += 1;
    }

    /// Refused requests since the start, by source and reason.
    pub(crate) fn rejected(&self) -> BTreeMap<(Text, &'static str), u64> {
        lock(&self.rejected).clone()
    }
}
