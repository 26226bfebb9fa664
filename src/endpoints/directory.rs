//! Every account's endpoints, in memory. The store has the truth, and only what has changed is read again.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Instant;

use async_trait::async_trait;

use super::account::{Account, Endpoint};
use super::freshness;
use crate::engine::{EngineError, Members};
use crate::event::{ObjectName, Text};
use crate::json::Globs;
use crate::store::{self, Document, Store, StoreError};

/// One document for each account. An account's last deletion leaves an empty one, which others can read.
pub(super) const COLLECTION: &str = "endpoints";

pub(crate) struct Directory {
    pub(super) store: Arc<dyn Store>,
    copy: RwLock<Copy>,
    checks: tokio::sync::Mutex<Checks>,
    #[cfg(feature = "admin")]
    pub(super) writes: std::sync::Mutex<freshness::Writes>,
}

#[derive(Default)]
pub(super) struct Copy {
    pub(super) accounts: BTreeMap<Text, Arc<Listed>>,
    trusted_until: Option<Instant>,
}

/// An account, ready for intake.
#[derive(Default)]
pub(super) struct Listed {
    pub(super) version: u64,
    pub(super) account: Account,
    /// The lane and filter of each active endpoint.
    takers: Vec<(Text, Option<Globs>)>,
}

struct Checks {
    revision: u64,
    changed: Instant,
    /// When the latest began, and how it went.
    latest: Option<(Instant, Result<(), EngineError>)>,
}

impl Listed {
    fn read(document: &Document) -> store::Result<Self> {
        // The parser's message could quote a secret.
        let account: Account = serde_json::from_slice(&document.value)
            .map_err(|_| StoreError::Damaged(format!("the endpoints of the account {:?}", document.name)))?;
        let taker = |endpoint: &Endpoint| {
            (endpoint.lane(), (!endpoint.events.is_empty()).then(|| Globs::new(&endpoint.events)))
        };
        let takers = account.endpoints.iter().filter(|endpoint| endpoint.active).map(taker).collect();
        Ok(Self { version: document.version, account, takers })
    }
}

impl Directory {
    /// Reads nothing until it is first used.
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            copy: RwLock::default(),
            checks: Checks { revision: 0, changed: Instant::now(), latest: None }.into(),
            #[cfg(feature = "admin")]
            writes: Default::default(),
        }
    }

    /// Makes the copy hold every write that has been acknowledged, by any process.
    pub(super) async fn make_current(&self) -> Result<(), EngineError> {
        if self.is_current() { Ok(()) } else { self.catch_up().await }
    }

    pub(super) fn account(&self, name: &str) -> Arc<Listed> {
        self.copy().accounts.get(name).cloned().unwrap_or_default()
    }

    pub(super) fn copy(&self) -> RwLockReadGuard<'_, Copy> {
        self.copy.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn copy_mut(&self) -> RwLockWriteGuard<'_, Copy> {
        self.copy.write().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read_changes(&self, checks: &mut Checks) -> store::Result<()> {
        let revision = self.store.revision(COLLECTION).await?;
        if revision == checks.revision {
            return Ok(());
        }
        // The store has been emptied, or restored from a backup.
        let went_back = revision < checks.revision;
        let since = if went_back { 0 } else { checks.revision };
        let documents = self.store.documents_since(COLLECTION, since).await?;
        let read =
            |document: Document| Listed::read(&document).map(|listed| (document.name, Arc::new(listed)));
        let changed = documents.into_iter().map(read).collect::<store::Result<Vec<_>>>()?;
        let mut copy = self.copy_mut();
        if went_back {
            copy.accounts.clear();
        }
        copy.accounts.extend(changed);
        (checks.revision, checks.changed) = (revision, Instant::now());
        Ok(())
    }
}

#[async_trait]
impl Members for Directory {
    fn is_current(&self) -> bool {
        self.copy().trusted_until.is_some_and(|until| Instant::now() < until)
    }

    /// All who come during one check share the next.
    async fn catch_up(&self) -> Result<(), EngineError> {
        let came = Instant::now();
        let mut checks = self.checks.lock().await;
        if let Some((_, result)) = checks.latest.as_ref().filter(|(asked, _)| *asked > came) {
            return result.clone();
        }
        let asked = Instant::now();
        let result = self.read_changes(&mut checks).await.map_err(EngineError::from);
        let by_others = (!self.store.is_exclusive()).then_some(checks.changed);
        self.copy_mut().trusted_until = freshness::trusted_until(asked, by_others).filter(|_| result.is_ok());
        checks.latest = Some((asked, result.clone()));
        result
    }

    fn add_takers(&self, object: &ObjectName, event_type: &str, lanes: &mut Vec<Text>) {
        if let Some(listed) = self.copy().accounts.get(&*object.tenant()) {
            let takes =
                |events: &Option<Globs>| events.as_ref().is_none_or(|events| events.matches(event_type));
            lanes.extend(
                listed.takers.iter().filter(|(_, events)| takes(events)).map(|(lane, _)| lane.clone()),
            );
        }
    }
}
