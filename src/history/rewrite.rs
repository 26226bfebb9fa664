//! Cutting a block down in place, for trimming and purging.

use foldhash::HashSet;

use super::{BlockWriter, Bodies, ObjectNotes};
use crate::debounce::Note;
use crate::store::{Block, BlockId, BlockInfo, Part, Partition, Result, Shelf};

/// What is to remain of a block.
#[derive(Default)]
pub(crate) struct Keep {
    notes: Vec<ObjectNotes>,
    bodies: HashSet<u32>,
}

impl Keep {
    /// An object's notes, with every body of `block` that they name.
    pub(crate) fn whole(&mut self, block: BlockId, object: ObjectNotes) {
        let bodies: Vec<_> = object.notes.iter().filter_map(Note::body).collect();
        self.part(object, bodies.into_iter().filter(|body| body.block == block).map(|body| body.index));
    }

    /// An object's notes, with only these bodies.
    pub(super) fn part(&mut self, object: ObjectNotes, bodies: impl IntoIterator<Item = u32>) {
        self.notes.push(object);
        self.bodies.extend(bodies);
    }
}

/// Leaves only `keep` of a block, and puts it on `shelf`. False if the block has changed since it was
/// listed.
pub(crate) async fn rewrite(
    partition: &dyn Partition,
    block: BlockInfo,
    keep: Keep,
    shelf: Shelf,
) -> Result<bool> {
    let Some(packed) = partition.block_parts(&[block.id], Part::Bodies).await?.pop().flatten() else {
        return Ok(false);
    };
    let rewritten = cut(block.id, &Bodies::decode(&packed)?, &keep)?;
    partition.rewrite_block(&rewritten, block.size, shelf).await
}

fn cut(id: BlockId, bodies: &Bodies, keep: &Keep) -> Result<Block> {
    let mut writer = BlockWriter::default();
    writer.begin(id);
    for index in 0..bodies.count() {
        writer.bodies.copy(bodies, keep.bodies.get(&index).copied());
    }
    keep.notes.iter().for_each(|object| writer.add(object));
    Ok(writer.end()?.unwrap_or(Block { id, ..Block::default() }))
}
