//! The `--since` option.

use std::str::FromStr;
use std::time::Duration;

use super::client::Client;
use crate::operator::view::{Status, Time};

#[derive(Clone, Copy)]
pub(super) enum Since {
    Ago(Duration),
    At(Time),
}

impl FromStr for Since {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ago = crate::time::parse_duration(text).map(Self::Ago);
        ago.or_else(|_| text.parse().map(Self::At))
            .map_err(|_| "expected a length of time such as 2h, or a time such as 2030-01-31T12:00:00Z")
    }
}

/// A length of time counts back from the store's clock, which this machine's may not match.
pub(super) async fn resolve(since: Option<Since>, client: &Client) -> anyhow::Result<Option<Time>> {
    Ok(match since {
        None => None,
        Some(Since::At(time)) => Some(time),
        Some(Since::Ago(ago)) => Some(Time(client.get::<Status>("/api/status", &()).await?.now.0 - ago)),
    })
}
