//! Where a body keeps its JSON, and edits that leave its other bytes alone.

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::percent_decode;

use super::{Path, Picker, raw};
use crate::event::{Headers, Payload};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Tools such as curl label JSON as a form, so the first byte has a say too.
fn is_form(payload: &Payload) -> bool {
    !matches!(without_mark(&payload.body).trim_ascii_start().first(), None | Some(b'{' | b'['))
        && (payload.headers.get("content-type").and_then(|value| value.split(';').next()))
            .is_some_and(|name| name.trim().eq_ignore_ascii_case("application/x-www-form-urlencoded"))
}

fn without_mark(body: &[u8]) -> &[u8] {
    body.trim_prefix(BYTE_ORDER_MARK)
}

/// The offset of a form's `payload` value, and the JSON object that it decodes to.
fn payload_field(form: &[u8]) -> Option<(usize, Vec<u8>)> {
    let encoded = form.split(|&byte| byte == b'&').find_map(|pair| pair.strip_prefix(b"payload="))?;
    let spaced: Vec<u8> = encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    let json: Vec<u8> = percent_decode(&spaced).collect();
    json.trim_ascii_start().starts_with(b"{").then(|| (offset_in(form, encoded), json))
}

/// Where `part`, which is a slice of `whole`, begins.
fn offset_in(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// A payload's JSON: its body, a form's `payload` field, or a form's fields as an object.
pub(crate) fn json_of(payload: &Payload) -> Cow<'_, [u8]> {
    if !is_form(payload) {
        return without_mark(&payload.body).into();
    }
    if let Some((_, json)) = payload_field(&payload.body) {
        return json.into();
    }
    let members: Vec<String> = form_urlencoded::parse(&payload.body)
        .map(|(name, value)| format!("{}:{}", raw::quoted(&name), raw::quoted(&value)))
        .collect();
    format!("{{{}}}", members.join(",")).into_bytes().into()
}

/// One JSON array of these payloads, with the last one's headers. A body that is not JSON is a string.
pub(crate) fn join_batch(payloads: &[Payload]) -> Payload {
    let mut array =
        Vec::with_capacity(payloads.iter().map(|payload| payload.body.len() + 1).sum::<usize>() + 2);
    array.push(b'[');
    for (index, payload) in payloads.iter().enumerate() {
        if index > 0 {
            array.push(b',');
        }
        match raw::whole(&json_of(payload)) {
            Some(json) => array.extend_from_slice(json.as_bytes()),
            None => array.extend_from_slice(raw::quoted(&String::from_utf8_lossy(&payload.body)).as_bytes()),
        }
    }
    array.push(b']');
    let kept = payloads.last().into_iter().flat_map(|last| last.headers.iter());
    let kept = kept.filter(|(name, _)| !name.starts_with("content-"));
    let headers = Headers::from_pairs(kept.chain([("content-type", b"application/json".as_slice())]));
    Payload { headers, body: array.into() }
}

/// For a body that is an array of several events, a payload for each: an array of that one.
pub(crate) fn split_array(payload: &Payload) -> Option<Vec<Payload>> {
    let elements = raw::elements(raw::whole(&payload.body)?).filter(|elements| elements.len() > 1)?;
    let alone = |element| Payload { headers: payload.headers.clone(), body: format!("[{element}]").into() };
    Some(elements.into_iter().map(alone).collect())
}

/// The payload with the JSON text `value` at `path`. `None` if the body has no object to hold it.
pub(crate) fn with_member(payload: &Payload, path: &Path, value: &str) -> Option<Payload> {
    let body = &payload.body;
    let (range, text) = if is_form(payload) {
        let (start, json) = payload_field(body)?;
        let (range, text) = member_edit(&json, path, value)?;
        let from = skip_encoded(body, start, range.start);
        (
            from..skip_encoded(body, from, range.len()),
            form_urlencoded::byte_serialize(text.as_bytes()).collect(),
        )
    } else {
        let json = without_mark(body);
        let (range, text) = member_edit(json, path, value)?;
        let start = offset_in(body, json);
        (start + range.start..start + range.end, text)
    };
    let body = [&body[..range.start], text.as_bytes(), &body[range.end..]].concat();
    Some(Payload { headers: payload.headers.clone(), body: body.into() })
}

