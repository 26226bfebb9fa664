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
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(unwritten)
}

fn unwritten(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => PipeClosed.into(),
        _ => anyhow::Error::new(error).context("cannot write to stdout"),
    }
}

/// Prints the text and a line feed.
pub(super) fn line(text: impl Display) -> anyhow::Result<()> {
    bytes(format!("{text}\n").as_bytes())
}

/// Prints one indented JSON document.
pub(super) fn json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut out = Pieces(Vec::new());
    serde_json::to_writer_pretty(&mut out, value).map_err(|error| unwritten(error.into()))?;
    out.end_line()
}

/// Prints one JSON document on one line.
pub(super) fn json_line(value: &impl Serialize) -> anyhow::Result<()> {
    let mut out = Pieces(Vec::new());
    serde_json::to_writer(&mut out, value).map_err(|error| unwritten(error.into()))?;
    out.end_line()
}

/// JSON on its way to stdout, so that a long report is never held whole. Each write must be whole
/// characters, as serde_json's are.
struct Pieces(Vec<u8>);

impl Pieces {
    const SIZE: usize = 64 << 10;

    fn end_line(mut self) -> anyhow::Result<()> {
        self.0.push(b'\n');
        self.flush().map_err(unwritten)
    }
}

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend_from_slice(bytes);
        if self.0.len() >= Self::SIZE {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    /// JSON lets DEL and the C1 controls through, and some terminals obey those.
    fn flush(&mut self) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        let mut rest = &self.0[..];
        while let Some(at) = memchr::memchr2(0x7f, 0xc2, rest) {
            stdout.write_all(&rest[..at])?;
            let (written, after) = match &rest[at..] {
                [code @ 0x7f, after @ ..] | [0xc2, code @ 0x80..=0x9f, after @ ..] => {
                    (write!(stdout, "\\u{code:04x}"), after)
                }
                other => (stdout.write_all(&other[..1]), &other[1..]),
            };
            written?;
            rest = after;
        }
        stdout.write_all(rest)?;
        self.0.clear();
        stdout.flush()
    }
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
