//! Running claimed deliveries, and draining them at the end.

mod backend;
mod exclusive;
mod job;
mod lease;
mod prepare;

use std::mem::DropGuard;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, mpsc};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

pub(super) use self::job::Job;
pub(crate) use self::prepare::delivery_id;
use super::Engine;

/// How long cancelled runs get to stop and say so. Any that do not are recovered by their lease.
const LAST_WORDS: Duration = Duration::from_secs(3);
const PAUSES_RETRY: Duration = Duration::from_millis(250);

pub(super) type Jobs = OwnedMutexGuard<mpsc::UnboundedReceiver<Job>>;

pub(super) async fn run_workers(engine: &Engine, jobs: Jobs, stop: &CancellationToken) {
    let interrupt = CancellationToken::new();
    // Also if this future is dropped.
    let _cancel_runs = interrupt.clone().drop_guard();
    let supervise = async {
        stop.run_until_cancelled(claim_forever(engine)).await;
        drain(engine, &interrupt).await;
    };
    tokio::select! {
        () = supervise => {}
        ended = backend::run(engine.clone(), jobs, interrupt.clone()) => tracing::error!(?ended, "the workers stopped"),
    }
}

/// Lets the committers claim for as long as it is polled.
async fn claim_forever(engine: &Engine) {
    let set_claiming = |claiming| {
        engine.shared().claiming.store(claiming, Ordering::SeqCst);
        engine.shared().reschedule();
    };
    // A paused destination must not get even one delivery at start-up.
    while engine.load_pauses().await.is_err() {
        sleep(PAUSES_RETRY).await;
    }
    let _until_dropped = DropGuard::new(false, set_claiming);
    set_claiming(true);
    std::future::pending().await
}

async fn drain(engine: &Engine, interrupt: &CancellationToken) {
    let runs = &engine.shared().runs;
    runs.close();
    if timeout(engine.config().drain, runs.wait()).await.is_ok() {
        return;
    }
    tracing::warn!(runs = runs.len(), "interrupting the runs that outlasted `drain`; they will run again");
    interrupt.cancel();
    let _ = timeout(LAST_WORDS, runs.wait()).await;
}
