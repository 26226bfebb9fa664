//! The library's front door. The binary is built on it too.

mod extensions;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::extensions::Extensions;
use crate::config::{Config, ConfigError};
use crate::destination::{Destination, Handler};
use crate::engine::{Engine, Outlet};
use crate::ingest::{self, Intake};
use crate::reconcile::schedule::Jobs;
use crate::store::{self, StoreError};

/// Why Trailhook could not start, or could not take a new configuration.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration cannot be run.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The store cannot be used.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A reload changed a setting that is fixed while the process runs.
    #[error("`{0}` cannot change in a reload: restart instead")]
    NeedsRestart(&'static str),
}

type Handlers = BTreeMap<String, Handler>;

/// Names the Rust handlers, before the store is opened.
#[must_use]
pub struct Builder {
    config: Config,
    handlers: Handlers,
}

/// A running receiver: a router that takes events, and workers that deliver them. Clones share it.
///
/// ```
/// use trailhook::{CancellationToken, Config, Delivery, HandlerError, Trailhook};
///
/// async fn sync(delivery: Delivery) -> Result<(), HandlerError> {
///     println!("{:?} stands for {} events", delivery.key(), delivery.collapsed());
///     Ok(())
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let store = folder.path();
/// let config = Config::from_toml(&format!(
///     "store = {store:?}
///      sources.stripe = {{ provider = 'stripe', secret = 'whsec_example' }}"
/// ))?;
/// let trailhook = Trailhook::builder(config).handler("sync", sync).build().await?;
///
/// // Stripe posts to /webhooks/hooks/stripe.
/// let app = axum::Router::new().nest("/webhooks", trailhook.router());
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
///
/// let stop = CancellationToken::new();
/// # stop.cancel();
/// let server = axum::serve(listener, app).with_graceful_shutdown(stop.clone().cancelled_owned());
/// let (served, ()) = tokio::join!(server, trailhook.run(stop));
/// # Ok(served?)
/// # }
/// ```
#[derive(Clone)]
pub struct Trailhook {
    engine: Engine,
    jobs: Jobs,
    intake: Arc<Intake>,
    handlers: Arc<Handlers>,
    extensions: Arc<Extensions>,
}

impl Builder {
    /// Delivers to Rust code. A `[destinations.NAME]` table with neither `url` nor `command` gives it
    /// filters, retries and limits. Without one it gets every event, under the defaults.
    pub fn handler(mut self, name: impl Into<String>, handler: impl Into<Handler>) -> Self {
        self.handlers.insert(name.into(), handler.into());
        self
    }

    /// Opens the store. Events are taken from then on, and delivered while [`Trailhook::run`] runs.
    pub async fn build(self) -> Result<Trailhook, Error> {
        let (config, mut outlets) = resolve(self.config, &self.handlers)?;
        let store = store::open(&config.store).await?;
        let extensions = Arc::new(Extensions::open(&config, &store).await?);
        extensions.add_outlets(&config, &mut outlets)?;
        let engine = Engine::start(store, config, outlets)?;
        let intake = Arc::new(Intake::new(engine.clone()));
        Ok(Trailhook {
            jobs: Jobs::new(engine.clone()),
            engine,
            intake,
            extensions,
            handlers: Arc::new(self.handlers),
        })
    }
}

impl Trailhook {
    /// Starts from a configuration.
    pub fn builder(config: Config) -> Builder {
        Builder { config, handlers: Handlers::new() }
    }

    /// `/hooks/{source}`, `/healthz` and `/readyz`, to nest in an axum app or to serve alone.
    ///
    /// It keeps `max_body`, `body_timeout` and `max_buffered`. Limits on connections and headers are
    /// left to the server that runs it.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> axum::Router<S> {
        ingest::router(Arc::clone(&self.intake))
    }

    /// Delivers events as they come due. Once `stop` is cancelled, it lets runs finish for as long as
    /// `drain` allows, and returns. Whatever is left stays stored for the next start.
    pub async fn run(&self, stop: CancellationToken) {
        // If the workers fail, everything ends, so that the caller hears of it.
        let stop = stop.child_token();
        let workers = async {
            self.engine.run(stop.clone()).await;
            stop.cancel();
        };
        tokio::join!(
            workers,
            self.jobs.run(&stop),
            self.extensions.run(&self.engine, &stop),
            stop.run_until_cancelled(crate::alerts::watch(&self.engine))
        );
    }

    /// Puts another configuration in force without dropping a request. On an error, nothing changes.
    pub fn reload(&self, config: Config) -> Result<(), Error> {
        if config.store != self.engine.config().store {
            return Err(Error::NeedsRestart("store` or `durability"));
        }
        if config.nats != self.engine.config().nats {
            return Err(Error::NeedsRestart("nats"));
        }
        let (config, mut outlets) = resolve(config, &self.handlers)?;
        self.extensions.add_outlets(&config, &mut outlets)?;
        self.engine.reload(config, outlets);
        Ok(())
    }

    #[cfg(feature = "cli")]
    pub(crate) fn intake(&self) -> Arc<Intake> {
        Arc::clone(&self.intake)
    }

    #[cfg(feature = "admin")]
    pub(crate) fn endpoints(&self) -> crate::endpoints::manage::Manager<'_> {
        crate::endpoints::manage::Manager::new(&self.engine, &self.extensions.directory)
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    #[cfg(feature = "admin")]
    pub(crate) fn jobs(&self) -> &Jobs {
        &self.jobs
    }
}

fn resolve(mut config: Config, handlers: &Handlers) -> Result<(Arc<Config>, Vec<Outlet>), ConfigError> {
    handlers.keys().try_for_each(|name| config.add_handler_destination(name))?;
    config.require_destination()?;
    let outlet = |settings: &Arc<crate::config::DestinationConfig>| {
        Destination::new(Arc::clone(settings), &config, handlers.get(settings.name.as_str()).cloned())
            .map(Outlet::from)
    };
    let alerts = config.alerts.iter().map(|alerts| &alerts.destination);
    let outlets = config.destinations.values().chain(alerts).map(outlet).collect::<Result<_, _>>()?;
    Ok((Arc::new(config), outlets))
}
