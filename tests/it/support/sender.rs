//! Events as their senders would post them. The signatures are written out again here, so that the
//! tests do not check the product against itself.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use http::{HeaderMap, HeaderName, Request};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use sha2::Sha256;

use super::PATIENCE;

/// The secret of every source in a [`TestApp`](super::TestApp).
pub(crate) const SECRET: &str = "whsec_dGVzdC1zZWNyZXQtb2YtdGhlLXN1aXRl";
/// A sender's time in the past. Tests count their seconds from it.
const EPOCH: u64 = 1_700_000_000;

pub(crate) fn hmac_sha256(secret: impl AsRef<[u8]>, parts: &[&[u8]]) -> Vec<u8> {
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_ref()).unwrap();
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().to_vec()
}

pub(crate) fn stripe_signature(secret: &str, time: u64, body: &[u8]) -> String {
    format!("t={time},v1={}", const_hex::encode(hmac_sha256(secret, &[format!("{time}.").as_bytes(), body])))
}

pub(crate) fn unix_time() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

fn fresh_id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A signed request to the source that is named after its provider. Each has an event id of its own,
/// so to send a duplicate, send one twice.
#[derive(Clone, Debug)]
pub(crate) struct Event {
    provider: &'static str,
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Event {
    /// Any bytes, signed in the scheme of `generic`, `stripe`, `shopify` or `github`.
    pub(crate) fn raw(provider: &'static str, body: impl Into<Bytes>) -> Self {
        let event = Self { provider, path: String::new(), headers: HeaderMap::new(), body: body.into() };
        event.to(provider).header("content-type", "application/json").signed_with(SECRET)
    }

    /// A generic `item.updated` snapshot. A higher version is newer by the sender's clock.
    pub(crate) fn version(id: &str, version: u64) -> Self {
        Self::generic("item.updated", version, json!({"id": id, "version": version}))
    }

    pub(crate) fn generic(event_type: &str, second: u64, object: Value) -> Self {
        Self::enveloped("generic", event_type, second, json!({"object": object}))
    }

    pub(crate) fn stripe(event_type: &str, second: u64, object: Value) -> Self {
        Self::enveloped("stripe", event_type, second, json!({"object": object}))
    }

    /// A Stripe event with `previous_attributes`.
    pub(crate) fn stripe_change(event_type: &str, second: u64, object: Value, previous: Value) -> Self {
        Self::enveloped(
            "stripe",
            event_type,
            second,
            json!({"object": object, "previous_attributes": previous}),
        )
    }

    fn enveloped(provider: &'static str, event_type: &str, second: u64, data: Value) -> Self {
        let (id, created) = (fresh_id("evt_"), EPOCH + second);
        let event = json!({"id": id, "object": "event", "type": event_type, "created": created, "livemode": false, "data": data});
        Self::raw(provider, event.to_string())
    }

    pub(crate) fn shopify(topic: &str, body: impl ToString) -> Self {
        Self::raw("shopify", body.to_string())
            .header("x-shopify-topic", topic)
            .header("x-shopify-shop-domain", "example.myshopify.com")
            .header("x-shopify-webhook-id", &fresh_id("webhook-"))
    }

    pub(crate) fn github(name: &str, body: impl ToString) -> Self {
        Self::raw("github", body.to_string())
            .header("x-github-event", name)
            .header("x-github-delivery", &fresh_id("delivery-"))
    }

    /// Sends it to another source.
    pub(crate) fn to(self, source: &str) -> Self {
        Self { path: format!("/hooks/{source}"), ..self }
    }

    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(HeaderName::from_static(name), value.parse().unwrap());
        self
    }

    pub(crate) fn signed_with(self, secret: &str) -> Self {
        let mac = || hmac_sha256(secret, &[&self.body]);
        let (name, value) = match self.provider {
            "stripe" => ("stripe-signature", stripe_signature(secret, unix_time(), &self.body)),
            "shopify" => ("x-shopify-hmac-sha256", BASE64_STANDARD.encode(mac())),
            "github" => ("x-hub-signature-256", format!("sha256={}", const_hex::encode(mac()))),
            _ => ("x-signature", const_hex::encode(mac())),
        };
        self.header(name, &value)
    }

    /// The request's bytes.
    pub(crate) fn whole(&self) -> Vec<u8> {
        [self.head(&format!("content-length: {}", self.body.len())).as_bytes(), &self.body].concat()
    }

    /// The request line and headers, for a test that writes to a socket itself. `framing` is one more
    /// header, such as `content-length: 5`.
    pub(crate) fn head(&self, framing: &str) -> String {
        let lines =
            self.headers.iter().map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap()));
        format!("POST {} HTTP/1.1\r\nhost: test\r\n{}{framing}\r\n\r\n", self.path, lines.collect::<String>())
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

/// A client of one address, with kept-alive connections. Clone it into tasks.
#[derive(Clone)]
pub(crate) struct Sender {
    pub(crate) address: SocketAddr,
    client: Client<HttpConnector, Full<Bytes>>,
}

impl Sender {
    pub(crate) fn new(address: SocketAddr) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self { address, client: Client::builder(TokioExecutor::new()).build(connector) }
    }

    /// Sends an event that must be acknowledged.
    pub(crate) async fn send(&self, event: &Event) -> Reply {
        let reply = self.try_send(event).await.expect("the request got no reply");
        assert!((200..300).contains(&reply.status), "the event was refused: {reply:?}");
        reply
    }

    /// `None` if there was no reply.
    pub(crate) async fn try_send(&self, event: &Event) -> Option<Reply> {
        self.request("POST", &event.path, event.headers.clone(), event.body.clone()).await
    }

    pub(crate) async fn get(&self, path: &str) -> Reply {
        self.request("GET", path, HeaderMap::new(), Bytes::new()).await.expect("the request got no reply")
    }

    pub(crate) async fn request(
        &self,
        method: &str,
        path: &str,
        headers: HeaderMap,
        body: Bytes,
    ) -> Option<Reply> {
        let uri = format!("http://{}{path}", self.address);
        let mut request = Request::builder().method(method).uri(uri).body(Full::new(body)).unwrap();
        *request.headers_mut() = headers;
        let (head, body) =
            tokio::time::timeout(PATIENCE, self.client.request(request)).await.ok()?.ok()?.into_parts();
        let body = String::from_utf8_lossy(&body.collect().await.ok()?.to_bytes()).into_owned();
        Some(Reply { status: head.status.as_u16(), headers: head.headers, body })
    }
}
