//! Telling a destination that is down as a whole from deliveries that fail on their own.

use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::gate::Wait;
use crate::event::ObjectName;

/// This many objects in a row must find it unreachable on their first attempt. Retries do not count,
/// so a few deliveries that always time out cannot stop the others.
const OBJECTS_TO_TRIP: usize = 8;
const FIRST_PROBE: Duration = Duration::from_millis(500);
const SLOWEST_PROBE: Duration = Duration::from_secs(5);
const MOST_REMEMBERED: usize = 4096;

#[derive(Default)]
pub(super) struct Breaker {
    /// Objects that found it unreachable since it last answered, and used an attempt.
    failed: HashSet<ObjectName>,
    first_attempts: usize,
    outage: Option<Outage>,
}

struct Outage {
    began: Instant,
    next_probe: Instant,
    interval: Duration,
}

impl Breaker {
    pub(super) fn is_down(&self) -> bool {
        self.outage.is_some()
    }

    pub(super) fn down_for(&self) -> Option<Duration> {
        self.outage.as_ref().map(|outage| outage.began.elapsed())
    }

    /// How many runs may start. During an outage that is one probe now and then. A probe that hangs
    /// does not put off the next.
    pub(super) fn allowed(&self, now: Instant) -> Result<usize, Wait> {
        match &self.outage {
            None => Ok(usize::MAX),
            Some(outage) if outage.next_probe <= now => Ok(1),
            Some(outage) => Err(Wait::Until(outage.next_probe)),
        }
    }

    pub(super) fn started(&mut self, now: Instant) {
        if let Some(outage) = &mut self.outage {
            outage.interval = (outage.interval * 2).min(SLOWEST_PROBE);
            outage.next_probe = now + outage.interval;
        }
    }

    pub(super) fn unreachable(&mut self, object: &ObjectName, first_attempt: bool, now: Instant) {
        if self.is_down() {
            return;
        }
        let is_new = self.failed.len() >= MOST_REMEMBERED || self.failed.insert(object.clone());
        self.first_attempts += usize::from(is_new && first_attempt);
        if self.first_attempts >= OBJECTS_TO_TRIP {
            self.outage = Some(Outage { began: now, next_probe: now + FIRST_PROBE, interval: FIRST_PROBE });
        }
    }

    /// If this ends an outage, gives the objects that wait for a retry because of it.
    pub(super) fn answered(&mut self) -> Option<HashSet<ObjectName>> {
        let Self { failed, outage, .. } = std::mem::take(self);
        outage.map(|_| failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fail(breaker: &mut Breaker, objects: std::ops::Range<usize>, first_attempt: bool) {
        for id in objects {
            breaker.unreachable(
                &ObjectName::new("s", "", "k", &id.to_string()),
                first_attempt,
                Instant::now(),
            );
        }
    }

    #[test]
    fn only_first_attempts_of_many_objects_in_a_row_make_an_outage() {
        let mut breaker = Breaker::default();
        fail(&mut breaker, 100..200, false);
        fail(&mut breaker, 0..7, true);
        fail(&mut breaker, 0..7, true);
        assert!(breaker.answered().is_none());
        fail(&mut breaker, 0..7, true);
        assert!(!breaker.is_down());
        fail(&mut breaker, 7..8, true);
        assert!(breaker.allowed(Instant::now() - FIRST_PROBE).is_err());
        assert_eq!(breaker.answered().map(|failed| failed.len()), Some(8));
        assert_eq!(breaker.allowed(Instant::now()), Ok(usize::MAX));
    }
}
