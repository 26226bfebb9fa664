//! Asks Sentinels or Cluster nodes where the primaries are.

use std::collections::HashMap;

use futures_util::future::join_all;
use redis::aio::MultiplexedConnection;
use redis::{ErrorKind, RedisError, RedisResult, Value, from_redis_value};

use super::keys::TAGS;
use super::location::{Address, Form, Location};
use super::primary::{PATIENCE, connect, within};

/// One server's belief, and the epoch of the failover that it last heard of.
struct View {
    epoch: u64,
    /// For each partition that a store can have.
    primaries: Vec<Address>,
    /// Servers to ask when those in the URL are gone.
    others: Vec<Address>,
}

struct Seed {
    address: Address,
    connection: Option<MultiplexedConnection>,
}

pub(super) struct Discovery {
    seeds: Vec<Seed>,
}

impl Discovery {
    pub(super) fn new(location: &Location) -> Self {
        Self {
            seeds: location
                .seeds
                .iter()
                .map(|address| Seed { address: address.clone(), connection: None })
                .collect(),
        }
    }

    /// Asks all at once and believes the latest, since a server that was cut off names the old primary.
    pub(super) async fn primaries(
        &mut self,
        location: &Location,
    ) -> Result<Vec<Address>, (Address, RedisError)> {
        if location.form == Form::Standalone {
            return Ok(location.seeds.clone());
        }
        let answers = join_all(self.seeds.iter_mut().map(|seed| seed.ask(location))).await;
        let newest = answers.into_iter().reduce(|best, next| match (&best, &next) {
            (Ok(best), Ok(later)) if later.epoch > best.epoch => next,
            (Err(_), Ok(_)) => next,
            _ => best,
        });
        let Some(view) = newest.transpose()? else { return Ok(Vec::new()) };
        self.seeds
            .retain(|seed| location.seeds.contains(&seed.address) || view.others.contains(&seed.address));
        for address in view.others {
            if self.seeds.iter().all(|seed| seed.address != address) {
                self.seeds.push(Seed { address, connection: None });
            }
        }
        Ok(view.primaries)
    }
}

impl Seed {
    async fn ask(&mut self, location: &Location) -> Result<View, (Address, RedisError)> {
        let asking = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => connect(&location.seed_client(&self.address)?).await?,
            };
            let view = match &location.form {
                Form::Sentinel { master } => ask_sentinel(&mut connection, master).await?,
                _ => ask_cluster(&mut connection, &self.address).await?,
            };
            self.connection = Some(connection);
            Ok(view)
        };
        within(PATIENCE, asking).await.map_err(|error| (self.address.clone(), error))
    }
}

fn unusable(problem: &'static str, detail: String) -> RedisError {
    (ErrorKind::InvalidClientConfig, problem, detail).into()
}

async fn ask_sentinel(connection: &mut MultiplexedConnection, master: &str) -> RedisResult<View> {
    let mut question = redis::cmd("SENTINEL");
    question.arg("MASTER").arg(master);
    // The epoch first: the address is then at least as new.
    let state: HashMap<String, String> = question.query_async(connection).await?;
    let (host, port) =
        redis::cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(master).query_async(connection).await?;
    let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or(0);
    Ok(View { epoch, primaries: vec![Address { host, port }], others: Vec::new() })
}

async fn ask_cluster(connection: &mut MultiplexedConnection, asked: &Address) -> RedisResult<View> {
    let state = super::safety::Info(redis::cmd("CLUSTER").arg("INFO").query_async(connection).await?);
    let ranges: Vec<Vec<Value>> = redis::cmd("CLUSTER").arg("SLOTS").query_async(connection).await?;
    let mut owners = Vec::new();
    for range in ranges {
        let [first, last, Value::Array(node), ..] = &range[..] else { continue };
        let [host, port, ..] = &node[..] else { continue };
        // A node that does not know its own address means the one that it was asked on.
        let host = from_redis_value::<Option<String>>(host.clone())?.filter(|host| !host.is_empty());
        let address = Address {
            host: host.unwrap_or_else(|| asked.host.clone()),
            port: from_redis_value(port.clone())?,
        };
        owners.push((from_redis_value::<u16>(first.clone())?..=from_redis_value(last.clone())?, address));
    }
    let owner = |(_, slot): &(&str, u16)| match owners.iter().find(|(slots, _)| slots.contains(slot)) {
        Some((_, address)) => Ok(address.clone()),
        None => Err(unusable("the Cluster is not set up", format!("no node serves slot {slot}"))),
    };
    let primaries = TAGS.iter().map(owner).collect::<RedisResult<Vec<_>>>()?;
    Ok(View {
        epoch: state.get("cluster_current_epoch").parse().unwrap_or(0),
        others: primaries.clone(),
        primaries,
    })
}
