//! Huge, slow and countless requests are refused, and cost signed ones nothing.

use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::support::{Event, PATIENCE, Store, TestApp, assert_mentions, on_both_stores};

on_both_stores!(a_body_chunked_in_mid_character_keeps_its_bytes);

/// A connection that is written to by hand.
struct Socket(BufReader<TcpStream>);

impl Socket {
    async fn open(app: &TestApp, first: impl AsRef<[u8]>) -> Self {
        let stream = TcpStream::connect(app.node(0).address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let mut socket = Self(BufReader::new(stream));
        socket.write(first).await;
        socket
    }

    async fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).await.unwrap();
    }

    async fn write_chunk(&mut self, chunk: &[u8]) {
        self.write([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()).await;
    }

    /// The next reply's status line and headers.
    async fn reply(&mut self) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let read = timeout(PATIENCE, self.0.read_line(&mut head)).await.unwrap().unwrap();
            assert!(read > 0, "the connection was closed after {head:?}");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        self.0.read_exact(&mut vec![0; length.parse().unwrap()]).await.unwrap();
        head
    }
}

fn of_length(length: usize) -> Event {
    Event::raw("generic", vec![b'x'; length])
}

async fn limited(limits: &str) -> TestApp {
    TestApp::on(Store::Sqlite).prompt().config(limits).start().await
}

async fn a_body_chunked_in_mid_character_keeps_its_bytes(store: Store) {
    let app = TestApp::on(store).prompt().start().await;
    let event = Event::generic("note.updated", 1, json!({"id": 1, "text": "🎉é🎉"}));
    let middle = event.body.iter().position(|&byte| byte == 0xF0).unwrap() + 2;
    let mut socket = Socket::open(&app, event.head("transfer-encoding: chunked")).await;
    for chunk in [&event.body[..middle], &event.body[middle..], b""] {
        socket.write_chunk(chunk).await;
        sleep(Duration::from_millis(20)).await;
    }
    assert_mentions(&socket.reply().await, &["202"]);
    assert_eq!(app.exactly(1).await[0].body, event.body);
}

#[tokio::test]
async fn a_body_over_the_limit_gets_413_however_it_is_framed() {
    let app = limited("max_body = '64KiB'").await;
    app.send(&of_length(65_536)).await;
    // The whole of it is written before the reply is read, as simple clients do.
    assert_mentions(&Socket::open(&app, of_length(8 << 20).whole()).await.reply().await, &["413"]);
    let declared = of_length(0).head("content-length: 65537\r\nexpect: 100-continue");
    assert_mentions(&Socket::open(&app, declared).await.reply().await, &["413"]);
    let over = of_length(65_537);
    let mut chunked = Socket::open(&app, over.head("transfer-encoding: chunked")).await;
    for chunk in over.body.chunks(1_000) {
        chunked.write_chunk(chunk).await;
    }
    assert_mentions(&chunked.reply().await, &["413"]);
    app.node(0).wait_for_log("max_body").await;
    assert_eq!(app.exactly(1).await[0].body.len(), 65_536);
}

#[tokio::test]
async fn headers_over_the_limit_get_431() {
    let app = limited("limits.max_header = '16KiB'").await;
    let padded = |length| Event::version("a", 1).header("x-padding", &"p".repeat(length));
    assert_mentions(&Socket::open(&app, padded(20_000).whole()).await.reply().await, &["431"]);
    app.send(&padded(15_000)).await;
}

#[tokio::test]
async fn a_slow_sender_gets_408_but_an_idle_connection_is_kept() {
    let app = limited("limits = { header_timeout = '2s', body_timeout = '2s' }").await;
    let mut idle = Socket::open(&app, Event::version("a", 1).whole()).await;
    idle.reply().await;
    let request = of_length(100).whole();
    let mut slow =
        vec![Socket::open(&app, "").await, Socket::open(&app, &request[..request.len() - 1]).await];
    slow.push(Socket::open(&app, Event::version("b", 1).whole()).await);
    slow[2].reply().await;
    slow[2].write(&request[..20]).await;
    for socket in &mut slow {
        assert_mentions(&socket.reply().await, &["408"]);
    }
    idle.write(Event::version("a", 2).whole()).await;
    assert_mentions(&idle.reply().await, &["202"]);
}

#[tokio::test]
async fn silent_connections_give_way_to_signed_requests() {
    let app = limited("limits = { max_connections = 8, header_timeout = '10m' }").await;
    let mut proven = Socket::open(&app, Event::version("a", 1).whole()).await;
    proven.reply().await;
    let mut silent = Vec::new();
    for _ in 0..40 {
        silent.push(Socket::open(&app, "POST /hooks/gen").await);
    }
    app.send(&Event::version("b", 1)).await;
    for evicted in &mut silent[..32] {
        assert_mentions(&evicted.reply().await, &["503", "retry-after: 1"]);
    }
    proven.write(Event::version("a", 2).whole()).await;
    assert_mentions(&proven.reply().await, &["202"]);
}

#[tokio::test]
async fn unsigned_uploads_give_way_to_signed_requests() {
    let app = limited("max_body = '1MiB'\nlimits = { max_buffered = '2MiB', body_timeout = '10m' }").await;
    let unsigned = of_length(1 << 20).signed_with("a guess").whole();
    let mut stalled = Vec::new();
    for _ in 0..6 {
        stalled.push(Socket::open(&app, &unsigned[..unsigned.len() - 1]).await);
    }
    let mut replies: futures_util::stream::FuturesUnordered<_> =
        stalled.iter_mut().map(Socket::reply).collect();
    // Two fit, and fill the buffers to the last byte.
    for _ in 0..4 {
        assert_mentions(
            &futures_util::StreamExt::next(&mut replies).await.unwrap(),
            &["503", "retry-after: 1"],
        );
    }
    app.send_all(&[Event::version("a", 1), of_length(1 << 20)]).await;
    app.exactly(2).await;
}

#[tokio::test]
async fn bytes_stay_counted_until_their_commit() {
    let limits = "max_body = '1MiB'\nlimits.max_buffered = '2MiB'";
    let app = TestApp::on(Store::Redis).prompt().config(limits).start().await;
    let redis = app.redis.as_ref().unwrap();
    redis.run::<()>("CLIENT PAUSE 60000 WRITE");
    // Each sender hangs up at once, which must not free its bytes.
    let overloaded = async {
        while !app.node(0).log().contains("max_buffered") {
            drop(Socket::open(&app, of_length(700_000).whole()).await);
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(PATIENCE, overloaded).await.unwrap();
    redis.run::<()>("CLIENT UNPAUSE");
    let recovered = async { while app.node(0).try_send(&of_length(1 << 20)).await.unwrap().status != 202 {} };
    timeout(PATIENCE, recovered).await.unwrap();
}
