//! When a process may answer from its copy of the directory without asking the store.
//!
//! A write is acknowledged only once no process can go on using a copy from before it. A reader that has
//! seen no change for [`QUIET`] trusts its copy for [`TRUST`], so a write after a quiet spell waits that
//! long. A reader that has seen one checks before every use, so the writes that follow do not wait.

use std::time::{Duration, Instant};

const TRUST: Duration = Duration::from_millis(250);
const QUIET: Duration = Duration::from_secs(2);

/// Until when a copy may be used, after a check that began at `asked`. `changed` is no earlier than the
/// last write that other processes could have made before it, if they could have made any.
pub(super) fn trusted_until(asked: Instant, changed: Option<Instant>) -> Option<Instant> {
    changed.is_none_or(|changed| changed + QUIET <= asked).then(|| asked + TRUST)
}

/// This process's latest run of writes, with no quiet spell between them.
#[cfg(feature = "admin")]
#[derive(Default)]
pub(super) struct Writes(Option<Run>);

#[cfg(feature = "admin")]
struct Run {
    first_done: Instant,
    last_sent: Instant,
}

#[cfg(feature = "admin")]
impl Writes {
    /// Notes a write that was made between `sent` and `done`. Gives when it may be acknowledged.
    pub(super) fn made(&mut self, sent: Instant, done: Instant) -> Instant {
        self.0.take_if(|run| run.last_sent + QUIET <= done);
        let run = self.0.get_or_insert(Run { first_done: done, last_sent: sent });
        run.last_sent = run.last_sent.max(sent);
        run.first_done + TRUST
    }
}

#[cfg(all(test, feature = "admin"))]
mod tests {
    use super::*;

    #[test]
    fn no_copy_is_trusted_past_the_acknowledgement_of_a_write_that_it_lacks() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut now, mut writes) = (Instant::now(), Writes::default());
        let (mut changed, mut trusted, mut unseen) = (now, None, false);
        let (mut waits, mut free_writes) = (0, 0);
        for _ in 0..20_000 {
            let longest = [20, 300, 3_000][random.usize(..3)];
            now += Duration::from_millis(random.u64(..longest));
            if random.bool() {
                changed = if std::mem::take(&mut unseen) { now } else { changed };
                trusted = trusted_until(now, Some(changed));
                continue;
            }
            unseen = true;
            let acknowledged = writes.made(now - Duration::from_millis(random.u64(..50)), now).max(now);
            assert!(trusted.is_none_or(|until| until <= acknowledged));
            *if acknowledged > now { &mut waits } else { &mut free_writes } += 1;
        }
        assert!(waits > 0 && free_writes > waits);
    }
}
