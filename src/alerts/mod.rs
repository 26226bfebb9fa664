//! Notices to `[alerts] url`. Each is an event of Trailhook's own, so it is stored, signed and retried
//! like any other.
//!
//! Each kind and subject has a document in the store. A node wins the right to send by writing the
//! notice into that document, and then hands it to the engine, where its id makes a repeat a duplicate.
//! So a notice is sent once across nodes, and a crash between the two steps loses nothing.

mod watch;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::watch::watch;
use crate::engine::{Engine, EngineError};
use crate::event::{Arrival, Headers, Identity, ObjectName, Origin, Payload, Text, Timing};
use crate::time::Timestamp;

/// The destination, the source and the documents' collection.
const FAMILY: &str = crate::config::AlertsConfig::FAMILY;

/// Something that an operator should hear of. It leaves the store's reach, so it holds no payload.
pub(crate) struct Alert {
    /// Such as `dead_letters`. The notice's type is `trailhook.alert.{kind}`.
    pub(crate) kind: &'static str,
    /// The name of a destination, a source or a job.
    pub(crate) subject: Text,
    /// One sentence for a person.
    pub(crate) text: String,
    pub(crate) details: Value,
}

/// What is stored for a kind and subject.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    #[serde(skip)]
    version: u64,
    sent: Timestamp,
    /// A counter's value when the last notice was made.
    seen: i64,
    /// The last notice, until the engine is known to have it.
    unsent: Option<Notice>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Notice {
    id: Text,
    event_type: Text,
    body: String,
}

/// Sends a notice durably, unless alerts are off or one of its kind and subject went within `every`.
/// Gives whether it did.
pub(crate) async fn raise(engine: &Engine, alert: Alert) -> Result<bool, EngineError> {
    let name = document_name(alert.kind, &alert.subject);
    let documents = engine.store().documents(FAMILY, &name).await?;
    let memory =
        documents.iter().find(|document| document.name == name).map(Memory::from).unwrap_or_default();
    send(engine, &alert, &memory, memory.seen).await
}

fn document_name(kind: &str, subject: &str) -> String {
    format!("{kind}:{subject}")
}

impl From<&crate::store::Document> for Memory {
    fn from(document: &crate::store::Document) -> Self {
        Self { version: document.version, ..serde_json::from_slice(&document.value).unwrap_or_default() }
    }
}

impl Memory {
    /// Gives the new version, or `None` if another node wrote first.
    async fn store(&self, engine: &Engine, name: &str) -> Result<Option<u64>, EngineError> {
        let value = json!(self).to_string();
        Ok(engine.store().write_document(FAMILY, name, self.version, Some(value.as_bytes())).await?)
    }

    fn allows_another(&self, now: Timestamp, every: Duration) -> bool {
        // After the clock has gone back, waiting for it would silence alerts.
        self.unsent.is_none() && now.since(self.sent).max(self.sent.since(now)) >= every
    }

    /// Safe to repeat, on any node.
    async fn hand_over(&self, engine: &Engine, name: &str) -> Result<(), EngineError> {
        let Some(Notice { id, event_type, body }) = self.unsent.clone() else { return Ok(()) };
        let headers = Headers::from_pairs([("content-type", &b"application/json"[..])]);
        let arrival = Arrival {
            object: ObjectName::new(FAMILY, "", "alert", name),
            identity: Identity { id: Some(id), event_type, origin: Origin::Trailhook, ..Identity::default() },
            timing: Timing::AT_ONCE,
            destinations: vec![FAMILY.into()],
            payload: Payload { headers, body: body.into() },
        };
        engine.accept(arrival).await?;
        Self { unsent: None, ..*self }.store(engine, name).await.map(drop)
    }
}

/// Sends a notice if `memory` is still what is stored, and remembers `seen` with it.
async fn send(engine: &Engine, alert: &Alert, memory: &Memory, seen: i64) -> Result<bool, EngineError> {
    let now = engine.store().now();
    if !engine.config().alerts.as_ref().is_some_and(|alerts| memory.allows_another(now, alerts.every)) {
        return Ok(false);
    }
    let (id, event_type) =
        (format!("alert_{:032x}", fastrand::u128(..)), format!("trailhook.alert.{}", alert.kind));
    let body = json!({
        "id": id,
        "type": event_type,
        "created": now.to_string(),
        "subject": alert.subject,
        "text": alert.text,
        "details": alert.details,
    });
    let notice = Notice { id: id.into(), event_type: event_type.into(), body: body.to_string() };
    let name = document_name(alert.kind, &alert.subject);
    let next = Memory { version: memory.version, sent: now, seen, unsent: Some(notice) };
    let Some(version) = next.store(engine, &name).await? else { return Ok(false) };
    tracing::warn!(kind = alert.kind, "alert: {}", alert.text);
    Memory { version, ..next }.hand_over(engine, &name).await.map(|()| true)
}
