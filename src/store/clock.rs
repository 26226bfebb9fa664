//! A wall clock, followed as an offset from the monotonic clock so that its steps show.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::time::Timestamp;

/// A larger correction is a step. A smaller one is drift.
const STEP_MICROS: i64 = 250_000;

/// One look at a wall clock, which showed `time` at some instant between `asked` and `answered`.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) asked: Instant,
    pub(super) time: Timestamp,
    pub(super) answered: Instant,
}

impl Reading {
    pub(super) fn of_this_machine() -> Self {
        Self { asked: Instant::now(), time: Timestamp::now(), answered: Instant::now() }
    }
}

/// Never ahead of the clock that it follows, and unmoved by readings that agree with it.
pub(super) struct Clock {
    origin: Instant,
    /// The wall time at `origin`, in microseconds.
    offset: AtomicI64,
    /// Microseconds from `origin` to the last step.
    stepped_at: AtomicI64,
}

impl Clock {
    pub(super) fn new(first: Reading) -> Self {
        Self { origin: first.answered, offset: first.time.micros().into(), stepped_at: 0.into() }
    }

    fn micros_at(&self, instant: Instant) -> i64 {
        i64::try_from(instant.saturating_duration_since(self.origin).as_micros()).unwrap_or(i64::MAX)
    }

    pub(super) fn now(&self) -> Timestamp {
        Timestamp::from_micros(self.offset.load(SeqCst).saturating_add(self.micros_at(Instant::now())))
    }

    pub(super) fn steady_for(&self) -> Duration {
        let micros = self.micros_at(Instant::now()) - self.stepped_at.load(SeqCst);
        Duration::from_micros(u64::try_from(micros).unwrap_or(0))
    }

    pub(super) fn observe(&self, reading: Reading) {
        let lowest = reading.time.micros() - self.micros_at(reading.answered);
        let highest = reading.time.micros() - self.micros_at(reading.asked);
        let offset = self.offset.load(SeqCst);
        let error = (lowest - offset).max(offset - highest);
        if error > STEP_MICROS {
            // First, so that whoever sees the new time also sees that it is not to be trusted yet.
            self.stepped_at.store(self.micros_at(reading.answered), SeqCst);
            tracing::warn!(step_ms = (lowest - offset) / 1_000, "the store's clock stepped");
        } else if error <= 0 || (lowest < offset && highest - lowest > STEP_MICROS / 50) {
            // A slow answer would turn a little drift into a long way back.
            return;
        }
        self.offset.store(lowest, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::from_seconds(1_800_000_000);

    /// A clock that has run for a minute, and a maker of readings: when asked, shown and answered, in ms.
    fn clock() -> (Clock, impl Fn(u64, u64, u64) -> Reading) {
        let origin = Instant::now().checked_sub(Duration::from_secs(60)).unwrap();
        let ms = Duration::from_millis;
        let reading = move |asked, shown, answered| Reading {
            asked: origin + ms(asked),
            time: START + ms(shown),
            answered: origin + ms(answered),
        };
        (Clock::new(reading(0, 0, 0)), reading)
    }

    #[test]
    fn slow_answers_neither_move_the_clock_nor_count_as_steps() {
        let (clock, reading) = clock();
        clock.observe(reading(50_000, 50_001, 53_000));
        clock.observe(reading(54_000, 56_999, 57_000));
        assert_eq!(clock.offset.load(SeqCst), START.micros());
        assert!(clock.steady_for() >= Duration::from_secs(60));
    }

    #[test]
    fn drift_is_followed_without_running_ahead() {
        let (clock, reading) = clock();
        clock.observe(reading(50_000, 49_990, 50_002));
        assert_eq!(clock.offset.load(SeqCst), START.micros() - 12_000);
        assert!(clock.steady_for() >= Duration::from_secs(60));
    }

    #[test]
    fn a_step_either_way_is_followed_and_restarts_the_steady_time() {
        for shown in [1_000, 3_600_000] {
            let (clock, reading) = clock();
            clock.observe(reading(60_000, shown, 60_000));
            assert!(clock.steady_for() < Duration::from_secs(50));
            assert!(clock.now().since(START + Duration::from_millis(shown)) < Duration::from_secs(50));
            assert!(clock.now() >= START + Duration::from_millis(shown));
        }
    }
}
