//! One level of JSON text at a time. Every argument here is a valid JSON value with no space around it.

use std::borrow::Cow;
use std::fmt;

use foldhash::HashSet;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A string's content, or any other value as it was written.
pub(super) fn text(raw: &str) -> Cow<'_, str> {
    let Some(content) = raw.strip_circumfix('"', '"') else {
        return raw.into();
    };
    if !content.contains('\\') {
        return content.into();
    }
    // Half a surrogate pair has no UTF-8 form. Its escape keeps such strings distinct.
    serde_json::from_str::<String>(raw).map_or(content.into(), Cow::Owned)
}

/// An object's names, still quoted, and values. Of two members with one name, the last counts.
pub(super) fn members(raw: &str) -> Option<Vec<(&str, &str)>> {
    struct Members;

    impl<'de> Visitor<'de> for Members {
        type Value = Vec<(&'de str, &'de str)>;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = Vec::new();
            while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                members.push((name.get(), value.get()));
            }
            let mut later = HashSet::default();
            members.reverse();
            members.retain(|(name, _)| later.insert(text(name)));
            members.reverse();
            Ok(members)
        }
    }

    raw.starts_with('{').then(|| serde_json::Deserializer::from_str(raw).deserialize_map(Members).ok())?
}

pub(super) fn elements(raw: &str) -> Option<Vec<&str>> {
    let elements: Vec<&RawValue> = raw.starts_with('[').then(|| serde_json::from_str(raw).ok())??;
    Some(elements.into_iter().map(RawValue::get).collect())
}

/// The one value in `json`, if it is valid.
pub(super) fn whole(json: &[u8]) -> Option<&str> {
    serde_json::from_slice::<&RawValue>(json).ok().map(RawValue::get)
}

pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
