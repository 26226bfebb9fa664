//! The threads that the binary's tasks run on.

use std::mem::DropGuard;
use std::ops::Deref;

use anyhow::Context;
use tokio::runtime::{Builder, Runtime};

/// A runtime that is not waited for when it is dropped: a name lookup that hangs must not hold up the exit.
pub(super) fn start(name: &str) -> anyhow::Result<impl Deref<Target = Runtime> + use<>> {
    // One core is the committer's. A worker that shares it only adds switches.
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get().max(2) - 1);
    let runtime = Builder::new_multi_thread().thread_name(name).worker_threads(workers).enable_all().build();
    Ok(DropGuard::new(runtime.context("cannot start the runtime")?, Runtime::shutdown_background))
}
