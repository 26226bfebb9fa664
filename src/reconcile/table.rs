//! One side's rows, holding only the columns that a comparison needs.
//!
//! A segment's text lies end to end in one string, so a row costs its text, four bytes a value, and about
//! twenty bytes for its place and its index entry. Full segments never move, so growing copies little.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::error::{Error, Result, quoted};
use super::value::{Kind, Value};

const SEGMENT_ROWS: usize = 1 << 13;
const KIND_BITS: u32 = 3;
const LONGEST_VALUE: usize = (u32::MAX >> KIND_BITS) as usize;

pub(super) struct Table {
    /// The key, then the compared columns, then any that only a job's filters read.
    columns: Vec<String>,
    segments: Vec<Segment>,
    pushed: usize,
    /// Whether the input is known to have each column.
    present: Vec<bool>,
    index: HashTable<u32>,
    hasher: RandomState,
}

#[derive(Default)]
struct Segment {
    text: String,
    /// Each value's length and kind.
    values: Vec<u32>,
    /// Where each row starts in `text`.
    starts: Vec<usize>,
}

/// What a second row with one id means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeats {
    Refuse,
    /// The list shifted between two pages, and the later copy is the fresher.
    KeepLast,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) number: usize,
    text: &'a str,
    values: &'a [u32],
}

impl Table {
    pub(super) fn new(columns: &[String]) -> Self {
        Self {
            columns: columns.to_vec(),
            segments: Vec::new(),
            pushed: 0,
            present: vec![false; columns.len()],
            index: HashTable::new(),
            hasher: RandomState::default(),
        }
    }

    pub(super) fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Adds a row that has a value for each column. After an error the table is of no use.
    pub(super) fn push<'a>(&mut self, row: impl IntoIterator<Item = Value<'a>>) -> Result<()> {
        if self.pushed.is_multiple_of(SEGMENT_ROWS) {
            self.segments.push(self.segments.last().map_or_else(Segment::default, Segment::successor));
        }
        let segment = &mut self.segments[self.pushed / SEGMENT_ROWS];
        segment.starts.push(segment.text.len());
        self.pushed += 1;
        for (column, value) in row.into_iter().enumerate() {
            let text = if column == 0 { id_of(&value, &self.columns[0])? } else { &value.text };
            if text.len() > LONGEST_VALUE {
                return Err(Error::new(format!("{} is over 512 MiB", quoted(&self.columns[column]))));
            }
            segment.text.push_str(text);
            segment.values.push((text.len() as u32) << KIND_BITS | value.kind as u32);
            self.present[column] |= value.kind != Kind::Absent;
        }
        Ok(())
    }

    /// Indexes the rows by id, once all are in.
    pub(super) fn finish(mut self, repeats: Repeats) -> Result<Self> {
        let count = u32::try_from(self.pushed).map_err(|_| Error::new("there are too many rows"))?;
        let mut index = HashTable::with_capacity(self.pushed);
        let id = |number: &u32| self.row(*number as usize).id();
        let hash = |number: &u32| self.hasher.hash_one(id(number));
        for number in 0..count {
            match index.entry(hash(&number), |other| id(other) == id(&number), hash) {
                Entry::Vacant(entry) => drop(entry.insert(number)),
                Entry::Occupied(mut entry) if repeats == Repeats::KeepLast => *entry.get_mut() = number,
                Entry::Occupied(entry) => {
                    let (id, first, second) = (quoted(id(&number)), entry.get() + 1, number + 1);
                    return Err(Error::new(format!("duplicate id {id}, in records {first} and {second}")));
                }
            }
        }
        self.index = index;
        Ok(self)
    }

    /// How many rows were pushed, repeats included. Every [`Row::number`] is below it.
    pub(super) fn pushed(&self) -> usize {
        self.pushed
    }

    /// How many ids there are.
    pub(super) fn len(&self) -> usize {
        self.index.len()
    }

    /// Whether there are rows, and none has this column.
    pub(super) fn lacks(&self, column: usize) -> bool {
        self.pushed > 0 && !self.present[column]
    }

    pub(super) fn row(&self, number: usize) -> Row<'_> {
        let (segment, place, width) =
            (&self.segments[number / SEGMENT_ROWS], number % SEGMENT_ROWS, self.columns.len());
        Row {
            number,
            text: &segment.text[segment.starts[place]..],
            values: &segment.values[place * width..][..width],
        }
    }

    /// One row for each id, in the input's order.
    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.rows_in(0..self.pushed)
    }

    /// Those of [`Self::rows`] that have these numbers.
    pub(super) fn rows_in(&self, numbers: Range<usize>) -> impl Iterator<Item = Row<'_>> {
        let current = |row: &Row<'_>| self.get(row.id()).is_some_and(|last| last.number == row.number);
        numbers.map(|number| self.row(number)).filter(move |row| self.len() == self.pushed || current(row))
    }

    pub(super) fn get(&self, id: &str) -> Option<Row<'_>> {
        let number =
            self.index.find(self.hasher.hash_one(id), |number| self.row(*number as usize).id() == id)?;
        Some(self.row(*number as usize))
    }
}

impl Segment {
    /// An empty one, with room for rows a little longer than these.
    fn successor(&self) -> Self {
        Self {
            text: String::with_capacity(self.text.len() + self.text.len() / 32),
            values: Vec::with_capacity(self.values.len()),
            starts: Vec::with_capacity(self.starts.len()),
        }
    }
}

fn id_of<'a>(value: &'a Value<'_>, key: &str) -> Result<&'a str> {
    let fault = match value.kind {
        Kind::Number | Kind::Text | Kind::Cell if !value.trimmed().is_empty() => return Ok(value.trimmed()),
        Kind::Bool | Kind::Nested => "is neither text nor a number",
        _ => "has no value",
    };
    Err(Error::new(format!("the key {} {fault}", quoted(key))))
}

impl<'a> Row<'a> {
    pub(super) fn id(self) -> &'a str {
        &self.text[..(self.values[0] >> KIND_BITS) as usize]
    }

    /// Every column's value, the key's first.
    pub(super) fn values(self) -> impl Iterator<Item = Value<'a>> {
        let mut rest = self.text;
        self.values.iter().map(move |packed| {
            let text;
            (text, rest) = rest.split_at((packed >> KIND_BITS) as usize);
            Value::new(Kind::ALL[(packed & ((1 << KIND_BITS) - 1)) as usize], text)
        })
    }

    pub(super) fn value(self, column: usize) -> Value<'a> {
        self.values().nth(column).unwrap_or(Value::ABSENT)
    }
}
