//! Claiming what is due, and taking back lost leases.
//!
//! The store's due index is the truth. What is kept here only says when and where to look in it, and
//! is renewed by polling, so looking too early, twice or in vain is harmless.

mod ahead;
mod breaker;
mod gate;
mod pace;
mod turns;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use self::gate::Wait;
pub(super) use self::gate::{Gate, Slot};
use self::turns::Turns;
use super::commit::Request;
use super::queues;
use super::shared::{GatedOutlet, Shared};
use super::work::Job;
use crate::debounce::{Lease, Run};
use crate::event::{ObjectName, Text};
use crate::store::{self, Commit, DueEntry, DueQuery, Partition, Queue};
use crate::sync::lock;
use crate::time::Timestamp;

/// How often the index is read for what other processes have written, and after a failure.
const SHARED_POLL: Duration = Duration::from_millis(250);
/// Alone, a process hears of every change, and polls only to bring in what is far off.
const EXCLUSIVE_POLL: Duration = Duration::from_secs(1);
/// The most claims for one family in one commit, and the most groups learned of in one poll.
const MOST_CLAIMS: usize = 256;
const MOST_HEADS: usize = 1024;
/// How long an object whose record cannot be read is left alone.
const SET_ASIDE: Duration = Duration::from_secs(60);

pub(super) struct Scheduler {
    shared: Arc<Shared>,
    families: HashMap<Text, Family>,
    epoch: u64,
    next_poll: Instant,
    set_aside: HashMap<ObjectName, Instant>,
}

struct Family {
    outlet: Arc<GatedOutlet>,
    turns: Turns,
    /// Where the next poll starts, if more groups are due than one poll reads.
    heads_offset: usize,
    wait: Option<Wait>,
}

impl Scheduler {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let (families, set_aside) = (HashMap::default(), HashMap::default());
        Self { shared, families, epoch: 0, next_poll: Instant::now(), set_aside }
    }

    /// Requests that claim what is due, as far as the gates allow.
    pub(super) async fn claim_due(&mut self, partition: &dyn Partition) -> store::Result<Vec<Request>> {
        let mut requests = Vec::new();
        self.follow_changes();
        if Instant::now() >= self.next_poll {
            self.poll(partition, &mut requests).await?;
        }
        let now = self.shared.store.now();
        let mut queries = Vec::new();
        for (name, family) in &mut self.families {
            family.plan(name, now, self.set_aside.len(), &mut queries);
        }
        if !queries.is_empty() {
            let lease = self.shared.live.load().config.lease;
            for (query, entries) in queries.iter().zip(partition.due(&queries).await?) {
                self.claim_from(query, entries, now, lease, &mut requests);
            }
        }
        Ok(requests)
    }

    /// Learns of the due times that this process has just written.
    pub(super) fn observe(&mut self, commit: &Commit) {
        let now = self.shared.store.now();
        let horizon = now + self.horizon();
        for change in commit.writes.iter().flat_map(|write| &write.due) {
            if let Some(due) = change.to.filter(|&due| due <= horizon)
                && let Some(family) = self.families.get_mut(&change.queue.family)
            {
                family.turns.offer(&change.queue.group, due.max(now));
            }
        }
    }

    /// How long nothing can come due, unless the committer is woken.
    pub(super) fn idle_for(&self) -> Duration {
        let (now, instant) = (self.shared.store.now(), Instant::now());
        let waits = self.families.values().filter_map(|family| match family.wait {
            None => Some(family.turns.next()?.since(now)),
            Some(Wait::Until(time)) => Some(time.saturating_duration_since(instant)),
            Some(Wait::ForSlot) => None,
        });
        waits.fold(self.next_poll.saturating_duration_since(instant), Duration::min)
    }

    /// Leaves a failing store alone until the next poll.
    pub(super) fn back_off(&mut self) {
        self.families.values_mut().for_each(|family| family.turns = Turns::default());
        self.next_poll = Instant::now() + SHARED_POLL;
    }

    pub(super) fn set_aside(&mut self, object: ObjectName) {
        self.set_aside.insert(object, Instant::now() + SET_ASIDE);
    }

    fn poll_interval(&self) -> Duration {
        if self.shared.store.is_exclusive() { EXCLUSIVE_POLL } else { SHARED_POLL }
    }

    /// What is due later than this is left for a later poll to find.
    fn horizon(&self) -> Duration {
        2 * self.poll_interval()
    }

    fn follow_changes(&mut self) {
        let epoch = self.shared.epoch.load(Ordering::SeqCst);
        if std::mem::replace(&mut self.epoch, epoch) == epoch {
            return;
        }
        let live = self.shared.live.load();
        let open = live.outlets.iter().filter(|(name, _)| self.shared.is_open(name));
        let fresh = |outlet: &Arc<GatedOutlet>| Family {
            outlet: outlet.clone(),
            turns: Turns::default(),
            heads_offset: 0,
            wait: None,
        };
        self.families = open.map(|(name, outlet)| (name.clone(), fresh(outlet))).collect();
        self.next_poll = Instant::now();
    }

    async fn poll(&mut self, partition: &dyn Partition, requests: &mut Vec<Request>) -> store::Result<()> {
        let instant = Instant::now();
        self.next_poll = instant + self.poll_interval();
        self.set_aside.retain(|_, until| *until > instant);
        if !self.shared.claiming.load(Ordering::SeqCst) {
            return Ok(());
        }
        let now = self.shared.store.now();
        let horizon = now + self.horizon();
        for name in partition.families().await? {
            if queues::is_leases(&name) {
                self.recover_leases(partition, requests).await?;
            } else if let Some(family) = self.families.get_mut(&name) {
                let mut heads = partition.heads(&name, family.heads_offset, MOST_HEADS).await?;
                heads.retain(|head| head.due <= horizon);
                heads.iter().for_each(|head| family.turns.offer(&head.group, head.due.max(now)));
                family.heads_offset =
                    if heads.len() == MOST_HEADS { family.heads_offset + MOST_HEADS } else { 0 };
                if family.heads_offset > 0 {
                    self.next_poll = instant + SHARED_POLL / 5;
                }
            }
        }
        Ok(())
    }

    async fn recover_leases(
        &mut self,
        partition: &dyn Partition,
        requests: &mut Vec<Request>,
    ) -> store::Result<()> {
        let limit = MOST_HEADS + self.set_aside.len();
        let entries =
            partition.due(&[DueQuery { queue: queues::leases(), from: None, offset: 0, limit }]).await?;
        let store = &self.shared.store;
        let (now, exclusive) = (store.now(), store.is_exclusive());
        // Right after the clock has stepped, a lease may look over although its holder is still running.
        let steady = store.clock_steady_for() >= self.shared.live.load().config.lease;
        let entries =
            entries.into_iter().flatten().filter(|entry| !self.set_aside.contains_key(&entry.object));
        for DueEntry { object, .. } in entries.filter(|entry| exclusive || entry.due <= now) {
            let (shared, name) = (self.shared.clone(), object.clone());
            let is_lost = move |_: &Text, run: &Run| match run.lease.holder == shared.node {
                true => {
                    run.lease.until <= now && !lock(&shared.running).contains(&(name.clone(), run.sequence))
                }
                false => exclusive || (steady && run.lease.until <= now),
            };
            let recover = move |change: &mut crate::debounce::Change, _: &mut _| {
                change.recover(&is_lost);
                Ok(())
            };
            requests.push(Request::new(object, 0, recover, drop));
        }
        Ok(())
    }

    fn claim_from(
        &mut self,
        DueQuery { queue, limit, .. }: &DueQuery,
        entries: Vec<DueEntry>,
        now: Timestamp,
        lease: Duration,
        requests: &mut Vec<Request>,
    ) {
        let horizon = now + self.horizon();
        let Some(family) = self.families.get_mut(&queue.family) else { return };
        let lane = queues::lane_of(&queue.family, &queue.group);
        // One entry more than the group's share was read, to learn when its next turn is.
        let share = limit - 1 - self.set_aside.len();
        let entries = entries.into_iter().filter(|entry| !self.set_aside.contains_key(&entry.object));
        for (taken, entry) in entries.take_while(|entry| entry.due <= horizon).enumerate() {
            let slot = (taken < share && entry.due <= now).then(|| family.outlet.gate.enter(&queue.group));
            let Some(slot) = slot.flatten() else {
                return family.turns.offer(&queue.group, entry.due.max(now));
            };
            requests.push(claim(
                &self.shared,
                entry.object,
                lane.clone(),
                family.outlet.clone(),
                slot,
                lease,
            ));
        }
    }
}

