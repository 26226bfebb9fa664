//! Resting between steps while intake is busy. A lower thread priority would not do: the threads that
//! the runtime starts for the store's reads would inherit it, and go on to serve deliveries.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::engine::Latency;

/// Events a second.
const BUSY: f64 = 2_000.0;
/// A shorter step says little about the rate.
const SHORTEST_STEP: Duration = Duration::from_millis(10);

pub(super) struct Courtesy<'a> {
    acknowledged: &'a Latency,
    /// When the step began, and the count then.
    step: Cell<(Instant, u64)>,
}

impl<'a> Courtesy<'a> {
    pub(super) fn toward(acknowledged: &'a Latency) -> Self {
        Self { acknowledged, step: Cell::new((Instant::now(), acknowledged.count())) }
    }

    /// Sleeps for as long as the step took, if intake was busy during it.
    pub(super) fn give_way(&self) {
        let (began, before) = self.step.get();
        let worked = began.elapsed();
        if worked < SHORTEST_STEP {
            return;
        }
        if (self.acknowledged.count() - before) as f64 > BUSY * worked.as_secs_f64() {
            std::thread::sleep(worked);
        }
        self.step.set((Instant::now(), self.acknowledged.count()));
    }
}
