//! Totals that are committed with what they count, so that they are right across nodes and restarts.

use smol_str::format_smolstr;

use super::{Engine, queues};
use crate::debounce::{Effects, Ending, Note, Outcome};
use crate::event::{ObjectName, Text};
use crate::store;

/// The first three are kept for each source, and the rest for each family of destinations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Counter {
    /// Events acknowledged, duplicates and filtered ones included.
    Received,
    Duplicate,
    Filtered,
    /// Deliveries that are waiting or running now.
    Pending,
    /// Dead letters now.
    Dead,
    /// Deliveries that succeeded.
    Delivered,
    /// Events that needed no delivery of their own: superseded, or sent in another's batch.
    Collapsed,
    Stale,
    /// Attempts that failed.
    Failed,
    /// Events that have ever died.
    Died,
}

const NAMES: [(Counter, &str); 10] = [
    (Counter::Received, "received"),
    (Counter::Duplicate, "duplicate"),
    (Counter::Filtered, "filtered"),
    (Counter::Pending, "pending"),
    (Counter::Dead, "dead"),
    (Counter::Delivered, "delivered"),
    (Counter::Collapsed, "collapsed"),
    (Counter::Stale, "stale"),
    (Counter::Failed, "failed"),
    (Counter::Died, "died"),
];

/// The changes to counters in one commit.
#[derive(Default)]
pub(super) struct Tally(Vec<(Counter, Text, i64)>);

impl Tally {
    pub(super) fn count(&mut self, object: &ObjectName, effects: &Effects) {
        let mut delivered_events = 0;
        for note in &effects.notes {
            match note {
                Note::Arrived { duplicate, destinations, .. } => {
                    let source = object.source();
                    self.add(Counter::Received, &source, 1);
                    self.add(Counter::Duplicate, &source, i64::from(*duplicate));
                    self.add(Counter::Filtered, &source, i64::from(!duplicate && destinations.is_empty()));
                }
                Note::Settled { destination, outcome, .. } => {
                    let counter = match outcome {
                        Outcome::Delivered => {
                            delivered_events += 1;
                            (delivered_events > 1).then_some(Counter::Collapsed)
                        }
                        Outcome::Superseded { .. } => Some(Counter::Collapsed),
                        Outcome::Stale { .. } => Some(Counter::Stale),
                        Outcome::Dead => Some(Counter::Died),
                        Outcome::Discarded => None,
                    };
                    counter
                        .into_iter()
                        .for_each(|counter| self.add(counter, queues::family_of(destination), 1));
                }
                Note::Attempted(attempt) => {
                    delivered_events = 0;
                    let family = queues::family_of(&attempt.destination);
                    match attempt.ending {
                        Ending::Delivered => self.add(Counter::Delivered, family, 1),
                        Ending::Retry { .. } | Ending::Dead => self.add(Counter::Failed, family, 1),
                        Ending::Postponed { .. } | Ending::Skipped | Ending::Discarded => {}
                    }
                }
                Note::Queued { .. } | Note::LeaseLost { .. } => {}
            }
        }
        for lane in &effects.lanes {
            for (counter, [before, after]) in [(Counter::Pending, lane.pending), (Counter::Dead, lane.dead)] {
                self.add(counter, queues::family_of(&lane.destination), after as i64 - before as i64);
            }
        }
    }

    fn add(&mut self, counter: Counter, of: &str, by: i64) {
        if by == 0 {
            return;
        }
        match self.0.iter_mut().find(|(known, name, _)| *known == counter && name == of) {
            Some((_, _, total)) => *total += by,
            None => self.0.push((counter, of.into(), by)),
        }
    }

    pub(super) fn into_stored(self) -> Vec<(Text, i64)> {
        let changed = self.0.into_iter().filter(|(_, _, by)| *by != 0);
        changed.map(|(counter, of, by)| (format_smolstr!("{}/{of}", NAMES[counter as usize].1), by)).collect()
    }
}

impl Engine {
    /// Every counter, with the source or family that it is for.
    pub(crate) async fn counters(&self) -> store::Result<std::collections::BTreeMap<(Counter, Text), i64>> {
        let mut totals = std::collections::BTreeMap::new();
        for partition in self.store().partitions() {
            for (name, total) in partition.counters().await? {
                let Some((name, of)) = name.split_once('/') else { continue };
                if let Some(&(counter, _)) = NAMES.iter().find(|(_, known)| *known == name) {
                    *totals.entry((counter, of.into())).or_default() += total;
                }
            }
        }
        Ok(totals)
    }
}
