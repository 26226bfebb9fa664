//! The configuration, resolved and validated. The types here hold no TOML: [`read`] makes them.

#[cfg(feature = "cli")]
mod admin;
mod alerts;
mod destination;
mod endpoints;
mod job;
pub(crate) mod nats;
mod read;
mod source;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;

#[cfg(feature = "cli")]
pub(crate) use self::admin::AdminAccess;
pub(crate) use self::alerts::AlertsConfig;
pub(crate) use self::destination::{
    CommandTarget, DestinationConfig, Rate, SignatureChoice, Target, Transform, UrlTarget,
};
pub(crate) use self::endpoints::EndpointsConfig;
pub(crate) use self::job::{FieldMatch, JobConfig, Postgres, Shape, Side};
#[cfg(feature = "admin")]
pub(crate) use self::read::parse_duration;
pub(crate) use self::source::{ObjectTemplate, Rule, SourceConfig};
use crate::event::Text;
use crate::secrets::Private;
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
    pub(crate) jobs: BTreeMap<Text, Arc<JobConfig>>,
    pub(crate) destinations: BTreeMap<Text, Arc<DestinationConfig>>,
    pub(crate) endpoints: EndpointsConfig,
    pub(crate) nats: Option<nats::NatsConfig>,
    pub(crate) alerts: Option<AlertsConfig>,
    /// The file as a whole.
    pub(crate) place: Place,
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

fn process_environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn read_file<T>(path: &Path, read: fn(&read::Input<'_>) -> Result<T, ConfigError>) -> Result<T, ConfigError> {
    let name = path.display().to_string();
    let unreadable = |cause: std::io::Error| {
        Place(name.clone()).error(match cause.kind() {
            std::io::ErrorKind::NotFound => "no such file. `trailhook init` writes one".to_owned(),
            std::io::ErrorKind::InvalidData => "this is not UTF-8 text. Save it as UTF-8".to_owned(),
            _ => format!("cannot be read: {cause}"),
        })
    };
    let text = std::fs::read_to_string(path).map_err(unreadable)?;
    let path = std::path::absolute(path).map_err(unreadable)?;
    let folder = path.parent().unwrap_or(&path);
    read(&read::Input {
        name: &name,
        text: &text,
        has_lines: true,
        folder,
        environment: &process_environment,
    })
}

impl Config {
    /// Reads a file. Relative paths in it are resolved against its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        read_file(path.as_ref(), read::config)
    }

    /// Reads TOML text. Relative paths in it are resolved against the working directory.
    ///
    /// ```
    /// let config = trailhook::Config::from_toml(
    ///     r#"
    ///     [sources.stripe]
    ///     provider = "stripe"
    ///     secret = "whsec_example"
    ///     window = "2s"
    ///     "#,
    /// );
    /// assert!(config.is_ok());
    /// ```
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        Self::from_toml_in(text, &process_environment)
    }

    pub(crate) fn from_toml_in(
        text: &str,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        read::config(&read::Input {
            name: "configuration",
            text,
            has_lines: true,
            folder: Path::new("."),
            environment,
        })
    }

    /// One source, named after its provider, and one destination, `app`, with no file.
    pub(crate) fn forwarding(provider: &str, url: &str, secret: &str) -> Result<Self, ConfigError> {
        let name = "the command line";
        let preset = read::preset_named(provider)
            .map_err(|problem| Place(name.into()).error(format!("the provider {problem}")))?;
        let text = format!(
            "sources.{0} = {{ provider = '{0}', secret = '${{TRAILHOOK_SECRET}}' }}\n\
             destinations.app.url = '${{TRAILHOOK_FORWARD}}'",
            preset.name
        );
        let environment = |name: &str| match name {
            "TRAILHOOK_SECRET" => Some(secret.to_owned()),
            "TRAILHOOK_FORWARD" => Some(url.to_owned()),
            _ => process_environment(name),
        };
        read::config(&read::Input {
            name,
            text: &text,
            has_lines: false,
            folder: Path::new("."),
            environment: &environment,
        })
    }

    /// Adds a destination for a Rust handler, with default settings, unless the name has a table.
    pub(crate) fn add_handler_destination(&mut self, name: &str) -> Result<(), ConfigError> {
        read::check_name(name).map_err(|problem| Place(format!("the handler `{name}`")).error(problem))?;
        let default = || Arc::new(DestinationConfig::new(name, Target::Handler));
        let destination = self.destinations.entry(name.into()).or_insert_with(default);
        match destination.target {
            Target::Handler => Ok(()),
            Target::Url(_) | Target::Command(_) => Err(destination.place.error(format!(
                "`destinations.{name}` is also a Rust handler. Remove its `url` or `command`, or rename one of them"
            ))),
        }
    }

    /// Refuses a configuration under which events would be acknowledged and go nowhere.
    pub(crate) fn require_destination(&self) -> Result<(), ConfigError> {
        if self.destinations.is_empty() && self.endpoints.declared && !self.endpoints.is_fed() {
            return Err(self.endpoints.delivery.place.error(
                "no source names an account, so every event would be dropped. Give one a template such as tenant = \"{account}\"",
            ));
        }
        if self.destinations.is_empty() && !self.endpoints.declared {
            return Err(self.place.error(
                "there is no destination, so every event would be dropped. Add a `[destinations.NAME]` table with a `url`, or `[endpoints]` for managed endpoints alone",
            ));
        }
        Ok(())
    }

    /// Also refuses one that would take no events, or that only a program with Rust handlers could run.
    pub(crate) fn require_targets(&self) -> Result<(), ConfigError> {
        if self.sources.is_empty() {
            return Err(self.place.error("there is no source. Add a `[sources.NAME]` table with a `secret`"));
        }
        self.require_destination()?;
        match self.destinations.values().find(|destination| matches!(destination.target, Target::Handler)) {
            Some(bare) => {
                Err(bare.place.error(format!("`destinations.{}` needs a `url` or a `command`", bare.name)))
            }
            None => Ok(()),
        }
    }
}
