//! One side's rows, holding only the columns that a comparison needs.
//!
//! All text lies end to end in one string, so a row costs its text, four bytes a value, and about twenty
//! bytes for its place and its index entry.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::error::{Error, Result, quoted};
use super::value::{Kind, Value};

const KIND_BITS: u32 = 3;
const LONGEST_VALUE: usize = (u32::MAX >> KIND_BITS) as usize;

pub(super) struct Table {
    /// The key, then the compared columns, then any that only a job's filters read.
    columns: Vec<String>,
    text: String,
    /// Each value's length and kind.
    values: Vec<u32>,
    /// Where each row starts in `text`.
    starts: Vec<usize>,
    /// Whether the input is known to have each column.
    present: Vec<bool>,
    index: HashTable<u32>,
    hasher: RandomState,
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
            text: String::new(),
            values: Vec::new(),
            starts: Vec::new(),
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
        self.starts.push(self.text.len());
        for (column, value) in row.into_iter().enumerate() {
            let text = if column == 0 { self.id_of(&value)? } else { &value.text };
            if text.len() > LONGEST_VALUE {
                return Err(Error::new(format!("{} is over 512 MiB", quoted(&self.columns[column]))));
            }
            self.text.push_str(text);
            self.values.push((text.len() as u32) << KIND_BITS | value.kind as u32);
            self.present[column] |= value.kind != Kind::Absent;
        }
        Ok(())
    }

    fn id_of<'a>(&self, value: &'a Value<'_>) -> Result<&'a str> {
        let fault = match value.kind {
            Kind::Number | Kind::Text | Kind::Cell if !value.trimmed().is_empty() => {
                return Ok(value.trimmed());
            }
            Kind::Bool | Kind::Nested => "is neither text nor a number",
            _ => "has no value",
        };
        Err(Error::new(format!("the key {} {fault}", quoted(&self.columns[0]))))
    }

    /// Indexes the rows by id, once all are in.
    pub(super) fn finish(mut self, repeats: Repeats) -> Result<Self> {
        let count = u32::try_from(self.starts.len()).map_err(|_| Error::new("there are too many rows"))?;
        let mut index = HashTable::with_capacity(self.starts.len());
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
        self.starts.len()
    }

    /// How many ids there are.
    pub(super) fn len(&self) -> usize {
        self.index.len()
    }

    /// Whether there are rows, and none has this column.
    pub(super) fn lacks(&self, column: usize) -> bool {
        !self.starts.is_empty() && !self.present[column]
    }

    pub(super) fn row(&self, number: usize) -> Row<'_> {
        let width = self.columns.len();
        Row {
            number,
            text: &self.text[self.starts[number]..],
            values: &self.values[number * width..][..width],
        }
    }

    /// One row for each id, in the input's order.
    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let current = |row: &Row<'_>| self.get(row.id()).is_some_and(|last| last.number == row.number);
        (0..self.pushed())
            .map(|number| self.row(number))
            .filter(move |row| self.len() == self.pushed() || current(row))
    }

    pub(super) fn get(&self, id: &str) -> Option<Row<'_>> {
        let number =
            self.index.find(self.hasher.hash_one(id), |number| self.row(*number as usize).id() == id)?;
        Some(self.row(*number as usize))
    }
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
