//! Reads JSON, JSON Lines or CSV into a table, a piece at a time.

mod csv;
mod json;
mod scanner;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub(super) use self::csv::column_in;
pub(super) use self::json::Records;
use super::error::{Error, Result};
use super::table::{Repeats, Table};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// How much of an input is searched for its format and its header.
const HEAD: u64 = 1 << 20;

/// What an input's origin says about it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hint {
    None,
    Csv,
    Json,
    /// Nothing at all is a list with no rows, rather than an export that failed.
    MayBeEmpty,
    /// One page of several.
    Page,
}

pub(super) fn file(path: &Path, columns: &[String]) -> Result<Table> {
    let hint = match path
        .extension()
        .and_then(|extension| extension.to_str())
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        Some("csv" | "tsv") => Hint::Csv,
        Some("json") => Hint::Json,
        Some("jsonl" | "ndjson") => Hint::MayBeEmpty,
        _ => Hint::None,
    };
    let read = || stream(&mut File::open(path).map_err(Error::caused)?, hint, columns);
    read().map_err(|error| error.within(path.display()))
}

pub(super) fn stream(input: &mut dyn Read, hint: Hint, columns: &[String]) -> Result<Table> {
    let mut table = Table::new(columns);
    append(input, hint, &mut table)?;
    table.finish(Repeats::Refuse)
}

/// Adds an input's rows to a table that is not finished.
pub(super) fn append(input: &mut dyn Read, hint: Hint, table: &mut Table) -> Result<()> {
    let mut head = Vec::new();
    input.take(HEAD).read_to_end(&mut head).map_err(Error::caused)?;
    let head = head.trim_prefix(BYTE_ORDER_MARK);
    let mut whole = io::Read::chain(head, input);
    match (head.trim_ascii_start().first(), hint) {
        (None, Hint::MayBeEmpty) => Ok(()),
        (None, _) => Err(Error::new("it is empty; for no rows, give [] or a CSV header")),
        _ if head.iter().take(8).any(|byte| matches!(byte, 0..=8 | 0xFE | 0xFF)) => {
            Err(Error::new("it is not UTF-8 text: save it as CSV UTF-8, JSON or JSON Lines"))
        }
        (Some(b'[' | b'{'), Hint::None | Hint::MayBeEmpty | Hint::Page) | (_, Hint::Json) => {
            if json::read(&mut whole, table)? && hint != Hint::Page {
                return Err(Error::new(
                    "it is only part of a list, since its `has_more` is true: append the other pages",
                ));
            }
            Ok(())
        }
        _ => csv::read(head, &mut whole, table),
    }
}
