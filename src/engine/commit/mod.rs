//! Group commit: one thread for each partition, and no timer. Whatever came in during one commit forms
//! the next, so an idle server answers at once and a busy one shares each fsync or round trip.

mod batch;
mod draft;
mod lookup;
mod memory;
mod request;

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::mpsc::{self, error::TryRecvError};

use self::batch::Batch;
use self::memory::Memory;
pub(super) use self::request::Request;
use super::EngineError;
use super::schedule::Scheduler;
use super::shared::Shared;
use crate::history::BlockWriter;
use crate::store::{self, CommitId, Partition, StoreError};

/// A commit takes no more requests once it has this many, or this many bytes of payloads.
const MOST_REQUESTS: usize = 512;
const MOST_BYTES: usize = 2 << 20;
/// How long objects that another process has reserved wait before they are tried again.
const RESERVED_WAIT: Duration = Duration::from_millis(1);

struct Committer {
    shared: Arc<Shared>,
    index: usize,
    partition: Box<dyn Partition>,
    scheduler: Scheduler,
    memory: Memory,
    writer: BlockWriter,
    last_commit: CommitId,
}

pub(super) fn spawn(
    shared: &Arc<Shared>,
    index: usize,
) -> store::Result<(mpsc::UnboundedSender<Request>, JoinHandle<()>)> {
    let unavailable = |error: std::io::Error| StoreError::Unavailable(error.into());
    let (sender, requests) = mpsc::unbounded_channel();
    let committer = Committer {
        shared: shared.clone(),
        index,
        partition: shared.store.dedicated(index)?,
        scheduler: Scheduler::new(shared.clone()),
        memory: Memory::new(&*shared.store),
        writer: BlockWriter::default(),
        last_commit: CommitId::ABSENT,
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(unavailable)?;
    let thread = thread::Builder::new().name(format!("commit-{index}"));
    Ok((sender, thread.spawn(move || runtime.block_on(committer.run(requests))).map_err(unavailable)?))
}

impl Committer {
    async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        let mut batch = Batch::default();
        loop {
            // Claims go first, so that the requests that come in during their reads join this commit.
            let claims = self.scheduler.claim_due(&*self.partition).await;
            let mut result = claims.map(|claims| claims.into_iter().for_each(|claim| batch.push(claim)));
            let mut closed = false;
            while batch.has_room(MOST_REQUESTS, MOST_BYTES) && !closed {
                match requests.try_recv() {
                    Ok(request) => batch.push(request),
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => closed = true,
                }
            }
            let had_work = !batch.is_empty();
            if had_work && result.is_ok() {
                result = self.commit(&mut batch).await;
            }
            match result {
                Err(error) => self.fail(error, &mut batch, &mut requests),
                Ok(()) if had_work && self.shared.record_commit(false) => tracing::info!("the store is back"),
                Ok(()) => {}
            }
            if !batch.is_empty() {
                tokio::time::sleep(RESERVED_WAIT).await;
            } else if closed {
                return;
            } else if !had_work {
                self.wait(&mut requests, &mut batch).await;
            }
        }
    }

    async fn wait(&self, requests: &mut mpsc::UnboundedReceiver<Request>, batch: &mut Batch) {
        tokio::select! {
            biased;
            request = requests.recv() => request.into_iter().for_each(|request| batch.push(request)),
            () = self.shared.wakers[self.index].notified() => {}
            () = tokio::time::sleep(self.scheduler.idle_for()) => {}
        }
    }

    /// Refuses all that is waiting too, so that no sender waits through one timeout after another.
    fn fail(
        &mut self,
        error: StoreError,
        batch: &mut Batch,
        requests: &mut mpsc::UnboundedReceiver<Request>,
    ) {
        if !self.shared.record_commit(true) {
            tracing::error!(%error, "the store failed; events get 503 until it is back");
        }
        // A commit may have been applied unseen, and a failover may have undone others.
        self.memory.forget_records();
        self.scheduler.back_off();
        while let Ok(request) = requests.try_recv() {
            batch.push(request);
        }
        batch.fail(&EngineError::from(error));
    }
}
