//! The apalis worker, over a backend that hands it our claims.
//!
//! The store's due index is the delayed job queue. Concurrency is limited before a claim and not by a
//! layer, since a backlog must not wait under leases.

use std::task::{Context, Poll};

use apalis::prelude::{
    Backend, Identity, ParallelizeExt, Task, WorkerBuilder, WorkerBuilderExt, WorkerContext, WorkerError,
};
use apalis_core::backend::BackendConfig;
use apalis_core::backend::finalize::Ephemeral;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::{Job, Jobs};
use crate::engine::Engine;

/// Boxed, because the compiler cannot see through an `async fn` that apalis's future is `Send`.
pub(super) fn run(
    engine: Engine,
    jobs: Jobs,
    interrupt: CancellationToken,
) -> BoxFuture<'static, Result<(), WorkerError>> {
    let run_job = move |job: Box<Job>| Box::pin(job.run(engine.clone(), interrupt.clone()));
    let worker =
        WorkerBuilder::new("deliveries").backend(Claims(jobs)).parallelize(tokio::spawn).catch_panic();
    Box::pin(worker.build(run_job).run())
}

struct Claims(Jobs);

impl Backend for Claims {
    type Task = Task<Box<Job>>;
    type Error = !;

    fn poll_ready(&mut self, _: &mut Context<'_>, _: &WorkerContext) -> Poll<Result<(), !>> {
        Poll::Ready(Ok(()))
    }

    fn poll_next(&mut self, cx: &mut Context<'_>, _: &WorkerContext) -> Poll<Option<Result<Self::Task, !>>> {
        self.0.poll_recv(cx).map(|job| job.map(|job| Ok(Task::new(Box::new(job)))))
    }

    fn poll_close(&mut self, _: &mut Context<'_>, worker: &WorkerContext) -> Poll<Result<(), !>> {
        // Without this the worker never returns.
        let _ = worker.stop();
        Poll::Ready(Ok(()))
    }
}

impl BackendConfig for Claims {
    type Args = Box<Job>;
    type Id = ();
    type Kind = Ephemeral;
    type Config = ();
    type Layer = Identity;

    fn config(&self) -> &() {
        &()
    }

    fn middleware(&mut self, _: &mut WorkerContext) -> Identity {
        Identity::new()
    }
}
