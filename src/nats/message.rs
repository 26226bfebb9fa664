//! From a JetStream message to its events. Whatever its bytes are, it holds at least one.

use std::sync::LazyLock;

use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::Message;
use http::{HeaderMap, HeaderName, HeaderValue};
use smol_str::format_smolstr;

use crate::config::{Config, SourceConfig};
use crate::event::{Arrival, ObjectName, Payload, Text, Tie};
use crate::json::{Field, Fields, Picker};
use crate::route;
use crate::time::Timestamp;

/// Templates and filters can name this header, as they name any that was published.
const SUBJECT: HeaderName = HeaderName::from_static("nats-subject");

pub(super) fn events(config: &Config, source: &SourceConfig, message: &Message) -> Vec<Arrival> {
    let payload =
        Payload { headers: route::kept_headers(source, &headers(message)), body: message.payload.clone() };
    let parts = route::split(source, &payload);
    let is_whole = parts.is_none();
    let info = message.info().ok();
    let place =
        info.and_then(|info| Some((i64::try_from(info.published.unix_timestamp_nanos()).ok()?, info)));
    let event = |(index, payload): (usize, Payload)| {
        let mut event = route::identify(config, source, payload);
        if event.identity.id.is_none() {
            let published_id = || Some(Text::from(message.headers.as_ref()?.get(NATS_MESSAGE_ID)?.as_str()));
            let given = is_whole.then(|| envelope_id(&event.payload).or_else(published_id)).flatten();
            // The time sets a stream apart from an earlier one of the same name.
            let by_place = || {
                let (nanos, info) = place.as_ref()?;
                Some(format_smolstr!("{}-{}-{index}-{nanos:x}", info.stream, info.stream_sequence))
            };
            mark_duplicates_by(&mut event, given.filter(|id| !id.is_empty()).or_else(by_place));
        }
        // A message that comes again arrives after newer ones, so arrival must not order events.
        if let Some((nanos, _)) = place {
            let identity = &mut event.identity;
            identity.time.get_or_insert(Timestamp::from_micros(nanos / 1_000));
            if identity.tie == Tie::None {
                identity.tie = Tie::Rank(nanos);
            }
        }
        event
    };
    parts.unwrap_or_else(|| vec![payload]).into_iter().enumerate().map(event).collect()
}

fn headers(message: &Message) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(http::header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let published = message.headers.iter().flat_map(|headers| headers.iter());
    let published = published.filter_map(|(name, values)| {
        Some((HeaderName::try_from(AsRef::<str>::as_ref(name)).ok()?, values.first()?.as_str()))
    });
    for (name, value) in published.chain([(SUBJECT, message.subject.as_str())]) {
        if let Ok(value) = HeaderValue::from_str(value) {
            let _ = headers.try_insert(name, value);
        }
    }
    headers
}

/// The `id` of a body that has `type` and `data` too. In any other, it may well be the id of a resource.
fn envelope_id(payload: &Payload) -> Option<Text> {
    static ENVELOPE: LazyLock<([Field; 3], Picker)> = LazyLock::new(|| {
        let fields = ["id", "type", "data"].map(|name| Field::parse(name).expect("these are paths"));
        let picker = Picker::new(fields.iter().filter_map(Field::path));
        (fields, picker)
    });
    let ([id, event_type, data], picker) = &*ENVELOPE;
    let json = crate::json::json_of(payload);
    let fields = Fields::read(picker, &payload.headers, &json);
    fields.name(event_type).and(fields.text(data)).and(fields.name(id)).map(Text::from)
}

fn mark_duplicates_by(event: &mut Arrival, id: Option<Text>) {
    if !event.object.has_object() {
        event.object =
            ObjectName::of_lone_event(&event.object.source(), &event.object.tenant(), id.as_deref());
    }
    event.identity.id = id;
}
