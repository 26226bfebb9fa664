//! A block as Redis holds it. `shelves.lua` gives the layout.

use bytes::Bytes;
use redis::{RedisWrite, ToRedisArgs};

use super::keys::{Joined, hex_id};
use crate::store::{Block, BlockId};

/// A block's key and its shelf entry, beyond their contents.
const OVERHEAD: u64 = 260;

/// Two arguments of a script: the block's shelf entry, and its value.
pub(super) struct Shelved<'a> {
    pub(super) id: BlockId,
    pub(super) block: &'a Block,
    pub(super) pins: u32,
}

impl ToRedisArgs for Shelved<'_> {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        let Self { id, block, pins } = self;
        let listed = format!("{}{:010}", hex_id(*id), block.content_size() + OVERHEAD);
        Joined([listed.as_bytes(), &block.packed_hashes()]).write_redis_args(out);
        let length = block.notes.len() as u32;
        Joined([&pins.to_be_bytes(), &length.to_be_bytes(), &block.notes, &block.bodies])
            .write_redis_args(out);
    }
}

/// `None` if the value is cut short.
pub(super) fn bodies_in(value: &Bytes) -> Option<Bytes> {
    let (length, rest) = value.get(size_of::<u32>()..)?.split_first_chunk()?;
    Some(value.slice_ref(rest.get(u32::from_be_bytes(*length) as usize..)?))
}
