//! Progress of a long command, on stderr.

use std::fmt::Display;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use http::Method;
use indicatif::ProgressBar;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::client::Client;
use super::output;
use crate::admin::reconcile::Line;

const REDRAW: Duration = Duration::from_millis(120);
/// Where stderr is no terminal, progress is a log line this often.
const LOG_EVERY: Duration = Duration::from_secs(10);
/// The server reports progress several times a second.
const SILENCE: Duration = Duration::from_secs(120);

/// It clears itself when dropped.
struct Spinner {
    bar: ProgressBar,
    logged: Instant,
}

impl Spinner {
    fn new() -> Self {
        Self {
            bar: ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear),
            logged: Instant::now(),
        }
    }

    fn show(&mut self, progress: impl Display) {
        self.bar.set_message(progress.to_string());
        self.bar.tick();
        if self.bar.is_hidden() && self.logged.elapsed() >= LOG_EVERY {
            self.logged = Instant::now();
            tracing::info!("{progress}");
        }
    }
}

/// Shows `progress` until `work` ends.
pub(super) async fn during<T, P: Display>(work: impl Future<Output = T>, progress: impl Fn() -> P) -> T {
    let mut spinner = Spinner::new();
    let redraw = async {
        loop {
            tokio::time::sleep(REDRAW).await;
            spinner.show(progress());
        }
    };
    tokio::select! {
        result = work => result,
        never = redraw => never,
    }
}

/// Starts long work on the server, shows its progress, and gives its result.
pub(super) async fn follow(client: &Client, path: &str, body: &impl Serialize) -> anyhow::Result<Line> {
    let reply = client.send(client.request(Method::POST, path).json(body)).await.map_err(could_not_run)?;
    let interpret = |line| match line {
        Line::Progress(progress) => Continue(progress.to_string()),
        Line::Error(error) => Break(Err(error)),
        result => Break(Ok(result)),
    };
    watch(reply, interpret).await
}

/// Reads a reply of JSON lines, each of which is progress to show, the result, or the server's error.
pub(super) async fn watch<L: DeserializeOwned, T>(
    mut reply: reqwest::Response,
    interpret: impl Fn(L) -> ControlFlow<Result<T, String>, String>,
) -> anyhow::Result<T> {
    let (mut spinner, mut line) = (Spinner::new(), Vec::new());
    loop {
        let chunk =
            tokio::time::timeout(SILENCE, reply.chunk()).await.context("the server has stopped answering")?;
        let chunk = chunk.ok().flatten().context("the server went away before it finished")?;
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let read = serde_json::from_slice(&std::mem::take(&mut line));
                match interpret(read.context("cannot read the server's answer")?) {
                    Continue(progress) => spinner.show(progress),
                    Break(result) => return result.map_err(|error| anyhow!(output::printable(&error))),
                }
            }
        }
    }
}

/// A refusal is exit 1 for other commands, which here would mean that the data differs.
pub(super) fn could_not_run(error: anyhow::Error) -> anyhow::Error {
    anyhow!(output::describe(&error))
}
