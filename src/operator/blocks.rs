//! Reading history. It is read from the store, never from the engine's cache, which a scan would
//! flush and which another node's purge may not have reached yet.

use std::fmt;
use std::sync::Arc;

use quick_cache::unsync::Cache;

use super::{Error, Operator, Result};
use crate::debounce::BodyRef;
use crate::event::{ObjectName, Payload};
use crate::history::{Bodies, ObjectNotes, decode_notes};
use crate::store::{self, BlockId, CommitId, Part, Partition};

/// How many blocks' notes one request keeps at hand.
const BLOCKS_KEPT: usize = 128;
/// And how many blocks' bodies: enough for a body and its base.
const BODIES_KEPT: usize = 2;

/// Where a body lies. An event is known outside by its body's. Refs sort by time across partitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ref {
    pub(super) block: BlockId,
    pub(super) partition: usize,
    pub(super) index: u32,
}

impl Ref {
    pub(super) fn new(partition: usize, body: BodyRef) -> Self {
        Self { block: body.block, partition, index: body.index }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (partition, rest) = text.strip_prefix("ref_")?.split_once('_')?;
        let (block, index) = rest.split_once('_')?;
        let block = CommitId(i64::from_str_radix(block, 16).ok()?.try_into().ok()?);
        Some(Self { block, partition: partition.parse().ok()?, index: index.parse().ok()? })
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "ref_{}_{:x}_{}", self.partition, self.block.0, self.index)
    }
}

/// A block's notes, or none if it is gone.
pub(super) type Notes = Arc<[ObjectNotes]>;

/// One request's view of history. Objects that change together share blocks, which are decoded once.
pub(super) struct Reader<'a> {
    pub(super) operator: &'a Operator,
    notes: Cache<(usize, BlockId), Notes>,
    /// The latest used last.
    bodies: Vec<((usize, BlockId), Arc<Bodies>)>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(operator: &'a Operator) -> Self {
        Self { operator, notes: Cache::new(BLOCKS_KEPT), bodies: Vec::new() }
    }

    pub(super) async fn notes(&mut self, partition: usize, block: BlockId) -> Result<Notes> {
        match self.notes.get(&(partition, block)) {
            Some(notes) => Ok(Arc::clone(notes)),
            None => Ok(self.load(partition, &[block]).await?.pop().unwrap_or_default()),
        }
    }

    /// Reads several blocks in one step.
    pub(super) async fn load(&mut self, partition: usize, blocks: &[BlockId]) -> Result<Vec<Notes>> {
        let packed = self.operator.partition(partition)?.block_parts(blocks, Part::Notes).await?;
        let decode =
            |packed: Option<bytes::Bytes>| decode_notes(&packed.unwrap_or_default()).map(Notes::from);
        let decoded =
            self.operator.scan_step(move || packed.into_iter().map(decode).collect::<Vec<_>>()).await?;
        let decoded = decoded.into_iter().collect::<store::Result<Vec<_>>>()?;
        for (&block, notes) in blocks.iter().zip(&decoded) {
            self.notes.insert((partition, block), Arc::clone(notes));
        }
        Ok(decoded)
    }

    /// `None` if it has been trimmed or purged.
    pub(super) async fn payload(&mut self, at: Ref) -> Result<Option<Payload>> {
        let bodies = self.bodies(at.partition, at.block).await?;
        let bases = match bodies.base_block(at.index) {
            Some(block) => Some(self.bodies(at.partition, block).await?),
            None => None,
        };
        Ok(bodies.payload(at.index, bases.as_deref())?)
    }

    /// A block that is gone has none.
    async fn bodies(&mut self, partition: usize, block: BlockId) -> Result<Arc<Bodies>> {
        let held = self.bodies.extract_if(.., |(key, _)| *key == (partition, block)).next();
        let bodies = match held {
            Some((_, bodies)) => bodies,
            None => {
                let packed = self.operator.partition(partition)?.block_parts(&[block], Part::Bodies).await?;
                let packed = packed.into_iter().flatten().next().unwrap_or_default();
                Arc::new(self.operator.scan_step(move || Bodies::decode(&packed)).await??)
            }
        };
        self.bodies.drain(..self.bodies.len().saturating_sub(BODIES_KEPT - 1));
        self.bodies.push(((partition, block), Arc::clone(&bodies)));
        Ok(bodies)
    }
}

impl Operator {
    pub(super) fn partition(&self, index: usize) -> Result<&Arc<dyn Partition>> {
        let partition = self.engine.store().partitions().get(index);
        partition.ok_or_else(|| Error::NotFound("that ref is from another store".into()))
    }

    pub(super) fn partition_index(&self, object: &ObjectName) -> usize {
        store::partition_of(object, self.engine.store().partitions().len())
    }

    pub(super) fn ref_of(&self, object: &ObjectName, body: BodyRef) -> Ref {
        Ref::new(self.partition_index(object), body)
    }

    /// A stored body, byte for byte.
    pub(crate) async fn payload(&self, reference: &str) -> Result<Payload> {
        let at =
            Ref::parse(reference).ok_or_else(|| Error::Invalid(format!("`{reference}` is not a ref")))?;
        let payload = Reader::new(self).payload(at).await?;
        payload.ok_or_else(|| Error::NotFound(format!("the body of {at} is not in history")))
    }
}
