//! Holding history to `retention` and `history_max`. What is pending or dead is never touched.

use std::time::Duration;

use super::{Keep, decode_notes, rewrite};
use crate::debounce::{Lane, Record};
use crate::store::{BlockId, BlockInfo, Order, Part, Partition, Result, Shelf};
use crate::time::Timestamp;

const BLOCKS_AT_ONCE: usize = 256;
/// Deleting holds up commits, so it goes in steps of about this size.
const BYTES_AT_ONCE: u64 = 4 << 20;

/// How much older than a body its base may be. History is kept this much longer, so that every body
/// within `retention` can be read.
pub(crate) fn base_reach(retention: Duration) -> Duration {
    (retention / 10).min(Duration::from_mins(1))
}

/// What one partition's history may hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    pub(crate) since: Timestamp,
    pub(crate) bytes: u64,
}

/// Takes one step, oldest blocks first. True if there may be more to do.
pub(crate) async fn trim(partition: &dyn Partition, allowance: Allowance) -> Result<bool> {
    let excess = partition.history_size().await?.saturating_sub(allowance.bytes);
    // An idle server looks at one block.
    let oldest = partition.blocks(Shelf::History, None, Order::OldestFirst, 1).await?;
    if excess == 0 && oldest.iter().all(|block| block.id.time() >= allowance.since) {
        return Ok(false);
    }
    let (mut freed, mut unpinned) = (0, Vec::new());
    for block in partition.blocks(Shelf::History, None, Order::OldestFirst, BLOCKS_AT_ONCE).await? {
        if freed >= BYTES_AT_ONCE || (freed >= excess && block.id.time() >= allowance.since) {
            break;
        }
        freed += block.size;
        match block.pins {
            0 => unpinned.push(block.id),
            _ => shrink(partition, block).await?,
        }
    }
    partition.delete_blocks(&unpinned).await?;
    Ok(freed > 0)
}

/// Cuts kept blocks down again, from after `from`, since some of their events may have settled. Gives
/// where to go on.
pub(crate) async fn shrink_kept(partition: &dyn Partition, from: Option<BlockId>) -> Result<Option<BlockId>> {
    let blocks = partition.blocks(Shelf::Kept, from, Order::OldestFirst, 1).await?;
    let Some(&block) = blocks.first() else { return Ok(None) };
    shrink(partition, block).await?;
    Ok(Some(block.id))
}

/// Leaves only what records still need. That is safe without a lock, as the need for a body only ever
/// ends: a replay stores its body afresh, and a rerun can do without.
async fn shrink(partition: &dyn Partition, block: BlockInfo) -> Result<()> {
    let Some(packed) = partition.block_parts(&[block.id], Part::Notes).await?.pop().flatten() else {
        return Ok(());
    };
    let objects = decode_notes(&packed)?;
    let names: Vec<_> = objects.iter().map(|notes| notes.object.clone()).collect();
    let mut keep = Keep::default();
    for (notes, stored) in objects.into_iter().zip(partition.records(&names).await?) {
        let Some(stored) = stored else { continue };
        match Record::decode(&stored.record) {
            Ok(record) if !record.lanes.iter().any(has_pages) => {
                let needed: Vec<_> = record.bodies_needed_in(block.id).collect();
                if !needed.is_empty() {
                    keep.part(notes, needed);
                }
            }
            // Reading a long backlog for each of its blocks would take quadratic time.
            _ => keep.whole(block.id, notes),
        }
    }
    rewrite(partition, block, keep, Shelf::Kept).await.map(drop)
}

fn has_pages(lane: &Lane) -> bool {
    lane.waiting_lists().into_iter().chain([&lane.dead]).any(|list| list.children().next().is_some())
}
