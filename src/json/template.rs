//! Text with placeholders that an event fills in.

use std::borrow::Cow;

use super::{Field, Fields, Picker, json_of};
use crate::event::{Payload, Text};

/// Text with `{json.path}` and `{header:Name}` placeholders. `{a|b}` takes the first that has a value,
/// and `{{a}}` is the plain text `{a}`.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    Placeholder { written: Text, choices: Vec<Field> },
    EventType,
}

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
pub(crate) struct MissingValue(Text);

/// The placeholder at the start of `text`, and what follows it.
fn placeholder(text: &str) -> Option<(&str, Vec<Field>, &str)> {
    let inside = text.strip_prefix('{')?;
    let (written, after) = inside.split_at(inside.find(['{', '}'])?);
    let choices = written.split('|').map(Field::parse).collect::<Option<_>>()?;
    Some((written, choices, after.strip_prefix('}')?))
}

impl Template {
    /// A destination's URL or argument, in which `{type}` is the event type. Braces that hold no path,
    /// or follow a `$`, are plain text, so that scripts and JSON need no escapes.
    pub(crate) fn for_destination(text: &str) -> Self {
        Self::parse(text, true).0
    }

    /// A template that names an event's type, id, object, tenant or time. `None` if a brace is astray.
    pub(crate) fn for_source(text: &str) -> Option<Self> {
        let (template, stray_brace) = Self::parse(text, false);
        (!stray_brace).then_some(template)
    }

    fn parse(text: &str, for_destination: bool) -> (Self, bool) {
        let (mut parts, mut literal, mut stray_brace) = (Vec::new(), String::new(), false);
        let mut rest = text;
        while let Some(brace) = rest.find(['{', '}']) {
            literal.push_str(&rest[..brace]);
            rest = &rest[brace..];
            let escaped = rest.strip_prefix('{').and_then(placeholder);
            let is_variable = for_destination && literal.ends_with('$');
            if let Some((written, _, after)) = escaped.filter(|(_, _, after)| after.starts_with('}')) {
                literal.extend(["{", written, "}"]);
                rest = &after[1..];
            } else if let Some((written, choices, after)) = placeholder(rest).filter(|_| !is_variable) {
                parts.extend((!literal.is_empty()).then(|| Part::Literal(std::mem::take(&mut literal))));
                parts.push(match written {
                    "type" if for_destination => Part::EventType,
                    _ => Part::Placeholder { written: written.into(), choices },
                });
                rest = after;
            } else {
                stray_brace = true;
                literal.push_str(&rest[..1]);
                rest = &rest[1..];
            }
        }
        literal.push_str(rest);
        if !literal.is_empty() || parts.is_empty() {
            parts.push(Part::Literal(literal));
        }
        (Self { parts }, stray_brace)
    }

    /// The whole text, if it has no placeholder.
    pub(crate) fn as_literal(&self) -> Option<&str> {
        (self.parts.len() == 1).then(|| self.leading_literal())?
    }

    /// The text before the first placeholder, if there is any.
    pub(crate) fn leading_literal(&self) -> Option<&str> {
        match self.parts.first() {
            Some(Part::Literal(text)) => Some(text),
            _ => None,
        }
    }

    /// The text with `sample` for every placeholder.
    pub(crate) fn filled_with(&self, sample: &str) -> String {
        self.parts.iter().map(|part| if let Part::Literal(text) = part { text } else { sample }).collect()
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.parts.iter().flat_map(|part| match part {
            Part::Placeholder { choices, .. } => choices.as_slice(),
            Part::Literal(_) | Part::EventType => &[],
        })
    }

    /// The text for an event, if each placeholder has a value that can identify something.
    pub(crate) fn name<'a>(&'a self, fields: &Fields<'a>) -> Option<Cow<'a, str>> {
        let render = |part: &'a Part| match part {
            Part::Literal(text) => Some(Cow::Borrowed(text.as_str())),
            Part::Placeholder { choices, .. } => choices.iter().find_map(|field| fields.name(field)),
            Part::EventType => None,
        };
        match self.parts.as_slice() {
            [only] => render(only),
            parts => parts.iter().map(render).collect::<Option<String>>().map(Cow::Owned),
        }
    }

    /// The text in order, filled in from an event. The body is read only if a placeholder needs it.
    pub(crate) fn pieces(&self, payload: &Payload, event_type: &str) -> Result<Vec<Piece<'_>>, MissingValue> {
        let mut paths = self.fields().filter_map(Field::path).peekable();
        let body = paths.peek().is_some().then(|| (Picker::new(paths), json_of(payload)));
        let fields = match &body {
            Some((picker, json)) => Fields::read(picker, &payload.headers, json),
            None => Fields::of_headers(&payload.headers),
        };
        let mut pieces = Vec::with_capacity(self.parts.len());
        for part in &self.parts {
            pieces.push(match part {
                Part::Literal(text) => Piece::Literal(text),
                Part::EventType => Piece::Value(event_type.to_owned()),
                Part::Placeholder { written, choices } => {
                    let value = choices.iter().find_map(|field| fields.text(field));
                    Piece::Value(value.ok_or_else(|| MissingValue(written.clone()))?.into_owned())
                }
            });
        }
        Ok(pieces)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Headers;

    fn render(text: &str) -> Result<String, MissingValue> {
        let payload = Payload {
            headers: Headers::from_pairs([("x-shop", b"acme".as_slice())]),
            body: r#"{"type":"inner","n":9007199254740993,"s":"a\"{n}","nil":null,"list":[1, 2]}"#.into(),
        };
        let show = |piece| match piece {
            Piece::Literal(text) => text.to_owned(),
            Piece::Value(text) => format!("<{text}>"),
        };
        Ok(Template::for_destination(text).pieces(&payload, "push")?.into_iter().map(show).collect())
    }

    #[test]
    fn placeholders_give_the_senders_text_and_are_not_expanded_twice() {
        assert_eq!(render("{type}/{.type}/{header:X-Shop}").unwrap(), "<push>/<inner>/<acme>");
        assert_eq!(
            render("{n} {s} {list} {nil|none|n}").unwrap(),
            r#"<9007199254740993> <a"{n}> <[1, 2]> <9007199254740993>"#
        );
    }

    #[test]
    fn braces_of_scripts_and_json_are_plain_text() {
        for text in ["", "{}", "{ print $1 }", "echo ${HOME}", r#"{"a":{"b":1}}"#, "{a,b}", "}{"] {
            assert_eq!(Template::for_destination(text).as_literal(), Some(text));
        }
        assert_eq!(render(r#"{{n}} {"id":{n}}"#).unwrap(), r#"{n} {"id":<9007199254740993>}"#);
    }

    #[test]
    fn an_absent_or_null_value_is_named() {
        assert_eq!(render("{nil}").unwrap_err().to_string(), "the event has no value for {nil}");
    }

    #[test]
    fn a_source_template_with_a_stray_brace_is_refused() {
        for text in ["{data.id", "data.id}", "{data id}", "{}"] {
            assert!(Template::for_source(text).is_none(), "{text}");
        }
    }
}
