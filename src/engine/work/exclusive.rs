//! One run at a time across all processes, under a leased lock in the store.

use std::future::Future;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::lease::Held;
use crate::debounce::Lease;
use crate::engine::Engine;
use crate::store;

const LOCKS: &str = "exclusive";
const POLL: Duration = Duration::from_millis(50);

/// Runs `run` under the destination's lock. `None` if it was no longer to start once its turn came.
pub(super) async fn alone<T>(
    engine: &Engine,
    destination: &str,
    length: Duration,
    run: impl Future<Output = T>,
    cancel: &CancellationToken,
) -> Option<T> {
    let lock = Lock { engine, destination, length };
    let since = cancel.run_until_cancelled(lock.acquire()).await??;
    let output = Held { since, length }.around(run, || async { lock.take().await.ok() }, cancel).await;
    // If this fails, the lock ends with its lease.
    let _ = lock.release().await;
    // Other processes poll, and would never get in ahead of this one's next run.
    sleep(POLL).await;
    Some(output)
}

struct Lock<'a> {
    engine: &'a Engine,
    destination: &'a str,
    length: Duration,
}

impl Lock<'_> {
    /// The wait can be as long as another's run, so a drain or a pause that begins meanwhile ends it.
    async fn acquire(&self) -> Option<Instant> {
        while self.engine.shared().is_open(self.destination) {
            let asked = Instant::now();
            if matches!(self.take().await, Ok(true)) {
                return Some(asked);
            }
            sleep(POLL.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        }
        None
    }

    /// Takes or renews it. The gate lets one run at a time get here, so a lock of this process is ours.
    async fn take(&self) -> store::Result<bool> {
        let (store, holder) = (self.engine.store(), self.engine.shared().node);
        let (version, lease) = self.read().await?;
        let is_over = |lease: &Lease| lease.until <= store.now() && store.clock_steady_for() >= self.length;
        if lease.is_some_and(|lease| lease.holder != holder && !is_over(&lease)) {
            return Ok(false);
        }
        let ours = serde_json::json!(Lease { holder, until: store.now() + self.length }).to_string();
        Ok(store.write_document(LOCKS, self.destination, version, Some(ours.as_bytes())).await?.is_some())
    }

    /// It reads the version afresh, since the run's end may have cut a renewal short after its write.
    async fn release(&self) -> store::Result<()> {
        let (version, lease) = self.read().await?;
        if lease.is_some_and(|lease| lease.holder == self.engine.shared().node) {
            self.engine.store().write_document(LOCKS, self.destination, version, None).await?;
        }
        Ok(())
    }

    async fn read(&self) -> store::Result<(u64, Option<Lease>)> {
        let documents = self.engine.store().documents(LOCKS, self.destination).await?;
        let current = documents.iter().find(|document| document.name == self.destination);
        Ok(current
            .map_or((0, None), |document| (document.version, serde_json::from_slice(&document.value).ok())))
    }
}
