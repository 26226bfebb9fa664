//! What the integration tests share.

mod admin;
mod app;
mod contents;
pub(crate) mod nats;
pub(crate) mod nats_operator;
mod node;
mod postgres;
pub(crate) mod proxy;
mod receiver;
pub(crate) mod redis;
mod sender;

use std::process::Command;
use std::time::{Duration, Instant};

pub(crate) use self::admin::Admin;
pub(crate) use self::app::{Setup, Store, TestApp, WINDOW, on_both_stores};
pub(crate) use self::node::Node;
pub(crate) use self::postgres::Postgres;
pub(crate) use self::receiver::{Answer, Gate, Received, Receiver, assert_no_overlap, versions};
pub(crate) use self::sender::{Event, Reply, SECRET, Sender, hmac_sha256, stripe_signature, unix_time};

/// How long a test waits for what must happen. Only a failure takes this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// The real binary, or the one that `TEST_TRAILHOOK` names, with none of the caller's `TRAILHOOK_*` settings.
pub(crate) fn trailhook() -> Command {
    let mut command =
        Command::new(std::env::var_os("TEST_TRAILHOOK").unwrap_or(env!("CARGO_BIN_EXE_trailhook").into()));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TRAILHOOK_"))
    {
        command.env_remove(name);
    }
    command
}

/// Runs a test with its spawned tasks on another thread, so that it may block on a command.
pub(crate) fn block_on(test: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap()
        .block_on(test);
}

/// Polls for what gives no signal, such as a file or a process's end.
pub(crate) async fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Runs a command that must exit 2, and gives what it said.
pub(crate) fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(2), "{said}");
    said
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