impl Family {
    /// Shares the free slots between the groups whose turn it is.
    fn plan(&mut self, name: &Text, now: Timestamp, spare: usize, queries: &mut Vec<DueQuery>) {
        let gate = &self.outlet.gate;
        self.turns.release_held(now);
        self.wait = None;
        if self.turns.next().is_none_or(|next| next > now) {
            return;
        }
        let free = match gate.free() {
            Ok(free) => free.min(MOST_CLAIMS),
            Err(wait) => return self.wait = Some(wait),
        };
        let mut groups = Vec::new();
        while groups.len() < free
            && let Some(group) = self.turns.take(now)
        {
            match gate.free_for(&group) {
                Ok(allowed) => groups.push((group, allowed)),
                Err(Wait::ForSlot) => self.turns.hold(group),
                Err(Wait::Until(time)) => {
                    let wait = time.saturating_duration_since(Instant::now()) + Duration::from_micros(1);
                    self.turns.offer(&group, now + wait);
                }
            }
        }
        let share = free.div_ceil(groups.len().max(1));
        queries.extend(groups.into_iter().map(|(group, allowed)| DueQuery {
            queue: Queue { family: name.clone(), group },
            from: None,
            offset: 0,
            limit: share.min(allowed) + 1 + spare,
        }));
    }
}

fn claim(
    shared: &Arc<Shared>,
    object: ObjectName,
    lane: Text,
    outlet: Arc<GatedOutlet>,
    slot: Slot,
    lease: Duration,
) -> Request {
    let (claimer, destination) = (shared.clone(), lane.clone());
    let tracked = shared.runs.token();
    let (shared, name) = (shared.clone(), object.clone());
    // Taken before the lease starts, so the holder's own deadline errs early.
    let leased = Instant::now();
    Request::new(
        object,
        0,
        move |change, _| match claimer.claiming.load(Ordering::SeqCst) {
            true => change.claim(&destination, Lease { holder: claimer.node, until: change.now() + lease }),
            // The drain may have begun before this run was counted.
            false => Ok(None),
        },
        move |claimed| match claimed {
            Ok(Some(claim)) => {
                Job { object: name, lane, claim, outlet, lease, leased, slot, tracked }.hand_over(&shared)
            }
            Ok(None) | Err(_) => slot.refund(),
        },
    )
}
