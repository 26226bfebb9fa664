//! Which events a preset's row, a rule or a destination applies to.

use wildmatch::WildMatch;

use super::{Field, Fields};
use crate::event::Text;

/// Patterns in which `*` stands for any text and `?` for one character. Any of them may match.
#[derive(Clone, Debug, Default)]
pub(crate) struct Globs(Vec<Glob>);

/// The usual shapes are one comparison, so that many rules stay cheap.
#[derive(Clone, Debug)]
enum Glob {
    Exact(Text),
    Prefix(Text),
    Suffix(Text),
    Other(WildMatch),
}

impl Globs {
    pub(crate) fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let plain = |text: &&str| !text.contains(['*', '?']);
        let compile = |pattern: &str| {
            (Some(pattern).filter(plain).map(|text| Glob::Exact(text.into())))
                .or_else(|| pattern.strip_suffix('*').filter(plain).map(|text| Glob::Prefix(text.into())))
                .or_else(|| pattern.strip_prefix('*').filter(plain).map(|text| Glob::Suffix(text.into())))
                .unwrap_or_else(|| Glob::Other(WildMatch::new(pattern)))
        };
        Self(patterns.into_iter().map(|pattern| compile(pattern.as_ref())).collect())
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|glob| match glob {
            Glob::Exact(exact) => exact == text,
            Glob::Prefix(prefix) => text.starts_with(prefix.as_str()),
            Glob::Suffix(suffix) => text.ends_with(suffix.as_str()),
            Glob::Other(pattern) => pattern.matches(text),
        })
    }
}

/// One entry of `when`. A field that is absent or `null` matches nothing.
#[derive(Clone, Debug)]
pub(crate) struct Condition {
    /// The field as the operator wrote it.
    pub(crate) name: Text,
    pub(crate) field: Field,
    pub(crate) values: Globs,
}

impl Condition {
    pub(crate) fn holds(&self, fields: &Fields<'_>) -> bool {
        fields.text(&self.field).is_some_and(|text| self.values.matches(&text))
    }
}

/// `events` and `when`. The default passes everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    pub(crate) events: Option<Globs>,
    pub(crate) when: Vec<Condition>,
}

impl Filter {
    pub(crate) fn takes_type(&self, event_type: &str) -> bool {
        self.events.as_ref().is_none_or(|events| events.matches(event_type))
    }

    pub(crate) fn passes(&self, event_type: &str, fields: &Fields<'_>) -> bool {
        self.takes_type(event_type) && self.when.iter().all(|condition| condition.holds(fields))
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.when.iter().map(|condition| &condition.field)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_shapes_agree_with_the_general_matcher() {
        for pattern in ["*", "", "a.b", "a.*", "*.b", "*.*", "a?b", "a*b", "**"] {
            for text in ["", "a.b", "a.", ".b", "a.b.c", "A.B", "aéb"] {
                let expected = WildMatch::new(pattern).matches(text);
                assert_eq!(Globs::new([pattern]).matches(text), expected, "{pattern} on {text}");
            }
        }
    }
}
