//! What an operator can see and do, with no HTTP in it. Everything is read from the store and changed
//! through the engine, so any node gives the same answers.

mod blocks;
mod dead;
mod describe;
mod events;
mod index;
mod locate;
mod pages;
mod paging;
mod pending;
mod purge;
mod replay;
mod status;
mod story;
mod trace;
pub(crate) mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::{BoxFuture, try_join_all};
use tokio::sync::Semaphore;

pub(crate) use self::paging::{LARGEST_LIMIT, limit};
pub(crate) use self::trace::attempt_of;
use crate::debounce::Record;
use crate::engine::{Engine, EngineError};
use crate::event::ObjectName;
use crate::store::{Partition, StoreError};

/// Why a request was not met. The text is for the operator.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The id names more than one thing.
    #[error("{0}")]
    Ambiguous(String),
    /// A newer event has been delivered, so it needs force.
    #[error("{0}")]
    Outdated(String),
    #[error(transparent)]
    Engine(#[from] EngineError),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Engine(error.into())
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// A cheap handle.
#[derive(Clone)]
pub(crate) struct Operator {
    engine: Engine,
    scanning: Arc<Semaphore>,
}

impl Operator {
    pub(crate) fn new(engine: Engine) -> Self {
        Self { engine, scanning: Arc::new(Semaphore::new(1)) }
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    async fn record(&self, object: &ObjectName) -> Result<Option<Record>> {
        Ok(self.records_of([object]).await?.remove(object))
    }

    /// See [`records`]. The objects may lie in any partitions.
    fn records_of<'a>(
        &self,
        objects: impl IntoIterator<Item = &'a ObjectName>,
    ) -> BoxFuture<'_, Result<BTreeMap<ObjectName, Record>>> {
        let mut names = vec![BTreeSet::new(); self.engine.store().partitions().len()];
        objects.into_iter().for_each(|object| _ = names[self.partition_index(object)].insert(object.clone()));
        let reads = self.engine.store().partitions().iter().zip(names);
        let reads =
            try_join_all(reads.map(|(partition, names)| records(&**partition, Vec::from_iter(names))));
        Box::pin(async { Ok(reads.await?.into_iter().flatten().collect()) })
    }

    /// Runs one step of a scan off the runtime's threads. Steps run one at a time, in the order asked, so
    /// scans together take at most one core from intake and a long one holds up no other. Keep a step
    /// to a few milliseconds.
    pub(crate) async fn scan_step<T: Send + 'static>(
        &self,
        step: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let turn = Arc::clone(&self.scanning).acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            step()
        });
        done.await.map_err(|error| StoreError::unavailable(error).into())
    }
}

/// The records of these objects, leaving out those that have none. A damaged one is logged and left out,
/// so that it does not hide the others.
async fn records(partition: &dyn Partition, names: Vec<ObjectName>) -> Result<Vec<(ObjectName, Record)>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let stored = partition.records(&names).await?;
    let decoded = names.into_iter().zip(stored).filter_map(|(name, stored)| {
        let record = Record::decode(&stored?.record);
        let record = record.inspect_err(|_| tracing::error!(object = %name, "a record cannot be read"));
        Some((name, record.ok()?))
    });
    Ok(decoded.collect())
}

pub(crate) fn millis(span: std::time::Duration) -> u64 {
    u64::try_from(span.as_millis()).unwrap_or(u64::MAX)
}
