//! Posts deliveries over pooled connections. It follows no redirect and uses no proxy.

use std::error::Error;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::connect::{Anywhere, Connector, Forbidden};
use super::stale::Stale;
use super::trust::Trust;
use super::{Address, Bounds, Network, reply};
use crate::cause;
use crate::destination::{Attempt, Delivery, Verdict};
use crate::secrets::Redactor;

const AGENT: &str = concat!("Trailhook/", env!("CARGO_PKG_VERSION"));
/// Under the idle timeouts of common load balancers, some of which drop a connection silently.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// A reply up to this size is read to its end, which keeps the connection. A longer one is cut off.
const LONGEST_REPLY: usize = 16 * 1024;
/// The status has decided the attempt by then, so a body that trickles is not waited for.
const REPLY_BODY_TIMEOUT: Duration = Duration::from_secs(1);

/// One request.
pub(crate) struct Post<'a> {
    pub(crate) address: &'a Address,
    pub(crate) delivery: &'a Delivery,
    /// What a scheme made of [`Address::message`], with any number of secrets.
    pub(crate) signature: Vec<(HeaderName, HeaderValue)>,
    /// These replace the sender's headers of the same names.
    pub(crate) headers: &'a HeaderMap,
    pub(crate) redactor: &'a Redactor,
}

pub(crate) struct Poster {
    pooled: Client<Connector, Full<Bytes>>,
    /// Opens a new connection for each request.
    unpooled: Client<Connector, Full<Bytes>>,
}

impl Poster {
    /// With no `network`, it connects to any address.
    pub(crate) fn new(ca_file: Option<&Path>, network: Option<Arc<dyn Network>>) -> Result<Self, String> {
        let connector = Connector::new(network.unwrap_or_else(|| Arc::new(Anywhere)), Trust::new(ca_file)?);
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT).set_host(false);
        let pooled = builder.build(connector.clone());
        Ok(Self { pooled, unpooled: builder.pool_max_idle_per_host(0).build(connector) })
    }

    pub(crate) async fn send(&self, post: &Post<'_>, bounds: Bounds<'_>) -> Attempt {
        let (head, body) = match bounds.run(self.exchange(post)).await {
            Ok(Ok(response)) => response.into_parts(),
            Ok(Err(error)) => return failure(&error),
            Err(stopped) => return stopped.attempt(Verdict::UNREACHABLE),
        };
        let mut start = Vec::new();
        if let Some(to) = head.headers.get(LOCATION).filter(|_| head.status.is_redirection()) {
            start = [b"redirects are not followed; this one leads to ", to.as_bytes()].concat();
        } else if !body.is_end_stream() {
            let _ = Bounds { timeout: REPLY_BODY_TIMEOUT, ..bounds }.run(read_start(body, &mut start)).await;
        }
        Attempt {
            verdict: reply::verdict(head.status, &head.headers),
            status: Some(head.status.as_u16().into()),
            detail: post.redactor.start_of(post.address.redactor.mask(&start).as_bytes()),
        }
    }

    async fn exchange(&self, post: &Post<'_>) -> Result<Response<Incoming>, legacy::Error> {
        match self.pooled.request(post.request()).await {
            Err(error) if is_caused_by::<Stale>(&error) => self.unpooled.request(post.request()).await,
            result => result,
        }
    }
}

impl Post<'_> {
    fn request(&self) -> Request<Full<Bytes>> {
        let mut headers = HeaderMap::with_capacity(24);
        headers.insert(HOST, self.address.host.clone());
        for (name, value) in self.delivery.headers().iter() {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::from_bytes(value)) {
                headers.append(name, value);
            }
        }
        headers.entry(USER_AGENT).or_insert(const { HeaderValue::from_static(AGENT) });
        if let Some(credentials) = &self.address.authorization {
            headers.insert(AUTHORIZATION, credentials.clone());
        }
        for (name, value) in
            self.headers.iter().chain(self.signature.iter().map(|(name, value)| (name, value)))
        {
            headers.insert(name, value.clone());
        }
        self.delivery.describe(|name, value| {
            if let Ok(value) = HeaderValue::from_str(value) {
                headers.insert(name, value);
            }
        });
        let mut request = Request::new(Full::new(self.delivery.body().clone()));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.address.uri.clone();
        *request.headers_mut() = headers;
        request
    }
}

async fn read_start(mut body: Incoming, start: &mut Vec<u8>) {
    while start.len() < LONGEST_REPLY
        && let Some(Ok(frame)) = body.frame().await
    {
        let data = frame.into_data().unwrap_or_default();
        start.extend_from_slice(&data[..data.len().min(LONGEST_REPLY)]);
    }
}

/// hyper's errors never quote the URL.
fn failure(error: &legacy::Error) -> Attempt {
    let cause = cause::chain(error.source().unwrap_or(error));
    if is_caused_by::<Forbidden>(error) {
        return Attempt::new(Verdict::FAILED, cause);
    }
    let stage = if error.is_connect() { "cannot connect" } else { "no reply" };
    let hint = if cause.contains("UnknownIssuer") { "; for a private authority, set `ca_file`" } else { "" };
    Attempt::new(Verdict::UNREACHABLE, format!("{stage}: {cause}{hint}"))
}

fn is_caused_by<T: Error + 'static>(error: &(dyn Error + 'static)) -> bool {
    // An I/O error's `source` skips the error that it wraps.
    let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    error.is::<T>()
        || wrapped.is_some_and(|inner| inner.is::<T>())
        || error.source().is_some_and(is_caused_by::<T>)
}
