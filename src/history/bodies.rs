//! The bodies of a block. Each is two little-endian `u32` lengths, then its headers, then its content. One
//! that was trimmed or purged leaves only [`GONE`], so that the others keep their indexes.
//!
//! The content is the body, unless the first length has the bit [`EDITED`]. Then it is the block (`u64`) and
//! index (`u32`) of a base, the body's hash (`u64`), and [`edits`] to that base. A base is never edited itself.

use std::ops::Range;

use bytes::{Buf, Bytes};

use super::edits;
use super::writer::{damaged, unpack};
use crate::debounce::{Base, BodyRef, Place};
use crate::event::{Headers, Payload, stable_hash};
use crate::store::{BlockId, CommitId, Result};

const LENGTHS: usize = 8;
const GONE: [u8; LENGTHS] = [0xff; LENGTHS];
const EDITED: u32 = 1 << 31;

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
        let start = self.start(payload);
        self.raw.extend_from_slice(&payload.body);
        self.end(start, payload, None)
    }

    /// The same, as edits to `base` if the two are alike.
    pub(crate) fn put_after(&mut self, base: Option<Base>, payload: &Payload) -> BodyRef {
        let Some(Base { place, body }) = base else { return self.put(payload) };
        let start = self.start(payload);
        self.raw.extend(place.block.0.to_le_bytes());
        self.raw.extend(place.index.to_le_bytes());
        self.raw.extend(stable_hash(&payload.body).to_le_bytes());
        if edits::write(&body, &payload.body, &mut self.raw) {
            return self.end(start, payload, Some(place));
        }
        self.raw.truncate(start);
        self.put(payload)
    }

    fn start(&mut self, payload: &Payload) -> usize {
        let start = self.raw.len();
        self.raw.extend([0; LENGTHS]);
        self.raw.extend_from_slice(payload.headers.as_stored());
        start
    }

    fn end(&mut self, start: usize, payload: &Payload, base: Option<Place>) -> BodyRef {
        let headers = payload.headers.as_stored().len();
        let content = self.raw.len() - start - LENGTHS - headers;
        let lengths = [headers as u32 | base.map_or(0, |_| EDITED), content as u32];
        self.raw[start..][..LENGTHS].copy_from_slice(lengths.map(u32::to_le_bytes).as_flattened());
        self.count += 1;
        BodyRef { block: self.block, index: self.count - 1, size: payload.body.len() as u32, base }
    }

    /// Stores one of `bodies` as it lies there, or else the mark that it is gone.
    pub(super) fn copy(&mut self, bodies: &Bodies, index: Option<u32>) {
        let stored = index.and_then(|index| bodies.span(index));
        let stored = stored.map(|span| &bodies.raw[span.headers.start - LENGTHS..span.content.end]);
        self.raw.extend_from_slice(stored.unwrap_or(&GONE));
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
    spans: Vec<Option<Span>>,
}

#[derive(Debug)]
struct Span {
    headers: Range<usize>,
    content: Range<usize>,
    edited: bool,
}

struct Edited<'a> {
    base: Place,
    hash: u64,
    edits: &'a [u8],
}

impl Bodies {
    pub(crate) fn decode(packed: &[u8]) -> Result<Self> {
        Self::from_raw(unpack(packed)?.into())
    }

    pub(super) fn from_raw(raw: Bytes) -> Result<Self> {
        let (mut at, mut spans) = (0, Vec::new());
        while let Some(&lengths) = raw[at..].first_chunk::<LENGTHS>() {
            at += LENGTHS;
            if lengths == GONE {
                spans.push(None);
                continue;
            }
            let lengths = u64::from_le_bytes(lengths);
            let (first, second) = (lengths as u32, (lengths >> 32) as usize);
            let content = at.saturating_add((first & !EDITED) as usize);
            let end = content.saturating_add(second);
            if end > raw.len() {
                return Err(damaged("a body runs past its end"));
            }
            spans.push(Some(Span {
                headers: at..content,
                content: content..end,
                edited: first & EDITED != 0,
            }));
            at = end;
        }
        Ok(Self { raw, spans })
    }

    /// The other block that [`Self::payload`] needs for this body, if any.
    pub(crate) fn base_block(&self, index: u32) -> Option<BlockId> {
        let span = self.span(index).filter(|span| span.edited)?;
        Some(self.edited(span)?.base.block)
    }

    /// `None` if the body or its base is gone.
    pub(crate) fn payload(&self, index: u32, base_block: Option<&Self>) -> Result<Option<Payload>> {
        let Some(span) = self.span(index) else { return Ok(None) };
        let headers = Headers::from_stored(self.raw.slice(span.headers.clone()));
        if !span.edited {
            return Ok(Some(Payload { headers, body: self.raw.slice(span.content.clone()) }));
        }
        let Edited { base, hash, edits } = self.edited(span).ok_or_else(|| damaged("a body is cut short"))?;
        let Some(base) = base_block.and_then(|bodies| bodies.base(base)) else { return Ok(None) };
        let body = edits::apply(&base.body, edits).filter(|body| stable_hash(body) == hash);
        let body = body.ok_or_else(|| damaged("a body's edits do not fit its base"))?;
        Ok(Some(Payload { headers, body: body.into() }))
    }

    /// The body at `place`, which must be in this block, if it is stored whole.
    pub(super) fn base(&self, place: Place) -> Option<Base> {
        let span = self.span(place.index).filter(|span| !span.edited)?;
        Some(Base { place, body: self.raw.slice(span.content.clone()) })
    }

    fn span(&self, index: u32) -> Option<&Span> {
        self.spans.get(index as usize)?.as_ref()
    }

    fn edited(&self, span: &Span) -> Option<Edited<'_>> {
        let mut rest = &self.raw[span.content.clone()];
        let base = Place { block: CommitId(rest.try_get_u64_le().ok()?), index: rest.try_get_u32_le().ok()? };
        Some(Edited { base, hash: rest.try_get_u64_le().ok()?, edits: rest })
    }

    pub(super) fn count(&self) -> u32 {
        self.spans.len() as u32
    }

    pub(super) fn size(&self) -> usize {
        self.raw.len() + size_of_val(&self.spans[..])
    }
}
