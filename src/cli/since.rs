//! The `--since` option.

use super::client::Client;
use crate::operator::view::{Status, Time};
use crate::reconcile::Moment;

/// A length of time counts back from the store's clock, which this machine's may not match.
pub(super) async fn resolve(since: Option<Moment>, client: &Client) -> anyhow::Result<Option<Time>> {
    Ok(match since {
        None => None,
        Some(Moment::At(time)) => Some(Time(time)),
        Some(Moment::Ago(ago)) => Some(Time(client.get::<Status>("/api/status", &()).await?.now.0 - ago)),
    })
}