/// The bytes of `json` to replace, and the text to put there.
fn member_edit(json: &[u8], path: &Path, value: &str) -> Option<(Range<usize>, String)> {
    let (parent, name) = path.split_last()?;
    let picker = Picker::new([&parent, path]);
    let picked = picker.pick(json)?;
    if let Some(old) = picked.get(path) {
        let start = offset_in(json, old.as_bytes());
        return Some((start..start + old.len(), value.to_owned()));
    }
    let before_brace = picked.get(&parent)?.strip_suffix('}')?.trim_ascii_end();
    let end = offset_in(json, before_brace.as_bytes()) + before_brace.len();
    let comma = if before_brace == "{" { "" } else { "," };
    Some((end..end, format!("{comma}{}:{value}", raw::quoted(name))))
}

/// The offset in a form that lies `count` decoded bytes after `start`.
fn skip_encoded(form: &[u8], start: usize, count: usize) -> usize {
    (0..count).fold(start, |at, _| match form.get(at..at + 3) {
        Some([b'%', high, low]) if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => at + 3,
        _ => at + 1,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labelled_as_form(body: &str) -> Payload {
        let content_type = b"Application/X-WWW-Form-Urlencoded; charset=utf-8".as_slice();
        Payload {
            headers: Headers::from_pairs([("content-type", content_type)]),
            body: body.to_owned().into(),
        }
    }

    fn edited(body: &str, path: &str, value: &str) -> Option<String> {
        let payload = with_member(&labelled_as_form(body), &Path::parse(path).unwrap(), value)?;
        Some(String::from_utf8(payload.body.to_vec()).unwrap())
    }

    #[test]
    fn a_member_is_replaced_or_added_and_no_other_byte_moves() {
        assert_eq!(edited("{ \"a\" : null ,\"b\":1.0}\n", "a", "{}").unwrap(), "{ \"a\" : {} ,\"b\":1.0}\n");
        assert_eq!(edited("{\"d\":{\"x\":1\n }}", "d.a", "2").unwrap(), "{\"d\":{\"x\":1,\"a\":2\n }}");
        assert_eq!(edited("\u{feff}{ }", "a", "2").unwrap(), "\u{feff}{\"a\":2 }");
        assert_eq!(edited(r#"{"d":[]}"#, "d.a", "2"), None);
    }

    #[test]
    fn a_form_keeps_its_own_spelling_around_an_edit() {
        let form = "x=1&payload=%7b%22m%22:%22100%+%c3%a9%22,%22a%22:%5B1%5D%7d&y=%20";
        let expected = "x=1&payload=%7b%22m%22:%22100%+%c3%a9%22,%22a%22:%22%26%2B%22%7d&y=%20";
        assert_eq!(edited(form, "a", "\"&+\"").unwrap(), expected);
    }

    #[test]
    fn a_batch_is_json_whatever_its_bodies_are() {
        let plain = Payload { headers: Headers::default(), body: "not \"json".into() };
        let forms = ["{\"n\": 9007199254740993}\n", "payload=%7B%22a%22%3A+1%7D", "To=%2B1&Body=a+b"];
        let batch = join_batch(&[[plain].as_slice(), &forms.map(labelled_as_form)].concat());
        assert_eq!(batch.body, r#"["not \"json",{"n": 9007199254740993},{"a": 1},{"To":"+1","Body":"a b"}]"#);
        assert_eq!(
            batch.headers.iter().collect::<Vec<_>>(),
            [("content-type", b"application/json".as_slice())]
        );
    }
}
