//! Where the admin API is, and where its token is kept.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};

use super::{Config, ConfigError, read};
use crate::store::StoreConfig;

/// All that a client needs of a configuration.
pub(crate) struct AdminAccess {
    pub(crate) listen: SocketAddr,
    pub(crate) token: Option<SecretString>,
    /// Holds the token if the configuration has none.
    pub(crate) token_file: PathBuf,
}

impl AdminAccess {
    /// Reads only its own keys, so that a client needs none of the sources' secrets. With no `path`, it
    /// has the defaults that `serve --forward` runs under.
    pub(crate) fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        match path {
            Some(path) => super::read_file(path, read::admin_access),
            None => read::admin_access(&read::Input {
                name: "the environment",
                text: "",
                has_lines: false,
                folder: Path::new("."),
                environment: &super::process_environment,
            }),
        }
    }
}

impl Config {
    pub(crate) fn admin_access(&self) -> AdminAccess {
        AdminAccess {
            listen: self.admin_listen,
            token: self.admin_token.clone(),
            token_file: token_file(Some(&self.store), &self.folder),
        }
    }
}

/// In the store's folder, or with Redis in the folder that the embedded store would have.
pub(super) fn token_file(store: Option<&StoreConfig>, config_folder: &Path) -> PathBuf {
    let embedded = store.filter(|store| !store.is_redis()).map(|store| store.location.expose_secret().into());
    embedded.unwrap_or_else(|| config_folder.join(read::DATA_FOLDER)).join("admin-token")
}
