//! Posting a delivery to the endpoint whose lane it is in.

use std::sync::Arc;

use async_trait::async_trait;
use http::HeaderMap;
use tokio_util::sync::CancellationToken;

use super::account::{Endpoint, readings};
use super::directory::Directory;
use super::guard::Guard;
use crate::config::{ConfigError, DestinationConfig, EndpointsConfig, SourceConfig};
use crate::destination::url::{Address, Bounds, Post, Poster};
use crate::destination::{Attempt, Delivery, Verdict};
use crate::engine::{Members, Outlet, Target, queues};
use crate::event::{Headers, Origin, Payload};
use crate::provider::Scheme;
use crate::secrets::Redactor;

struct Dispatcher {
    settings: DestinationConfig,
    directory: Arc<Directory>,
    poster: Poster,
}

/// The one outlet of all managed endpoints.
pub(crate) fn outlet(config: &EndpointsConfig, directory: Arc<Directory>) -> Result<Outlet, ConfigError> {
    let dispatcher = Dispatcher { settings: config.delivery.clone(), directory, poster: poster(config)? };
    Ok(Outlet { family: EndpointsConfig::FAMILY.into(), target: Arc::new(dispatcher), probes: false })
}

/// A poster behind the address guard. It opens no connection yet.
pub(crate) fn poster(config: &EndpointsConfig) -> Result<Poster, ConfigError> {
    Poster::new(config.ca_file.as_deref(), Some(Arc::new(Guard::new(&config.allow_networks))))
        .map_err(|cause| config.delivery.place.error(format!("`endpoints`: {cause}")))
}

#[async_trait]
impl Target for Dispatcher {
    fn config(&self) -> &DestinationConfig {
        &self.settings
    }

    fn members(&self) -> Option<Arc<dyn Members>> {
        Some(self.directory.clone())
    }

    async fn attempt(
        &self,
        delivery: &Delivery,
        _: Option<&SourceConfig>,
        cancel: &CancellationToken,
    ) -> Attempt {
        match cancel.run_until_cancelled(self.directory.make_current()).await {
            Some(Ok(())) => {}
            Some(Err(error)) => {
                let retry_after = std::time::Duration::from_secs(1);
                return Attempt::new(Verdict::Throttled { retry_after }, format!("load: {error}"));
            }
            None => return Attempt::new(Verdict::Interrupted, "interrupted"),
        }
        // It is looked for under the event's own account, so that nothing can send it to another's.
        let listed = self.directory.account(&delivery.object.tenant());
        let id = queues::member_of(&delivery.destination);
        let attempt = match listed.account.endpoints.iter().find(|endpoint| Some(&*endpoint.id) == id) {
            None => return Attempt::new(Verdict::Withdrawn, "the endpoint has been deleted"),
            Some(endpoint) if !endpoint.active => {
                return Attempt::new(Verdict::Withdrawn, "the endpoint is disabled");
            }
            Some(endpoint) => self.post(endpoint, delivery, cancel).await,
        };
        match attempt.verdict {
            Verdict::Delivered | Verdict::Interrupted => attempt,
            // Whoever sends a test event is watching, and wants neither retries nor a dead letter.
            _ if delivery.origin == Origin::Trailhook => Attempt { verdict: Verdict::Withdrawn, ..attempt },
            _ => attempt,
        }
    }
}

impl Dispatcher {
    async fn post(&self, endpoint: &Endpoint, delivery: &Delivery, cancel: &CancellationToken) -> Attempt {
        let address = match Address::parse(&endpoint.url) {
            Ok(address) => address,
            Err(cause) => return Attempt::new(Verdict::GiveUp, cause),
        };
        let delivery = &Delivery { payload: for_customers(&delivery.payload), ..delivery.clone() };
        let now = self.directory.store.now();
        let keys: Vec<_> = endpoint.secrets(now).flat_map(readings).collect();
        let signature = Scheme::standard().sign(&keys, &address.message(delivery));
        let (headers, redactor) = (&HeaderMap::new(), &Redactor::new(keys));
        let post = Post { address: &address, delivery, signature, headers, redactor };
        self.poster.send(&post, Bounds { timeout: self.settings.timeout, cancel }).await
    }
}

/// The sender's headers are the operator's business. Only those that say how to read the body go on.
fn for_customers(payload: &Payload) -> Payload {
    let header = |name| Some((name, payload.headers.get(name)?.as_bytes()));
    let content_type = header("content-type").unwrap_or(("content-type", b"application/json"));
    let headers = Headers::from_pairs([content_type].into_iter().chain(header("content-encoding")));
    Payload { headers, body: payload.body.clone() }
}
