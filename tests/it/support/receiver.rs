//! A destination that records what it is sent and answers by a script.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpSocket;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_util::sync::CancellationToken;

use super::PATIENCE;

/// One request, as it arrived.
#[derive(Clone, Debug)]
pub(crate) struct Received {
    /// With the query.
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    pub(crate) arrived: Instant,
    /// When it was answered or abandoned, if it has been.
    pub(crate) ended: Option<Instant>,
}

impl Received {
    /// Empty if it is absent.
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// A field of `data.object`.
    pub(crate) fn field(&self, name: &str) -> Value {
        self.json()["data"]["object"][name].take()
    }

    /// What [`Event::version`](super::Event::version) was given.
    pub(crate) fn version(&self) -> u64 {
        self.field("version").as_u64().unwrap()
    }
}

pub(crate) fn versions(received: &[Received]) -> Vec<u64> {
    received.iter().map(Received::version).collect()
}

/// Each of these requests had ended before the next arrived.
#[track_caller]
pub(crate) fn assert_no_overlap(received: &[Received]) {
    let apart = |pair: &[Received]| pair[0].ended.is_some_and(|ended| ended <= pair[1].arrived);
    assert!(received.windows(2).all(apart), "runs overlapped: {:#?}", summary(received));
}

/// Holds deliveries open until it is opened.
#[derive(Clone, Default)]
pub(crate) struct Gate(CancellationToken);

impl Gate {
    pub(crate) fn open(&self) {
        self.0.cancel();
    }
}

/// What to do with one request.
#[derive(Clone, Default)]
pub(crate) struct Answer {
    /// `None` closes the connection instead.
    response: Option<Response<Full<Bytes>>>,
    gate: Option<Gate>,
    delay: Duration,
}

impl Answer {
    pub(crate) fn ok() -> Self {
        Self::status(200)
    }

    pub(crate) fn status(status: u16) -> Self {
        Self { response: Response::builder().status(status).body(Full::default()).ok(), ..Self::default() }
    }

    pub(crate) fn hang_up() -> Self {
        Self::default()
    }

    pub(crate) fn never() -> Self {
        Self::ok().behind(&Gate::default())
    }

    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.response
            .as_mut()
            .unwrap()
            .headers_mut()
            .insert(HeaderName::from_static(name), value.parse().unwrap());
        self
    }

    pub(crate) fn body(mut self, body: impl Into<Bytes>) -> Self {
        *self.response.as_mut().unwrap().body_mut() = Full::new(body.into());
        self
    }

    pub(crate) fn behind(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    pub(crate) fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

type Script = Box<dyn FnMut(&Received) -> Answer + Send>;

struct Shared {
    received: watch::Sender<Vec<Received>>,
    script: Mutex<Script>,
    /// Bound from the start, so that the port stays ours while it refuses connections.
    socket: Mutex<Option<TcpSocket>>,
}

/// It answers 200 until told otherwise, and lives as long as the test's runtime.
#[derive(Clone)]
pub(crate) struct Receiver {
    pub(crate) address: SocketAddr,
    shared: Arc<Shared>,
}

impl Receiver {
    pub(crate) fn start() -> Self {
        let receiver = Self::down();
        receiver.come_up(None);
        receiver
    }

    /// One that speaks HTTPS, and shows this certificate.
    pub(crate) fn with_tls(certificate: &rcgen::Certificate, key: &rcgen::KeyPair) -> Self {
        let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
        #[allow(deprecated, reason = "it picks ring, which is the one provider that is built")]
        let config = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key);
        let receiver = Self::down();
        receiver.come_up(Some(TlsAcceptor::from(Arc::new(config.unwrap()))));
        receiver
    }

    /// One that refuses connections until [`Self::come_up`].
    pub(crate) fn down() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = socket.local_addr().unwrap();
        let script: Mutex<Script> = Mutex::new(Box::new(|_| Answer::ok()));
        let shared = Shared { received: watch::Sender::default(), script, socket: Mutex::new(Some(socket)) };
        Self { address, shared: Arc::new(shared) }
    }

    pub(crate) fn come_up(&self, tls: Option<TlsAcceptor>) {
        let listener = self.shared.socket.lock().unwrap().take().unwrap().listen(1_024).unwrap();
        let shared = Arc::clone(&self.shared);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (shared, tls) = (Arc::clone(&shared), tls.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => shared.serve(tls.accept(stream).await.ok()?).await,
                        None => shared.serve(stream).await,
                    }
                });
            }
        });
    }

    /// Without a path.
    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub(crate) fn answer_with(&self, script: impl FnMut(&Received) -> Answer + Send + 'static) {
        *self.shared.script.lock().unwrap() = Box::new(script);
    }

    /// Gives these answers to the next requests, and 200 after them.
    pub(crate) fn answer_next(&self, answers: impl IntoIterator<Item = Answer>) {
        let mut answers = Vec::from_iter(answers).into_iter();
        self.answer_with(move |_| answers.next().unwrap_or_else(Answer::ok));
    }

    /// Holds the next request open until the gate is opened.
    pub(crate) fn hold_next(&self) -> Gate {
        let gate = Gate::default();
        self.answer_next([Answer::ok().behind(&gate)]);
        gate
    }

    /// Everything so far, in order of arrival.
    pub(crate) fn received(&self) -> Vec<Received> {
        self.shared.received.borrow().clone()
    }

    pub(crate) async fn wait_for(&self, count: usize) -> Vec<Received> {
        self.wait_until(|received| received.len() >= count).await
    }

    pub(crate) async fn wait_until(&self, mut done: impl FnMut(&[Received]) -> bool) -> Vec<Received> {
        let mut changes = self.shared.received.subscribe();
        let in_time =
            tokio::time::timeout(PATIENCE, changes.wait_for(|received| done(received))).await.is_ok();
        let received = self.received();
        assert!(in_time, "the deliveries awaited did not come; these did: {:#?}", summary(&received));
        received
    }
}

/// One short line for each of the last deliveries, for a failure's message.
pub(crate) fn summary(received: &[Received]) -> Vec<String> {
    let line = |each: &Received| {
        let body = String::from_utf8_lossy(&each.body[..each.body.len().min(160)]).replace('"', "'");
        format!("{} {} #{} {body}", each.path, each.header("trailhook-key"), each.header("trailhook-attempt"))
    };
    received[received.len().saturating_sub(20)..].iter().map(line).collect()
}

impl Shared {
    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<()> {
        let service = service_fn(|request| self.answer(request));
        http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.ok()
    }

    async fn answer(&self, request: Request<Incoming>) -> io::Result<Response<Full<Bytes>>> {
        let (arrived, (head, body)) = (Instant::now(), request.into_parts());
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let received =
            Received { path: head.uri.to_string(), headers: head.headers, body, arrived, ended: None };
        let answer = self.script.lock().unwrap()(&received);
        let mut running = Running { shared: self, index: 0 };
        self.received.send_modify(|all| {
            running.index = all.len();
            all.push(received);
        });
        if let Some(Gate(gate)) = answer.gate {
            gate.cancelled().await;
        }
        if !answer.delay.is_zero() {
            tokio::time::sleep(answer.delay).await;
        }
        answer.response.ok_or_else(|| io::Error::other("hung up"))
    }
}

/// Notes the end of a request, whether it is answered or its sender gives up.
struct Running<'a> {
    shared: &'a Shared,
    index: usize,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.shared.received.send_modify(|all| all[self.index].ended = Some(Instant::now()));
    }
}
