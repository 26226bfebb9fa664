//! Erasing a tenant's or an object's data.
//!
//! Records go first, so that nothing more is delivered or written. Then every block is searched by the
//! names in its notes, which needs no record, so a purge that was cut short is finished by repeating it.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::runtime::Handle;

use super::blocks::Reader;
use super::locate::{MOST_NAMESAKES, Selector, ambiguous, as_name};
use super::view::{PurgeRequest, Purged};
use super::{Error, Operator, Result, records};
use crate::debounce::{BodyRef, Lane, Note};
use crate::engine::EngineError;
use crate::event::ObjectName;
use crate::history::{self, Keep, ObjectNotes};
use crate::reconcile::schedule;
use crate::store::{BlockInfo, CommitId, Order, Partition, Shelf, StoreError};
use crate::time::Timestamp;

const NAMES_AT_ONCE: usize = 512;
const BLOCKS_AT_ONCE: usize = 16;

struct Purge<'a> {
    operator: &'a Operator,
    selector: Selector,
    began: Timestamp,
    done: Purged,
    /// The first few objects found.
    names: Vec<ObjectName>,
    /// The first record that could not be erased. It does not hold up the rest.
    damaged: Option<EngineError>,
}

impl Operator {
    pub(crate) async fn purge(&self, request: &PurgeRequest) -> Result<Purged> {
        let given = [&request.object, &request.tenant, &request.source].map(|text| text.as_deref());
        let [object, tenant, source] = given;
        if given.contains(&Some("")) || object.or(tenant).is_none() {
            return Err(Error::Invalid(
                "name the `object` or the `tenant` to purge, and leave nothing empty".into(),
            ));
        }
        let (selector, began) = (Selector::new(object, tenant, source), self.engine.store().now());
        let mut purge = Purge {
            operator: self,
            selector,
            began,
            done: Purged::default(),
            names: Vec::new(),
            damaged: None,
        };
        if request.dry_run || object.is_some() {
            purge.records(false).await?;
            if let Some(id) = object.filter(|_| purge.names.len() > 1) {
                return Err(ambiguous(id, purge.names.iter().map(ToString::to_string)));
            }
        }
        if request.dry_run {
            return Ok(purge.done);
        }
        purge.done = Purged::default();
        purge.records(true).await?;
        let id = object.map(|given| purge.names.first().map_or_else(|| given.into(), ObjectName::id));
        let forgotten = schedule::forget(&**self.engine.store(), id.as_deref()).await;
        forgotten.map_err(|error| StoreError::Unavailable(Box::new(error)))?;
        for (index, partition) in self.engine.store().partitions().iter().enumerate() {
            // In the direction that blocks move, so that none is missed.
            for shelf in [Shelf::History, Shelf::Kept] {
                purge.shelf(index, shelf).await?;
            }
            partition.scrub().await?;
        }
        self.engine.forget_payloads_everywhere().await?;
        let Purged { objects, events, .. } = purge.done;
        tracing::info!(objects, events, "purged");
        purge.damaged.map_or(Ok(purge.done), |error| Err(error.into()))
    }
}

impl Purge<'_> {
    async fn records(&mut self, erase: bool) -> Result<()> {
        let engine = &self.operator.engine;
        let (given, prefix) = self.selector.object.clone().unwrap_or_default();
        if let Some(name) = as_name(&given) {
            self.some_records(engine.partition_of(&name), vec![name], erase).await?;
        }
        for partition in engine.store().partitions() {
            let mut after = None;
            loop {
                let names = partition.names(&prefix, after.as_ref(), NAMES_AT_ONCE).await?;
                let Some(last) = names.last().cloned() else { break };
                self.some_records(&**partition, names, erase).await?;
                after = Some(last);
            }
        }
        Ok(())
    }

    async fn some_records(
        &mut self,
        partition: &dyn Partition,
        mut names: Vec<ObjectName>,
        erase: bool,
    ) -> Result<()> {
        names.retain(|name| self.selector.takes(name));
        for (name, record) in records(partition, names.clone()).await? {
            self.done.objects += 1;
            self.done.pending += record.lanes.iter().map(Lane::pending).sum::<u64>();
            self.done.dead += record.lanes.iter().map(|lane| lane.dead.len()).sum::<u64>();
            self.names.extend((self.names.len() < MOST_NAMESAKES).then_some(name));
        }
        if erase {
            let engine = &self.operator.engine;
            let erasures = names.into_iter().map(|name| engine.change(name, 0, |change, _| change.erase()));
            for error in join_all(erasures).await.into_iter().filter_map(|erased| erased.err()) {
                if !error.is_damage() {
                    return Err(error.into());
                }
                self.damaged.get_or_insert(error);
            }
        }
        Ok(())
    }

    async fn shelf(&mut self, index: usize, shelf: Shelf) -> Result<()> {
        let partition = self.operator.partition(index)?;
        // Later blocks tell only of events that have come since the records went.
        let Some(newest) = partition.blocks(shelf, None, Order::NewestFirst, 1).await?.pop() else {
            return Ok(());
        };
        let mut from = None;
        while from < Some(newest.id) {
            let blocks = partition.blocks(shelf, from, Order::OldestFirst, BLOCKS_AT_ONCE).await?;
            let Some(last) = blocks.last() else { break };
            from = Some(last.id);
            let ids: Vec<_> = blocks.iter().map(|block| block.id).collect();
            for (block, notes) in blocks.into_iter().zip(Reader::new(self.operator).load(index, &ids).await?)
            {
                if notes.iter().any(|notes| self.selector.takes(&notes.object))
                    && !self.block(partition, block, shelf, &notes).await?
                {
                    // It was rewritten after it was listed, so go on from it.
                    from = Some(CommitId(block.id.0 - 1));
                    break;
                }
            }
        }
        Ok(())
    }

    /// False if the block has changed since it was read.
    async fn block(
        &mut self,
        partition: &Arc<dyn Partition>,
        block: BlockInfo,
        shelf: Shelf,
        notes: &[ObjectNotes],
    ) -> Result<bool> {
        let (mut keep, mut kept, mut events) = (Keep::default(), 0, 0);
        let taken = notes.iter().map(|notes| &notes.object).filter(|object| self.selector.takes(object));
        let living = self.operator.records_of(taken).await?;
        for object in notes {
            let mut object = object.clone();
            if self.selector.takes(&object.object) {
                // An event that began a new record during the purge was acknowledged, and must still run.
                // It may bear an earlier time, if its commit was under way as the purge began.
                let record = living.get(&object.object);
                let needed: BTreeSet<_> =
                    record.iter().flat_map(|it| it.bodies_needed_in(block.id)).collect();
                let is_needed = |body: BodyRef| body.block == block.id && needed.contains(&body.index);
                let is_new = |note: &Note| note.event() >= self.began || note.body().is_some_and(is_needed);
                let erased = object.notes.extract_if(.., |note| !(record.is_some() && is_new(note)));
                events += erased.filter(|note| matches!(note, Note::Arrived { .. })).count() as u64;
            }
            if !object.notes.is_empty() {
                kept += 1;
                keep.whole(block.id, object);
            }
        }
        let (handle, runtime) = (Arc::clone(partition), Handle::current());
        let rewrite = move || runtime.block_on(history::rewrite(&*handle, block, keep, shelf));
        if !self.operator.scan_step(rewrite).await?? {
            return Ok(false);
        }
        if kept == 0 {
            partition.delete_blocks(&[block.id]).await?;
        }
        self.done.events += events;
        Ok(true)
    }
}
