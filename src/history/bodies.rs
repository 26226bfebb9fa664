//! The bodies of a block. Each is two little-endian `u32` lengths, then its headers, then its body. One
//! that was trimmed or purged leaves only [`GONE`], so that the others keep their indexes.

use bytes::Bytes;

use super::writer::{damaged, unpack};
use crate::debounce::BodyRef;
use crate::event::{Headers, Payload};
use crate::store::{BlockId, Result};

const GONE: [u8; 8] = [0xff; 8];

#[derive(Default)]
pub(crate) struct BodyWriter {
    block: BlockId,
    raw: Vec<u8>,
    count: u32,
}

/// A point that a [`BodyWriter`] can go back to.
#[derive(Clone, Copy)]
pub(crate) struct Savepoint(usize, u32);

impl BodyWriter {
    pub(super) fn begin(&mut self, block: BlockId) {
        self.block = block;
        self.roll_back(Savepoint(0, 0));
    }

    /// Stores a payload with the commit that is being made. A note must name it.
    pub(crate) fn put(&mut self, payload: &Payload) -> BodyRef {
        let (headers, body) = (payload.headers.as_stored(), &payload.body[..]);
        for part in [&(headers.len() as u32).to_le_bytes(), &(body.len() as u32).to_le_bytes(), headers, body]
        {
            self.raw.extend_from_slice(part);
        }
        self.count += 1;
        BodyRef { block: self.block, index: self.count - 1, size: body.len() as u32 }
    }

    pub(super) fn put_gone(&mut self) {
        self.raw.extend_from_slice(&GONE);
        self.count += 1;
    }

    pub(crate) fn savepoint(&self) -> Savepoint {
        Savepoint(self.raw.len(), self.count)
    }

    pub(crate) fn roll_back(&mut self, Savepoint(length, count): Savepoint) {
        self.raw.truncate(length);
        self.count = count;
    }

    pub(super) fn block(&self) -> BlockId {
        self.block
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.raw
    }
}

/// A block's bodies, unpacked.
#[derive(Debug, Default)]
pub(crate) struct Bodies {
    raw: Bytes,
    /// Where each one's headers start, where its body starts, and where it ends.
    spans: Vec<Option<[usize; 3]>>,
}

impl Bodies {
    pub(crate) fn decode(packed: &[u8]) -> Result<Self> {
        let raw = Bytes::from(unpack(packed)?);
        let (mut at, mut spans) = (0, Vec::new());
        while let Some(&lengths) = raw[at..].first_chunk::<8>() {
            at += lengths.len();
            if lengths == GONE {
                spans.push(None);
                continue;
            }
            let lengths = u64::from_le_bytes(lengths);
            let body = at.saturating_add(lengths as u32 as usize);
            let end = body.saturating_add((lengths >> 32) as usize);
            if end > raw.len() {
                return Err(damaged("a body runs past its end"));
            }
            spans.push(Some([at, body, end]));
            at = end;
        }
        Ok(Self { raw, spans })
    }

    pub(crate) fn get(&self, index: u32) -> Option<Payload> {
        let [headers, body, end] = (*self.spans.get(index as usize)?)?;
        Some(Payload {
            headers: Headers::from_stored(self.raw.slice(headers..body)),
            body: self.raw.slice(body..end),
        })
    }

    pub(super) fn count(&self) -> u32 {
        self.spans.len() as u32
    }

    pub(super) fn size(&self) -> usize {
        self.raw.len()
    }
}
