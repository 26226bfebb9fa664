//! Brings in events that never arrived. Each passes the duplicate check like any other.

mod github;
mod stripe;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result, quoted};
use super::job::{Meter, Server};
use crate::api::{KnownApi, SenderApi};
use crate::config::{Config, SourceConfig};
use crate::time::Timestamp;

const DAY: Duration = Duration::from_secs(86_400);
/// `--since 7d` has moved on a little by the time that it is checked against seven days.
const SLACK: Duration = Duration::from_secs(60);

/// Which events to look for. All but `since` are for Stripe.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wanted {
    pub(crate) since: Timestamp,
    /// Globs. With none, the types that the source's endpoint is subscribed to.
    pub(crate) types: Vec<String>,
    pub(crate) account: Option<String>,
    /// Only those that Stripe could not deliver to some endpoint.
    pub(crate) undelivered: bool,
    pub(crate) thin: bool,
}

/// What a recovery did.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub(crate) struct Recovered {
    pub(crate) source: String,
    /// Events that the sender has for the period.
    pub(crate) listed: usize,
    /// Those that were queued from Stripe's list, or that GitHub was asked to send again.
    pub(crate) recovered: usize,
    /// Those that had arrived before.
    pub(crate) duplicate: usize,
    /// Those that were new, but older than what has been delivered.
    pub(crate) stale: usize,
    /// Those that were new, and that no destination takes.
    pub(crate) filtered: usize,
    pub(crate) notes: Vec<String>,
}

pub(crate) struct Recovery {
    config: Arc<Config>,
    source: Arc<SourceConfig>,
    api: SenderApi,
    wanted: Wanted,
}

impl Recovery {
    /// Refuses what cannot be done, or could deliver an event twice. With no name, the one source that can recover.
    pub(crate) fn new(config: Arc<Config>, source: Option<&str>, mut wanted: Wanted) -> Result<Self> {
        let source = Arc::clone(choose(&config, source)?);
        let api = source.api.clone().filter(|api| api.sender != KnownApi::Shopify).ok_or_else(|| {
            Error::new("only a Stripe or GitHub source with `api_key` can recover events; for others, reconcile with --repair")
        })?;
        let now = Timestamp::now();
        let (keeper, kept) =
            if api.sender == KnownApi::Stripe { ("Stripe", 30 * DAY) } else { ("GitHub", 3 * DAY) };
        let refusal = if wanted.since > now {
            "`since` is in the future".to_owned()
        } else if wanted.since + SLACK < now - kept {
            format!(
                "{keeper} keeps events for only {}; for older changes, reconcile with --repair",
                humantime::format_duration(kept)
            )
        } else if wanted.since + SLACK < now - config.retention {
            let retention = humantime::format_duration(config.retention);
            format!(
                "event ids are remembered for {retention} (`retention`), so older events could be delivered twice"
            )
        } else if api.sender == KnownApi::GitHub
            && (wanted.thin || wanted.undelivered || wanted.account.is_some() || !wanted.types.is_empty())
        {
            "types, account, undelivered and thin are for Stripe".to_owned()
        } else {
            wanted.since = wanted.since.max(now - config.retention);
            return Ok(Self { config, source, api, wanted });
        };
        Err(Error::new(refusal))
    }

    pub(crate) async fn run(&self, server: &Server, meter: &Meter) -> Result<Recovered> {
        let mut recovered = Recovered { source: self.source.name.to_string(), ..Recovered::default() };
        let result = match self.api.sender {
            KnownApi::Stripe => self.stripe(server, meter, &mut recovered).await,
            _ => self.github(meter, &mut recovered).await,
        };
        match result {
            Ok(()) => Ok(recovered),
            Err(error) => Err(Error::new(format!(
                "{error}; {} events were recovered, and it is safe to run again",
                recovered.recovered
            ))),
        }
    }
}

fn choose<'a>(config: &'a Config, name: Option<&str>) -> Result<&'a Arc<SourceConfig>> {
    if let Some(name) = name {
        return config
            .sources
            .get(name)
            .ok_or_else(|| Error::new(format!("there is no source {}", quoted(name))));
    }
    let can_recover =
        |source: &&Arc<SourceConfig>| source.api.as_ref().is_some_and(|api| api.sender != KnownApi::Shopify);
    match config.sources.values().filter(can_recover).collect::<Vec<_>>()[..] {
        [source] => Ok(source),
        [] => Err(Error::new("no Stripe or GitHub source has `api_key`")),
        ref several => {
            let names = super::error::listed(several.iter().map(|source| source.name.as_str()));
            Err(Error::new(format!("name the source: {names}")))
        }
    }
}
