//! What the engine delivers to.

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::EngineError;
use crate::config::{self, DestinationConfig, SourceConfig};
use crate::debounce::{Claim, Report};
use crate::destination::{Attempt, Delivery, Destination, TransformError};
use crate::event::{ObjectName, Payload, Text};
use crate::time::Timestamp;

/// Runs the deliveries of one family of lanes. Work for a family with no outlet is held.
pub(crate) struct Outlet {
    pub(crate) family: Text,
    pub(crate) target: Arc<dyn Target>,
    /// Whether it is one server, which is only probed while it is down as a whole.
    pub(crate) probes: bool,
}

#[async_trait]
pub(crate) trait Target: Send + Sync {
    /// Its retries and limits.
    fn config(&self) -> &DestinationConfig;

    /// See [`Destination::transform`]. Called only if the settings have a transform.
    fn transform(&self, _payload: &Payload) -> Option<Result<Payload, TransformError>> {
        None
    }

    /// Its lanes, if it has many.
    fn members(&self) -> Option<Arc<dyn Members>> {
        None
    }

    /// The type and payload of a message about a dead letter, if it takes those. The message is queued for
    /// it in the commit that records the death.
    fn notice(&self, _death: &Death<'_>) -> Option<(Text, Payload)> {
        None
    }

    /// See [`Destination::attempt`].
    async fn attempt(
        &self,
        delivery: &Delivery,
        source: Option<&SourceConfig>,
        cancel: &CancellationToken,
    ) -> Attempt;
}

/// A family's lanes, which come and go while the process runs.
#[async_trait]
pub(crate) trait Members: Send + Sync {
    /// Whether it is sure to know of every lane that anyone has been told exists.
    fn is_current(&self) -> bool;

    /// Learns of every change that was made before this call.
    async fn catch_up(&self) -> Result<(), EngineError>;

    /// Adds the lanes that take an event.
    fn add_takers(&self, object: &ObjectName, event_type: &str, lanes: &mut Vec<Text>);
}

/// A delivery whose last attempt has failed.
#[cfg_attr(not(feature = "nats"), expect(dead_code))]
pub(crate) struct Death<'a> {
    pub(crate) object: &'a ObjectName,
    pub(crate) lane: &'a str,
    pub(crate) claim: &'a Claim,
    pub(crate) report: &'a Report,
    pub(crate) at: Timestamp,
}

impl From<Destination> for Outlet {
    fn from(destination: Destination) -> Self {
        let config = Destination::config(&destination);
        let (family, probes) = (config.name.clone(), matches!(config.target, config::Target::Url(_)));
        Self { family, target: Arc::new(destination), probes }
    }
}

#[async_trait]
impl Target for Destination {
    fn config(&self) -> &DestinationConfig {
        Destination::config(self)
    }

    fn transform(&self, payload: &Payload) -> Option<Result<Payload, TransformError>> {
        Destination::transform(self, payload)
    }

    async fn attempt(
        &self,
        delivery: &Delivery,
        source: Option<&SourceConfig>,
        cancel: &CancellationToken,
    ) -> Attempt {
        Destination::attempt(self, delivery, source, cancel).await
    }
}
