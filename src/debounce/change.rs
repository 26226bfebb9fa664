//! Inputs applied to one record, and all that the store must do as a result.

use bytes::Bytes;

use super::step::Step;
use super::{Entry, Lane, Lookup, Note, Record};
use crate::event::Text;
use crate::store::{BlockId, CommitId, PageId};
use crate::time::Timestamp;

/// A record that is being changed. After any method fails, the change must be thrown away.
pub(crate) struct Change<'a> {
    pub(super) record: Record,
    pub(super) step: Step<'a>,
    commit: CommitId,
}

/// What must be committed together with the record.
#[derive(Debug, Default)]
pub(crate) struct Effects {
    pub(crate) notes: Vec<Note>,
    /// The block that held the object's notes before these.
    pub(crate) previous_block: BlockId,
    pub(crate) new_pages: Vec<(PageId, Bytes)>,
    pub(crate) dropped_pages: Vec<PageId>,
    /// Changes to how many events need each block's bodies. None is zero, and a rerun may name a block
    /// that has left history.
    pub(crate) pins: Vec<(BlockId, i64)>,
    pub(crate) lanes: Vec<LaneChange>,
    /// [`Record::lease_end`], before and after.
    pub(crate) lease_end: [Option<Timestamp>; 2],
}

/// What the store indexes and counts about a lane, before and after.
#[derive(Debug, Default)]
pub(crate) struct LaneChange {
    pub(crate) destination: Text,
    pub(crate) due: [Option<Timestamp>; 2],
    /// When its oldest dead letter died.
    pub(crate) first_death: [Option<Timestamp>; 2],
    pub(crate) pending: [u64; 2],
    pub(crate) dead: [u64; 2],
}

const BEFORE: usize = 0;
const AFTER: usize = 1;

impl<'a> Change<'a> {
    /// `commit` is the commit that this change will be part of, and the object's only change in it.
    pub(crate) fn begin(
        record: Record,
        now: Timestamp,
        commit: CommitId,
        lookup: &'a mut dyn Lookup,
    ) -> Self {
        let mut change = Self { record, step: Step::new(now, commit, lookup), commit };
        change.step.effects.previous_block = change.record.last_block;
        change.take_stock(BEFORE);
        change
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.step.now
    }

    /// The new record, or `None` if it is to be deleted.
    pub(crate) fn end(mut self) -> (Option<Record>, Effects) {
        for lane in &mut self.record.lanes {
            for list in [&mut lane.queued, &mut lane.passed, &mut lane.dead] {
                list.spill(&mut self.step);
            }
        }
        self.take_stock(AFTER);
        net(&mut self.step.effects.pins);
        if !self.step.effects.notes.is_empty() {
            self.record.touched = self.step.now;
            self.record.last_block = self.commit;
        }
        let is_blank = self.record.last_block == CommitId::ABSENT;
        ((!is_blank).then_some(self.record), self.step.effects)
    }

    /// Indexes, counts and pins come from comparing before with after, so no rule can forget one.
    fn take_stock(&mut self, side: usize) {
        for lane in &self.record.lanes {
            for event in lane.loose().flat_map(Entry::events) {
                self.step.pin(event, if side == BEFORE { -1 } else { 1 });
            }
            record_lane(&mut self.step.effects.lanes, lane, side);
        }
        self.step.effects.lease_end[side] = self.record.lease_end();
    }
}

fn net(pins: &mut Vec<(BlockId, i64)>) {
    pins.sort_unstable();
    pins.dedup_by(|(block, by), (kept, total)| {
        *total += if block == kept { *by } else { 0 };
        block == kept
    });
    pins.retain(|&(_, by)| by != 0);
}

fn record_lane(changes: &mut Vec<LaneChange>, lane: &Lane, side: usize) {
    let index =
        changes.iter().position(|change| change.destination == lane.destination).unwrap_or_else(|| {
            changes.push(LaneChange { destination: lane.destination.clone(), ..LaneChange::default() });
            changes.len() - 1
        });
    let change = &mut changes[index];
    change.due[side] = lane.due();
    change.first_death[side] = lane.dead.earliest_due(None);
    change.pending[side] = lane.pending();
    change.dead[side] = lane.dead.len();
}
