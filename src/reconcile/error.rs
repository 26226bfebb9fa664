//! Why a comparison could not be made.

use std::fmt::Display;

/// Why a comparison could not be made. Its text names the cause, and never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

pub(super) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }

    /// A library's error with its causes.
    pub(super) fn caused(error: impl std::error::Error + 'static) -> Self {
        Self(crate::cause::chain(&error))
    }

    /// Says where it happened.
    pub(super) fn within(self, place: impl Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

/// Someone's text in quotes, short enough for a message and with control characters escaped.
pub(super) fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(120)];
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

/// The first names of a list, for a message.
pub(super) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter().filter(|name| !name.is_empty());
    let shown: Vec<_> = names.by_ref().take(40).map(quoted).collect();
    shown.join(", ") + if names.next().is_some() { " and more" } else { "" }
}
