//! Packing and unpacking a block's parts.

use std::cell::RefCell;
use std::io;

use bytes::Bytes;
use zstd::bulk::{Compressor, Decompressor};

use super::notes::{self, ObjectNotes};
use super::{BodyWriter, id_hash};
use crate::debounce::Note;
use crate::store::{Block, BlockId, Result, StoreError};

const LEVEL: i32 = 1;
/// No part that we write is larger. A frame that claims more is damaged.
const LARGEST_PART: u64 = 1 << 31;
/// zstd needs four bytes for each 128 KiB.
const BEST_RATIO: u64 = 1 << 15;
/// Buffers that one huge event has stretched past this are let go.
const BUFFER_KEPT: usize = 4 << 20;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
    static DECOMPRESSOR: RefCell<Option<Decompressor<'static>>> = const { RefCell::new(None) };
}

/// Gathers one block at a time, and keeps its buffers between blocks.
#[derive(Default)]
pub(crate) struct BlockWriter {
    pub(crate) bodies: BodyWriter,
    notes: Vec<u8>,
    id_hashes: Vec<u32>,
}

impl BlockWriter {
    pub(crate) fn begin(&mut self, id: BlockId) {
        self.bodies.begin(id);
        self.notes.clear();
        self.id_hashes.clear();
    }

    pub(crate) fn add(&mut self, object: &ObjectNotes) {
        for note in &object.notes {
            match note {
                Note::Arrived { event, .. } => self.id_hashes.extend(event.id.as_deref().map(id_hash)),
                // One lane among thousands, such as a managed endpoint's, is looked up like an event id.
                Note::Attempted(attempt) if attempt.destination.contains('/') => {
                    self.id_hashes.push(id_hash(&attempt.destination));
                }
                _ => {}
            }
        }
        notes::append(object, &mut self.notes);
    }

    /// The block, or `None` if it has no notes.
    pub(crate) fn end(&mut self) -> Result<Option<Block>> {
        if self.notes.is_empty() {
            return Ok(None);
        }
        let block = Block {
            id: self.bodies.block(),
            id_hashes: self.id_hashes.clone(),
            notes: pack(&self.notes)?,
            bodies: pack(self.bodies.bytes())?,
        };
        if self.bodies.bytes().len() > BUFFER_KEPT {
            self.bodies = BodyWriter::default();
        }
        Ok(Some(block))
    }
}

fn pack(raw: &[u8]) -> Result<Bytes> {
    if raw.is_empty() {
        return Ok(Bytes::new());
    }
    let packed = COMPRESSOR.with_borrow_mut(|compressor| match compressor {
        Some(compressor) => compressor.compress(raw),
        None => compressor.insert(new_compressor()?).compress(raw),
    });
    packed.map(Bytes::from).map_err(|error| StoreError::Unavailable(error.into()))
}

fn new_compressor() -> io::Result<Compressor<'static>> {
    let mut compressor = Compressor::new(LEVEL)?;
    // A flipped bit must not be signed and delivered as the sender's.
    compressor.include_checksum(true)?;
    Ok(compressor)
}

pub(super) fn unpack(packed: &[u8]) -> Result<Vec<u8>> {
    if packed.is_empty() {
        return Ok(Vec::new());
    }
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
    let largest = LARGEST_PART.min(packed.len() as u64 * BEST_RATIO);
    let size = size.filter(|&size| size <= largest).ok_or_else(|| damaged("its size is wrong"))?;
    let raw = DECOMPRESSOR.with_borrow_mut(|decompressor| match decompressor {
        Some(decompressor) => decompressor.decompress(packed, size as usize),
        None => decompressor.insert(Decompressor::new()?).decompress(packed, size as usize),
    });
    raw.map_err(damaged)
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Damaged(format!("a history block cannot be read: {cause}"))
}
