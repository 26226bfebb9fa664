//! Where the store is, and how much an acknowledgement must survive.

use std::fmt;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

/// What must hold an event before it is acknowledged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Durability {
    /// A disk, after an fsync, or a second Redis server.
    #[default]
    Strict,
    /// The operating system, or one Redis server. The loss of a machine can lose acknowledged events.
    Relaxed,
}

/// The `store` and `durability` settings. Its `Display` form holds no password.
#[derive(Clone, Debug)]
pub(crate) struct StoreConfig {
    /// A folder, or a Redis URL.
    pub(crate) location: SecretString,
    pub(crate) durability: Durability,
}

impl StoreConfig {
    /// Any URL counts, so that a mistyped scheme is refused instead of becoming a folder.
    pub(crate) fn is_redis(&self) -> bool {
        self.location.expose_secret().contains("://")
    }
}

impl PartialEq for StoreConfig {
    fn eq(&self, other: &Self) -> bool {
        self.location.expose_secret() == other.location.expose_secret() && self.durability == other.durability
    }
}

impl fmt::Display for StoreConfig {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let location = self.location.expose_secret();
        let Some((scheme, rest)) = location.split_once("://") else { return out.write_str(location) };
        let (before_options, options) = rest.split_once('?').unwrap_or((rest, ""));
        // With an `@` after the `?`, either side may be part of a password.
        let servers = if options.contains('@') { None } else { before_options.rsplit('@').next() };
        write!(out, "{scheme}://{}", servers.unwrap_or("..."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_display_form_holds_no_password() {
        for (location, shown) in [
            ("data/trailhook", "data/trailhook"),
            ("redis://app:hunter2@cache:6379/1", "redis://cache:6379/1"),
            ("redis://:hun@ter/2@cache", "redis://cache"),
            ("redis://:hun?ter2@cache", "redis://..."),
            ("redis+sentinel://a,b?master=main&sentinel_password=hunter2", "redis+sentinel://a,b"),
            ("redis+sentinel://a,b?sentinel_password=hun@ter2", "redis+sentinel://..."),
        ] {
            let config = StoreConfig { location: location.into(), durability: Durability::Strict };
            assert_eq!(config.to_string(), shown);
        }
    }
}
