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
    json_text(&serde_json::to_string_pretty(value)?)
}

/// Prints one JSON document on one line.
pub(super) fn json_line(value: &impl Serialize) -> anyhow::Result<()> {
    json_text(&serde_json::to_string(value)?)
}

/// JSON lets DEL and the C1 controls through, and some terminals obey those.
fn json_text(json: &str) -> anyhow::Result<()> {
    let mut text = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' => text += &format!("\\u{:04x}", u32::from(c)),
            c => text.push(c),
        }
    }
    line(text)
}

/// Prints a successful result: as JSON under `--json`, and otherwise as `text` puts it.
pub(super) fn report(
    global: &super::Global,
    result: &impl Serialize,
    text: impl FnOnce() -> String,
) -> anyhow::Result<std::process::ExitCode> {
    if global.json { json(result) } else { line(text()) }.map(|()| std::process::ExitCode::SUCCESS)
}

/// A sender's text with its control characters escaped, so that it cannot drive the terminal.
pub(super) fn printable(text: &str) -> String {
    // These reorder what follows them.
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let show = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(show).collect()
}

/// An error with its causes, leaving out those that a message already quotes.
pub(super) fn describe(error: &anyhow::Error) -> String {
    crate::cause::chain(error.as_ref())
}
