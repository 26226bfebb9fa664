//! What was acknowledged, set against what was delivered. It shares no code with the product.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

/// How long a hang-up may take to be noticed on a busy machine.
const NOTICE: Duration = Duration::from_millis(500);

/// An event's number is also its version and its time: a higher one is newer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub(super) object: u64,
    pub(super) number: u64,
    pub(super) is_fact: bool,
}

/// One request to the destination.
#[derive(Debug)]
pub(super) struct Run {
    pub(super) item: Item,
    /// The process that made it.
    pub(super) holder: u64,
    pub(super) sequence: u64,
    pub(super) delivery_id: String,
}

#[derive(Debug, Default)]
struct Object {
    newest_acknowledged: Option<u64>,
    newest_delivered: Option<u64>,
    sequence: u64,
    /// Sequence, holder, and since when another live holder's run has been open too.
    open_runs: Vec<(u64, u64, Option<Instant>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts {
    pub(super) acknowledged: u64,
    pub(super) deliveries: u64,
    /// Deliveries that were made again under their id.
    pub(super) repeats: u64,
    /// Requests that a killed or frozen process had under way, and that came in after a later run. Their
    /// lower `Trailhook-Sequence` is how a handler tells.
    pub(super) fenced: u64,
    pub(super) rolled_back: u64,
    pub(super) overlapping: u64,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) counts: Counts,
    objects: HashMap<u64, Object>,
    acknowledged_facts: HashSet<u64>,
    delivered_facts: HashSet<u64>,
    delivery_ids: HashSet<String>,
    /// Processes that are not live, and until when. `None` is until further notice.
    suspended: BTreeMap<u64, Option<Instant>>,
}

impl Ledger {
    pub(super) fn acknowledged(&mut self, item: Item) {
        self.counts.acknowledged += 1;
        if item.is_fact {
            self.acknowledged_facts.insert(item.number);
        } else {
            let newest = &mut self.objects.entry(item.object).or_default().newest_acknowledged;
            *newest = Some(item.number).max(*newest);
        }
    }

    pub(super) fn suspend(&mut self, holder: u64, until: Option<Instant>) {
        self.suspended.insert(holder, until);
    }

    pub(super) fn began(&mut self, run: &Run, now: Instant) {
        let is_live =
            |holder| self.suspended.get(&holder).is_none_or(|until| until.is_some_and(|end| end < now));
        let object = self.objects.entry(run.item.object).or_default();
        self.counts.deliveries += 1;
        self.counts.repeats += u64::from(!self.delivery_ids.insert(run.delivery_id.clone()));
        if run.sequence < object.sequence && !is_live(run.holder) {
            self.counts.fenced += 1;
            return;
        }
        for (_, holder, overlapped) in &mut object.open_runs {
            if is_live(*holder) && is_live(run.holder) {
                overlapped.get_or_insert(now);
            }
        }
        object.open_runs.push((run.sequence, run.holder, None));
        let is_older = !run.item.is_fact && Some(run.item.number) < object.newest_delivered;
        if is_older || run.sequence <= object.sequence {
            self.counts.rolled_back += 1;
            eprintln!("rolled back: {run:?} after {object:?}, with {:?} at {now:?}", self.suspended);
        }
        object.sequence = run.sequence;
    }

    /// Only a run that was answered counts as delivered.
    pub(super) fn ended(&mut self, run: &Run, answered: bool, now: Instant) {
        let object = self.objects.entry(run.item.object).or_default();
        let Some(index) = object.open_runs.iter().position(|open| open.0 == run.sequence) else { return };
        let (_, _, overlapped) = object.open_runs.swap_remove(index);
        self.counts.overlapping +=
            u64::from(overlapped.is_some_and(|since| answered || now - since > NOTICE));
        if answered && run.item.is_fact {
            self.delivered_facts.insert(run.item.number);
        } else if answered {
            object.newest_delivered = object.newest_delivered.max(Some(run.item.number));
        }
    }

    pub(super) fn has_delivered(&self, item: Item) -> bool {
        self.objects.get(&item.object).is_some_and(|object| object.newest_delivered >= Some(item.number))
    }

    /// The process whose run of this object is open.
    pub(super) fn holder_of(&self, object: u64) -> Option<u64> {
        Some(self.objects.get(&object)?.open_runs.last()?.1)
    }

    /// Acknowledged facts, and objects' newest acknowledged snapshots, that have not been delivered.
    pub(super) fn undelivered(&self) -> Vec<u64> {
        let behind =
            self.objects.values().filter(|object| object.newest_delivered < object.newest_acknowledged);
        let facts = self.acknowledged_facts.difference(&self.delivered_facts).copied();
        behind.filter_map(|object| object.newest_acknowledged).chain(facts).collect()
    }
}

#[test]
fn the_ledger_notices_each_broken_promise() {
    let (mut ledger, now) = (Ledger::default(), Instant::now());
    let item = |number, is_fact| Item { object: 1, number, is_fact };
    let run = |number, holder, sequence: u64| Run {
        item: item(number, false),
        holder,
        sequence,
        delivery_id: number.to_string(),
    };
    ledger.acknowledged(item(7, false));
    ledger.acknowledged(item(8, true));
    ledger.began(&run(5, 1, 10), now);
    ledger.began(&run(5, 2, 11), now);
    ledger.ended(&run(5, 1, 10), true, now);
    ledger.ended(&run(5, 2, 11), true, now);
    ledger.began(&run(4, 2, 12), now);
    ledger.suspend(1, None);
    ledger.began(&run(3, 1, 9), now);
    let counts =
        Counts { acknowledged: 2, deliveries: 4, repeats: 1, fenced: 1, rolled_back: 1, overlapping: 1 };
    assert_eq!((ledger.counts, ledger.undelivered()), (counts, vec![7, 8]));
}
