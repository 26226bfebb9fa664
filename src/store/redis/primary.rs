//! One primary server: its connections, and what was last seen of it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use deadpool_redis::{Manager, Pool, PoolError, Runtime};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, ErrorKind, RedisError, RedisResult};

use super::location::{Address, Form, Location};
use super::safety::Info;
use crate::store::Durability;

/// For a connection, or the answer to a small question.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);
const POOL_SIZE: usize = 16;
/// A replica that goes away may have been promoted, and then what its old primary takes alone is lost.
/// So commits go on waiting for it, and failing, until a failover would have shown.
const REPLICA_GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub(super) struct Health {
    /// Why writes are refused.
    pub(super) refusal: Option<String>,
    /// How many replicas must confirm a write. It is all of them, since any may be the next primary.
    pub(super) replicas: usize,
    /// When there last were that many.
    replicas_seen: Option<Instant>,
    config_denied: bool,
}

pub(super) struct Primary {
    pub(super) address: Address,
    pub(super) health: ArcSwap<Health>,
    client: Client,
    pool: Pool,
}

/// Whoever sends a command limits its time, since a commit may rightly take longer than a read.
fn connection_config() -> AsyncConnectionConfig {
    AsyncConnectionConfig::new().set_connection_timeout(Some(PATIENCE)).set_response_timeout(None)
}

pub(super) async fn connect(client: &Client) -> RedisResult<MultiplexedConnection> {
    client.get_multiplexed_async_connection_with_config(&connection_config()).await
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    let late = || std::io::Error::new(std::io::ErrorKind::TimedOut, "no answer in time").into();
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(late()))
}

fn client_error(error: &dyn std::error::Error) -> RedisError {
    (ErrorKind::Client, "connection pool", error.to_string()).into()
}

impl Primary {
    pub(super) fn new(location: &Location, address: Address) -> RedisResult<Self> {
        let client = location.client(&address)?;
        let manager = Manager::new_with_config(client.get_connection_info().clone(), connection_config())?;
        let pool = Pool::builder(manager).max_size(POOL_SIZE).runtime(Runtime::Tokio1);
        let pool = pool.recycle_timeout(Some(PATIENCE / 2)).build().map_err(|error| client_error(&error))?;
        Ok(Self { address, health: ArcSwap::default(), client, pool })
    }

    /// A connection that the calling thread's runtime drives.
    pub(super) async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        connect(&self.client).await
    }

    pub(super) async fn borrow(&self) -> RedisResult<deadpool_redis::Connection> {
        self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => error,
            other => client_error(&other),
        })
    }

    /// Brings `health` up to date. Gives the reason if this is not a server to use at all.
    pub(super) async fn inspect(
        &self,
        connection: &mut MultiplexedConnection,
        form: &Form,
        durability: Durability,
    ) -> RedisResult<Option<String>> {
        let info = Info(redis::cmd("INFO").query_async(connection).await?);
        if let Some(reason) = info.wrong_server(&self.address, form) {
            return Ok(Some(reason));
        }
        let mut health = Health::clone(&self.health.load());
        let mut config = HashMap::new();
        if durability == Durability::Strict && !health.config_denied {
            match redis::cmd("CONFIG").arg("GET").arg("*appendfsync*").query_async(connection).await {
                Ok(settings) => config = settings,
                Err(error) if matches!(error.code(), Some("ERR" | "NOPERM")) => health.config_denied = true,
                Err(error) => return Err(error),
            }
        }
        let replicas = info.replicas();
        let may_be_failing_over = *form != Form::Standalone
            && health.replicas_seen.is_some_and(|seen| seen.elapsed() < REPLICA_GRACE);
        if replicas >= health.replicas || !may_be_failing_over {
            (health.replicas, health.replicas_seen) = (replicas, Some(Instant::now()));
        }
        health.refusal = info.unsafe_for(&self.address, durability, replicas > 0 || info.fsyncs(&config));
        self.health.store(Arc::new(health));
        Ok(None)
    }

    /// A commit has found replicas that came since the last inspection.
    pub(super) fn saw_replicas(&self, replicas: usize) {
        self.health.rcu(|health| Health {
            replicas,
            replicas_seen: Some(Instant::now()),
            ..Health::clone(health)
        });
    }
}
