//! An event's bytes as they arrived.

use bytes::Bytes;

/// A body and the sender's headers that travel with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Payload {
    pub(crate) headers: Headers,
    pub(crate) body: Bytes,
}

/// The sender's headers that are kept with an event. They never hold a signature or a credential.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Headers(Bytes);

impl Headers {
    /// Names must be lower case, and neither names nor values may hold a line feed, as HTTP ensures.
    pub(crate) fn from_pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Self {
        let mut lines = Vec::new();
        for (name, value) in pairs {
            lines.reserve(name.len() + value.len() + 2);
            lines.extend_from_slice(name.as_bytes());
            lines.push(b':');
            lines.extend_from_slice(value);
            lines.push(b'\n');
        }
        Self(lines.into())
    }

    /// Headers from the bytes that [`Self::as_stored`] gave.
    pub(crate) fn from_stored(lines: Bytes) -> Self {
        Self(lines)
    }

    pub(crate) fn as_stored(&self) -> &[u8] {
        &self.0
    }

    /// Each header's lower-case name and its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.split(|&byte| byte == b'\n').filter_map(|line| {
            let colon = memchr::memchr(b':', line)?;
            Some((str::from_utf8(&line[..colon]).ok()?, &line[colon + 1..]))
        })
    }

    /// The first header with this name, in any letter case, if its value is text.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.iter().find(|(candidate, _)| candidate.eq_ignore_ascii_case(name))?;
        str::from_utf8(value).ok()
    }
}
