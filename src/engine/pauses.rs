//! Paused destinations. They are documents in the store, so they hold on every node and after a restart.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Engine;
use crate::event::Text;
use crate::store;

const PAUSES: &str = "pauses";

impl Engine {
    /// Holds or releases a family. A pause returns once other processes have had time to see it. Runs in
    /// progress go on.
    pub(crate) async fn set_paused(&self, family: &str, paused: bool) -> store::Result<()> {
        let store = self.store();
        loop {
            let documents = store.documents(PAUSES, family).await?;
            let version =
                documents.iter().find(|pause| pause.name == family).map_or(0, |pause| pause.version);
            let value = paused.then_some(&b"{}"[..]);
            if paused == (version != 0)
                || store.write_document(PAUSES, family, version, value).await?.is_some()
            {
                break;
            }
        }
        self.load_pauses().await?;
        if paused && !store.is_exclusive() {
            tokio::time::sleep(2 * super::upkeep::PAUSE_POLL).await;
        }
        Ok(())
    }

    /// Reads the paused families, and makes this process follow them.
    pub(crate) async fn load_pauses(&self) -> store::Result<BTreeSet<Text>> {
        let shared = self.shared();
        // An older reading must not overwrite a newer one.
        let _alone = shared.loading_pauses.lock().await;
        let paused: BTreeSet<_> =
            self.store().documents(PAUSES, "").await?.into_iter().map(|it| it.name).collect();
        if **shared.paused.load() != paused {
            shared.paused.store(Arc::new(paused.clone()));
            shared.reschedule();
        }
        Ok(paused)
    }
}
