//! The threads that the binary's tasks run on.

use std::ops::Deref;

use anyhow::Context;
use tokio::runtime::{Builder, Handle};

/// A runtime that is not waited for when it is dropped: a name lookup that hangs must not hold up the exit.
pub(super) struct Runtime {
    handle: Handle,
    threads: Option<tokio::runtime::Runtime>,
}

impl Runtime {
    pub(super) fn start(name: &str) -> anyhow::Result<Self> {
        // One core is the committer's. A worker that shares it only adds switches.
        let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get().max(2) - 1);
        let threads =
            Builder::new_multi_thread().thread_name(name).worker_threads(workers).enable_all().build();
        let threads = threads.context("cannot start the runtime")?;
        Ok(Self { handle: threads.handle().clone(), threads: Some(threads) })
    }
}

impl Deref for Runtime {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.threads.take().into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
    }
}
