//! Results on stdout. `println!` panics when the reader has gone, so commands print through here.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

/// The reader of stdout has gone, as `head` does. The command ends without a message.
#[derive(Debug, thiserror::Error)]
#[error("stdout was closed")]
pub(super) struct PipeClosed;

pub(super) fn bytes(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => PipeClosed.into(),
        _ => anyhow::Error::new(error).context("cannot write to stdout"),
    })
}

/// Prints the text and a line feed.
pub(super) fn line(text: impl Display) -> anyhow::Result<()> {
    bytes(format!("{text}\n").as_bytes())
}

/// Prints one indented JSON document.
pub(super) fn json(value: &impl Serialize) -> anyhow::Result<()> {
    line(serde_json::to_string_pretty(value)?)
}

/// A sender's text with its control characters escaped, so that it cannot drive the terminal.
pub(super) fn printable(text: &str) -> String {
    let show = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(show).collect()
}

/// An error with its causes, leaving out those that a message already quotes.
pub(super) fn describe(error: &anyhow::Error) -> String {
    crate::cause::chain(error.as_ref())
}
