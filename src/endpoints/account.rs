//! An account's endpoints, as they are stored in its one document.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;

use crate::config::EndpointsConfig;
use crate::event::Text;
use crate::provider::KeyForm;
use crate::time::Timestamp;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Account {
    /// Oldest first.
    pub(super) endpoints: Vec<Endpoint>,
}

/// It has no `Debug`, which would print its secrets.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Endpoint {
    pub(crate) id: Text,
    pub(crate) url: String,
    /// Patterns of event types. With none, it takes every type.
    pub(crate) events: Vec<String>,
    pub(crate) description: String,
    pub(crate) active: bool,
    pub(crate) created: Timestamp,
    pub(crate) updated: Timestamp,
    pub(super) secret: String,
    /// Earlier secrets, newest first, each with the time until which it signs too.
    pub(super) retired: Vec<(String, Timestamp)>,
}

impl Endpoint {
    pub(crate) fn lane(&self) -> Text {
        format_smolstr!("{}/{}", EndpointsConfig::FAMILY, self.id)
    }

    /// The secrets that sign a delivery now.
    pub(super) fn secrets(&self, now: Timestamp) -> impl Iterator<Item = &str> {
        let overlapping = self.retired.iter().filter(move |(_, until)| now < *until);
        [&self.secret].into_iter().chain(overlapping.map(|(secret, _)| secret)).map(String::as_str)
    }
}

/// The keys that a receiver may derive from its secret, written for the Standard Webhooks scheme.
///
/// The standard's libraries decode base64 with or without `whsec_`, and code written by hand takes the
/// text as it is. A secret such as 32 hex digits can be read either way, so it signs both ways.
pub(super) fn readings(secret: &str) -> impl Iterator<Item = SecretString> + use<> {
    let is_ambiguous = !secret.starts_with("whsec_") && KeyForm::decode(secret).is_some();
    let as_text = is_ambiguous.then(|| BASE64_STANDARD.encode(secret));
    [secret.to_owned()].into_iter().chain(as_text).map(SecretString::from)
}
