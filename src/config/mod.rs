//! The configuration, resolved and validated.

mod destination;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;

pub(crate) use self::destination::{
    CommandTarget, DestinationConfig, Rate, SignatureChoice, Target, Transform, UrlTarget,
};
pub(crate) use self::source::SourceConfig;
use crate::event::Text;
use crate::store::StoreConfig;

/// Why a configuration was refused: the place, the cause and the fix. It never holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{place}: {message}")]
pub struct ConfigError {
    place: Place,
    message: String,
}

/// Where a setting was written, such as `trailhook.toml:12:1`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Place(String);

impl Place {
    pub(crate) fn error(&self, message: impl Into<String>) -> ConfigError {
        ConfigError { place: self.clone(), message: message.into() }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

/// Sources, destinations and settings, as read from `trailhook.toml`.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) listen: SocketAddr,
    pub(crate) admin_listen: SocketAddr,
    /// With `None`, one is generated.
    pub(crate) admin_token: Option<SecretString>,
    pub(crate) store: StoreConfig,
    pub(crate) retention: Duration,
    /// With `None`, the store's default.
    pub(crate) history_max: Option<u64>,
    pub(crate) lease: Duration,
    /// How long runs may go on after SIGTERM.
    pub(crate) drain: Duration,
    pub(crate) max_body: usize,
    pub(crate) limits: Limits,
    pub(crate) sources: BTreeMap<Text, Arc<SourceConfig>>,
    pub(crate) destinations: BTreeMap<Text, Arc<DestinationConfig>>,
    /// What relative paths were resolved against.
    pub(crate) folder: PathBuf,
    /// What commands must not inherit.
    pub(crate) private: Arc<Private>,
}

/// What protects intake from slow, huge or countless requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limits {
    pub(crate) max_header: usize,
    pub(crate) header_timeout: Duration,
    pub(crate) body_timeout: Duration,
    pub(crate) max_connections: usize,
    pub(crate) max_buffered: usize,
}

/// The environment variables that the configuration read, and its secrets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Private {
    pub(crate) variables: BTreeSet<String>,
    pub(crate) secrets: Vec<SecretString>,
}

impl Private {
    /// Whether a command must not inherit this environment variable.
    pub(crate) fn hides(&self, name: &std::ffi::OsStr, value: &std::ffi::OsStr) -> bool {
        let _ = (name, value);
        todo!()
    }
}

impl Config {
    /// Reads a file. Relative paths in it are resolved against its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let _ = path;
        todo!()
    }

    /// Reads TOML text. Relative paths in it are resolved against the working directory.
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        let _ = text;
        todo!()
    }

    /// One source, named after its provider, and one destination, `app`, with no file.
    pub fn forwarding(provider: &str, url: &str, secret: &str) -> Result<Self, ConfigError> {
        let _ = (provider, url, secret);
        todo!()
    }

    /// Adds a destination for a Rust handler, with default settings, unless the name has a table.
    pub(crate) fn add_handler_destination(&mut self, name: &str) -> Result<(), ConfigError> {
        let _ = name;
        todo!()
    }

    /// Refuses a configuration that only a program with Rust handlers could run.
    pub(crate) fn require_targets(&self) -> Result<(), ConfigError> {
        todo!()
    }
}
