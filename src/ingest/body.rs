//! Reads a request's body within `max_body`.

use std::pin::Pin;
use std::task::Poll;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;

use super::buffers::Upload;
use super::refusal::Refusal;

pub(super) struct Reader<B> {
    body: B,
    /// The declared length, or `max_body` if there is none.
    longest: usize,
}

impl<B: Body<Data = Bytes> + Unpin> Reader<B> {
    /// Refuses a body that is declared too large, before any of it is asked for.
    pub(super) fn new(body: B, max_body: usize) -> Result<Self, Refusal> {
        let size = body.size_hint();
        if size.lower() > max_body as u64 {
            return Err(Refusal::TooLarge);
        }
        Ok(Self { body, longest: size.exact().map_or(max_body, |length| length as usize) })
    }

    /// The first chunk if it came with the headers, without a copy and without waiting.
    pub(super) async fn at_hand(&mut self) -> Result<Bytes, Refusal> {
        match std::future::poll_fn(|cx| Poll::Ready(Pin::new(&mut self.body).poll_frame(cx))).await {
            Poll::Ready(Some(Ok(frame))) => self.checked(0, frame.into_data().unwrap_or_default()),
            Poll::Ready(Some(Err(_))) => Err(Refusal::Broken),
            Poll::Ready(None) | Poll::Pending => Ok(Bytes::new()),
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.body.is_end_stream()
    }

    /// The whole body, given its `first` chunk. Memory is taken as bytes arrive, not as they are declared.
    pub(super) async fn rest(mut self, first: Bytes, upload: &Upload<'_>) -> Result<Bytes, Refusal> {
        let (mut whole, mut chunk) = (Vec::new(), first);
        loop {
            if whole.is_empty() && self.is_done() {
                upload.grow(chunk.len())?;
                return Ok(chunk);
            }
            let needed = whole.len() + chunk.len();
            if needed > whole.capacity() {
                let capacity = (needed * 2).min(self.longest);
                upload.grow(capacity.saturating_sub(whole.capacity()))?;
                whole.reserve_exact(capacity - whole.len());
            }
            whole.extend_from_slice(&std::mem::take(&mut chunk));
            let Some(frame) = self.body.frame().await else { return Ok(whole.into()) };
            chunk = self
                .checked(whole.len(), frame.map_err(|_| Refusal::Broken)?.into_data().unwrap_or_default())?;
        }
    }

    fn checked(&self, read: usize, chunk: Bytes) -> Result<Bytes, Refusal> {
        if read + chunk.len() > self.longest { Err(Refusal::TooLarge) } else { Ok(chunk) }
    }
}
