//! Requests to one origin, with its token, tried again through rate limits and passing faults.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::throttle::{self, Pause};
use super::token::TokenCache;
use super::{Result, SenderApiError, Token};
use crate::secrets::Redactor;
use crate::time::Timestamp;

const LARGEST_REPLY: usize = 512 << 20;
const MOST_REDIRECTS: u32 = 5;
const MOST_FAULTS: u32 = 4;
const MOST_THROTTLES: u32 = 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// GitHub's allowance is renewed hourly.
const PATIENCE: Duration = Duration::from_secs(65 * 60);

#[derive(Clone, Debug)]
pub(crate) struct ClientSettings {
    /// An `http` or `https` URL.
    pub(crate) base: Url,
    pub(crate) token: Option<Token>,
    /// `Authorization` gets `Bearer` before the token.
    pub(crate) token_header: HeaderName,
    pub(crate) headers: HeaderMap,
    /// For each try of each request.
    pub(crate) timeout: Duration,
}

pub(crate) struct Client {
    settings: ClientSettings,
    token: TokenCache,
    /// Built at first use, since loading the system's certificates takes time.
    http: OnceLock<std::result::Result<reqwest::Client, String>>,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) method: Method,
    pub(crate) url: Url,
    /// They replace the client's own.
    pub(crate) headers: HeaderMap,
    /// JSON.
    pub(crate) body: Option<Bytes>,
    /// The longest that pauses between tries may take in all.
    pub(crate) patience: Duration,
}

pub(crate) struct Reply {
    /// The request, as messages name it.
    pub(super) request: String,
    pub(super) url: Url,
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(crate) body: Bytes,
    /// By the sender's clock, a time that is not after the moment it read what it sent.
    pub(crate) as_of: Timestamp,
}

impl Request {
    pub(crate) fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: HeaderMap::new(), body: None, patience: PATIENCE }
    }

    fn name(&self) -> String {
        format!("{} {}{}", self.method, self.url.origin().ascii_serialization(), self.url.path())
    }

    pub(super) fn failed(&self, cause: impl Into<String>) -> SenderApiError {
        SenderApiError::Failed { request: self.name(), cause: cause.into() }
    }
}

impl Client {
    pub(crate) fn new(settings: ClientSettings) -> Self {
        Self { settings, token: TokenCache::default(), http: OnceLock::new() }
    }

