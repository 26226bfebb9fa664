//! What the admin API does to endpoints.

mod attempts;
mod edit;
mod withdraw;

use std::ops::Bound;
use std::time::{Duration, Instant};

use serde_json::json;
use url::{Host, Url};

pub(crate) use self::attempts::Tried;
pub(crate) use self::edit::{Fields, Refusal};
use super::account::{Account, Endpoint};
use super::directory::{COLLECTION, Directory};
use super::guard::Guard;
use crate::destination::url::Network;
use crate::engine::{Engine, EngineError, Members};
use crate::event::{Arrival, Identity, ObjectName, Origin, Payload, Text, Timing};
use crate::store::StoreError;
use crate::sync::lock;
use crate::time::Timestamp;

/// A name that takes longer to resolve is left to the check at each connection.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
/// The source that test events are recorded under.
const TESTS: &str = "@test";

#[derive(Debug, thiserror::Error)]
pub(crate) enum ManageError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Engine(#[from] EngineError),
}

impl From<StoreError> for ManageError {
    fn from(error: StoreError) -> Self {
        Self::Engine(error.into())
    }
}

type Result<T> = std::result::Result<T, ManageError>;

/// An account that has endpoints.
pub(crate) struct Holder {
    pub(crate) account: Text,
    pub(crate) endpoints: usize,
    pub(crate) active: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Manager<'a> {
    engine: &'a Engine,
    directory: &'a Directory,
}

impl<'a> Manager<'a> {
    pub(crate) fn new(engine: &'a Engine, directory: &'a Directory) -> Self {
        Self { engine, directory }
    }

