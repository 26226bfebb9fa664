//! From one request to its answer. A 2xx for an event is given only after the engine's commit.

use std::fmt::Display;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::try_join_all;
use http::header::{ALLOW, CONNECTION, CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Body;
use tokio::sync::{Mutex, Semaphore};

use super::body::Reader;
use super::buffers::Buffers;
use super::peer::{Peer, Stage};
use super::refusal::{LogLimit, Refusal};
use crate::config::{Config, SourceConfig};
use crate::engine::Engine;
use crate::event::{Arrival, Text};
use crate::route::{self, Admitted};
use crate::time::Timestamp;

/// A larger body is verified on another thread, so that it holds up no other request.
const LARGEST_INLINE: usize = 256 * 1024;
/// Anyone may ask for `/readyz`, so the store is checked no more often than this.
const READINESS_LASTS: Duration = Duration::from_millis(100);
const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub(super) type Reply = Response<Full<Bytes>>;

pub(crate) struct Intake {
    pub(super) engine: Engine,
    buffers: Buffers,
    hashing: Arc<Semaphore>,
    log_limit: LogLimit,
    readiness: Mutex<Option<(Instant, bool)>>,
}

impl Intake {
    pub(crate) fn new(engine: Engine) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let hashing = Arc::new(Semaphore::new(cores));
        Self {
            engine,
            buffers: Buffers::default(),
            hashing,
            log_limit: LogLimit::default(),
            readiness: Mutex::default(),
        }
    }

    pub(super) async fn answer<B: Body<Data = Bytes> + Unpin>(
        &self,
        request: Request<B>,
        peer: &Peer,
    ) -> Reply {
        let (head, body) = request.into_parts();
        let Some(name) = head.uri.path().strip_prefix("/hooks/") else { return self.probe(head).await };
        let name = name.trim_suffix('/');
        let config = self.engine.config();
        let Some(source) = config.sources.get(name) else {
            let refusal = Refusal::UnknownSource(name.chars().take(64).collect());
            return self.refuse(&Text::default(), &refusal, head);
        };
        let stored = async {
            let (admitted, length) = self.verify(&config, source, &head, body, peer).await?;
            match admitted {
                Admitted::Handshake { content_type, body } => Ok(Some((content_type, body))),
                Admitted::Events(events) => {
                    let _held = self.buffers.hold(length, config.limits.max_buffered)?;
                    peer.enter(Stage::Storing);
                    self.store(events).await.map(|()| None)
                }
            }
        };
        match stored.await {
            Ok(None) => reply(head.headers, source.accepted_status, r#"{"status":"queued"}"#),
            Ok(Some((content_type, body))) => {
                let mut reply = reply(head.headers, StatusCode::OK, body);
                reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
                // A handshake may echo the caller's text.
                reply.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
                reply
            }
            Err(refusal) => self.refuse(&source.name, &refusal, head),
        }
    }

    async fn probe(&self, head: Parts) -> Reply {
        let (status, body) = match head.uri.path() {
            "/healthz" => (StatusCode::OK, r#"{"status":"ok"}"#),
            "/readyz" if Box::pin(self.is_ready()).await => (StatusCode::OK, r#"{"status":"ready"}"#),
            "/readyz" => (StatusCode::SERVICE_UNAVAILABLE, r#"{"error":"not ready"}"#),
            _ => (StatusCode::NOT_FOUND, r#"{"error":"not found; webhooks go to /hooks/{source}"}"#),
        };
        reply(head.headers, status, body)
    }

    async fn is_ready(&self) -> bool {
        let mut last = self.readiness.lock().await;
        match *last {
            Some((checked, ready)) if checked.elapsed() < READINESS_LASTS => ready,
            _ => {
                let ready = self.engine.is_ready().await;
                *last = Some((Instant::now(), ready));
                ready
            }
        }
    }

    /// Also gives the body's length.
    async fn verify<B: Body<Data = Bytes> + Unpin>(
        &self,
        config: &Arc<Config>,
        source: &Arc<SourceConfig>,
        head: &Parts,
        body: B,
        peer: &Peer,
    ) -> Result<(Admitted, usize), Refusal> {
        let mut reader = Reader::new(body, config.max_body)?;
        let first = reader.at_hand().await?;
        if reader.is_done() && first.len() <= LARGEST_INLINE {
            return admit(config, source, head, first);
        }
        // Only a body that must be waited for pays for a timer, a lock and this allocation.
        Box::pin(async {
            let upload = self.buffers.upload(peer.is_proven(), config.limits.max_buffered);
            let verified = async {
                let body =
                    tokio::time::timeout(config.limits.body_timeout, reader.rest(first, &upload)).await;
                match body.map_err(|_| Refusal::SlowBody)?? {
                    body if body.len() <= LARGEST_INLINE => admit(config, source, head, body),
                    body => {
                        self.admit_aside(Arc::clone(config), Arc::clone(source), head.clone(), body).await
                    }
                }
            };
            tokio::select! {
                biased;
                verified = verified => verified,
                () = upload.evicted() => Err(Refusal::Overloaded),
            }
        })
        .await
    }

    async fn admit_aside(
        &self,
        config: Arc<Config>,
        source: Arc<SourceConfig>,
        head: Parts,
        body: Bytes,
    ) -> Result<(Admitted, usize), Refusal> {
        let turn = Arc::clone(&self.hashing).acquire_owned().await;
        let admitted = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            admit(&config, &source, &head, body)
        });
        admitted.await.map_err(|error| Refusal::NotStored(error.to_string()))?
    }

    async fn store(&self, events: Vec<Arrival>) -> Result<(), Refusal> {
        let started = Instant::now();
        let stored = match <[Arrival; 1]>::try_from(events) {
            Ok([event]) => self.engine.accept(event).await.map(drop),
            Err(events) => {
                try_join_all(events.into_iter().map(|event| self.engine.accept(event))).await.map(drop)
            }
        };
        let stored = stored.inspect(|()| self.engine.stats().acknowledgement.observe(started.elapsed()));
        stored.map_err(|error| Refusal::NotStored(crate::cause::chain(&error)))
    }

    fn refuse(&self, source: &Text, refusal: &Refusal, head: Parts) -> Reply {
        self.record(source, refusal.label(), refusal);
        let (status, body) = refusal.reply();
        let mut reply = reply(head.headers, status, body);
        if status == StatusCode::METHOD_NOT_ALLOWED {
            reply.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
        }
        if refusal.leaves_body_unread() {
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        reply
    }

    /// Counts and logs a refusal. `source` is empty if the request named none that exists.
    pub(super) fn record(&self, source: &Text, label: &'static str, reason: &dyn Display) {
        self.engine.stats().reject(source, label);
        if let Some(left_out) = self.log_limit.admit(source, label, Instant::now()) {
            let source = Some(source.as_str()).filter(|name| !name.is_empty());
            tracing::warn!(
                source,
                kind = label,
                unlogged = NonZero::new(left_out),
                "refused a request: {reason}"
            );
        }
    }
}

fn admit(
    config: &Config,
    source: &SourceConfig,
    head: &Parts,
    body: Bytes,
) -> Result<(Admitted, usize), Refusal> {
    let length = body.len();
    Ok((route::admit(config, source, head, body, Timestamp::now())?, length))
}

/// `headers` are the request's: their memory is used again, and hyper passes it on to the next request.
fn reply(mut headers: HeaderMap, status: StatusCode, body: impl Into<Bytes>) -> Reply {
    headers.clear();
    headers.insert(CONTENT_TYPE, JSON);
    if status == StatusCode::SERVICE_UNAVAILABLE {
        headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    let mut reply = Response::new(Full::new(body.into()));
    *reply.status_mut() = status;
    *reply.headers_mut() = headers;
    reply
}