    /// The base URL and a path under it. Each part between slashes is escaped.
    pub(crate) fn url(&self, path: &str) -> Url {
        let mut url = self.settings.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.split('/').filter(|segment| !segment.is_empty()));
        }
        url
    }

    /// A 2xx reply, or `None` if the sender has no such thing.
    pub(crate) async fn find(&self, request: Request) -> Result<Option<Reply>> {
        match self.send(request).await {
            Err(SenderApiError::Status { status: StatusCode::NOT_FOUND | StatusCode::GONE, .. }) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// A 2xx reply. The request must be safe to repeat.
    pub(crate) async fn send(&self, mut request: Request) -> Result<Reply> {
        let (mut faults, mut throttles, mut redirects, mut paused) = (0, 0, 0, Duration::ZERO);
        let mut refused = None;
        loop {
            self.check_origin(&request)?;
            let token = match &self.settings.token {
                Some(token) => Some(self.token.get(token, refused.as_ref()).await?),
                None => None,
            };
            let (pause, error) = match self.try_once(&request, token.as_ref()).await? {
                Err(cause) => (Pause::Faulty, request.failed(cause)),
                Ok(reply) => match (throttle::pause(&reply), reply.redirect()) {
                    (Some(pause), _) => (pause, reply.refusal(&self.redactor(token.as_ref()))),
                    _ if reply.status.is_success() => return Ok(reply),
                    (_, Some(target)) if redirects < MOST_REDIRECTS => {
                        (request.url, redirects) = (target, redirects + 1);
                        continue;
                    }
                    _ if reply.status == StatusCode::UNAUTHORIZED
                        && refused.is_none()
                        && self.can_renew() =>
                    {
                        refused = token;
                        continue;
                    }
                    _ => return Err(reply.refusal(&self.redactor(token.as_ref()))),
                },
            };
            let (tries, most, asked) = match pause {
                Pause::Throttled(asked) => (&mut throttles, MOST_THROTTLES, asked),
                Pause::Faulty => (&mut faults, MOST_FAULTS, None),
            };
            let wait = asked.map_or_else(|| backoff(*tries), |asked| asked.max(FIRST_BACKOFF));
            (*tries, paused) = (*tries + 1, paused.saturating_add(wait));
            if *tries > most || paused > request.patience {
                return Err(error);
            }
            tracing::info!(wait_ms = wait.as_millis() as u64, "trying again: {error}");
            tokio::time::sleep(wait).await;
        }
    }

    /// Whether the token is one of Stripe's for test mode, such as `sk_test_…`.
    pub(crate) async fn has_test_key(&self) -> Result<bool> {
        let Some(token) = &self.settings.token else { return Ok(false) };
        Ok(self.token.get(token, None).await?.expose_secret().split('_').nth(1) == Some("test"))
    }

    fn redactor(&self, token: Option<&SecretString>) -> Redactor {
        let base = &self.settings.base;
        let in_url = base.query_pairs().map(|(_, value)| value).chain(base.password().map(Into::into));
        Redactor::new(in_url.map(|secret| secret.as_ref().into()).chain(token.cloned()))
            .with_headers(&self.settings.headers)
    }

    fn can_renew(&self) -> bool {
        matches!(self.settings.token, Some(Token::File(_) | Token::Command(_)))
    }

    fn check_origin(&self, request: &Request) -> Result<()> {
        let origin = self.settings.base.origin();
        if request.url.origin() == origin {
            return Ok(());
        }
        let origin = origin.ascii_serialization();
        Err(request.failed(format!("it was not sent, since credentials go only to the configured {origin}")))
    }

    /// The inner error is one that may pass.
    async fn try_once(
        &self,
        request: &Request,
        token: Option<&SecretString>,
    ) -> Result<std::result::Result<Reply, String>> {
        let http = self
            .http
            .get_or_init(|| build(&self.settings))
            .as_ref()
            .map_err(|cause| request.failed(cause))?;
        let mut headers = self.settings.headers.clone();
        headers.extend(request.headers.clone());
        if let Some(token) = token {
            let scheme = if self.settings.token_header == AUTHORIZATION { "Bearer " } else { "" };
            let mut value = HeaderValue::try_from(format!("{scheme}{}", token.expose_secret()))
                .map_err(|error| SenderApiError::Token(error.to_string()))?;
            value.set_sensitive(true);
            headers.insert(&self.settings.token_header, value);
        }
        let mut outgoing = http.request(request.method.clone(), request.url.clone()).headers(headers);
        if let Some(body) = &request.body {
            outgoing = outgoing.header(CONTENT_TYPE, "application/json").body(body.clone());
        }
        let describe = |error: reqwest::Error| crate::cause::chain(&error.without_url());
        let (sent_at, started) = (Timestamp::now(), Instant::now());
        let mut response = match outgoing.send().await {
            Ok(response) => response,
            Err(error) => return Ok(Err(describe(error))),
        };
        let date = response.headers().get("date").and_then(|date| throttle::http_date(date.to_str().ok()?));
        let as_of = date.map_or(sent_at, |date| date - started.elapsed());
        let mut body = Vec::new();
        loop {
            match response.chunk().await {
                Ok(Some(chunk)) if body.len() + chunk.len() > LARGEST_REPLY => {
                    return Err(request.failed("the reply is over 512 MiB: ask for it in pages"));
                }
                Ok(Some(chunk)) => body.extend_from_slice(&chunk),
                Ok(None) => break,
                Err(error) => return Ok(Err(describe(error))),
            }
        }
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        Ok(Ok(Reply {
            request: request.name(),
            url: request.url.clone(),
            status,
            headers,
            body: body.into(),
            as_of,
        }))
    }
}

/// The base URL may hold a password.
impl std::fmt::Debug for Client {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Client({})", self.settings.base.origin().ascii_serialization())
    }
}

fn build(settings: &ClientSettings) -> std::result::Result<reqwest::Client, String> {
    crate::tls::provider();
    let builder = reqwest::Client::builder()
        .user_agent(concat!("trailhook/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(settings.timeout);
    // A proxy would see the token in plain HTTP, and a machine without certificates can still use it.
    let builder =
        if settings.base.scheme() == "http" { builder.no_proxy().tls_certs_only([]) } else { builder };
    builder.build().map_err(|error| crate::cause::chain(&error))
}

fn backoff(tries: u32) -> Duration {
    FIRST_BACKOFF.saturating_mul(1 << tries.min(16)).min(LONGEST_BACKOFF).mul_f64(1.0 + fastrand::f64() / 4.0)
}

impl Reply {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The JSON at a path in the body, unless it is null.
    pub(crate) fn json(&self, path: &str) -> Option<Bytes> {
        super::json_at(&self.body, path)
    }

    /// The string, number or boolean at a path in the body.
    pub(crate) fn text(&self, path: &str) -> Option<String> {
        super::text_at(&self.body, path)
    }

    /// The error for a 2xx reply that is not what was asked for.
    pub(crate) fn unusable(&self, cause: impl Into<String>) -> SenderApiError {
        SenderApiError::Failed { request: self.request.clone(), cause: cause.into() }
    }

    fn redirect(&self) -> Option<Url> {
        self.url.join(self.header("location").filter(|_| self.status.is_redirection())?).ok()
    }

    fn refusal(&self, redactor: &Redactor) -> SenderApiError {
        let said = ["error.message", "message", "errors.0.message", "errors", "error"]
            .iter()
            .find_map(|path| self.text(path));
        let reply =
            format!("{:?}", redactor.start_of(said.as_ref().map_or(&self.body[..], String::as_bytes)));
        SenderApiError::Status { request: self.request.clone(), status: self.status, reply }
    }
}
