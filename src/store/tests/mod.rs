//! One suite for every store, and tests of what is particular to each.

mod blocks;
mod embedded;
mod failover;
mod model;
#[allow(dead_code)]
#[path = "../../../tests/it/support/proxy.rs"]
mod proxy;
mod records;
mod redis_faults;
mod redis_setup;
#[allow(dead_code)]
#[path = "../../../tests/it/support/redis.rs"]
mod servers;

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tempfile::TempDir;

use self::servers::{Cluster, Redis};
use super::*;

/// Makes the tests `NAME::sqlite`, `NAME::redis` and `NAME::cluster` of each `async fn NAME(&Fixture)`.
macro_rules! on_every_store {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::store::tests::Fixture;

            #[tokio::test]
            async fn sqlite() {
                super::$name(&Fixture::sqlite().await).await;
            }

            #[tokio::test]
            async fn redis() {
                super::$name(&Fixture::redis().await).await;
            }

            #[tokio::test]
            async fn cluster() {
                super::$name(&Fixture::cluster().await).await;
            }
        }
    )+};
}
use on_every_store;

/// A fresh store, and a dedicated handle on its last partition, which `Deref` gives.
struct Fixture {
    handle: Box<dyn Partition>,
    store: Arc<dyn Store>,
    _place: Arc<dyn Any + Send + Sync>,
}

impl Fixture {
    async fn at(location: &str, place: Arc<dyn Any + Send + Sync>) -> Self {
        let store = open_at(location).await.unwrap();
        Self { handle: store.dedicated(store.partitions().len() - 1).unwrap(), store, _place: place }
    }

    /// For a place that the test itself keeps.
    async fn open(location: &str) -> Self {
        Self::at(location, Arc::new(())).await
    }

    async fn sqlite() -> Self {
        let folder = Arc::new(TempDir::new().unwrap());
        Self::at(folder.path().to_str().unwrap(), folder.clone()).await
    }

    async fn redis() -> Self {
        let redis = Redis::start();
        Self::at(&redis.url(), Arc::new(redis)).await
    }

    /// A Cluster takes seconds to form, so tests that run together share one under their own prefixes.
    async fn cluster() -> Self {
        static RUNNING: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
        let cluster = {
            let mut running = RUNNING.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            let cluster =
                running.upgrade().unwrap_or_else(|| Arc::new(Cluster::with(false, &servers::FSYNC)));
            *running = Arc::downgrade(&cluster);
            cluster
        };
        Self::at(&format!("{}?prefix=test{}", cluster.url(), fresh_id().0), cluster).await
    }

    fn shared(&self) -> &Arc<dyn Partition> {
        self.store.partitions().last().unwrap()
    }

    async fn apply(&self, commit: Commit) -> CommitId {
        assert_eq!(self.commit(&commit).await.unwrap(), CommitOutcome::Committed);
        commit.id
    }

    /// Repeats a commit until the store is there to take it.
    async fn apply_eventually(&self, commit: Commit) -> CommitId {
        assert_eq!(eventually(async || self.commit(&commit).await).await, CommitOutcome::Committed);
        commit.id
    }

    async fn record(&self, id: &str) -> Option<Stored> {
        eventually(async || self.shared().records(&[name(id)]).await).await.remove(0)
    }
}

impl std::ops::Deref for Fixture {
    type Target = dyn Partition;

    fn deref(&self) -> &Self::Target {
        &*self.handle
    }
}

async fn open_at(location: &str) -> Result<Arc<dyn Store>> {
    open(&StoreConfig { location: location.into(), durability: Durability::Strict }).await
}

async fn assert_refused(location: &str, parts: &[&str]) -> String {
    let Err(StoreError::Refused(message)) = open_at(location).await else {
        panic!("{location} was not refused")
    };
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
    message
}

async fn eventually<T, E: std::fmt::Debug>(mut attempt: impl AsyncFnMut() -> std::result::Result<T, E>) -> T {
    let began = Instant::now();
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => assert!(began.elapsed() < Duration::from_secs(90), "still failing: {error:?}"),
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn until(what: &str, mut done: impl AsyncFnMut() -> bool) {
    eventually(async || if done().await { Ok(()) } else { Err(what) }).await;
}

/// Ids that follow one another, which a float could not tell apart.
fn fresh_id() -> CommitId {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    CommitId(CommitId::first_at(Timestamp::from_seconds(4_000_000_000)).0 + NEXT.fetch_add(1, Relaxed))
}

fn name(id: &str) -> ObjectName {
    ObjectName::new("source", "", "kind", id)
}

fn put(id: &str, expected: CommitId, record: impl Into<Bytes>) -> Write {
    let (new_pages, dropped_pages, due) = Default::default();
    Write {
        object: name(id),
        expected,
        record: Some(record.into()),
        new_pages,
        dropped_pages,
        due,
        reserve: false,
    }
}

fn create(id: &str) -> Write {
    put(id, CommitId::ABSENT, id.to_owned())
}

fn commit_of(writes: impl IntoIterator<Item = Write>) -> Commit {
    Commit { id: fresh_id(), writes: writes.into_iter().collect(), ..Commit::default() }
}

/// A commit with a block, and this many pins on it.
fn block_of(bodies: impl Into<Bytes>, id_hashes: &[u32], pins: i64) -> Commit {
    let id = fresh_id();
    let block = Block { id, id_hashes: id_hashes.to_vec(), notes: "notes".into(), bodies: bodies.into() };
    Commit { id, block: Some(block), pins: vec![(id, pins)], ..Commit::default() }
}

fn queue(family: &str, group: &str) -> Queue {
    Queue { family: family.into(), group: group.into() }
}

fn moved(queue: Queue, from: Option<i64>, to: Option<i64>) -> DueChange {
    DueChange { queue, from: from.map(Timestamp::from_micros), to: to.map(Timestamp::from_micros) }
}
