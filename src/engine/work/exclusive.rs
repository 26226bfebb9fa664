//! One run at a time across all processes, under a leased lock in the store.

use std::future::Future;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::lease::Held;
use crate::debounce::Lease;
use crate::engine::Engine;
use crate::store;

const LOCKS: &str = "exclusive";
const POLL: Duration = Duration::from_millis(50);

/// Runs `run` under the destination's lock. `None` if it was cancelled while it waited.
pub(super) async fn alone<T>(
    engine: &Engine,
    destination: &str,
    length: Duration,
    run: impl Future<Output = T>,
    cancel: &CancellationToken,
) -> Option<T> {
    let lock = Lock { engine, destination, length, version: AtomicU64::new(0) };
    let since = cancel.run_until_cancelled(lock.acquire()).await?;
    let output = Held { since, length }.around(run, || async { lock.take().await.ok() }, cancel).await;
    // If this fails, the lock ends with its lease.
    let _ = engine.store().write_document(LOCKS, destination, lock.version.into_inner(), None).await;
    // Other processes poll, and would never get in ahead of this one's next run.
    sleep(POLL).await;
    Some(output)
}

struct Lock<'a> {
    engine: &'a Engine,
    destination: &'a str,
    length: Duration,
    version: AtomicU64,
}

impl Lock<'_> {
    async fn acquire(&self) -> Instant {
        loop {
            let asked = Instant::now();
            if matches!(self.take().await, Ok(true)) {
                return asked;
            }
            sleep(POLL.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
        }
    }

    /// Takes or renews it. The gate lets one run at a time get here, so a lock of this process is ours.
    async fn take(&self) -> store::Result<bool> {
        let (store, holder) = (self.engine.store(), self.engine.shared().node);
        let documents = store.documents(LOCKS, self.destination).await?;
        let current = documents.iter().find(|document| document.name == self.destination);
        let lease = current.and_then(|document| serde_json::from_slice::<Lease>(&document.value).ok());
        let is_over = |lease: &Lease| lease.until <= store.now() && store.clock_steady_for() >= self.length;
        if lease.is_some_and(|lease| lease.holder != holder && !is_over(&lease)) {
            return Ok(false);
        }
        let ours = serde_json::json!(Lease { holder, until: store.now() + self.length }).to_string();
        let expected = current.map_or(0, |document| document.version);
        let written = store.write_document(LOCKS, self.destination, expected, Some(ours.as_bytes())).await?;
        Ok(written.inspect(|&version| self.version.store(version, Ordering::Relaxed)).is_some())
    }
}
