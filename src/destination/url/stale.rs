//! Tells a connection that the server closed as idle from a server that failed a request.
//!
//! A server may close a kept-alive connection just as a request is written to it. That shows as a
//! connection that has answered before, and now ends without one byte of reply.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper_util::client::legacy::connect::{Connected, Connection};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

#[derive(Debug, thiserror::Error)]
#[error("a kept-alive connection was closed")]
pub(super) struct Stale;

/// A connection whose error is [`Stale`] when it ends in that way.
pub(super) struct Watched<T> {
    stream: T,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Fresh,
    Answered,
    AskedAgain,
}

impl<T> Watched<T> {
    pub(super) fn new(stream: T) -> Self {
        Self { stream, stage: Stage::Fresh }
    }

    fn write(&mut self, write: impl FnOnce(&mut T) -> Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if self.stage == Stage::Answered {
            self.stage = Stage::AskedAgain;
        }
        write(&mut self.stream)
            .map_err(|error| if self.stage == Stage::AskedAgain { io::Error::other(Stale) } else { error })
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Watched<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let result = ready!(Pin::new(&mut self.stream).poll_read(cx, buf));
        if buf.filled().len() > before {
            self.stage = Stage::Answered;
        } else if self.stage == Stage::AskedAgain {
            return Poll::Ready(Err(io::Error::other(Stale)));
        }
        Poll::Ready(result)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Watched<T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.write(|stream| Pin::new(stream).poll_write(cx, buf))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.write(|stream| Pin::new(stream).poll_write_vectored(cx, bufs))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl<T> Connection for Watched<T> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}
