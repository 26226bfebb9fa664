//! One sync, as a destination sees it.

use core::fmt::NumBuffer;
use std::borrow::Cow;

use bytes::Bytes;
use http::HeaderName;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::de::DeserializeOwned;

use crate::event::{Headers, ObjectName, Origin, Payload, Text};
use crate::json::json_of;

/// Everything outside visible ASCII, and the escape character itself.
const NOT_VISIBLE: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
const NOT_IN_A_LIST: &AsciiSet = &NOT_VISIBLE.add(b',');
/// Servers refuse long headers, so a longer type is cut here.
const LONGEST_TYPE: usize = 512;

const DELIVERY_ID: HeaderName = HeaderName::from_static("trailhook-delivery-id");
const EVENT: HeaderName = HeaderName::from_static("trailhook-event");
const KEY: HeaderName = HeaderName::from_static("trailhook-key");
const SEQUENCE: HeaderName = HeaderName::from_static("trailhook-sequence");
const ATTEMPT: HeaderName = HeaderName::from_static("trailhook-attempt");
const COLLAPSED: HeaderName = HeaderName::from_static("trailhook-collapsed");
const EVENTS: HeaderName = HeaderName::from_static("trailhook-events");
const LATE: HeaderName = HeaderName::from_static("trailhook-late");
const ORIGIN: HeaderName = HeaderName::from_static("trailhook-origin");

/// One sync of one key to one destination.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub(crate) id: Text,
    pub(crate) object: ObjectName,
    pub(crate) destination: Text,
    pub(crate) event_type: Text,
    pub(crate) event_id: Option<Text>,
    /// With `collapse = "object"` or `"batch"`, the types seen in the burst. Otherwise empty.
    pub(crate) event_types: Vec<Text>,
    pub(crate) sequence: u64,
    pub(crate) attempt: u32,
    pub(crate) collapsed: u32,
    pub(crate) late: bool,
    pub(crate) origin: Origin,
    /// Ready to send: old values merged, batched and transformed.
    pub(crate) payload: Payload,
}

impl Delivery {
    /// The same on every attempt of this delivery, so it serves as an idempotency key.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The name of the source that the event came in on.
    pub fn source(&self) -> Cow<'_, str> {
        self.object.source()
    }

    /// The name of the destination that this delivery is for.
    pub fn destination(&self) -> &str {
        &self.destination
    }

    /// The event's type, such as `customer.updated`.
    pub fn event_type(&self) -> &str {
        &self.event_type
    }

    /// With `collapse = "object"` or `"batch"`, the types seen in the burst. Otherwise empty.
    pub fn event_types(&self) -> impl Iterator<Item = &str> {
        self.event_types.iter().map(Text::as_str)
    }

    /// The sender's id for the event, if it gave one.
    pub fn event_id(&self) -> Option<&str> {
        self.event_id.as_deref()
    }

    /// `type:object-id`, or `None` for an event that is about no object.
    pub fn key(&self) -> Option<String> {
        self.object_id().map(|id| format!("{}:{id}", self.event_type))
    }

    /// The id of the object that the event is about, with every digit of a numeric id.
    pub fn object_id(&self) -> Option<Cow<'_, str>> {
        self.object.has_object().then(|| self.object.id())
    }

    /// The object's kind, such as `subscription` or `orders`.
    pub fn object_kind(&self) -> Option<Cow<'_, str>> {
        self.object.has_object().then(|| self.object.kind())
    }

    /// The account, shop or repository that the event belongs to, if the source has tenants.
    pub fn tenant(&self) -> Option<Cow<'_, str>> {
        Some(self.object.tenant()).filter(|tenant| !tenant.is_empty())
    }

    /// Rises with every run for the object. Store it with a write, and refuse writes with a lower one.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// Which attempt this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// How many events this delivery stands for.
    pub fn collapsed(&self) -> u32 {
        self.collapsed
    }

    /// Whether a newer event about the object has already been delivered.
    pub fn is_late(&self) -> bool {
        self.late
    }

    /// How the event came to be here.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The sender's headers, without its signature.
    pub fn headers(&self) -> &Headers {
        &self.payload.headers
    }

    /// The bytes that a URL would be sent.
    pub fn body(&self) -> &Bytes {
        &self.payload.body
    }

    /// Parses the event. A form is read as the JSON in its `payload` field, or else as its fields.
    pub fn json<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&json_of(&self.payload))
    }

    /// Calls `put` with each `Trailhook-*` header: its name, and its value in visible ASCII.
    pub(super) fn describe(&self, mut put: impl FnMut(HeaderName, &str)) {
        let event_type = encode_type(&self.event_type, NOT_VISIBLE);
        put(DELIVERY_ID, &Cow::from(utf8_percent_encode(&self.id, NOT_VISIBLE)));
        put(EVENT, &event_type);
        if let Some(id) = self.object_id() {
            put(KEY, &[&event_type, ":", &Cow::from(utf8_percent_encode(&id, NOT_VISIBLE))].concat());
        }
        put(SEQUENCE, self.sequence.format_into(&mut NumBuffer::new()));
        put(ATTEMPT, self.attempt.format_into(&mut NumBuffer::new()));
        put(COLLAPSED, self.collapsed.format_into(&mut NumBuffer::new()));
        if !self.event_types.is_empty() {
            let types: Vec<_> = self.event_types().map(|each| encode_type(each, NOT_IN_A_LIST)).collect();
            put(EVENTS, &types.join(","));
        }
        if self.late {
            put(LATE, "true");
        }
        if self.origin != Origin::Sender {
            put(ORIGIN, self.origin.as_str());
        }
    }
}

