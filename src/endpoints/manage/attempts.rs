//! An endpoint's attempts, from the history blocks that list its lane.

use std::cmp::Reverse;

use crate::debounce::{AttemptNote, Note};
use crate::engine::Engine;
use crate::event::ObjectName;
use crate::history::{decode_notes, id_hash};
use crate::store::{self, Part};

/// Blocks that list another id with the same hash take a place too.
const SPARE_BLOCKS: usize = 8;

pub(crate) struct Tried {
    pub(crate) object: ObjectName,
    pub(crate) attempt: AttemptNote,
}

pub(super) async fn latest(engine: &Engine, lane: &str, limit: usize) -> store::Result<Vec<Tried>> {
    let mut blocks = Vec::new();
    for partition in engine.store().partitions() {
        let found = partition.find_blocks(id_hash(lane), limit + SPARE_BLOCKS).await?;
        blocks.extend(found.into_iter().map(|block| (block, partition)));
    }
    blocks.sort_by_key(|(block, _)| Reverse(*block));
    let mut attempts = Vec::new();
    for (block, partition) in blocks {
        let Some(packed) = partition.block_parts(&[block], Part::Notes).await?.pop().flatten() else {
            continue;
        };
        for noted in decode_notes(&packed)?.into_iter().rev() {
            attempts.extend(noted.notes.into_iter().rev().filter_map(|note| match note {
                Note::Attempted(attempt) if attempt.destination == lane => {
                    Some(Tried { object: noted.object.clone(), attempt })
                }
                _ => None,
            }));
        }
        if attempts.len() >= limit {
            break;
        }
    }
    attempts.truncate(limit);
    attempts.sort_by_key(|tried| Reverse(tried.attempt.started));
    Ok(attempts)
}
