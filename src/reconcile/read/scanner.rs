//! Cuts a stream of JSON into values, holding little more than one of them at a time.

use std::io::Read;

use serde::de::IgnoredAny;

use crate::reconcile::error::{Error, Result};

const CHUNK: usize = 256 << 10;
/// Above the largest webhook, so that a longer value can only be a list of records.
const LARGEST_VALUE: usize = 32 << 20;

pub(super) struct Scanner<'a> {
    input: &'a mut dyn Read,
    buffer: Vec<u8>,
    at: usize,
    ended: bool,
    /// Line feeds that have left the buffer.
    lines_before: usize,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(input: &'a mut dyn Read) -> Self {
        Self { input, buffer: Vec::new(), at: 0, ended: false, lines_before: 0 }
    }

    /// What has been read and not yet passed.
    pub(super) fn ahead(&self) -> &[u8] {
        &self.buffer[self.at..]
    }

    pub(super) fn pass(&mut self, length: usize) {
        self.at += length;
    }

    /// Passes white space, and gives the byte after it.
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.at = self.buffer.len() - self.ahead().trim_ascii_start().len();
            if !self.ahead().is_empty() || self.ended {
                return Ok(self.ahead().first().copied());
            }
            self.read_more()?;
        }
    }

    /// Passes `byte` if it comes next.
    pub(super) fn eat(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    pub(super) fn expect(&mut self, byte: u8) -> Result<()> {
        match self.peek()? {
            Some(found) if found == byte => {
                self.at += 1;
                Ok(())
            }
            Some(found) => {
                Err(self.error(format!("expected `{}`, found `{}`", char::from(byte), found.escape_ascii())))
            }
            None => Err(self.error("the JSON is cut short")),
        }
    }

    /// Reads until all of the next value is [`Self::ahead`], and gives its length, or `None` if it is too long.
    pub(super) fn measure(&mut self) -> Result<Option<usize>> {
        self.peek()?;
        loop {
            let mut values = serde_json::Deserializer::from_slice(self.ahead()).into_iter::<IgnoredAny>();
            // A number may go on in the next chunk.
            let in_number = !self.ended
                && matches!(self.buffer.last(), Some(b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'));
            match values.next() {
                Some(Ok(_)) if !in_number || values.byte_offset() < self.ahead().len() => {
                    return Ok(Some(values.byte_offset()));
                }
                Some(Err(error)) if !error.is_eof() && !in_number => return Err(self.syntax_error(&error)),
                _ if self.ended => return Err(self.error("the JSON is cut short")),
                _ if self.ahead().len() > LARGEST_VALUE => return Ok(None),
                _ => self.read_more()?,
            }
        }
    }

    /// Passes the next value, and gives it.
    pub(super) fn value(&mut self) -> Result<&[u8]> {
        let length = self.measure()?.ok_or_else(|| self.error("a value is over 32 MiB"))?;
        self.at += length;
        Ok(&self.buffer[self.at - length..self.at])
    }

    /// At least doubles what is ahead, so that a long value is parsed only a few times.
    fn read_more(&mut self) -> Result<()> {
        self.lines_before = self.line() - 1;
        self.buffer.drain(..self.at);
        self.at = 0;
        let wanted = self.buffer.len().max(CHUNK);
        let got =
            (&mut self.input).take(wanted as u64).read_to_end(&mut self.buffer).map_err(Error::caused)?;
        self.ended = got < wanted;
        Ok(())
    }

    fn line(&self) -> usize {
        self.lines_before + memchr::memchr_iter(b'\n', &self.buffer[..self.at]).count() + 1
    }

    /// It counts lines, so it is not for every record.
    pub(super) fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(format!("line {}: {message}", self.line()))
    }

    fn syntax_error(&self, error: &serde_json::Error) -> Error {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        Error::new(format!("line {}: not valid JSON: {cause}", self.line() + error.line().saturating_sub(1)))
    }
}
