//! The store for any number of processes: Redis or Valkey, alone, behind Sentinel or as a Cluster.
//!
//! Each key starts with `<prefix>:{<partition's tag>}:`. Only `reserved` expires, so a volatile-*
//! eviction policy can take nothing that matters. All writes are scripts, which Redis logs and replicates
//! whole, so there is nothing to repair after a crash.
//!
//! | Key | Type | Holds |
//! |---|---|---|
//! | `record:<object>` | string | the version in eight bytes, then the record |
//! | `page:<object>:<id>` | string | a page |
//! | `names` | sorted set | every object's name, in byte order |
//! | `due:<family>:<group>` | sorted set | objects by due time |
//! | `heads:<family>`, `families` | sorted set, set | groups by earliest due time; families with any |
//! | `block:<id>` | string | a block's pins, notes and bodies |
//! | `history`, `kept` | sorted set | the shelves: each block's id, size and id hashes |
//! | `history-size`, `counters` | string, hash | what their names say |
//! | `writers` | hash | each handle's last commit and attempt |
//! | `reserved` | hash | who holds an object's next write, and since when |
//! | `probes` | string | a count of readiness checks |
//! | `meta` | hash | the format and the partition count (first partition only, like those below) |
//! | `revisions`, `documents:<collection>`, `document-names:<collection>`, `document-versions:<collection>` | | documents |

mod block;
mod discovery;
mod handle;
mod keys;
mod link;
mod location;
mod primary;
mod safety;
mod scripts;
mod topology;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::try_join_all;

use self::handle::{Handle, starting_with};
use self::keys::{TAGS, hex_id};
use self::link::Link;
use self::location::{Form, Location};
use self::safety::Info;
use self::scripts::STORE;
use self::topology::Topology;
use super::{CommitId, Document, Durability, FORMAT, Partition, Result, Store, StoreError, check_format};
use crate::time::Timestamp;

/// How long a start waits for a server that is reading its files.
const LOADING_PATIENCE: Duration = Duration::from_secs(120);
/// A writer that has been silent for so long has no commit left to repeat.
const WRITER_MEMORY: Duration = Duration::from_hours(24);

struct RedisStore {
    topology: Arc<Topology>,
    handles: Vec<Arc<Handle>>,
    partitions: Vec<Arc<dyn Partition>>,
}

pub(super) async fn open(url: &str, durability: Durability) -> Result<Arc<dyn Store>> {
    let topology = Arc::new(Topology::start(Location::parse(url)?, durability).await?);
    let mut handles = Vec::new();
    let mut count = 1;
    while handles.len() < count {
        let link = Link::new(topology.clone(), handles.len(), false);
        check_access(&link).await?;
        if handles.is_empty() {
            count = settle(&link, &topology.location.form).await?;
        }
        let long_ago = CommitId::first_at(topology.clock.now() - WRITER_MEMORY);
        link.run::<()>(&STORE, ("forget_writers", hex_id(long_ago))).await?;
        handles.push(Arc::new(Handle::new(link)?));
    }
    let partitions = handles.iter().map(|handle| handle.clone() as Arc<dyn Partition>).collect();
    Ok(Arc::new(RedisStore { topology, handles, partitions }))
}

async fn check_access(link: &Link) -> Result<()> {
    let began = Instant::now();
    while Info(link.read("INFO", "persistence").await?).get("loading") == "1"
        && began.elapsed() < LOADING_PATIENCE
    {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let denied: Vec<String> = link.run(&STORE, "denied").await?;
    if denied.is_empty() {
        return Ok(());
    }
    Err(StoreError::Refused(format!(
        "the Redis user may not run {} on {}*; allow that in its ACL",
        denied.join(", "),
        link.keys.prefix
    )))
}

/// Creates the store if it is new, and gives its partition count.
async fn settle(first: &Link, form: &Form) -> Result<usize> {
    let wanted = if *form == Form::Cluster { TAGS.len() } else { 1 };
    let (format, count): (i64, Option<usize>) = first.run(&STORE, ("settle", FORMAT, wanted)).await?;
    check_format(format)?;
    let count = count.filter(|count| (1..=TAGS.len()).contains(count));
    count.ok_or_else(|| StoreError::Damaged("its partition count cannot be read".into()))
}

impl RedisStore {
    fn first(&self) -> &Link {
        &self.handles[0].link
    }
}

#[async_trait]
impl Store for RedisStore {
    fn partitions(&self) -> &[Arc<dyn Partition>] {
        &self.partitions
    }

    fn dedicated(&self, partition: usize) -> Result<Box<dyn Partition>> {
        Ok(Box::new(Handle::new(Link::new(self.topology.clone(), partition, true))?))
    }

    fn is_exclusive(&self) -> bool {
        false
    }

    fn now(&self) -> Timestamp {
        self.topology.clock.now()
    }

    fn clock_steady_for(&self) -> Duration {
        self.topology.clock.steady_for()
    }

    async fn check(&self) -> Result<()> {
        let links = self.handles.iter().map(|handle| &handle.link);
        try_join_all(links.map(|link| link.write::<()>(&STORE, STORE.call(&link.keys, "probe"))))
            .await
            .map(drop)
    }

    async fn revision(&self, collection: &str) -> Result<u64> {
        let link = self.first();
        Ok(link.read::<Option<u64>>("HGET", (link.keys.named("revisions"), collection)).await?.unwrap_or(0))
    }

    async fn documents(&self, collection: &str, prefix: &str) -> Result<Vec<Document>> {
        self.first().run(&STORE, ("documents", collection, starting_with(prefix))).await.map(documents)
    }

    async fn documents_since(&self, collection: &str, revision: u64) -> Result<Vec<Document>> {
        self.first().run(&STORE, ("documents_since", collection, revision)).await.map(documents)
    }

    async fn write_document(
        &self,
        collection: &str,
        name: &str,
        expected: u64,
        value: Option<&[u8]>,
    ) -> Result<Option<u64>> {
        let link = self.first();
        link.write(&STORE, STORE.call(&link.keys, ("write_document", collection, name, expected, value)))
            .await
    }
}

fn documents(rows: Vec<(String, u64, Bytes)>) -> Vec<Document> {
    rows.into_iter().map(|(name, version, value)| Document { name: name.into(), version, value }).collect()
}
