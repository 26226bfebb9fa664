//! What committers and workers share.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use foldhash::{HashMap, HashSet};
use tokio::sync::{Notify, mpsc};
use tokio_util::task::TaskTracker;

use super::schedule::Gate;
use super::work::Job;
use super::{Outlet, Stats, Target};
use crate::config::Config;
use crate::event::{ObjectName, Text};
use crate::history::BodyReader;
use crate::store::Store;
use crate::sync::lock;

/// After a failed commit the process is not ready for this long, unless another succeeds.
const UNREADY_AFTER_FAILURE: Duration = Duration::from_secs(2);

pub(super) struct Shared {
    pub(super) store: Arc<dyn Store>,
    /// Names this process in leases.
    pub(super) node: u64,
    pub(super) live: ArcSwap<Live>,
    pub(super) paused: ArcSwap<BTreeSet<Text>>,
    pub(super) loading_pauses: tokio::sync::Mutex<()>,
    pub(super) bodies: BodyReader,
    pub(super) stats: Stats,
    pub(super) jobs: mpsc::UnboundedSender<Job>,
    /// Counts each run from before its claim until its result is stored.
    pub(super) runs: TaskTracker,
    pub(super) claiming: AtomicBool,
    /// The runs that this process has not given up, by object and sequence.
    pub(super) running: Mutex<HashSet<(ObjectName, u64)>>,
    /// One for each committer.
    pub(super) wakers: Arc<[Notify]>,
    /// Rises when schedulers must look at the store afresh.
    pub(super) epoch: AtomicU64,
    last_failure: Mutex<Option<Instant>>,
}

/// What a reload replaces.
pub(super) struct Live {
    pub(super) config: Arc<Config>,
    /// By family.
    pub(super) outlets: HashMap<Text, Arc<GatedOutlet>>,
}

pub(super) struct GatedOutlet {
    pub(super) target: Arc<dyn Target>,
    pub(super) gate: Arc<Gate>,
}

impl Live {
    /// Gates outlive a reload, so that runs in progress still count.
    pub(super) fn new(
        config: Arc<Config>,
        outlets: Vec<Outlet>,
        old: Option<&Self>,
        wakers: &Arc<[Notify]>,
    ) -> Self {
        let gated = outlets.into_iter().map(|Outlet { family, target, probes }| {
            let kept = old.and_then(|old| old.outlets.get(&family)).map(|outlet| outlet.gate.clone());
            let gate = kept.unwrap_or_else(|| Arc::new(Gate::new(family.clone(), wakers.clone())));
            gate.set_limits(target.config(), probes);
            (family, Arc::new(GatedOutlet { target, gate }))
        });
        Self { config, outlets: gated.collect() }
    }
}

impl Shared {
    pub(super) fn new(
        store: Arc<dyn Store>,
        config: Arc<Config>,
        outlets: Vec<Outlet>,
        jobs: mpsc::UnboundedSender<Job>,
    ) -> Self {
        let wakers: Arc<[Notify]> = store.partitions().iter().map(|_| Notify::new()).collect();
        Self {
            node: getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)),
            live: ArcSwap::from_pointee(Live::new(config, outlets, None, &wakers)),
            paused: ArcSwap::default(),
            loading_pauses: tokio::sync::Mutex::default(),
            bodies: BodyReader::new(),
            stats: Stats::default(),
            runs: TaskTracker::new(),
            claiming: AtomicBool::new(false),
            running: Mutex::default(),
            epoch: AtomicU64::new(0),
            last_failure: Mutex::default(),
            store,
            jobs,
            wakers,
        }
    }

    /// Whether runs may start at a destination, as they may not while it is paused or the process drains.
    pub(super) fn is_open(&self, family: &str) -> bool {
        self.claiming.load(Ordering::SeqCst) && !self.paused.load().contains(family)
    }

    /// Call after a change to what may be claimed.
    pub(super) fn reschedule(&self) {
        self.epoch.fetch_add(1, Ordering::SeqCst);
        self.wakers.iter().for_each(Notify::notify_one);
    }

    /// Records how a commit went, and gives whether the one before it failed.
    pub(super) fn record_commit(&self, failed: bool) -> bool {
        std::mem::replace(&mut *lock(&self.last_failure), failed.then(Instant::now)).is_some()
    }

    pub(super) fn commits_are_failing(&self) -> bool {
        lock(&self.last_failure).is_some_and(|failure| failure.elapsed() < UNREADY_AFTER_FAILURE)
    }
}