fn encode_type<'a>(event_type: &'a str, escaped: &'static AsciiSet) -> Cow<'a, str> {
    utf8_percent_encode(&event_type[..event_type.floor_char_boundary(LONGEST_TYPE)], escaped).into()
}

#[cfg(test)]
impl Delivery {
    /// The first attempt for a `user.updated` event about user 42.
    pub(crate) fn sample(body: impl Into<Bytes>) -> Self {
        Self {
            id: "dlv_1".into(),
            object: ObjectName::new("app", "", "user", "42"),
            destination: "app".into(),
            event_type: "user.updated".into(),
            event_id: None,
            event_types: Vec::new(),
            sequence: 7,
            attempt: 1,
            collapsed: 1,
            late: false,
            origin: Origin::Sender,
            payload: Payload { headers: Headers::default(), body: body.into() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(delivery: &Delivery) -> Vec<String> {
        let mut lines = Vec::new();
        delivery
            .describe(|name, value| lines.push(format!("{}: {value}", &name.as_str()["trailhook-".len()..])));
        lines
    }

    #[test]
    fn a_senders_text_cannot_leave_its_header() {
        let delivery = Delivery {
            object: ObjectName::new("app", "", "user", "é 1%"),
            event_type: "a\r\nX: y".into(),
            event_types: vec!["a,b".into(), "c".into()],
            late: true,
            origin: Origin::Replay,
            ..Delivery::sample("{}")
        };
        assert_eq!(
            described(&delivery),
            [
                "delivery-id: dlv_1",
                "event: a%0D%0AX:%20y",
                "key: a%0D%0AX:%20y:%C3%A9%201%25",
                "sequence: 7",
                "attempt: 1",
                "collapsed: 1",
                "events: a%2Cb,c",
                "late: true",
                "origin: replay"
            ]
        );
    }

    #[test]
    fn an_event_without_an_object_has_no_key() {
        let object = ObjectName::of_lone_event("app", "", Some("evt_1"));
        let delivery = Delivery { object, ..Delivery::sample("{}") };
        assert_eq!((delivery.key(), delivery.object_id()), (None, None));
        assert!(!described(&delivery).iter().any(|line| line.starts_with("key")));
    }
}
