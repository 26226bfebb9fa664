//! Runs the debounce rules against a store.
//!
//! Every change to a record is a request to its partition's committer ([`commit`]), a thread that
//! gathers whatever has come in into one commit. The same thread claims what is due ([`schedule`]),
//! and workers ([`work`]) run the claims and report back through it.

mod backlog;
mod commit;
mod counters;
mod outlet;
mod pauses;
pub(crate) mod queues;
mod schedule;
mod shared;
mod stats;
mod upkeep;
mod work;

use std::future::Future;
use std::sync::Arc;
use std::thread::JoinHandle;

use futures_util::future::Either;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub(crate) use self::backlog::Backlog;
use self::commit::Request;
pub(crate) use self::counters::Counter;
pub(crate) use self::outlet::{Death, Members, Outlet, Target};
use self::shared::{Live, Shared};
pub(crate) use self::stats::{Latency, Stats};
use self::work::Job;
pub(crate) use self::work::delivery_id;
use crate::config::Config;
use crate::debounce::{Accepted, Blocked, BodyRef, Change};
use crate::event::{Arrival, ObjectName, Payload};
use crate::history::BodyWriter;
use crate::store::{self, Partition, Store, StoreError};

/// Why a change was not made. If the store was unavailable, it may have been made after all.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum EngineError {
    #[error(transparent)]
    Store(Arc<StoreError>),
    #[error("the engine has stopped")]
    Stopped,
}

impl EngineError {
    /// Whether the same change may succeed later.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Store(_)) && !self.is_damage()
    }

    pub(crate) fn is_damage(&self) -> bool {
        matches!(self, Self::Store(error) if matches!(**error, StoreError::Damaged(_)))
    }
}

impl From<StoreError> for EngineError {
    fn from(error: StoreError) -> Self {
        Self::Store(Arc::new(error))
    }
}

/// A cheap handle. The committers run until the last one is dropped.
#[derive(Clone)]
pub(crate) struct Engine(Arc<Handles>);

struct Handles {
    shared: Arc<Shared>,
    committers: Vec<mpsc::UnboundedSender<Request>>,
    threads: Vec<JoinHandle<()>>,
    /// Taken by [`Engine::run`].
    jobs: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<Job>>>,
}

impl Drop for Handles {
    /// Waits for the committers, so that the store can be opened again at once.
    fn drop(&mut self) {
        self.committers.clear();
        for thread in
            self.threads.drain(..).filter(|thread| thread.thread().id() != std::thread::current().id())
        {
            let _ = thread.join();
        }
    }
}

impl Engine {
    /// Starts taking events. Nothing is delivered until [`Self::run`].
    pub(crate) fn start(
        store: Arc<dyn Store>,
        config: Arc<Config>,
        outlets: Vec<Outlet>,
    ) -> store::Result<Self> {
        let (jobs, claimed) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared::new(store, config, outlets, jobs));
        let (committers, threads) = (0..shared.store.partitions().len())
            .map(|index| commit::spawn(&shared, index))
            .collect::<Result<_, _>>()?;
        Ok(Self(Arc::new(Handles { shared, committers, threads, jobs: Arc::new(claimed.into()) })))
    }

    /// Delivers what comes due until `stop`, then lets runs finish for as long as `drain` allows.
    pub(crate) async fn run(&self, stop: CancellationToken) {
        let jobs = self.0.jobs.clone().lock_owned().await;
        tokio::select! {
            () = work::run_workers(self, jobs, &stop) => {}
            never = upkeep::run(self) => never,
        }
    }

    /// Resolves once the event is durably stored.
    pub(crate) fn accept(
        &self,
        mut arrival: Arrival,
    ) -> impl Future<Output = Result<Accepted, EngineError>> + use<> {
        let family = arrival.destinations.last().filter(|name| name.starts_with('@'));
        let members = family.and_then(|name| self.shared().live.load().outlets.get(name)?.target.members());
        let Some(members) = members else { return Either::Left(self.arrive(arrival)) };
        arrival.destinations.pop();
        let fan_out = move |engine: &Self, members: &dyn Members| {
            members.add_takers(&arrival.object, &arrival.identity.event_type, &mut arrival.destinations);
            engine.arrive(arrival)
        };
        if members.is_current() {
            return Either::Left(fan_out(self, &*members));
        }
        let engine = self.clone();
        Either::Right(Box::pin(async move {
            members.catch_up().await?;
            fan_out(&engine, &*members).await
        }))
    }

    fn arrive(&self, arrival: Arrival) -> impl Future<Output = Result<Accepted, EngineError>> + use<> {
        let Arrival { object, identity, timing, destinations, payload } = arrival;
        self.change(object, payload.body.len(), move |change, bodies| {
            let body = bodies.put_after(change.base_for(&identity.event_type), &payload);
            change.arrive(&identity, timing, &destinations, body)
        })
    }

    /// Changes an object's record in the next commit, whether or not the future is polled. `apply` may
    /// be called more than once, and the last result is the one that was committed. `bytes` is about how
    /// much it will put in history.
    pub(crate) fn change<T, F>(
        &self,
        object: ObjectName,
        bytes: usize,
        apply: F,
    ) -> impl Future<Output = Result<T, EngineError>> + use<T, F>
    where
        T: Send + 'static,
        F: FnMut(&mut Change, &mut BodyWriter) -> Result<T, Blocked> + Send + 'static,
    {
        let (reply, result) = oneshot::channel();
        let committer = &self.0.committers[store::partition_of(&object, self.0.committers.len())];
        let _ = committer.send(Request::new(object, bytes, apply, move |outcome| drop(reply.send(outcome))));
        async { result.await.unwrap_or(Err(EngineError::Stopped)) }
    }

    /// A payload from history, or `None` if it has been trimmed or purged.
    pub(crate) async fn payload(&self, object: &ObjectName, body: BodyRef) -> store::Result<Option<Payload>> {
        let index = store::partition_of(object, self.0.committers.len());
        self.shared().bodies.payload(index, self.partition_of(object), body).await
    }

    pub(crate) fn store(&self) -> &Arc<dyn Store> {
        &self.shared().store
    }

    pub(crate) fn partition_of(&self, object: &ObjectName) -> &dyn Partition {
        let partitions = self.store().partitions();
        &*partitions[store::partition_of(object, partitions.len())]
    }

    /// The configuration now in force.
    pub(crate) fn config(&self) -> Arc<Config> {
        self.shared().live.load().config.clone()
    }

    /// Puts a configuration in force. Runs in progress end under the old one.
    pub(crate) fn reload(&self, config: Arc<Config>, outlets: Vec<Outlet>) {
        let shared = self.shared();
        let next = Live::new(config, outlets, Some(&shared.live.load()), &shared.wakers);
        shared.live.store(Arc::new(next));
        shared.reschedule();
    }

    /// Whether an event that came now would be stored.
    pub(crate) async fn is_ready(&self) -> bool {
        !self.shared().commits_are_failing() && self.store().check().await.is_ok()
    }

    pub(crate) fn stats(&self) -> &Stats {
        &self.shared().stats
    }

    /// The families that this process can deliver to.
    pub(crate) fn families(&self) -> std::collections::BTreeSet<crate::event::Text> {
        self.shared().live.load().outlets.keys().cloned().collect()
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }
}
