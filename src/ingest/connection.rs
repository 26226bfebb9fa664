//! One connection's task. It keeps no timer: the server tells it when to end.

use std::io;
use std::pin::{Pin, pin};
use std::sync::OnceLock;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::Intake;
use super::peer::{Peer, Stage};
use crate::event::Text;

/// Common bodies arrive in one read of this size, and so are never copied.
const READ_BUFFER: usize = 64 * 1024;
/// How long a draining server waits for a request on a connection that was just opened.
const LAST_HEADERS: Duration = Duration::from_secs(3);
const LINGER: Duration = Duration::from_secs(5);
/// Connections that may linger at once, beyond `max_connections`.
const MOST_LINGERING: usize = 256;
static LINGERING: Semaphore = Semaphore::const_new(MOST_LINGERING);

const OVERLOADED: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\
    content-type: application/json\r\ncontent-length: 22\r\n\r\n{\"error\":\"overloaded\"}";
const TIMED_OUT: &[u8] = b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// Why a connection must end. A signed request that is being stored is always answered first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// The server is stopping, so any request that has begun may finish.
    Drain,
    TimedOut,
    /// Its place is needed.
    Evicted,
}

#[derive(Default)]
pub(super) struct Connection {
    pub(super) peer: Peer,
    ending: OnceLock<Ending>,
    task: AtomicWaker,
}

impl Connection {
    pub(super) fn end(&self, ending: Ending) {
        let _ = self.ending.set(ending);
        self.task.wake();
    }

    /// Answers requests until either side ends the connection. Gives what is still to be said on it.
    pub(super) async fn run(&self, stream: &mut TcpStream, intake: &Intake) -> &'static [u8] {
        let peer = &self.peer;
        let service = service_fn(|request| async move {
            peer.enter(Stage::Body);
            let reply = intake.answer(request, peer).await;
            peer.enter(Stage::Idle);
            Ok::<_, !>(reply)
        });
        let max_header = intake.engine.config().limits.max_header;
        let http = http1::Builder::new()
            .header_read_timeout(None)
            .max_header_size(max_header)
            .max_buf_size(max_header.max(READ_BUFFER))
            // A sender that hangs up does not cancel its request, whose bytes stay counted until the commit.
            .half_close(true)
            .serve_connection(TokioIo::new(Watched { stream, peer }), service);
        let mut http = pin!(http);
        let ended = std::future::poll_fn(|cx| {
            self.task.register(cx.waker());
            match http.as_mut().poll(cx) {
                Poll::Ready(result) => Poll::Ready(Ok(result)),
                Poll::Pending => self.ending.get().map_or(Poll::Pending, |ending| Poll::Ready(Err(*ending))),
            }
        });
        let mut ended = ended.await;
        if matches!(ended, Err(Ending::Drain)) {
            // hyper would close a connection whose headers it has not read yet.
            let headers = std::future::poll_fn(|cx| match http.as_mut().poll(cx) {
                Poll::Ready(result) => Poll::Ready(Ok(result)),
                Poll::Pending if peer.progress().stage() == Stage::Head => Poll::Pending,
                Poll::Pending => Poll::Ready(Err(Ending::Drain)),
            });
            ended = tokio::time::timeout(LAST_HEADERS, headers).await.unwrap_or(Ok(Ok(())));
        }
        let result = match (ended, peer.progress().stage()) {
            (Ok(result), _) => result,
            (Err(Ending::Drain), _) | (Err(_), Stage::Storing) => {
                http.as_mut().graceful_shutdown();
                http.await
            }
            (Err(_), Stage::Idle) => Ok(()),
            (Err(Ending::Evicted), _) => return overloaded(intake),
            (Err(Ending::TimedOut), _) => {
                intake.record(&Text::default(), "slow_headers", &"no headers came within `header_timeout`");
                return TIMED_OUT;
            }
        };
        match result {
            Err(error) if error.is_parse_too_large() => {
                intake.record(&Text::default(), "headers_too_large", &"the headers are over `max_header`");
            }
            Err(error) if error.is_parse() => {
                let reason = format_args!("{error}; this port takes plain HTTP/1, so TLS needs a proxy");
                intake.record(&Text::default(), "not_http", &reason);
            }
            _ => {}
        }
        b""
    }
}

/// Records that there is no room for a connection, and gives the reply that says so.
pub(super) fn overloaded(intake: &Intake) -> &'static [u8] {
    intake.record(&Text::default(), "too_many_connections", &"`max_connections` is used up");
    OVERLOADED
}

/// Closing a socket with unread bytes resets it, and the sender would see that instead of the reply.
pub(super) async fn close(mut stream: TcpStream, last_words: &[u8]) {
    let Ok(_turn) = LINGERING.try_acquire() else {
        let _ = stream.into_std().map(|mut stream| io::Write::write(&mut stream, last_words));
        return;
    };
    let linger = async {
        stream.write_all(last_words).await?;
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = tokio::time::timeout(LINGER, linger).await;
}

/// Notes a request's first byte, so that `header_timeout` does not count the idle time before it.
struct Watched<'a> {
    stream: &'a mut TcpStream,
    peer: &'a Peer,
}

impl AsyncRead for Watched<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut *self.stream).poll_read(cx, buf);
        if read.is_ready() && self.peer.progress().stage() == Stage::Idle {
            self.peer.enter(Stage::Head);
        }
        read
    }
}

/// Replies are small, so hyper does best to join each into one plain write.
impl AsyncWrite for Watched<'_> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.stream).poll_write(cx, buf)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Left to [`close`].
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
