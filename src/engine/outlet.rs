//! What the engine delivers to.

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::config::{self, DestinationConfig, SourceConfig};
use crate::destination::{Attempt, Delivery, Destination, TransformError};
use crate::event::{Payload, Text};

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

    /// See [`Destination::attempt`].
    async fn attempt(
        &self,
        delivery: &Delivery,
        source: Option<&SourceConfig>,
        cancel: &CancellationToken,
    ) -> Attempt;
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
