//! Spacing runs evenly to keep a rate.

use std::time::{Duration, Instant};

use crate::config::Rate;

/// Timers and commits are coarser than a high rate's spacing, so this much lateness is made up.
const CATCH_UP: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pace {
    /// When the next run may start.
    next: Option<Instant>,
}

fn spacing(rate: Option<Rate>) -> Duration {
    rate.map_or(Duration::ZERO, |rate| rate.period / rate.count.max(1))
}

impl Pace {
    /// How many runs may start now, or else when one may.
    pub(super) fn allowed(&self, rate: Option<Rate>, now: Instant) -> Result<usize, Instant> {
        let next = self.next_start(now);
        if next > now {
            return Err(next);
        }
        let more = (now - next).as_nanos().checked_div(spacing(rate).as_nanos());
        Ok(more.map_or(usize::MAX, |more| more as usize + 1))
    }

    pub(super) fn spend(&mut self, rate: Option<Rate>, now: Instant) {
        if rate.is_some() {
            self.next = Some(self.next_start(now) + spacing(rate));
        }
    }

    pub(super) fn refund(&mut self, rate: Option<Rate>) {
        self.next = self.next.and_then(|next| next.checked_sub(spacing(rate)));
    }

    pub(super) fn hold_until(&mut self, time: Instant) {
        self.next = self.next.max(Some(time));
    }

    /// Whether forgetting it would change nothing.
    pub(super) fn is_idle(&self, now: Instant) -> bool {
        self.next.is_none_or(|next| next + CATCH_UP <= now)
    }

    /// Idle time earns no burst.
    fn next_start(&self, now: Instant) -> Instant {
        self.next.filter(|_| !self.is_idle(now)).unwrap_or(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_in_a_second(count: u32, step: Duration) -> u32 {
        let rate = Some(Rate { count, period: Duration::from_secs(1) });
        let (mut pace, start, mut runs) = (Pace::default(), Instant::now(), 0);
        for now in (0..).map(|n| start + step * n).take_while(|&now| now - start < Duration::from_secs(1)) {
            while pace.allowed(rate, now).is_ok() {
                pace.spend(rate, now);
                runs += 1;
            }
        }
        runs
    }

    #[test]
    fn a_rate_is_reached_and_not_passed_with_a_coarse_timer() {
        assert_eq!(runs_in_a_second(10, Duration::from_millis(1)), 10);
        assert!((9_950..=10_000).contains(&runs_in_a_second(10_000, Duration::from_millis(2))));
    }
}
