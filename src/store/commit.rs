//! One atomic write to a partition.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::event::{ObjectName, Text};
use crate::time::Timestamp;

const RANDOM_BITS: u32 = 21;

/// Names a commit, the block that it wrote, and the version of each record that it wrote. It is a
/// time in milliseconds followed by random bits, so it sorts by time and nodes do not clash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct CommitId(pub(crate) u64);

pub(crate) type BlockId = CommitId;

impl CommitId {
    /// The version of a record that does not exist.
    pub(crate) const ABSENT: Self = Self(0);

    /// A fresh id for `now` that is above `floor`, whatever the clock did.
    pub(crate) fn above(floor: Self, now: Timestamp) -> Self {
        let by_clock = Self::first_at(now).0 | fastrand::u64(..1 << (RANDOM_BITS - 1));
        Self(if by_clock > floor.0 { by_clock } else { floor.0 + 1 + fastrand::u64(..1 << 14) })
    }

    /// The lowest id of the millisecond that holds `time`.
    pub(crate) fn first_at(time: Timestamp) -> Self {
        Self(u64::try_from(time.millis()).unwrap_or(0) << RANDOM_BITS)
    }

    pub(crate) fn time(self) -> Timestamp {
        Timestamp::from_millis((self.0 >> RANDOM_BITS) as i64)
    }
}

/// Unique within its object.
pub(crate) type PageId = u64;

/// A record and the commit that wrote it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stored {
    pub(crate) version: CommitId,
    pub(crate) record: Bytes,
}

/// An index of objects by due time. An object has at most one entry in a queue.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Queue {
    /// A destination, or one of the engine's own families, whose names start with `@`.
    pub(crate) family: Text,
    /// Whose turn it is within the family: a tenant or an endpoint. Any text, and often empty.
    pub(crate) group: Text,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Commit {
    pub(crate) id: CommitId,
    /// At most one for each object.
    pub(crate) writes: Vec<Write>,
    /// History. Its id is the commit's.
    pub(crate) block: Option<Block>,
    /// Changes to how many pending or dead events each block holds, this commit's own included.
    pub(crate) pins: Vec<(BlockId, i64)>,
    pub(crate) counters: Vec<(Text, i64)>,
}

impl Commit {
    /// The pins that its own block starts with, and one change for each other block whose pins change.
    pub(super) fn net_pins(&self) -> (u32, BTreeMap<BlockId, i64>) {
        let mut net = BTreeMap::<_, i64>::new();
        for (block, change) in &self.pins {
            *net.entry(*block).or_default() += change;
        }
        net.retain(|_, change| *change != 0);
        let own = net.remove(&self.id).and_then(|own| own.try_into().ok());
        (own.unwrap_or(0), net)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub(crate) object: ObjectName,
    /// The version that was read.
    pub(crate) expected: CommitId,
    /// `None` deletes the record. Its pages and due entries are then listed for removal too.
    pub(crate) record: Option<Bytes>,
    pub(crate) new_pages: Vec<(PageId, Bytes)>,
    pub(crate) dropped_pages: Vec<PageId>,
    pub(crate) due: Vec<DueChange>,
    /// This writer keeps losing the object. If it loses again, the store holds the object's next write
    /// for it, for a few tens of milliseconds at most.
    pub(crate) reserve: bool,
}

impl Write {
    /// Whether it moves on or removes what is already stored. A full store takes a commit of such writes
    /// that adds no pin, or it could never be drained.
    pub(crate) fn only_drains(&self) -> bool {
        self.expected != CommitId::ABSENT
            && (self.record.is_none() || !self.due.is_empty() || !self.dropped_pages.is_empty())
    }
}

/// An object's entry in one queue, before and after. `None` is no entry.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DueChange {
    pub(crate) queue: Queue,
    pub(crate) from: Option<Timestamp>,
    pub(crate) to: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Block {
    pub(crate) id: BlockId,
    /// Hashes of the event ids in it, for [`super::Partition::find_blocks`].
    pub(crate) id_hashes: Vec<u32>,
    pub(crate) notes: Bytes,
    pub(crate) bodies: Bytes,
}

impl Block {
    pub(super) fn packed_hashes(&self) -> Vec<u8> {
        self.id_hashes.iter().flat_map(|hash| hash.to_be_bytes()).collect()
    }

    pub(super) fn content_size(&self) -> u64 {
        (self.notes.len() + self.bodies.len() + size_of_val(&self.id_hashes[..])) as u64
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum CommitOutcome {
    Committed,
    /// Nothing was written. These are all the writes that failed their check. With none, another
    /// commit has taken this one's id.
    Conflicts(Vec<Conflict>),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Conflict {
    /// An index into [`Commit::writes`].
    pub(crate) write: usize,
    pub(crate) current: Option<Stored>,
    /// Another process holds the object's next write: try it again shortly.
    pub(crate) reserved: bool,
}
