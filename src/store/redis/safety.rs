//! Whether a server can keep the promises.

use std::collections::HashMap;

use super::location::{Address, Form};
use crate::store::Durability;

/// A replica reports every second.
const SILENT_SECONDS: u64 = 5;

/// The reply to `INFO`.
pub(super) struct Info(pub(super) String);

impl Info {
    fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| line.split_once(':'))
    }

    pub(super) fn get(&self, name: &str) -> &str {
        self.fields().find(|(field, _)| *field == name).map_or("", |(_, value)| value)
    }

    /// Those that confirm writes: not one that is taking its first copy, or has fallen silent.
    pub(super) fn replicas(&self) -> usize {
        let is_following = |state: &str| {
            let lag = state.split(',').find_map(|part| part.strip_prefix("lag=")?.parse::<u64>().ok());
            state.contains("state=online") && lag.is_none_or(|lag| lag <= SILENT_SECONDS)
        };
        self.fields().filter(|(field, state)| field.starts_with("slave") && is_following(state)).count()
    }

    /// `config` is empty where `CONFIG` is denied. Then it has to be enough that the log is on.
    pub(super) fn fsyncs(&self, config: &HashMap<String, String>) -> bool {
        let is = |name: &str, wanted: &str| config.get(name).is_none_or(|value| value == wanted);
        self.get("aof_enabled") == "1" && is("appendfsync", "always") && is("no-appendfsync-on-rewrite", "no")
    }

    /// Why not even reads should go to this server.
    pub(super) fn wrong_server(&self, address: &Address, form: &Form) -> Option<String> {
        let mode = [self.get("redis_mode"), self.get("server_mode")].concat();
        if mode == "sentinel" {
            Some(format!("{address} is a Sentinel; write `store` as redis+sentinel://{address}?master=NAME"))
        } else if mode == "cluster" && *form != Form::Cluster {
            Some(format!("Redis at {address} is part of a Cluster; start `store` with redis+cluster://"))
        } else if self.get("role") != "master" {
            Some(format!(
                "Redis at {address} is a replica; point `store` at the primary, or follow failovers with \
                 redis+sentinel://"
            ))
        } else {
            None
        }
    }

    /// Why writes to this server could be lost. `lasts` is whether it fsyncs each or has a replica.
    pub(super) fn unsafe_for(
        &self,
        address: &Address,
        durability: Durability,
        lasts: bool,
    ) -> Option<String> {
        let policy = self.get("maxmemory_policy");
        if policy.starts_with("allkeys") {
            Some(format!(
                "Redis at {address} has maxmemory-policy {policy}, so it may evict pending events; set \
                 `maxmemory-policy noeviction`, or a volatile-* policy"
            ))
        } else if durability == Durability::Strict && !lasts {
            Some(format!(
                "Redis at {address} neither fsyncs every write nor has a replica, so a crash would lose \
                 acknowledged events; set `appendonly yes` and `appendfsync always` (and leave \
                 no-appendfsync-on-rewrite off), or add a replica, or accept that loss with \
                 `durability = \"relaxed\"`"
            ))
        } else {
            None
        }
    }
}
