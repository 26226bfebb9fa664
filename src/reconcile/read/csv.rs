//! CSV as spreadsheets export it. The wanted column names pick out the separator and the header row.

use std::cmp::Reverse;
use std::io::Read;

use csv::{ByteRecord, Reader, ReaderBuilder};

use crate::reconcile::error::{Error, Result, listed, quoted};
use crate::reconcile::table::Table;
use crate::reconcile::value::{Kind, Value};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows, the header included, are searched for the header.
const HEADER_WITHIN: usize = 50;
/// A row added after the input. It arrives as a row of its own unless a quote was left open.
const END: &[u8] = b"\n\0end\0";

struct Header {
    separator: u8,
    row: usize,
    names: Vec<String>,
}

pub(super) fn read(head: &[u8], whole: &mut dyn Read, table: &mut Table) -> Result<()> {
    let header = find_header(head, table.columns());
    let places =
        table.columns().iter().map(|column| column_in(&header.names, column)).collect::<Result<Vec<_>>>()?;
    let mut whole = whole.chain(END);
    let mut reader = reader(header.separator, &mut whole);
    let mut record = ByteRecord::new();
    for row in 0.. {
        if !reader.read_byte_record(&mut record).map_err(Error::caused)? {
            break;
        }
        let added = if record.as_slice() == &END[1..] {
            break;
        } else if record.as_slice().ends_with(END) {
            Err(Error::new("a quote is opened and never closed"))
        } else if row <= header.row || record.as_slice().trim_ascii().is_empty() {
            continue;
        } else {
            add(&record, &header, &places, table)
        };
        added.map_err(|error| error.within(place_of(&record, &reader)))?;
    }
    refuse_totals(table)
}

fn reader(separator: u8, input: &mut dyn Read) -> Reader<&mut dyn Read> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(input)
}

/// The parser counts rows, but its line numbers are off after blank lines and CRLF.
fn place_of(record: &ByteRecord, reader: &Reader<&mut dyn Read>) -> String {
    let first_cell = String::from_utf8_lossy(record.get(0).unwrap_or_default());
    let first_cell = first_cell.lines().next().unwrap_or_default();
    format!("row {} (it starts with {})", reader.position().record(), quoted(first_cell))
}

fn add(record: &ByteRecord, header: &Header, places: &[usize], table: &mut Table) -> Result<()> {
    let width = header.names.len();
    let overflows = record.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty());
    if overflows || header.names.iter().skip(record.len()).any(|name| !name.is_empty()) {
        return Err(Error::new(format!(
            "it has {} cells and the header has {width}; a cell that holds {:?} needs quotes, with no space \
             before them",
            record.len(),
            char::from(header.separator)
        )));
    }
    let cell = |place: &usize| str::from_utf8(record.get(*place).unwrap_or_default());
    let mut is_text = true;
    let cells = places.iter().map(|place| {
        let text = cell(place).unwrap_or_else(|_| {
            is_text = false;
            "?"
        });
        padded_quotes(text).map_or_else(|| Value::new(Kind::Cell, text), |text| Value::new(Kind::Cell, text))
    });
    table.push(cells)?;
    if is_text { Ok(()) } else { Err(Error::new("it is not UTF-8 text: save the file as CSV UTF-8")) }
}

/// The content of `, "text"`, whose quotes the parser keeps because of the space.
fn padded_quotes(cell: &str) -> Option<String> {
    Some(cell.strip_circumfix(" \"", '"')?.replace("\"\"", "\""))
}

/// The earliest row that names most of the columns, or failing that the widest.
fn find_header(head: &[u8], columns: &[String]) -> Header {
    let mut candidates = Vec::new();
    for separator in SEPARATORS {
        let mut input = head;
        let rows = reader(separator, &mut input).into_byte_records().map_while(|record| record.ok());
        candidates.extend(rows.take(HEADER_WITHIN).enumerate().map(|(row, record)| {
            let name = |cell| String::from_utf8_lossy(cell).trim().trim_matches('"').to_owned();
            Header { separator, row, names: record.iter().map(name).collect() }
        }));
    }
    let wanted: Vec<_> = columns.iter().map(|column| folded(column)).collect();
    let rank = |header: &Header| {
        let names: Vec<_> = header.names.iter().map(|name| folded(name)).collect();
        let found = wanted.iter().filter(|column| names.contains(column)).count();
        let width = if found == 0 { names.iter().filter(|name| !name.is_empty()).count() } else { 0 };
        (Reverse(found), Reverse(width), header.row)
    };
    candidates.into_iter().min_by_key(rank).unwrap_or(Header { separator: b',', row: 0, names: Vec::new() })
}

/// Finds a column by its exact name, or else whatever its letter case and word breaks.
pub(in crate::reconcile) fn column_in(names: &[String], column: &str) -> Result<usize> {
    let matching =
        |same: &dyn Fn(&str) -> bool| (0..names.len()).filter(|place| same(&names[*place])).collect();
    let mut places: Vec<usize> = matching(&|name| name == column);
    if places.is_empty() {
        places = matching(&|name| folded(name) == folded(column));
    }
    let column = quoted(column);
    match places[..] {
        [place] => Ok(place),
        [] => Err(Error::new(format!(
            "there is no column {column}; found {}",
            listed(names.iter().map(String::as_str))
        ))),
        _ => Err(Error::new(format!(
            "the column {column} is ambiguous: it could be any of {}",
            listed(places.iter().map(|place| names[*place].as_str()))
        ))),
    }
}

fn folded(name: &str) -> String {
    name.chars().filter(|letter| !matches!(letter, ' ' | '_' | '-')).flat_map(char::to_lowercase).collect()
}

fn refuse_totals(table: &Table) -> Result<()> {
    match table.pushed().checked_sub(1).map(|last| table.row(last).id()) {
        Some(id @ ("Total" | "TOTAL" | "Totals" | "Grand Total")) => Err(Error::new(format!(
            "the last row, {}, looks like a sum and not a record: remove it",
            quoted(id)
        ))),
        _ => Ok(()),
    }
}
