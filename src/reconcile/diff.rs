//! Compares two tables by id.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use serde_json::value::RawValue;

use super::error::{Error, Result, quoted};
use super::report::{Counts, Mismatch, Report};
use super::table::{Row, Table};
use super::value::{Agreement, Formats, Kind, Value, all_digits};

/// Two finished tables whose first columns are the key and the `fields` compared fields.
pub(super) struct Diff<'a> {
    theirs: &'a Table,
    ours: &'a Table,
    fields: Vec<Arc<str>>,
    /// For each field, the formats of their column and of ours. They are worked out only if needed.
    formats: Vec<[OnceLock<Formats>; 2]>,
}

impl<'a> Diff<'a> {
    pub(super) fn new(theirs: &'a Table, ours: &'a Table, fields: usize) -> Self {
        Self {
            theirs,
            ours,
            formats: vec![Default::default(); fields],
            fields: ours.columns()[1..=fields].iter().map(|name| name.as_str().into()).collect(),
        }
    }

    /// Refuses a field that no record of a side has, which is far likelier a typo than a difference.
    pub(super) fn check_columns(&self) -> Result<()> {
        for (name, side, other) in [("theirs", self.theirs, self.ours), ("ours", self.ours, self.theirs)] {
            for column in (1..=self.fields.len()).filter(|column| side.lacks(*column)) {
                let path = &side.columns()[column];
                // Such as `discount.coupon.id` while nobody has a discount, and the other side agrees.
                let unused = path.contains('.')
                    && !other.lacks(column)
                    && other.rows().all(|row| row.value(column).equals(&Value::NULL));
                if !unused {
                    return Err(Error::new(format!("no record has the field {}", quoted(path))).within(name));
                }
            }
        }
        Ok(())
    }

    /// Every difference. Rows of theirs that fail `in_scope` are passed over, with their partners.
    /// A row without a partner is a difference only if it passes its side's `expected`.
    pub(super) fn report(
        &self,
        in_scope: impl Fn(Row<'_>) -> bool + Sync,
        expected_in_ours: impl Fn(Row<'_>) -> bool + Sync,
        expected_in_theirs: impl Fn(Row<'_>) -> bool,
    ) -> Result<Report> {
        let paired: Vec<AtomicBool> = (0..self.ours.pushed()).map(|_| AtomicBool::new(false)).collect();
        let compare = |numbers: Range<usize>| -> Result<Report> {
            let mut part = Report::default();
            for theirs in self.theirs.rows_in(numbers) {
                let ours = self.ours.get(theirs.id());
                if let Some(ours) = ours {
                    paired[ours.number].store(true, Ordering::Relaxed);
                }
                match ours {
                    _ if !in_scope(theirs) => {}
                    Some(ours) => part.mismatched.extend(self.mismatch(theirs, ours)?),
                    None if expected_in_ours(theirs) => part.missing.push(lone_id(theirs, self.ours)?),
                    None => {}
                }
            }
            Ok(part)
        };
        let count = self.theirs.pushed();
        let (first, second) = super::both(|| compare(0..count / 2), || compare(count / 2..count));
        let (mut report, second) = (first?, second?);
        report.missing.extend(second.missing);
        report.mismatched.extend(second.mismatched);
        report.compared = self.fields.iter().map(ToString::to_string).collect();
        report.counts = Counts { theirs: self.theirs.len(), ours: self.ours.len(), ..Counts::default() };
        let is_lone = |row: &Row<'_>| !paired[row.number].load(Ordering::Relaxed);
        for ours in self.ours.rows().filter(|row| is_lone(row) && expected_in_theirs(*row)) {
            report.extra.push(lone_id(ours, self.theirs)?);
        }
        report.conclude();
        Ok(report)
    }

    /// Whether a cell spells the other value as its spreadsheet would. Where a cell can be read in two
    /// ways, the rest of its column must show which is meant.
    fn are_equal_locally(&self, field: usize, id: &str, values: [&Value<'_>; 2]) -> Result<bool> {
        for (side, table) in [self.theirs, self.ours].into_iter().enumerate() {
            let ambiguity = match values[side].local_agreement(values[1 - side]) {
                Agreement::Same => return Ok(true),
                Agreement::Different => continue,
                Agreement::Ambiguous(ambiguity) => ambiguity,
            };
            let of_column = || Formats::shared_by(table.rows().map(|row| row.value(field + 1)));
            return ambiguity.is_equal_in(*self.formats[field][side].get_or_init(of_column)).ok_or_else(|| {
                let [field, id, theirs, ours] = [&self.fields[field], id, &values[0].text, &values[1].text].map(quoted);
                let fix = ambiguity.fix;
                Error::new(format!(
                    "{field} of {id} is ambiguous: theirs has {theirs} and ours has {ours}, which may or may not \
                     be equal; {fix}"
                ))
            });
        }
        Ok(false)
    }

    fn mismatch(&self, theirs: Row<'_>, ours: Row<'_>) -> Result<Option<Mismatch>> {
        let (mut fields, mut their_json, mut our_json) = (Vec::new(), Object::default(), Object::default());
        for (index, (their_value, our_value)) in
            theirs.values().zip(ours.values()).skip(1).take(self.fields.len()).enumerate()
        {
            if their_value.equals(&our_value)
                || self.are_equal_locally(index, ours.id(), [&their_value, &our_value])?
            {
                continue;
            }
            let field = &self.fields[index];
            fields.push(Arc::clone(field));
            their_json.add(field, &their_value);
            our_json.add(field, &our_value);
        }
        if fields.is_empty() {
            return Ok(None);
        }
        fields.shrink_to_fit();
        Ok(Some(Mismatch {
            id: ours.id().to_owned(),
            fields,
            theirs: their_json.close()?,
            ours: our_json.close()?,
        }))
    }
}

/// A JSON object in the making.
#[derive(Default)]
struct Object(String);

impl Object {
    fn add(&mut self, name: &str, value: &Value<'_>) {
        self.0.push(if self.0.is_empty() { '{' } else { ',' });
        Value::new(Kind::Text, name).write_json(&mut self.0);
        self.0.push(':');
        value.write_json(&mut self.0);
    }

    fn close(self) -> Result<Box<RawValue>> {
        let end = if self.0.is_empty() { "{}" } else { "}" };
        RawValue::from_string(self.0 + end).map_err(Error::caused)
    }
}

/// A row's compared fields, under these names.
pub(super) fn values_of(row: Row<'_>, names: &[String]) -> Result<Box<RawValue>> {
    let mut object = Object::default();
    names.iter().zip(row.values().skip(1)).for_each(|(name, value)| object.add(name, &value));
    object.close()
}

/// The id of a row that the other side lacks, unless a program has plainly rewritten it as a float.
fn lone_id(row: Row<'_>, other: &Table) -> Result<String> {
    let id = row.id();
    let rewritten = row.value(0).kind != Kind::Text
        && match id.split_once("E+").or_else(|| id.split_once("e+")) {
            Some((mantissa, exponent)) => all_digits(exponent) && mantissa.split(['.', ',']).all(all_digits),
            None => id.strip_suffix(".0").is_some_and(|whole| other.get(whole).is_some()),
        };
    if rewritten {
        let id = quoted(id);
        return Err(Error::new(format!(
            "the id {id} was saved as a floating-point number, which loses digits: export the key as text"
        )));
    }
    Ok(id.to_owned())
}
