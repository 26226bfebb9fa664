//! TOML with places. To read a new section, `allow` its keys and `read` each of them: every error then
//! names the file, the line and the key.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::config::{ConfigError, Place};
use crate::secrets::Private;

pub(crate) type Result<T> = std::result::Result<T, ConfigError>;

/// The text of a configuration, and what it is read against.
pub(crate) struct Input<'a> {
    pub(crate) name: &'a str,
    pub(crate) text: &'a str,
    /// False for text that the operator never saw.
    pub(crate) has_lines: bool,
    pub(crate) folder: &'a Path,
    pub(crate) environment: &'a dyn Fn(&str) -> Option<String>,
}

pub(super) struct Document<'a> {
    pub(super) input: &'a Input<'a>,
    pub(super) private: RefCell<Private>,
    line_feeds: Vec<usize>,
}

impl<'a> Document<'a> {
    pub(super) fn new(input: &'a Input<'a>) -> Self {
        let line_feeds = memchr::memchr_iter(b'\n', input.text.as_bytes()).collect();
        Self { input, private: RefCell::default(), line_feeds }
    }

    pub(super) fn place(&self, span: Option<Range<usize>>) -> Place {
        Place(match span.filter(|_| self.input.has_lines) {
            Some(span) => {
                format!("{}:{}", self.input.name, self.line_feeds.partition_point(|&at| at < span.start) + 1)
            }
            None => self.input.name.to_owned(),
        })
    }

    /// The error quotes no line, since the line may hold a secret.
    pub(super) fn parse(&self) -> Result<Spanned<DeValue<'a>>> {
        let root = DeTable::parse(self.input.text).map_err(|error| {
            let column = error.span().and_then(|span| self.input.text.get(..span.start)?.rsplit('\n').next());
            let column =
                column.map(|before| format!(" at column {}", before.chars().count() + 1)).unwrap_or_default();
            self.place(error.span()).error(format!("this is not TOML{column}: {}", error.message()))
        })?;
        Ok(Spanned::new(root.span(), DeValue::Table(root.into_inner())))
    }
}

/// A value in the file.
#[derive(Clone)]
pub(crate) struct Value<'a> {
    pub(super) document: &'a Document<'a>,
    /// Its dotted key.
    pub(super) name: String,
    pub(super) toml: &'a Spanned<DeValue<'a>>,
}

impl<'a> Value<'a> {
    pub(crate) fn place(&self) -> Place {
        self.document.place(Some(self.toml.span()))
    }

    /// An error that reads "`key` {problem}".
    pub(crate) fn error(&self, problem: impl Display) -> ConfigError {
        self.place().error(format!("`{}` {problem}", self.name))
    }

    pub(crate) fn is_table(&self) -> bool {
        self.toml.get_ref().is_table()
    }

    pub(crate) fn is_list(&self) -> bool {
        self.toml.get_ref().is_array()
    }

    pub(crate) fn table(&self) -> Result<Table<'a>> {
        match self.toml.get_ref() {
            DeValue::Table(entries) => Ok(Table { value: self.clone(), entries }),
            DeValue::Array(_) => {
                Err(self.error(format!("must be one table: write [{}] with single brackets", self.name)))
            }
            _ => Err(self.error(format!("must be a table, such as [{}]", self.name))),
        }
    }

    /// The items of a list. Any other value is a list of one.
    pub(crate) fn list<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        let items = self.toml.get_ref().as_array().map_or(std::slice::from_ref(self.toml), |items| items);
        items.iter().map(|toml| read(&Self { toml, ..self.clone() })).collect()
    }

    /// A list with at least one item.
    pub(crate) fn some<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        Some(self.list(read)?)
            .filter(|items| !items.is_empty())
            .ok_or_else(|| self.error("is an empty list. Add an item, or remove it"))
    }
}

/// A table in the file.
pub(crate) struct Table<'a> {
    value: Value<'a>,
    entries: &'a DeTable<'a>,
}

impl<'a> Table<'a> {
    pub(crate) fn place(&self) -> Place {
        self.value.place()
    }

    /// An error that reads "`table` {problem}".
    pub(crate) fn error(&self, problem: impl Display) -> ConfigError {
        self.value.error(problem)
    }