    /// Accounts whose names start with `prefix` and sort after `after`.
    pub(crate) async fn accounts(
        self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Holder>> {
        self.directory.make_current().await?;
        let from = after.filter(|after| *after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
        let copy = self.directory.copy();
        let named = copy.accounts.range::<str, _>((from, Bound::Unbounded));
        let holders = named.take_while(|(name, _)| name.starts_with(prefix)).map(|(name, listed)| Holder {
            account: name.clone(),
            endpoints: listed.account.endpoints.len(),
            active: listed.account.active(),
        });
        Ok(holders.filter(|holder| holder.endpoints > 0).take(limit).collect())
    }

    pub(crate) async fn list(self, account: &str) -> Result<Vec<Endpoint>> {
        self.directory.make_current().await?;
        Ok(self.directory.account(account).account.endpoints.clone())
    }

    pub(crate) async fn read(self, account: &str, id: &str) -> Result<Endpoint> {
        let found = self.list(account).await?.into_iter().find(|endpoint| endpoint.id == id);
        Ok(found.ok_or(Refusal::NotFound)?)
    }

    pub(crate) async fn create(self, account: &str, fields: Fields) -> Result<Endpoint> {
        edit::check_account(account)?;
        self.check(&fields).await?;
        let id = new_id("ep");
        let created = self.change(account, |account, now| account.create(&id, &fields, now)).await?;
        if !self.engine.config().endpoints.is_fed() {
            tracing::warn!(
                "an endpoint was created, but gets no events until a source has a `tenant` template"
            );
        }
        Ok(created)
    }

    pub(crate) async fn update(self, account: &str, id: &str, fields: Fields) -> Result<Endpoint> {
        self.read(account, id).await?;
        self.check(&fields).await?;
        self.change(account, |account, now| account.update(id, &fields, now)).await
    }

    /// Gives an endpoint a new secret. Its earlier ones sign too, for at most `overlap`.
    pub(crate) async fn rotate(
        self,
        account: &str,
        id: &str,
        secret: &str,
        overlap: Duration,
    ) -> Result<Endpoint> {
        self.change(account, |account, now| account.rotate(id, secret, overlap, now)).await
    }

    /// Deletes an endpoint, and then discards what waits or is dead for it.
    pub(crate) async fn delete(self, account: &str, id: &str) -> Result<()> {
        let deleted = self.change(account, |account, _| account.delete(id)).await?;
        tokio::spawn(withdraw::lane(self.engine.clone(), deleted.lane()));
        Ok(())
    }

    /// Queues an event for this endpoint alone, whatever its filter. Gives the event's id.
    pub(crate) async fn send_test(self, account: &str, id: &str) -> Result<Text> {
        let endpoint = Some(self.read(account, id).await?).filter(|endpoint| endpoint.active);
        let lane = endpoint.ok_or(Refusal::Disabled)?.lane();
        let (event_id, event_type) = (new_id("evt_test"), Text::new_static("endpoint.test"));
        let body = json!({
            "id": event_id,
            "type": event_type,
            "timestamp": self.engine.store().now().to_string(),
            "data": {"account": account, "endpoint_id": id},
        });
        let arrival = Arrival {
            object: ObjectName::of_lone_event(TESTS, account, Some(&event_id)),
            identity: Identity {
                id: Some(event_id.clone()),
                event_type,
                origin: Origin::Trailhook,
                ..Identity::default()
            },
            timing: Timing::AT_ONCE,
            destinations: vec![lane],
            payload: Payload { body: body.to_string().into(), ..Payload::default() },
        };
        self.engine.accept(arrival).await?;
        Ok(event_id)
    }

    /// An endpoint's latest attempts, newest first.
    pub(crate) async fn attempts(self, account: &str, id: &str, limit: usize) -> Result<Vec<Tried>> {
        let lane = self.read(account, id).await?.lane();
        Ok(attempts::latest(self.engine, &lane, limit).await?)
    }

    async fn check(self, fields: &Fields) -> std::result::Result<(), Refusal> {
        let Some(url) = fields.check()? else { return Ok(()) };
        let guard = Guard::new(&self.engine.config().endpoints.allow_networks);
        addresses_of(&url, &guard)
            .await
            .into_iter()
            .try_for_each(|at| guard.check(at))
            .map_err(Refusal::Invalid)
    }

    /// Edits an account's document. It returns once every process acts on the change.
    async fn change<T>(
        self,
        name: &str,
        edit: impl Fn(&mut Account, Timestamp) -> std::result::Result<T, Refusal>,
    ) -> Result<T> {
        let Self { directory, .. } = self;
        directory.make_current().await?;
        loop {
            let (listed, now) = (directory.account(name), directory.store.now());
            let mut account = listed.account.clone();
            let edited = edit(&mut account, now)?;
            account.forget_expired_secrets(now);
            let (document, sent) = (json!(account).to_string(), Instant::now());
            let written =
                directory.store.write_document(COLLECTION, name, listed.version, Some(document.as_bytes()));
            let known_everywhere = written.await?.map(|_| lock(&directory.writes).made(sent, Instant::now()));
            directory.catch_up().await?;
            match known_everywhere {
                None => {}
                Some(_) if directory.store.is_exclusive() => return Ok(edited),
                Some(time) => {
                    tokio::time::sleep_until(time.into()).await;
                    return Ok(edited);
                }
            }
        }
    }
}

/// None for a name that does not resolve: its owner may not have set it up yet.
async fn addresses_of(url: &Url, guard: &Guard) -> Vec<std::net::IpAddr> {
    match url.host() {
        Some(Host::Ipv4(address)) => vec![address.into()],
        Some(Host::Ipv6(address)) => vec![address.into()],
        Some(Host::Domain(name)) => tokio::time::timeout(LOOKUP_TIMEOUT, guard.lookup(name))
            .await
            .ok()
            .and_then(|found| found.ok())
            .unwrap_or_default(),
        None => Vec::new(),
    }
}

/// Unique across accounts, since it names a lane.
fn new_id(prefix: &str) -> Text {
    let random = || getrandom::u64().unwrap_or_else(|_| fastrand::u64(..));
    smol_str::format_smolstr!("{prefix}_{:016x}{:08x}", random(), random() as u32)
}
