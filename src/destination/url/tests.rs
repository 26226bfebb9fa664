use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::routing::post;
use bytes::Bytes;
use http::{HeaderMap, StatusCode, Uri};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::destination::Destination;
use crate::provider::Scheme;

async fn serve(app: Router) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(axum::serve(listener, app).into_future());
    port
}

async fn attempt(source: &str, destination: &str, body: &'static str) -> Attempt {
    let (destination, config) = Destination::sample(&format!("{source}\n[destinations.app]\n{destination}"));
    let source = config.sources.get("app").map(Arc::as_ref);
    destination.attempt(&Delivery::sample(body), source, &CancellationToken::new()).await
}

const SOURCE: &str = "sources.app.secret = 'the-hook-secret'";

#[tokio::test]
async fn a_reply_that_echoes_credentials_is_kept_without_them() {
    let echo = async |uri: Uri, headers: HeaderMap| {
        (StatusCode::NOT_FOUND, format!("{uri} {:?} {:?}", headers["authorization"], headers["x-key"]))
    };
    let port = serve(Router::new().fallback(echo)).await;
    let url = format!("http://ada:password@127.0.0.1:{port}/in/a-token-of-twenty-bytes?key=query-key");
    let attempt = attempt(SOURCE, &format!("url = '{url}'\nheaders.X-Key = 'Bearer header-key'"), "{}").await;
    assert_eq!((attempt.verdict, attempt.status), (Verdict::FAILED, Some(404)));
    assert_eq!(attempt.detail, r#"/in/[redacted]?[redacted] "Basic [redacted]" "Bearer [redacted]""#);
}

#[tokio::test]
async fn a_reply_without_an_end_is_judged_by_its_status() {
    type Chunk = io::Result<Bytes>;
    let flood =
        async || Body::from_stream(futures_util::stream::repeat_with(|| Chunk::Ok(vec![b'x'; 999].into())));
    let stall = async || Body::from_stream(futures_util::stream::pending::<Chunk>());
    let port = serve(Router::new().route("/flood", post(flood)).route("/stall", post(stall))).await;
    for path in ["flood", "stall"] {
        let attempt =
            attempt(SOURCE, &format!("url = 'http://127.0.0.1:{port}/{path}'\ntimeout = '1h'"), "{}").await;
        assert!(attempt.verdict == Verdict::Delivered && attempt.detail.len() <= 512, "{attempt:?}");
    }
}

#[tokio::test]
async fn a_source_that_has_left_fails_the_attempt_unless_the_destination_can_sign() {
    let url = format!("url = 'http://127.0.0.1:{}'", serve(Router::new().fallback(async || ())).await);
    let failed = attempt("", &url, "{}").await;
    assert!(
        failed.verdict == Verdict::FAILED && failed.detail.contains("source `app` has left"),
        "{failed:?}"
    );
    let own = format!("{url}\nsignature = 'generic'\nsecret = 'its-own-secret'");
    assert_eq!(attempt("", &own, "{}").await.verdict, Verdict::Delivered);
}

#[tokio::test]
async fn a_time_of_signing_inside_the_body_is_renewed() {
    let port = serve(Router::new().fallback(async |body: Bytes| body)).await;
    let (source, started) = (format!("{SOURCE}\nsources.app.provider = 'linear'"), Timestamp::now());
    let echoed =
        attempt(&source, &format!("url = 'http://127.0.0.1:{port}'"), r#"{"webhookTimestamp":1}"#).await;
    let body: serde_json::Value = serde_json::from_str(&echoed.detail).unwrap();
    assert!(body["webhookTimestamp"].as_i64().unwrap() >= started.millis());
}

/// Every name is this machine.
struct Loopback {
    allowed: bool,
}

#[async_trait::async_trait]
impl Network for Loopback {
    async fn lookup(&self, _: &str) -> io::Result<Vec<IpAddr>> {
        Ok(vec![Ipv4Addr::LOCALHOST.into()])
    }

    fn check(&self, address: IpAddr) -> Result<(), String> {
        if self.allowed { Ok(()) } else { Err(format!("{address} is not allowed")) }
    }
}

#[tokio::test]
async fn a_network_rules_on_names_and_on_every_spelling_of_an_address() {
    let signatures = async |headers: HeaderMap| headers["webhook-signature"].as_bytes().to_vec();
    let port = serve(Router::new().fallback(signatures)).await;
    let (delivery, cancel) = (&Delivery::sample("{}"), &CancellationToken::new());
    let send = async |host: &str, allowed| {
        let address = &Address::parse(&format!("http://{host}:{port}")).unwrap();
        let secrets = ["whsec_b2xkLWtleQ==".into(), "whsec_bmV3LWtleQ==".into()];
        let signature = Scheme::standard().sign(&secrets, &address.message(delivery));
        let post =
            Post { address, delivery, signature, headers: &HeaderMap::new(), redactor: &Redactor::default() };
        let poster = Poster::new(None, Some(Arc::new(Loopback { allowed }))).unwrap();
        poster.send(&post, Bounds { timeout: Duration::from_secs(60), cancel }).await
    };
    assert_eq!(send("app.invalid", true).await.detail.matches("v1,").count(), 2);
    for host in ["app.invalid", "127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let refused = send(host, false).await;
        assert!(refused.verdict == Verdict::FAILED && refused.detail.contains("not allowed"), "{refused:?}");
    }
}
