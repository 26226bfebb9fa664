//! Reading and editing JSON bodies without building a tree.

use std::borrow::Cow;

use crate::event::Payload;

/// Text with `{json.path}` and `{header:Name}` placeholders. In a destination, `{type}` is the event type.
#[derive(Clone, Debug)]
pub(crate) struct Template;

/// A stretch of a rendered template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    /// The operator's text.
    Literal(&'a str),
    /// The sender's text, which the caller must keep from changing the meaning of the rest.
    Value(String),
}

/// A placeholder that the event has no value for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the event has no value for {{{0}}}")]
pub(crate) struct MissingValue(String);

impl Template {
    /// A destination's URL or argument. Braces that hold no path are plain text.
    pub(crate) fn for_destination(text: &str) -> Self {
        let _ = text;
        todo!()
    }

    /// The whole text, if it has no placeholder.
    pub(crate) fn as_literal(&self) -> Option<&str> {
        todo!()
    }

    /// The text in order, filled in from an event. The body is read only if a placeholder needs it.
    pub(crate) fn pieces(&self, payload: &Payload, event_type: &str) -> Result<Vec<Piece<'_>>, MissingValue> {
        let _ = (payload, event_type);
        todo!()
    }
}

/// A payload's JSON: its body, a form's `payload` field, or a form's fields as an object.
pub(crate) fn json_of(payload: &Payload) -> Cow<'_, [u8]> {
    let _ = payload;
    todo!()
}

/// One JSON array of these payloads, with the last one's headers. A body that is not JSON is a string.
pub(crate) fn join_batch(payloads: &[Payload]) -> Payload {
    let _ = payloads;
    todo!()
}
