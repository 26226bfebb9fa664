//! Reading history's notes, newest first, up to limits that bound time and memory.

use super::Progress;
use super::traffic::Traffic;
use crate::history::decode_notes;
use crate::store::{BlockId, BlockInfo, Order, Part, Partition, Result, Shelf, Store};

const MOST_ARRIVALS: usize = 1_250_000;
/// A quiet server writes a block for each arrival and each run, and then the blocks are the cost.
const MOST_BLOCKS: usize = 150_000;
const BLOCKS_AT_ONCE: usize = 256;
/// Bounds one reply of the store. Sizes count the bodies too, which are not read.
const BYTES_AT_ONCE: u64 = 8 << 20;

pub(super) async fn read(store: &dyn Store, traffic: &mut Traffic, progress: Progress<'_>) -> Result<()> {
    let (partitions, mut blocks_read) = (store.partitions(), 0);
    for (index, partition) in partitions.iter().enumerate() {
        // What one partition leaves of its share goes to the rest.
        let share =
            |most: usize, used: usize| (most.saturating_sub(used) / (partitions.len() - index)).max(1);
        let limits = [share(MOST_ARRIVALS, traffic.arrivals.len()), share(MOST_BLOCKS, blocks_read)];
        let tell = |done| progress((index as f64 + done) / partitions.len() as f64);
        blocks_read += read_partition(&**partition, limits, traffic, &tell).await?;
    }
    Ok(())
}

/// Gives how many blocks it read.
async fn read_partition(
    partition: &dyn Partition,
    [most_arrivals, most_blocks]: [usize; 2],
    traffic: &mut Traffic,
    progress: Progress<'_>,
) -> Result<usize> {
    let oldest = traffic.scope.since.map(|since| BlockId::first_at(since.0)).unwrap_or_default();
    let (size, earlier_arrivals) = (partition.history_size().await?.max(1), traffic.arrivals.len());
    let (mut last, mut blocks_read, mut bytes_read) = (None, 0, 0);
    loop {
        let listed = partition.blocks(Shelf::History, last, Order::NewestFirst, BLOCKS_AT_ONCE).await?;
        let blocks: Vec<BlockInfo> = listed.into_iter().take_while(|block| block.id >= oldest).collect();
        let Some(largest) = blocks.iter().map(|block| block.size.max(1)).max() else {
            return Ok(blocks_read);
        };
        for blocks in blocks.chunks((BYTES_AT_ONCE / largest).max(1) as usize) {
            let arrivals = traffic.arrivals.len() - earlier_arrivals;
            if arrivals >= most_arrivals || blocks_read >= most_blocks {
                traffic.truncated = true;
                return Ok(blocks_read);
            }
            let of_limits =
                (arrivals as f64 / most_arrivals as f64).max(blocks_read as f64 / most_blocks as f64);
            progress(of_limits.max(bytes_read as f64 / size as f64).min(1.0))?;

            let ids: Vec<BlockId> = blocks.iter().map(|block| block.id).collect();
            for packed in partition.block_parts(&ids, Part::Notes).await?.into_iter().flatten() {
                match decode_notes(&packed) {
                    Ok(objects) => objects.into_iter().for_each(|object| traffic.add(object)),
                    Err(error) => tracing::error!(%error, "tune left a block out"),
                }
            }
            last = ids.last().copied();
            blocks_read += ids.len();
            bytes_read += blocks.iter().map(|block| block.size).sum::<u64>();
        }
    }
}
