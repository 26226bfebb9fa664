//! Where a sync runs: a URL, a command or a Rust handler.

mod attempt;
mod command;
mod delivery;
mod handler;
mod transform;
pub(crate) mod url;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::attempt::Bounds;
pub(crate) use self::attempt::{Attempt, Verdict};
use self::command::CommandDestination;
pub use self::delivery::Delivery;
pub use self::handler::{Handler, HandlerError};
pub(crate) use self::transform::{Jq, TransformError};
use self::url::UrlDestination;
use crate::config::{Config, ConfigError, DestinationConfig, SourceConfig, Target};
use crate::event::Payload;

/// A destination that is ready for attempts.
pub(crate) struct Destination {
    config: Arc<DestinationConfig>,
    runner: Runner,
    filter: Option<Jq>,
}

enum Runner {
    Url(Box<UrlDestination>),
    Command(CommandDestination),
    Handler(Handler),
}

impl Destination {
    /// Does all the set-up that can fail, and opens no connection.
    pub(crate) fn new(
        config: Arc<DestinationConfig>,
        whole: &Config,
        handler: Option<Handler>,
    ) -> Result<Self, ConfigError> {
        let runner = match (&config.target, handler) {
            (Target::Url(target), None) => UrlDestination::new(target, whole).map(Box::new).map(Runner::Url),
            (Target::Command(target), None) => CommandDestination::new(target, whole).map(Runner::Command),
            (Target::Handler, Some(handler)) => Ok(Runner::Handler(handler)),
            (Target::Handler, None) => Err("it has nowhere to deliver: set `url` or `command`".to_owned()),
            (_, Some(_)) => Err("it has a Rust handler: remove its `url` or `command`".to_owned()),
        }
        .map_err(|cause| config.place.error(format!("destination `{}`: {cause}", config.name)))?;
        let filter = config.transform.as_ref().map(|transform| {
            Jq::compile(&transform.text).map_err(|cause| {
                transform.place.error(format!("the transform of `{}`: {cause}", config.name))
            })
        });
        Ok(Self { runner, filter: filter.transpose()?, config })
    }

    pub(crate) fn config(&self) -> &Arc<DestinationConfig> {
        &self.config
    }

    /// Tries a delivery once, within the destination's timeout. `source` is `None` if it has left the
    /// configuration. Once `cancel` fires, the run is stopped before this returns.
    pub(crate) async fn attempt(
        &self,
        delivery: &Delivery,
        source: Option<&SourceConfig>,
        cancel: &CancellationToken,
    ) -> Attempt {
        let bounds = Bounds { timeout: self.config.timeout, cancel };
        match &self.runner {
            Runner::Url(url) => url.attempt(delivery, source, bounds).await,
            // Boxed, so that its size is not paid by every delivery to a URL.
            Runner::Command(command) => Box::pin(command.attempt(delivery, bounds)).await,
            Runner::Handler(handler) => handler.attempt(delivery, bounds).await,
        }
    }

    /// The payload as the destination's filter leaves it, or `None` if it has no filter. This takes
    /// CPU time in proportion to the body, up to seconds: call it where blocking is allowed.
    pub(crate) fn transform(&self, payload: &Payload) -> Option<Result<Payload, TransformError>> {
        Some(self.filter.as_ref()?.apply(payload))
    }
}

#[cfg(test)]
impl Destination {
    /// The destination `app` of this configuration.
    fn sample(toml: &str) -> (Self, Config) {
        let config = Config::from_toml(toml).unwrap();
        (Self::new(Arc::clone(&config.destinations["app"]), &config, None).unwrap(), config)
    }
}
