//! Sends commands to one partition's primary, wherever that now is, and waits for its replicas.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{Cmd, FromRedisValue, Pipeline, RedisError, RedisResult, ToRedisArgs, Value, from_redis_value};
use tokio::sync::Mutex;

use super::keys::Keys;
use super::location::Form;
use super::primary::{Primary, within};
use super::safety::Info;
use super::scripts::Script;
use super::topology::Topology;
use crate::store::{Durability, Result, StoreError};

/// For one try at a request, so that intake can answer 503 before its senders give up.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// Large requests get a second more for each so many bytes.
const BYTES_A_SECOND: u64 = 4 << 20;
const REPLICA_TIMEOUT_MS: u64 = 2_000;
/// Errors of commands that did not run, and that a fresh look at the servers may cure.
const MISDIRECTED: [&str; 5] = ["MOVED", "ASK", "TRYAGAIN", "READONLY", "MASTERDOWN"];

struct Request<'a> {
    commands: &'a [Cmd],
    script: Option<&'a Script>,
    /// Whether it writes what must last.
    durable: bool,
}

enum Failure {
    /// Worth one more try.
    Passing(StoreError),
    Final(StoreError),
}

type Connected = (Arc<Primary>, MultiplexedConnection);

pub(super) struct Link {
    pub(super) keys: Keys,
    topology: Arc<Topology>,
    partition: usize,
    /// A dedicated handle's own connection. Other handles borrow from the primary's pool.
    own: Option<Mutex<Option<Connected>>>,
}

impl Link {
    pub(super) fn new(topology: Arc<Topology>, partition: usize, dedicated: bool) -> Self {
        let keys = Keys::new(&topology.location.prefix, partition);
        Self { keys, topology, partition, own: dedicated.then(Mutex::default) }
    }

    pub(super) async fn read<T: FromRedisValue>(
        &self,
        command: &str,
        arguments: impl ToRedisArgs,
    ) -> Result<T> {
        let mut read = redis::cmd(command);
        read.arg(arguments);
        only(self.send(Request { commands: &[read], script: None, durable: false }).await?)
    }

