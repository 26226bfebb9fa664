//! NATS JetStream: durable consumers that feed sources, and notices of dead letters.

mod feed;
mod message;
mod notice;

use std::sync::Arc;

use async_nats::{ConnectOptions, Event, jetstream};
use futures_util::future::join_all;
use secrecy::ExposeSecret;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::config::nats::{Login, NatsConfig};
use crate::destination::url::Trust;
use crate::engine::{Engine, Outlet};

/// One connection. It is made when first needed and mends itself, so NATS being down stops nothing else.
pub(crate) struct Bus {
    config: NatsConfig,
    options: ConnectOptions,
    jetstream: OnceCell<jetstream::Context>,
}

impl Bus {
    /// Fails only on what retrying cannot mend, such as a file that cannot be read.
    pub(crate) async fn open(config: &NatsConfig) -> Result<Arc<Self>, String> {
        crate::tls::provider();
        let mut options = ConnectOptions::new()
            .name("trailhook")
            .max_reconnects(None)
            .event_callback(async |event| log(&event));
        if let Some(Login { user, secret }) = &config.login {
            let secret = secret.expose_secret().to_owned();
            options = match user {
                Some(user) => options.user_and_password(user.clone(), secret),
                None => options.token(secret),
            };
        }
        if let Some(path) = &config.credentials_file {
            let unusable = |cause| format!("cannot use `credentials_file` {}: {cause}", path.display());
            options = options.credentials_file(path).await.map_err(unusable)?;
        }
        if let Some(path) = &config.ca_file {
            let tls = Trust::new(Some(path))?.client_config().await.map_err(|error| error.to_string())?;
            options = options.tls_client_config((*tls).clone()).require_tls(true);
        }
        Ok(Arc::new(Self { config: config.clone(), options, jetstream: OnceCell::new() }))
    }

    /// Callers retry the first connection, since the client's own retries do not say why they fail.
    async fn jetstream(&self) -> Result<&jetstream::Context, async_nats::Error> {
        let connect = async || self.options.clone().connect(&self.config.servers).await.map(jetstream::new);
        Ok(self.jetstream.get_or_try_init(connect).await?)
    }

    /// The outlet of dead-letter notices, if they have a subject.
    pub(crate) fn notices(self: &Arc<Self>) -> Option<Outlet> {
        let subject = self.config.dead_letter_subject.clone()?;
        Some(notice::outlet(Arc::clone(self), subject))
    }

    /// Feeds the sources until `stop`.
    pub(crate) async fn feed(self: &Arc<Self>, engine: &Engine, stop: &CancellationToken) {
        // Also if this future is dropped.
        let stop = stop.child_token();
        let _stop_feeds = stop.clone().drop_guard();
        let feeds = self
            .config
            .feeds
            .iter()
            .cloned()
            .map(|feed| tokio::spawn(feed::run(Arc::clone(self), feed, engine.clone(), stop.clone())));
        join_all(feeds).await;
    }
}

fn log(event: &Event) {
    match event {
        Event::Connected => tracing::info!("connected to NATS"),
        Event::Disconnected => tracing::warn!("lost the connection to NATS; reconnecting"),
        Event::ClientError(_) => tracing::debug!("NATS: {event}"),
        Event::ServerError(_) | Event::SlowConsumer(_) => {
            tracing::warn!("NATS: {event}")
        }
        Event::LameDuckMode | Event::Draining | Event::Closed => {}
    }
}
