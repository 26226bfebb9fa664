//! What is built on the engine from outside it: managed endpoints and NATS.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Error;
use crate::config::Config;
use crate::endpoints::{self, Directory};
use crate::engine::{Engine, Outlet};
#[cfg(feature = "nats")]
use crate::nats::Bus;
use crate::store::Store;

/// These outlive a reload.
pub(super) struct Extensions {
    pub(super) directory: Arc<Directory>,
    #[cfg(feature = "nats")]
    bus: Option<Arc<Bus>>,
}

impl Extensions {
    #[cfg_attr(not(feature = "nats"), expect(unused_variables))]
    pub(super) async fn open(config: &Config, store: &Arc<dyn Store>) -> Result<Self, Error> {
        Ok(Self {
            directory: Arc::new(Directory::new(Arc::clone(store))),
            #[cfg(feature = "nats")]
            bus: match &config.nats {
                Some(nats) => Some(
                    Bus::open(nats).await.map_err(|cause| config.place.error(format!("`nats`: {cause}")))?,
                ),
                None => None,
            },
        })
    }

    pub(super) fn add_outlets(&self, config: &Config, outlets: &mut Vec<Outlet>) -> Result<(), Error> {
        outlets.push(endpoints::outlet(&config.endpoints, Arc::clone(&self.directory))?);
        #[cfg(feature = "nats")]
        outlets.extend(self.bus.iter().filter_map(Bus::notices));
        Ok(())
    }

    /// Takes events from wherever they do not come by HTTP, until `stop`.
    #[cfg_attr(not(feature = "nats"), expect(unused_variables))]
    pub(super) async fn run(&self, engine: &Engine, stop: &CancellationToken) {
        #[cfg(feature = "nats")]
        if let Some(bus) = &self.bus {
            bus.feed(engine, stop).await;
        }
    }
}
