//! Keeping a lease, and giving a run up before the lease can end.

use std::future::Future;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

/// A lease, by this process's monotonic clock. `since` is from before the store granted it.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub(super) since: Instant,
    pub(super) length: Duration,
}

impl Held {
    /// The rest of the lease is left for the run to stop in.
    fn deadline(&self) -> Instant {
        self.since + self.length.mul_f32(0.8)
    }

    /// Drives `run`, which must end soon after `cancel` fires. `renew` gives whether the lease is still
    /// ours, or `None` if the store could not say.
    pub(super) async fn around<T, R: Future<Output = Option<bool>>>(
        self,
        run: impl Future<Output = T>,
        renew: impl FnMut() -> R,
        cancel: &CancellationToken,
    ) -> T {
        let mut run = std::pin::pin!(run);
        // After a freeze the timers have not fired yet, and the run must not get one more step.
        if Instant::now() < self.deadline() {
            tokio::select! {
                biased;
                () = self.until_lost(renew) => {}
                output = &mut run => return output,
            }
        }
        cancel.cancel();
        run.await
    }

    async fn until_lost<R: Future<Output = Option<bool>>>(mut self, mut renew: impl FnMut() -> R) {
        let mut next = self.since + self.length / 3;
        loop {
            sleep_until(next.min(self.deadline())).await;
            let asked = Instant::now();
            if asked >= self.deadline() {
                return;
            }
            next = match timeout_at(self.deadline(), renew()).await {
                Ok(Some(true)) => {
                    self.since = asked;
                    asked + self.length / 3
                }
                Ok(None) => asked + self.length / 20,
                Ok(Some(false)) | Err(_) => return,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEASE: Duration = Duration::from_secs(10);

    /// When a minute-long run is cancelled, if renewals are answered so.
    async fn cancelled_after(answer: Option<bool>) -> Option<Duration> {
        let (cancel, since) = (CancellationToken::new(), Instant::now());
        let run =
            async { timeout_at(since + 6 * LEASE, cancel.cancelled()).await.ok().map(|()| since.elapsed()) };
        Held { since, length: LEASE }.around(run, || async move { answer }, &cancel).await
    }

    #[tokio::test(start_paused = true)]
    async fn a_run_outlives_its_lease_only_while_it_is_renewed() {
        assert_eq!(cancelled_after(Some(true)).await, None);
        assert!(cancelled_after(Some(false)).await.is_some_and(|after| after < LEASE / 2));
        assert!(cancelled_after(None).await.is_some_and(|after| after > LEASE / 2 && after < LEASE));
    }
}
