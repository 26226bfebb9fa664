//! The names of keys. The scripts build the same names from the partition's prefix.

use redis::{RedisWrite, ToRedisArgs};

use crate::event::ObjectName;
use crate::store::{BlockId, PageId, Queue};

/// Each partition's hash tag and its Cluster slot. The slots are evenly spaced, so that 2, 3, 4, 6 or 12
/// primaries with equal ranges get equal shares. They are stored, so they must never change.
pub(super) const TAGS: [(&str, u16); 12] = [
    ("p0-ot4", 682),
    ("p1-qju", 2048),
    ("p2-b88", 3413),
    ("p3-gqv", 4778),
    ("p4-ocx", 6144),
    ("p5-3nn", 7509),
    ("p6-bq5", 8874),
    ("p7-mmd", 10240),
    ("p8-us3", 11605),
    ("p9-a8m", 12970),
    ("p10-dmq", 14336),
    ("p11-mj7", 15701),
];

/// One argument made of several pieces, without a copy to join them.
pub(super) struct Joined<'a, const N: usize = 2>(pub(super) [&'a [u8]; N]);

impl<const N: usize> ToRedisArgs for Joined<'_, N> {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        let mut argument = out.writer_for_next_arg();
        for piece in self.0 {
            // The writer is a buffer in memory.
            let _ = std::io::Write::write_all(&mut argument, piece);
        }
    }
}

pub(super) struct Keys {
    /// What the partition's keys start with. No key has exactly this name.
    pub(super) prefix: String,
    records: String,
}

impl Keys {
    pub(super) fn new(prefix: &str, partition: usize) -> Self {
        let prefix = format!("{prefix}:{{{}}}:", TAGS[partition].0);
        Self { records: format!("{prefix}record:"), prefix }
    }

    pub(super) fn named(&self, name: &str) -> String {
        [&self.prefix, name].concat()
    }

    pub(super) fn record<'a>(&'a self, object: &'a ObjectName) -> Joined<'a> {
        Joined([self.records.as_bytes(), object.as_str().as_bytes()])
    }

    pub(super) fn page(&self, object: &ObjectName, page: PageId) -> String {
        format!("{}page:{object}:{page}", self.prefix)
    }

    /// The family's colons are escaped, so that no two queues share a key.
    pub(super) fn due(&self, queue: &Queue) -> String {
        format!("{}due:{}:{}", self.prefix, queue.family.replace('%', "%25").replace(':', "%3A"), queue.group)
    }

    pub(super) fn heads(&self, family: &str) -> String {
        format!("{}heads:{family}", self.prefix)
    }

    pub(super) fn block(&self, id: BlockId) -> String {
        format!("{}block:{}", self.prefix, hex_id(id))
    }
}

/// Sorts as the number does. Lua's own numbers are too coarse for ids.
pub(super) fn hex_id(id: BlockId) -> String {
    format!("{:016x}", id.0)
}
