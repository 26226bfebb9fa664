//! The values of an event that templates and filters can name.

use std::borrow::Cow;

use http::HeaderName;

use super::picker::Picked;
use super::{Path, Picker, raw};
use crate::event::Headers;

/// A JSON path, or `header:Name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Json(Path),
    Header(HeaderName),
}

impl Field {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.strip_prefix("header:") {
            Some(name) => name.trim_start().parse().ok().map(Self::Header),
            None => Path::parse(text).map(Self::Json),
        }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Json(path) => Some(path),
            Self::Header(_) => None,
        }
    }

    pub(crate) fn header(&self) -> Option<&HeaderName> {
        match self {
            Self::Json(_) => None,
            Self::Header(name) => Some(name),
        }
    }
}

/// An event's headers, and what a picker found in its body.
pub(crate) struct Fields<'a> {
    /// Split once, since a preset may ask for many.
    headers: Vec<(&'a str, &'a [u8])>,
    picked: Option<Picked<'a>>,
}

impl<'a> Fields<'a> {
    /// Only the picker's paths may be asked for afterwards.
    pub(crate) fn read(picker: &'a Picker, headers: &'a Headers, json: &'a [u8]) -> Self {
        Self { picked: picker.pick(json), ..Self::of_headers(headers) }
    }

    pub(super) fn of_headers(headers: &'a Headers) -> Self {
        Self { headers: headers.iter().collect(), picked: None }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.picked.is_some()
    }

    /// The JSON text at a path. A `null` counts as absent.
    pub(crate) fn raw(&self, path: &Path) -> Option<&'a str> {
        self.picked.as_ref()?.get(path).filter(|raw| *raw != "null")
    }

    /// A header's value, a string's content, or any other value as it was written.
    pub(crate) fn text(&self, field: &Field) -> Option<Cow<'a, str>> {
        match field {
            Field::Json(path) => self.raw(path).map(raw::text),
            Field::Header(name) => {
                let (_, value) = self.headers.iter().find(|(own, _)| *own == name.as_str())?;
                str::from_utf8(value).ok().map(Cow::Borrowed)
            }
        }
    }

    /// Text that can identify something: not empty, and no object or array.
    pub(crate) fn name(&self, field: &Field) -> Option<Cow<'a, str>> {
        let text = match field {
            Field::Json(path) => self.raw(path).filter(|raw| !raw.starts_with(['{', '['])).map(raw::text),
            Field::Header(_) => self.text(field),
        };
        text.filter(|text| !text.is_empty())
    }
}