    fn child(&self, key: &str, toml: &'a Spanned<DeValue<'a>>) -> Value<'a> {
        let name =
            if self.value.name.is_empty() { key.to_owned() } else { format!("{}.{key}", self.value.name) };
        Value { document: self.value.document, name, toml }
    }

    /// Keys and values in the order of the file.
    pub(crate) fn entries(&self) -> Vec<(&'a str, Value<'a>)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        entries.into_iter().map(|(key, toml)| (&**key.get_ref(), self.child(key.get_ref(), toml))).collect()
    }

    /// Like [`Self::entries`], for keys that are paths or event types. TOML reads the bare key `a.b` as
    /// nested tables, which are joined again here.
    pub(crate) fn dotted_entries(&self) -> Vec<(String, Value<'a>)> {
        let flatten = |(key, value): (&str, Value<'a>)| match value.table() {
            Ok(inner) => inner
                .dotted_entries()
                .into_iter()
                .map(|(rest, value)| (format!("{key}.{rest}"), value))
                .collect(),
            Err(_) => vec![(key.to_owned(), value)],
        };
        self.entries().into_iter().flat_map(flatten).collect()
    }

    /// Refuses any other key. Call it first, so that a typo is not reported as a missing key.
    pub(crate) fn allow(&self, keys: &[&str]) -> Result<()> {
        let Some((key, value)) = self.entries().into_iter().find(|(key, _)| !keys.contains(key)) else {
            return Ok(());
        };
        Err(if super::TOP_LEVEL_KEYS.contains(&key) && nearest(key, keys).is_none() {
            value.error("belongs at the top level. Move it above the first [table]")
        } else {
            value.error(format!("is an unknown key. {}", hint(key, keys)))
        })
    }

    pub(crate) fn get(&self, key: &str) -> Option<Value<'a>> {
        self.entries.get(key).map(|toml| self.child(key, toml))
    }

    /// The value of a key that may be absent.
    pub(crate) fn read<T>(&self, key: &str, read: impl FnOnce(&Value<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// Refuses the first of these keys that is present.
    pub(crate) fn refuse(&self, keys: &[&str], problem: &str) -> Result<()> {
        keys.iter().find_map(|key| self.get(key)).map_or(Ok(()), |value| Err(value.error(problem)))
    }

    /// Each `[key.NAME]` table, with its name checked.
    pub(crate) fn named_tables(&self, key: &str) -> Result<Vec<(&'a str, Table<'a>)>> {
        let needs_name =
            |value: &Value<'_>| value.error(format!("must be in a table with a name, such as [{key}.main]"));
        let Some(all) = self.get(key) else { return Ok(Vec::new()) };
        let named = |(name, value): (&'a str, Value<'a>)| {
            check_name(name).map_err(|problem| value.error(format!("cannot be used: {problem}")))?;
            Ok((
                name,
                if value.is_list() {
                    value.table()?
                } else {
                    value.table().map_err(|_| needs_name(&value))?
                },
            ))
        };
        all.table().map_err(|_| needs_name(&all))?.entries().into_iter().map(named).collect()
    }
}

/// Names appear in URLs, store keys and metrics.
pub(crate) fn check_name(name: &str) -> std::result::Result<(), &'static str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if is_plain && name.len() <= 64 && name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        Ok(())
    } else {
        Err("a name starts with a letter or digit, and has up to 64 of those, `_`, `-` and `.`")
    }
}

fn nearest<'k>(word: &str, known: &[&'k str]) -> Option<&'k str> {
    let word = word.to_lowercase();
    let scored =
        known.iter().map(|candidate| (strsim::normalized_damerau_levenshtein(&word, candidate), *candidate));
    scored
        .filter(|(score, _)| *score >= 0.6)
        .max_by(|one, other| one.0.total_cmp(&other.0))
        .map(|(_, best)| best)
}

/// The likely meaning of a wrong word, or else all the right ones.
pub(crate) fn hint(word: &str, known: &[&str]) -> String {
    match nearest(word, known) {
        Some(best) => format!("Did you mean `{best}`?"),
        None if known.is_empty() => "There is none to choose from".to_owned(),
        None => format!("Use one of: {}", known.join(", ")),
    }
}