    pub(super) async fn read_each<T: FromRedisValue>(&self, commands: &[Cmd]) -> Result<Vec<T>> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        self.send(Request { commands, script: None, durable: false }).await?.into_iter().map(parse).collect()
    }

    /// Runs a script that only reads, or whose writes may be lost.
    pub(super) async fn run<T: FromRedisValue>(
        &self,
        script: &Script,
        arguments: impl ToRedisArgs,
    ) -> Result<T> {
        let commands = &[script.call(&self.keys, arguments)];
        only(self.send(Request { commands, script: Some(script), durable: false }).await?)
    }

    /// Runs a call of a script, and returns once its writes are as safe as `durability` asks.
    pub(super) async fn write<T: FromRedisValue>(&self, script: &Script, call: Cmd) -> Result<T> {
        only(self.send(Request { commands: &[call], script: Some(script), durable: true }).await?)
    }

    async fn send(&self, request: Request<'_>) -> Result<Vec<Value>> {
        let mut outcome = self.try_once(&request).await;
        if let Err(Failure::Passing(_)) = outcome {
            self.topology.refresh().await;
            outcome = self.try_once(&request).await;
        }
        outcome.map_err(|(Failure::Passing(error) | Failure::Final(error))| {
            if !matches!(error, StoreError::Full) {
                self.topology.hurry();
            }
            error
        })
    }

    async fn try_once(&self, request: &Request<'_>) -> std::result::Result<Vec<Value>, Failure> {
        let primary = self.topology.primary(self.partition).map_err(Failure::Passing)?;
        if let (true, Some(refusal)) = (request.durable, &primary.health.load().refusal) {
            return Err(Failure::Passing(StoreError::unavailable(refusal.clone())));
        }
        let arguments = request.commands.iter().flat_map(Cmd::args_iter);
        let bytes: usize = arguments
            .map(|argument| if let redis::Arg::Simple(bytes) = argument { bytes.len() } else { 0 })
            .sum();
        let limit = REQUEST_TIMEOUT + Duration::from_secs(bytes as u64 / BYTES_A_SECOND);
        // Boxed, so that each caller's future does not hold room for a whole handshake.
        let exchange = Box::pin(async {
            let Some(own) = &self.own else {
                return self.exchange(&mut *primary.borrow().await?, &primary, request).await;
            };
            let mut own = own.lock().await;
            // Taken, so that a connection that fails or runs out of time is not used again.
            let mut connection = match own.take() {
                Some((its_primary, connection)) if Arc::ptr_eq(&its_primary, &primary) => connection,
                _ => primary.connect().await?,
            };
            let replies = self.exchange(&mut connection, &primary, request).await;
            if !replies.as_ref().is_err_and(|error| error.code().is_none()) {
                *own = Some((primary.clone(), connection));
            }
            replies
        });
        within(limit, exchange).await.map_err(|error| {
            // Redis 6 wraps the errors of a script's commands.
            if error.code() == Some("OOM") || error.detail().is_some_and(|detail| detail.contains("-OOM ")) {
                return Failure::Final(StoreError::Full);
            }
            let misdirected = error.code().is_some_and(|code| MISDIRECTED.contains(&code));
            // Only a dedicated handle holds a connection unchecked, and its commits are safe to repeat.
            let cut_off = self.own.is_some() && error.is_io_error() && !error.is_timeout();
            let error =
                StoreError::unavailable(format!("Redis at {}: {}", primary.address, describe(&error)));
            if misdirected || cut_off { Failure::Passing(error) } else { Failure::Final(error) }
        })
    }

    async fn exchange(
        &self,
        connection: &mut MultiplexedConnection,
        primary: &Primary,
        request: &Request<'_>,
    ) -> RedisResult<Vec<Value>> {
        let mut pipeline = Pipeline::with_capacity(request.commands.len() + 1);
        for command in request.commands {
            pipeline.add_command(command.clone());
        }
        let strict = request.durable && self.topology.durability == Durability::Strict;
        let mut replicas = primary.health.load().replicas;
        let waits = strict && replicas > 0;
        // Where a replica can take over by itself, not one commit may miss that it has come.
        let looks = strict && !waits && self.topology.location.form != Form::Standalone;
        if waits {
            pipeline.add_command(wait(replicas));
        } else if looks {
            pipeline.cmd("INFO").arg("replication");
        }
        let mut replies = connection.send_packed_commands(&pipeline, 0, pipeline.len()).await?;
        if let (Some(script), Some(Value::ServerError(error))) = (request.script, replies.first())
            && error.code() == "NOSCRIPT"
        {
            redis::cmd("SCRIPT").arg("LOAD").arg(script.source).exec_async(connection).await?;
            replies = connection.send_packed_commands(&pipeline, 0, pipeline.len()).await?;
        }
        let mut replies = replies.into_iter().map(Value::extract_error).collect::<RedisResult<Vec<_>>>()?;
        let copies: usize = match replies.pop_if(|_| waits || looks) {
            None => return Ok(replies),
            Some(count) if waits => from_redis_value(count)?,
            Some(info) => {
                replicas = Info(from_redis_value(info)?).replicas();
                if replicas == 0 {
                    return Ok(replies);
                }
                primary.saw_replicas(replicas);
                wait(replicas).query_async(connection).await?
            }
        };
        if copies < replicas {
            return Err(redis::make_extension_error(
                "NOREPLICAS".into(),
                Some(format!("{copies} of {replicas} replicas confirmed the write")),
            ));
        }
        Ok(replies)
    }
}

fn wait(replicas: usize) -> Cmd {
    redis::cmd("WAIT").arg(replicas).arg(REPLICA_TIMEOUT_MS).take()
}

fn describe(error: &RedisError) -> String {
    match error.code() {
        Some("ASK" | "TRYAGAIN") => "the partition's slot is migrating".into(),
        _ => error.to_string(),
    }
}

fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    from_redis_value(reply)
        .map_err(|_| StoreError::Damaged("a Redis key does not hold what Trailhook wrote".into()))
}

fn only<T: FromRedisValue>(mut replies: Vec<Value>) -> Result<T> {
    parse(replies.pop().unwrap_or_default())
}

impl From<RedisError> for StoreError {
    fn from(error: RedisError) -> Self {
        Self::unavailable(error)
    }
}
