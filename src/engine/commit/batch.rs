//! Committing a batch of requests: read, apply the rules, write, and go round again on a conflict.

use std::mem;
use std::panic::{self, AssertUnwindSafe};

use bytes::Bytes;
use foldhash::HashMap;

use super::draft::{Changed, Draft};
use super::lookup::{Loaded, ObjectLookup};
use super::request::Input;
use super::{Committer, Request};
use crate::config::Config;
use crate::debounce::{Blocked, Change, Effects, Record};
use crate::engine::EngineError;
use crate::event::ObjectName;
use crate::store::{self, Commit, CommitId, CommitOutcome, Conflict, StoreError, Stored};
use crate::time::Timestamp;

/// Requests by object, in the order they came.
#[derive(Default)]
pub(super) struct Batch {
    objects: Vec<Pending>,
    index: HashMap<ObjectName, usize>,
    requests: usize,
    bytes: usize,
}

struct Pending {
    object: ObjectName,
    inputs: Vec<Box<dyn Input>>,
    known: Known,
    stored: Option<Stored>,
    /// Its index among the commit's writes.
    write: Option<usize>,
    /// Whether its write adds to what the store must hold.
    grows: bool,
    conflicts: u32,
    fate: Fate,
}

/// How `stored` was come by.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Not,
    /// Another process may have changed it since.
    Remembered,
    Read,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Open,
    /// Another process has reserved its next write.
    Deferred,
    /// The store has no room for it.
    Refused,
    /// The rules failed on this version of its record.
    Failed(CommitId),
}

impl Batch {
    pub(super) fn push(&mut self, Request { object, bytes, input }: Request) {
        self.requests += 1;
        self.bytes += bytes;
        self.entry(object).inputs.push(input);
    }

    fn entry(&mut self, object: ObjectName) -> &mut Pending {
        let index = *self.index.entry(object).or_insert_with_key(|object| {
            let (object, inputs) = (object.clone(), Vec::new());
            let (known, fate) = (Known::Not, Fate::Open);
            self.objects.push(Pending {
                object,
                inputs,
                known,
                stored: None,
                write: None,
                grows: false,
                conflicts: 0,
                fate,
            });
            self.objects.len() - 1
        });
        &mut self.objects[index]
    }

    pub(super) fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub(super) fn has_room(&self, requests: usize, bytes: usize) -> bool {
        self.requests < requests && self.bytes < bytes
    }

    pub(super) fn fail(&mut self, error: &EngineError) {
        self.take().into_iter().for_each(|pending| pending.complete(&Err(error.clone())));
    }

    fn take(&mut self) -> Vec<Pending> {
        self.index.clear();
        (self.requests, self.bytes) = (0, 0);
        let capacity = self.objects.len();
        mem::replace(&mut self.objects, Vec::with_capacity(capacity))
    }
}

impl Pending {
    fn version(&self) -> CommitId {
        self.stored.as_ref().map_or(CommitId::ABSENT, |stored| stored.version)
    }

    fn complete(self, result: &Result<(), EngineError>) {
        self.inputs.into_iter().for_each(|input| input.complete(result.clone()));
    }
}

/// Leaves the claims and results to go on alone, since only they make room. False if none was refused.
fn refuse_growth(objects: &mut [Pending]) -> bool {
    let growing = objects.iter_mut().filter(|pending| pending.write.is_some() && pending.grows);
    growing.map(|pending| pending.fate = Fate::Refused).count() > 0
}

impl Committer {
    /// Commits the batch and answers its requests. What another process has reserved stays in it.
    pub(super) async fn commit(&mut self, batch: &mut Batch) -> store::Result<()> {
        let (mut loaded, clearings) = (Loaded::default(), self.shared.bodies.clearings());
        self.recall(&mut batch.objects);
        let commit = loop {
            self.read_records(&mut batch.objects).await?;
            let Some(commit) = self.draft(&mut batch.objects, &mut loaded).await? else { continue };
            match self.write(&commit).await {
                Ok(CommitOutcome::Committed) => break commit,
                Ok(CommitOutcome::Conflicts(conflicts)) => self.absorb(conflicts, &mut batch.objects),
                Err(StoreError::Full) if refuse_growth(&mut batch.objects) => {}
                Err(error) => return Err(error),
            }
        };
        if commit.block.is_some() {
            self.shared.bodies.remember(self.index, &self.writer.bodies, clearings);
        }
        self.settle(commit, batch);
        Ok(())
    }

    fn recall(&mut self, objects: &mut [Pending]) {
        let exclusive = self.shared.store.is_exclusive();
        let trusted = exclusive || self.memory.is_trusted();
        for pending in objects {
            pending.stored = self.memory.take_record(&pending.object).filter(|_| trusted);
            pending.known = match pending.stored {
                Some(_) if exclusive => Known::Read,
                Some(_) => Known::Remembered,
                None => Known::Not,
            };
        }
    }

    async fn read_records(&mut self, objects: &mut [Pending]) -> store::Result<()> {
        let is_unknown = |pending: &Pending| pending.known == Known::Not;
        let names: Vec<_> = objects.iter().filter(|it| is_unknown(it)).map(|it| it.object.clone()).collect();
        if names.is_empty() {
            return Ok(());
        }
        let records = self.partition.records(&names).await?;
        for (pending, stored) in objects.iter_mut().filter(|it| is_unknown(it)).zip(records) {
            (pending.stored, pending.known) = (stored, Known::Read);
            if pending.fate != Fate::Failed(pending.version()) {
                pending.fate = Fate::Open;
            }
        }
        Ok(())
    }

