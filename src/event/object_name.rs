//! The name that an object's record is stored under.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::stable_hash;

/// Braces would be read as Redis hash tags.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%').add(b' ').add(b'{').add(b'}');
/// A longer part keeps this many bytes and gains a hash of the whole.
const LONGEST_PART: usize = 512;
/// The kind of an event that is about no object.
const LONE_EVENT: &str = "@event";
/// Ends the kind of a test-mode object. No sender's text can, since its `%` is escaped.
const TEST_MODE: &str = "%test";

/// `id/kind/tenant/source` in visible ASCII. The id leads, so a prefix finds an object by id alone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ObjectName(Arc<str>);

impl ObjectName {
    pub(crate) fn new(source: &str, tenant: &str, kind: &str, id: &str) -> Self {
        // A sender's own kind must not pass for ours.
        let kind = if kind == LONE_EVENT { "@@event" } else { kind };
        Self::join([id, kind, tenant, source])
    }

    /// The name for an event without an object: its own id if it has one, so that a duplicate is seen.
    pub(crate) fn of_lone_event(source: &str, tenant: &str, event_id: Option<&str>) -> Self {
        match event_id {
            Some(id) => Self::join([id, LONE_EVENT, tenant, source]),
            None => Self::join([&format!("th_{:032x}", fastrand::u128(..)), LONE_EVENT, tenant, source]),
        }
    }

    /// The object with the same id, kind and tenant in the sender's test mode, which is another object.
    pub(crate) fn in_test_mode(&self) -> Self {
        let end_of_kind = self.0.match_indices('/').nth(1).map_or(self.0.len(), |(at, _)| at);
        let (start, rest) = self.0.split_at(end_of_kind);
        Self([start, TEST_MODE, rest].concat().into())
    }

    /// A name that [`Self::as_str`] gave.
    pub(crate) fn from_stored(name: &str) -> Self {
        Self(name.into())
    }

    /// What the name of every object with this id starts with.
    pub(crate) fn prefix_for_id(id: &str) -> String {
        let mut prefix = String::new();
        push_part(&mut prefix, id);
        prefix + "/"
    }

    fn join(parts: [&str; 4]) -> Self {
        let mut name = String::with_capacity(96);
        for (index, part) in parts.into_iter().enumerate() {
            if index > 0 {
                name.push('/');
            }
            push_part(&mut name, part);
        }
        Self(name.into())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    fn part(&self, index: usize) -> Cow<'_, str> {
        let name = self.0.as_bytes();
        let mut ends = memchr::memchr_iter(b'/', name).chain([name.len()]);
        let start = index.checked_sub(1).map_or(Some(0), |before| Some(ends.nth(before)? + 1));
        let part = start.zip(ends.next()).map_or("", |(start, end)| &self.0[start..end]);
        if !part.contains('%') {
            return part.into();
        }
        percent_decode_str(part.trim_suffix(TEST_MODE)).decode_utf8_lossy()
    }

    /// The object's id, or the event's own if there is no object.
    pub(crate) fn id(&self) -> Cow<'_, str> {
        self.part(0)
    }

    pub(crate) fn kind(&self) -> Cow<'_, str> {
        self.part(1)
    }

    /// Empty if the source has no tenants.
    pub(crate) fn tenant(&self) -> Cow<'_, str> {
        self.part(2)
    }

    pub(crate) fn source(&self) -> Cow<'_, str> {
        self.part(3)
    }

    pub(crate) fn has_object(&self) -> bool {
        self.kind() != LONE_EVENT
    }
}

fn push_part(name: &mut String, part: &str) {
    let kept = &part[..part.floor_char_boundary(LONGEST_PART)];
    name.extend(utf8_percent_encode(kept, ESCAPED));
    if kept.len() < part.len() {
        let _ = write!(name, "~{:016x}", stable_hash(part.as_bytes()));
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_inside_a_part_do_not_join_two_objects() {
        let name = ObjectName::new("shop", "a/b", "orders", "gid://shopify/Order/1 {é}");
        assert_ne!(ObjectName::new("s", "a/b", "k", "1"), ObjectName::new("s", "b", "k/a", "1"));
        assert_eq!(
            [name.source(), name.tenant(), name.kind(), name.id()],
            ["shop", "a/b", "orders", "gid://shopify/Order/1 {é}"]
        );
        assert!(name.as_str().starts_with(&ObjectName::prefix_for_id("gid://shopify/Order/1 {é}")));
    }

    #[test]
    fn long_ids_stay_distinct_and_bounded() {
        let name = |last: &str| ObjectName::new("s", "", "k", &("x".repeat(100_000) + last));
        assert_ne!(name("a"), name("b"));
        assert!(name("a").as_str().len() < 600);
    }

    #[test]
    fn events_without_any_id_share_nothing() {
        let name = || ObjectName::of_lone_event("s", "", None);
        assert_ne!(name(), name());
        assert!(!name().has_object());
        assert!(ObjectName::new("s", "", LONE_EVENT, "1").has_object());
    }
}
