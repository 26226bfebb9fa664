//! Background work: following pauses, trimming history and expiring records. Every process does it,
//! and each step is safe to repeat.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;

use super::Engine;
use crate::debounce::Record;
use crate::history::{self, Allowance};
use crate::store::{self, Partition};
use crate::time::Timestamp;

/// A collection whose revision rises with each purge.
const PURGES: &str = "purges";
pub(super) const PAUSE_POLL: Duration = Duration::from_millis(250);
const TRIM_EVERY: Duration = Duration::from_millis(500);
const RECORDS_AT_ONCE: usize = 256;
/// Between the steps of a sweep that finds nothing, so that it takes little from intake.
const SWEEP_BREATH: Duration = Duration::from_millis(5);
const EMBEDDED_HISTORY_MAX: u64 = 4 << 30;
const REDIS_HISTORY_MAX: u64 = 256 << 20;

pub(super) async fn run(engine: &Engine) -> ! {
    let partitions = || engine.store().partitions().iter();
    let trims = join_all(partitions().map(|partition| keep_trimming(engine, &**partition)));
    let sweeps = join_all(partitions().map(|partition| keep_sweeping(engine, &**partition)));
    tokio::join!(follow_pauses(engine), trims, sweeps).0
}

async fn follow_pauses(engine: &Engine) -> ! {
    if engine.store().is_exclusive() {
        std::future::pending::<()>().await;
    }
    let mut purges = None;
    loop {
        sleep(PAUSE_POLL).await;
        report("read the pauses", engine.load_pauses().await);
        let latest = report("look for purges", engine.store().revision(PURGES).await);
        if latest.is_some_and(|latest| purges.replace(latest) != Some(latest)) {
            engine.shared().bodies.clear();
        }
    }
}

impl Engine {
    /// Drops this process's copies of payloads, and makes other processes follow within their next poll.
    pub(crate) async fn forget_payloads_everywhere(&self) -> store::Result<()> {
        self.shared().bodies.clear();
        self.store().write_document(PURGES, "latest", 0, None).await.map(drop)
    }

    /// The bytes that history may take in all.
    pub(crate) fn history_max(&self) -> u64 {
        let config = self.config();
        config.history_max.unwrap_or(if config.store.is_redis() {
            REDIS_HISTORY_MAX
        } else {
            EMBEDDED_HISTORY_MAX
        })
    }
}

/// The same for history and records, since only a record can tell that a replay is outdated.
fn kept_since(engine: &Engine) -> Timestamp {
    let retention = engine.config().retention;
    engine.store().now() - retention - history::base_reach(retention)
}

async fn keep_trimming(engine: &Engine, partition: &dyn Partition) {
    let store = engine.store();
    loop {
        let bytes = engine.history_max() / store.partitions().len() as u64;
        let allowance = Allowance { since: kept_since(engine), bytes };
        if report("trim history", history::trim(partition, allowance).await) != Some(true) {
            sleep(TRIM_EVERY).await;
        }
    }
}

async fn keep_sweeping(engine: &Engine, partition: &dyn Partition) {
    // A process that is restarted often must still get to sweep.
    let mut longest_wait = Duration::from_secs(600);
    loop {
        sleep((engine.config().retention / 4).clamp(Duration::from_millis(250), longest_wait)).await;
        report("expire records", expire_records(engine, partition).await);
        report("shrink kept history", shrink_kept(partition).await);
        longest_wait = Duration::from_secs(6 * 3600);
    }
}

async fn expire_records(engine: &Engine, partition: &dyn Partition) -> Result<(), super::EngineError> {
    let mut after = None;
    loop {
        let names = partition.names("", after.as_ref(), RECORDS_AT_ONCE).await?;
        let Some(last) = names.last() else { return Ok(()) };
        after = Some(last.clone());
        let cutoff = kept_since(engine);
        let records = partition.records(&names).await?;
        let expired = names.into_iter().zip(records).filter(|(_, stored)| {
            let record = stored.as_ref().and_then(|stored| Record::decode(&stored.record).ok());
            record.is_some_and(|record| record.has_expired_parts(cutoff))
        });
        let changes = expired.map(|(name, _)| engine.change(name, 0, move |change, _| change.expire(cutoff)));
        let results = join_all(changes).await;
        if results.is_empty() {
            sleep(SWEEP_BREATH).await;
        }
        results.into_iter().collect::<Result<(), _>>()?;
    }
}

async fn shrink_kept(partition: &dyn Partition) -> store::Result<()> {
    let mut from = None;
    while let Some(done) = history::shrink_kept(partition, from).await? {
        from = Some(done);
        sleep(SWEEP_BREATH).await;
    }
    Ok(())
}

/// The committer logs an outage once, so these only add detail.
fn report<T, E: std::fmt::Display>(task: &str, result: Result<T, E>) -> Option<T> {
    result.inspect_err(|error| tracing::debug!(%error, "could not {task}")).ok()
}
