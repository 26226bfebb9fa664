//! Clearing a deleted endpoint's lane. If this is cut short, what waits is discarded when it comes due.

use futures_util::future::try_join_all;

use crate::engine::{Engine, EngineError, queues};
use crate::event::Text;
use crate::store::{DueEntry, DueQuery, Partition, Queue};

const OBJECTS_AT_ONCE: usize = 256;

pub(super) async fn lane(engine: Engine, lane: Text) {
    let group = Text::from(queues::member_of(&lane).unwrap_or_default());
    let family = queues::family_of(&lane);
    for family in [family.into(), queues::dead_family(family)] {
        for partition in engine.store().partitions() {
            let queue = Queue { family: family.clone(), group: group.clone() };
            if let Err(error) = clear(&engine, &**partition, queue, &lane).await {
                return tracing::warn!(%error, %lane, "could not discard a deleted endpoint's deliveries");
            }
        }
    }
}

async fn clear(
    engine: &Engine,
    partition: &dyn Partition,
    queue: Queue,
    lane: &Text,
) -> Result<(), EngineError> {
    let query = [DueQuery { queue, from: None, offset: 0, limit: OBJECTS_AT_ONCE }];
    loop {
        let entries = partition.due(&query).await?.concat();
        if entries.is_empty() {
            return Ok(());
        }
        let abandon = |DueEntry { object, .. }| {
            let lane = lane.clone();
            engine.change(object, 0, move |change, _| change.abandon(&lane))
        };
        try_join_all(entries.into_iter().map(abandon)).await?;
    }
}