    /// Applies every request. Gives `None` if a record must be read again first.
    async fn draft(&mut self, objects: &mut [Pending], loaded: &mut Loaded) -> store::Result<Option<Commit>> {
        let now = self.shared.store.now();
        let id = CommitId::above(objects.iter().map(Pending::version).fold(self.last_commit, Ord::max), now);
        self.last_commit = id;
        self.writer.begin(id);
        let config = self.shared.live.load().config.clone();
        let mut draft = Draft::new(id, objects.len());
        objects.iter_mut().for_each(|pending| pending.write = None);
        let mut waiting: Vec<_> = objects.iter_mut().filter(|pending| pending.fate == Fate::Open).collect();
        let mut complete = true;
        loop {
            waiting.retain_mut(|pending| match self.change(pending, now, id, &config, loaded) {
                Ok((record, effects)) => {
                    self.add(pending, record, effects, &mut draft);
                    false
                }
                Err(Blocked::NotLoaded) => true,
                // A page may be missing only because the record has moved on. Reading it again tells.
                Err(Blocked::Damaged) => {
                    (pending.fate, pending.known, complete) =
                        (Fate::Failed(pending.version()), Known::Not, false);
                    false
                }
            });
            if !complete {
                return Ok(None);
            }
            if waiting.is_empty() {
                return draft.end(&mut self.writer).map(Some);
            }
            loaded.load_wanted(&self.shared, self.index, &*self.partition, &mut self.memory).await?;
        }
    }

    /// Runs one object's requests through the rules.
    fn change(
        &mut self,
        pending: &mut Pending,
        now: Timestamp,
        id: CommitId,
        config: &Config,
        loaded: &mut Loaded,
    ) -> Result<(Option<Vec<u8>>, Effects), Blocked> {
        let mut lookup = ObjectLookup {
            object: &pending.object,
            config,
            now,
            partition: self.index,
            memory: &self.memory,
            bodies: &self.shared.bodies,
            loaded,
        };
        let bodies = &mut self.writer.bodies;
        let savepoint = bodies.savepoint();
        let apply = || {
            let record = pending.stored.as_ref().map(|stored| Record::decode(&stored.record)).transpose()?;
            let mut change = Change::begin(record.unwrap_or_default(), now, id, &mut lookup);
            pending.inputs.iter_mut().try_for_each(|input| input.apply(&mut change, bodies))?;
            let (record, effects) = change.end();
            Ok((record.as_ref().map(Record::encode), effects))
        };
        // One object's fault must not take the whole partition's intake with it.
        let changed = panic::catch_unwind(AssertUnwindSafe(apply)).unwrap_or(Err(Blocked::Damaged));
        changed.inspect_err(|_| bodies.roll_back(savepoint))
    }

    fn add(&mut self, pending: &mut Pending, record: Option<Vec<u8>>, effects: Effects, draft: &mut Draft) {
        let unchanged = record.as_deref() == pending.stored.as_ref().map(|stored| &stored.record[..]);
        // A remembered record is written even so, since only a write checks that it is current.
        if unchanged && pending.known == Known::Read {
            return;
        }
        let adds_pins = effects.pins.iter().any(|&(_, by)| by > 0);
        let changed = Changed {
            object: &pending.object,
            expected: pending.version(),
            record: record.map(|record| Bytes::from(record.into_boxed_slice())),
            effects,
            reserve: pending.conflicts > 0,
        };
        let (index, write) = draft.add(changed, &mut self.writer);
        (pending.write, pending.grows) = (Some(index), adds_pins || !write.only_drains());
    }

    async fn write(&self, commit: &Commit) -> store::Result<CommitOutcome> {
        if commit.writes.is_empty() {
            return Ok(CommitOutcome::Committed);
        }
        let started = std::time::Instant::now();
        match self.partition.commit(commit).await {
            // A dropped connection fails quickly, and may have lost only the reply.
            Err(StoreError::Unavailable(_)) if started.elapsed().as_secs() == 0 => {
                self.partition.commit(commit).await
            }
            outcome => outcome,
        }
    }

    fn absorb(&mut self, conflicts: Vec<Conflict>, objects: &mut [Pending]) {
        self.memory.saw_conflict();
        let mut conflicts: HashMap<_, _> = conflicts.into_iter().map(|it| (it.write, it)).collect();
        for pending in objects {
            if let Some(conflict) = pending.write.and_then(|write| conflicts.remove(&write)) {
                (pending.stored, pending.known) = (conflict.current, Known::Read);
                pending.conflicts += 1;
                pending.fate = if conflict.reserved { Fate::Deferred } else { Fate::Open };
            }
        }
    }

    fn settle(&mut self, mut commit: Commit, batch: &mut Batch) {
        self.scheduler.observe(&commit);
        for mut pending in batch.take() {
            match pending.fate {
                Fate::Deferred => {
                    batch.requests += pending.inputs.len();
                    let again = batch.entry(pending.object);
                    (again.inputs, again.conflicts) = (pending.inputs, pending.conflicts);
                }
                Fate::Refused => pending.complete(&Err(StoreError::Full.into())),
                Fate::Failed(_) => {
                    tracing::error!(object = %pending.object, "an object's record or pages cannot be read");
                    self.scheduler.set_aside(pending.object.clone());
                    let error = StoreError::Damaged(format!("the record of {}", pending.object));
                    pending.complete(&Err(error.into()));
                }
                Fate::Open => {
                    if let Some(write) = pending.write.map(|index| &mut commit.writes[index]) {
                        pending.stored =
                            write.record.take().map(|record| Stored { version: commit.id, record });
                        self.memory.swap_pages(write);
                    }
                    if let Some(stored) = pending.stored.take() {
                        self.memory.keep_record(pending.object.clone(), stored);
                    }
                    pending.complete(&Ok(()));
                }
            }
        }
    }
}
