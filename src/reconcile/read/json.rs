//! JSON records: in an array, one after another, or in the one list of an envelope such as `{"data": []}`.

use std::io::Read;

use super::scanner::Scanner;
use crate::json::{Path, Picker};
use crate::reconcile::error::{Error, Result, listed, quoted};
use crate::reconcile::table::Table;
use crate::reconcile::value::Value;

/// An empty list under another name may be a field of a record that lacks the key.
const LIST_NAMES: [&str; 6] = ["data", "items", "records", "results", "rows", "value"];

/// Picks a table's columns out of records.
pub(in crate::reconcile) struct Records {
    picker: Picker,
    paths: Vec<Path>,
}

impl Records {
    pub(in crate::reconcile) fn new(columns: &[String]) -> Result<Self> {
        let path = |column: &String| {
            let as_name = || Path::parse(&format!("[\"{column}\"]"));
            Path::parse(column)
                .or_else(as_name)
                .ok_or_else(|| Error::new(format!("{} is not a JSON path", quoted(column))))
        };
        let paths = columns.iter().map(path).collect::<Result<Vec<_>>>()?;
        Ok(Self { picker: Picker::new(&paths), paths })
    }

    /// Adds the record that `json` starts with, and gives its length. `None` if it is cut short, is not
    /// valid, or has no key.
    fn add_first(&self, json: &[u8], table: &mut Table) -> Result<Option<usize>> {
        let Some((picked, length)) = self.picker.pick_first(json) else { return Ok(None) };
        if picked.get(&self.paths[0]).is_none() {
            return Ok(None);
        }
        table.push(self.paths.iter().map(|path| picked.get(path).map_or(Value::ABSENT, Value::from_json)))?;
        Ok(Some(length))
    }

    pub(in crate::reconcile) fn add(&self, record: &[u8], table: &mut Table) -> Result<()> {
        self.add_first(record, table)?.map(drop).ok_or_else(|| Error::new(no_key(record, table)))
    }
}

fn no_key(record: &[u8], table: &Table) -> String {
    type Members = std::collections::BTreeMap<String, serde::de::IgnoredAny>;
    match (str::from_utf8(record), serde_json::from_slice::<Members>(record)) {
        (Err(_), _) => "it is not UTF-8 text".to_owned(),
        (_, Ok(members)) => no_key_among(members.keys(), table),
        (_, Err(_)) => "expected a record, which is a JSON object".to_owned(),
    }
}

fn no_key_among<'a>(names: impl Iterator<Item = &'a String>, table: &Table) -> String {
    format!(
        "a record has no key {}; found {}",
        quoted(&table.columns()[0]),
        listed(names.map(String::as_str))
    )
}

struct Reader<'a> {
    scanner: Scanner<'a>,
    records: Records,
    table: &'a mut Table,
}

/// Gives whether the last envelope said that there are more pages.
pub(super) fn read<'a>(input: &'a mut dyn Read, table: &'a mut Table) -> Result<bool> {
    let mut reader = Reader { scanner: Scanner::new(input), records: Records::new(table.columns())?, table };
    let (mut bare_records, mut has_more) = (false, false);
    while let Some(first) = reader.scanner.peek()? {
        if reader.scanner.eat(b'[')? {
            reader.rest_of_array(true)?;
        } else if reader.try_record()? {
            bare_records = true;
        } else if first == b'{' && !bare_records {
            has_more = reader.envelope()?;
        } else {
            return Err(reader.not_a_record());
        }
    }
    Ok(has_more)
}

impl Reader<'_> {
    /// Adds the next value if it is a record with the key. If not, nothing is passed.
    fn try_record(&mut self) -> Result<bool> {
        self.scanner.peek()?;
        // Nearly always the whole record is at hand, and one pass both finds its end and picks from it.
        let mut added = self.records.add_first(self.scanner.ahead(), self.table);
        if matches!(added, Ok(None)) && self.scanner.measure()?.is_some() {
            added = self.records.add_first(self.scanner.ahead(), self.table);
        }
        Ok(added
            .map_err(|error| self.scanner.error(error))?
            .map(|length| self.scanner.pass(length))
            .is_some())
    }

    fn not_a_record(&mut self) -> Error {
        match self.scanner.measure() {
            Ok(Some(length)) => self.scanner.error(no_key(&self.scanner.ahead()[..length], self.table)),
            Ok(None) => self.scanner.error("a record is over 32 MiB"),
            Err(error) => error,
        }
    }

    /// From an array's first item, or its end, to after its end.
    fn rest_of_array(&mut self, of_records: bool) -> Result<()> {
        if self.scanner.eat(b']')? {
            return Ok(());
        }
        loop {
            if !of_records {
                self.scanner.value()?;
            } else if !self.try_record()? {
                return Err(self.not_a_record());
            }
            if !self.scanner.eat(b',')? {
                return self.scanner.expect(b']');
            }
        }
    }

    fn envelope(&mut self) -> Result<bool> {
        let (mut names, mut lists, mut empty_lists, mut has_more) =
            (Vec::new(), Vec::new(), Vec::new(), false);
        self.scanner.expect(b'{')?;
        while !self.scanner.eat(b'}')? {
            if !names.is_empty() {
                self.scanner.expect(b',')?;
            }
            let name: String = serde_json::from_slice(self.scanner.value()?)
                .map_err(|_| self.scanner.error("expected a name"))?;
            self.scanner.expect(b':')?;
            if !self.scanner.eat(b'[')? {
                has_more |= self.scanner.value()? == b"true" && name == "has_more";
            } else if self.scanner.eat(b']')? {
                empty_lists.push(name.clone());
            } else if self.try_record()? {
                lists.push(name.clone());
                if self.scanner.eat(b',')? { self.rest_of_array(true) } else { self.scanner.expect(b']') }?;
            } else if LIST_NAMES.contains(&name.as_str()) {
                return Err(self.not_a_record());
            } else {
                self.rest_of_array(false)?;
            }
            names.push(name);
        }
        let holds_no_rows =
            empty_lists.iter().any(|name| names.len() == 1 || LIST_NAMES.contains(&name.as_str()));
        match lists.len() {
            0 if !holds_no_rows => Err(self.scanner.error(no_key_among(names.iter(), self.table))),
            0 | 1 => Ok(has_more),
            _ => Err(Error::new(format!(
                "the records are ambiguous: they could be {}",
                listed(lists.iter().map(String::as_str))
            ))),
        }
    }
}
