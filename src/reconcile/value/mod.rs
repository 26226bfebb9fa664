//! What makes two values equal. A rule here may forgive how a value is spelled, never what it says.

mod decimal;
pub(super) mod instant;
mod local;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use self::decimal::Decimal;
pub(super) use self::decimal::all_digits;
use self::local::Ambiguity;
pub(super) use self::local::Formats;
use crate::time::Timestamp;

/// Deeper JSON is equal only if its text is.
const DEEPEST: usize = 64;

/// What a side knows about a value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The record has no such field.
    Absent,
    Null,
    Bool,
    Number,
    Text,
    /// An array or an object.
    Nested,
    /// From a CSV file, which has no types.
    Cell,
}

impl Kind {
    /// In the order of their discriminants.
    pub(super) const ALL: [Self; 7] =
        [Self::Absent, Self::Null, Self::Bool, Self::Number, Self::Text, Self::Nested, Self::Cell];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Value<'a> {
    pub(super) kind: Kind,
    /// A string's content. For other kinds, the value as it was written.
    pub(super) text: Cow<'a, str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Agreement {
    Same,
    Different,
    Ambiguous(Ambiguity),
}

impl<'a> Value<'a> {
    pub(super) const ABSENT: Self = Self { kind: Kind::Absent, text: Cow::Borrowed("") };
    pub(super) const NULL: Self = Self { kind: Kind::Null, text: Cow::Borrowed("") };

    pub(super) fn new(kind: Kind, text: impl Into<Cow<'a, str>>) -> Self {
        Self { kind, text: text.into() }
    }

    /// From the text of one valid JSON value.
    pub(super) fn from_json(json: &'a str) -> Self {
        match json.as_bytes() {
            [] | [b'n', ..] => Self::NULL,
            [b't' | b'f', ..] => Self::new(Kind::Bool, json),
            [b'{' | b'[', ..] => Self::new(Kind::Nested, json),
            [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => {
                Self::new(Kind::Text, &json[1..json.len() - 1])
            }
            // A lone surrogate cannot be unescaped, and is compared as written.
            [b'"', ..] => serde_json::from_str::<String>(json)
                .map_or_else(|_| Self::new(Kind::Text, json), |text| Self::new(Kind::Text, text)),
            _ => Self::new(Kind::Number, json),
        }
    }

    /// Appends the value as compact JSON, with every digit.
    pub(super) fn write_json(&self, out: &mut String) {
        match self.kind {
            Kind::Absent | Kind::Null => out.push_str("null"),
            Kind::Bool | Kind::Number => out.push_str(&self.text),
            // JSON strings hold no raw line end, so every line starts and ends outside one.
            Kind::Nested => out.extend(self.text.lines().map(str::trim_ascii)),
            Kind::Text | Kind::Cell
                if !self.text.contains(|letter| matches!(letter, '\0'..' ' | '"' | '\\')) =>
            {
                out.extend(["\"", self.text.as_ref(), "\""]);
            }
            Kind::Text | Kind::Cell => out.push_str(&serde_json::Value::from(self.text.as_ref()).to_string()),
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Absent | Kind::Null)
    }

    /// The text, without the spaces that may pad a cell.
    pub(super) fn trimmed(&self) -> &str {
        if self.kind == Kind::Cell { self.text.trim_ascii() } else { &self.text }
    }

    pub(super) fn time(&self) -> Option<Timestamp> {
        Some(Timestamp::from_micros(i64::try_from(self.instant()?.div_euclid(1_000)).ok()?))
    }

    /// Whether the two say the same, wherever they were written.
    pub(super) fn equals(&self, other: &Value<'_>) -> bool {
        self.same(other, 0)
    }

    /// For two values that are not equal: whether this is a cell that spells the other in some locale.
    pub(super) fn local_agreement(&self, other: &Value<'_>) -> Agreement {
        if self.kind == Kind::Cell { local::agreement(self.trimmed(), other) } else { Agreement::Different }
    }

    fn same(&self, other: &Value<'_>, depth: usize) -> bool {
        if self.is_null() || other.is_null() {
            // CSV has one spelling for both null and empty text.
            let nothing = |value: &Value<'_>| {
                value.is_null() || (value.kind == Kind::Cell && value.trimmed().is_empty())
            };
            return nothing(self) && nothing(other);
        }
        if self.text == other.text || self.trimmed() == other.trimmed() {
            return true;
        }
        // Two strings that spell one number, such as the versions 1.1 and 1.10, are still two strings.
        let both_strings = self.kind == Kind::Text && other.kind == Kind::Text;
        let written = (instant::from_text(self.trimmed()), instant::from_text(other.trimmed()));
        match written {
            (Some(first), Some(second)) => first == second,
            (Some(instant), None) => other.epoch() == Some(instant),
            (None, Some(instant)) => self.epoch() == Some(instant),
            (None, None) if both_strings => false,
            (None, None) => {
                self.number().is_some_and(|number| other.number() == Some(number))
                    || self.is_truth_of(other)
                    || other.is_truth_of(self)
                    || (depth < DEEPEST && same_nested(self.trimmed(), other.trimmed(), depth + 1))
            }
        }
    }

    fn number(&self) -> Option<Decimal> {
        let text = self.trimmed();
        // A spreadsheet's exponent has a point or a sign. Text such as `0e4821` is a hash.
        let is_code =
            self.kind != Kind::Number && text.contains(['e', 'E']) && !text.contains(['.', '+', '-']);
        Decimal::parse(text).filter(|_| !is_code)
    }

    fn epoch(&self) -> Option<i128> {
        instant::from_epoch(&self.number()?)
    }

    fn instant(&self) -> Option<i128> {
        instant::from_text(self.trimmed()).or_else(|| self.epoch())
    }

    /// Whether this is a boolean, and `other` is the same one as a database or a spreadsheet writes it.
    fn is_truth_of(&self, other: &Value<'_>) -> bool {
        let spells = |value: &Value<'_>, word: &str| value.trimmed().eq_ignore_ascii_case(word);
        matches!(self.kind, Kind::Bool | Kind::Cell)
            && [["true", "t", "1"], ["false", "f", "0"]]
                .iter()
                .any(|words| spells(self, words[0]) && words.iter().any(|word| spells(other, word)))
    }
}

fn same_nested(first: &str, second: &str, depth: usize) -> bool {
    let same = |first: &RawValue, second: &RawValue| {
        Value::from_json(first.get()).same(&Value::from_json(second.get()), depth)
    };
    match (first.as_bytes().first(), second.as_bytes().first()) {
        (Some(b'['), Some(b'[')) => {
            let items = |json| serde_json::from_str::<Vec<&RawValue>>(json).ok();
            items(first).zip(items(second)).is_some_and(|(first, second)| {
                first.len() == second.len() && first.iter().zip(&second).all(|(a, b)| same(a, b))
            })
        }
        (Some(b'{'), Some(b'{')) => {
            let members = |json| serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok();
            members(first).zip(members(second)).is_some_and(|(first, second)| {
                first.keys().eq(second.keys()) && first.values().zip(second.values()).all(|(a, b)| same(a, b))
            })
        }
        _ => false,
    }
}
