//! Turning the rules' effects into a commit.

use bytes::Bytes;
use foldhash::HashMap;

use crate::debounce::Effects;
use crate::engine::counters::Tally;
use crate::engine::queues;
use crate::event::ObjectName;
use crate::history::{BlockWriter, ObjectNotes};
use crate::store::{self, BlockId, Commit, CommitId, DueChange, Write};

pub(super) struct Draft {
    id: CommitId,
    writes: Vec<Write>,
    pins: HashMap<BlockId, i64>,
    tally: Tally,
}

/// One object, changed.
pub(super) struct Changed<'a> {
    pub(super) object: &'a ObjectName,
    pub(super) expected: CommitId,
    pub(super) record: Option<Bytes>,
    pub(super) effects: Effects,
    pub(super) reserve: bool,
}

impl Draft {
    pub(super) fn new(id: CommitId, objects: usize) -> Self {
        Self { id, writes: Vec::with_capacity(objects), pins: HashMap::default(), tally: Tally::default() }
    }

    /// Gives the object's write, and its index.
    pub(super) fn add(&mut self, changed: Changed, writer: &mut BlockWriter) -> (usize, &Write) {
        let Changed { object, expected, record, effects, reserve } = changed;
        self.tally.count(object, &effects);
        let due = due_changes(object, &effects);
        let Effects { notes, previous_block, new_pages, dropped_pages, pins, .. } = effects;
        for (block, by) in pins {
            *self.pins.entry(block).or_default() += by;
        }
        if !notes.is_empty() {
            writer.add(&ObjectNotes { object: object.clone(), previous: previous_block, notes });
        }
        self.writes.push(Write {
            object: object.clone(),
            expected,
            record,
            new_pages,
            dropped_pages,
            due,
            reserve,
        });
        let index = self.writes.len() - 1;
        (index, &self.writes[index])
    }

    pub(super) fn end(self, writer: &mut BlockWriter) -> store::Result<Commit> {
        Ok(Commit {
            id: self.id,
            writes: self.writes,
            block: writer.end()?,
            pins: self.pins.into_iter().filter(|&(_, by)| by != 0).collect(),
            counters: self.tally.into_stored(),
        })
    }
}

fn due_changes(object: &ObjectName, effects: &Effects) -> Vec<DueChange> {
    let mut changes = Vec::new();
    let mut add = |[from, to]: [_; 2], queue: &dyn Fn() -> store::Queue| {
        if from != to {
            changes.push(DueChange { queue: queue(), from, to });
        }
    };
    for lane in &effects.lanes {
        add(lane.due, &|| queues::waiting(&lane.destination, object));
        add(lane.first_death, &|| queues::dead(&lane.destination, object));
    }
    add(effects.lease_end, &queues::leases);
    changes
}
