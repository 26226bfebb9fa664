//! Notices of dead letters. Each is committed with its death, and published like any other delivery.

use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::context::GetStreamByNameErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_trait::async_trait;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Bus;
use crate::config::{self, DestinationConfig, SourceConfig};
use crate::destination::{Attempt, Delivery, Verdict};
use crate::engine::{Death, Outlet, Target, queues};
use crate::event::{Payload, Text};

const LANE: &str = "@notices";
const EVENT_TYPE: &str = "trailhook.dead_letter";
const LONGEST_ERROR: usize = 512;

struct Notices {
    bus: Arc<Bus>,
    subject: String,
    settings: DestinationConfig,
}

pub(super) fn outlet(bus: Arc<Bus>, subject: String) -> Outlet {
    let mut settings = DestinationConfig::new(LANE, config::Target::Handler);
    settings.retries.splice(..0, [1, 2, 5].map(Duration::from_secs));
    Outlet { family: LANE.into(), target: Arc::new(Notices { bus, subject, settings }), probes: true }
}

#[async_trait]
impl Target for Notices {
    fn config(&self) -> &DestinationConfig {
        &self.settings
    }

    fn notice(&self, Death { object, lane, claim, report, at }: &Death<'_>) -> Option<(Text, Payload)> {
        let delivery_id = crate::engine::delivery_id(object, claim.delivery);
        let notice = json!({
            "id": format!("dead_{}", delivery_id.trim_start_matches("dlv_")),
            "type": EVENT_TYPE,
            "died_at": at.to_string(),
            "source": object.source(),
            "account": Some(object.tenant()).filter(|tenant| !tenant.is_empty()),
            "destination": queues::family_of(lane),
            "endpoint_id": queues::member_of(lane),
            "delivery_id": delivery_id,
            "event_id": claim.event.id,
            "event_type": claim.event.event_type,
            "object": object.has_object().then(|| json!({"kind": object.kind(), "id": object.id()})),
            "attempts": claim.attempt,
            "last_status": report.status,
            "last_error": report.detail[..report.detail.floor_char_boundary(LONGEST_ERROR)],
        });
        Some((EVENT_TYPE.into(), Payload { body: notice.to_string().into(), ..Payload::default() }))
    }

    async fn attempt(
        &self,
        delivery: &Delivery,
        _: Option<&SourceConfig>,
        cancel: &CancellationToken,
    ) -> Attempt {
        match cancel
            .run_until_cancelled(tokio::time::timeout(self.settings.timeout, self.publish(delivery)))
            .await
        {
            Some(Ok(Ok(detail))) => Attempt::new(Verdict::Delivered, detail),
            Some(Ok(Err(error))) => Attempt::new(Verdict::UNREACHABLE, crate::cause::chain(&*error)),
            Some(Err(_)) => Attempt::new(Verdict::UNREACHABLE, "NATS did not answer"),
            None => Attempt::new(Verdict::Interrupted, "interrupted"),
        }
    }
}

impl Notices {
    /// Only a stream acknowledges. Waiting for that without one would send subscribers every retry.
    async fn publish(&self, delivery: &Delivery) -> Result<String, async_nats::Error> {
        let (subject, body) = (self.subject.clone(), delivery.body().clone());
        let jetstream = self.bus.jetstream().await?;
        match jetstream.stream_by_subject(&subject).await {
            Ok(stream) => {
                let message = PublishMessage::build().payload(body).message_id(delivery.id());
                jetstream.send_publish(subject, message).await?.await?;
                Ok(format!("stored in the stream {stream}"))
            }
            Err(error) if error.kind() == GetStreamByNameErrorKind::NotFound => {
                let client = jetstream.client();
                client.publish(subject, body).await?;
                client.flush().await?;
                Ok("published; no stream holds the subject, so only those listening have it".into())
            }
            Err(error) => Err(error.into()),
        }
    }
}
