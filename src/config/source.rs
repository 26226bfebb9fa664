//! A `[sources.NAME]` table.

use std::time::Duration;

use http::{HeaderName, StatusCode};
use secrecy::SecretString;

use super::Place;
use crate::api::SenderApi;
use crate::event::{Collapse, Payload, Text};
use crate::json::{Filter, Picker, Template};
use crate::provider::{Preset, Reader, Scheme, Verifier};

#[derive(Clone, Debug)]
pub(crate) struct SourceConfig {
    pub(crate) name: Text,
    /// The preset's name, such as `stripe`.
    pub(crate) provider: &'static str,
    pub(crate) preset: &'static Preset,
    pub(crate) scheme: Scheme,
    /// Any of them passes, and the first signs forwards.
    pub(crate) secrets: Vec<SecretString>,
    pub(crate) verifier: Verifier,
    /// What a handshake by GET must present.
    pub(crate) verify_token: Option<SecretString>,
    /// The URL that the sender posts to, for a scheme that signs it.
    pub(crate) public_url: Option<String>,
    /// The answer to a stored event: 202 for the generic provider, and 200 for the others.
    pub(crate) accepted_status: StatusCode,
    pub(crate) reader: Reader,
    /// The first that matches applies.
    pub(crate) rules: Vec<Rule>,
    /// What applies when no rule does.
    pub(crate) defaults: Rule,
    /// Every path that the preset, the rules and the destinations' filters name.
    pub(crate) picker: Picker,
    pub(crate) kept_headers: Vec<HeaderName>,
    /// Set if the source has an API key.
    pub(crate) api: Option<SenderApi>,
}

/// How some of a source's events wait and collapse, with the source's settings where it states none.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) place: Place,
    pub(crate) filter: Filter,
    /// With `None`, snapshots collapse by type, and nothing else does.
    pub(crate) collapse: Option<Collapse>,
    pub(crate) object: Option<ObjectTemplate>,
    pub(crate) window: Duration,
    pub(crate) max_wait: Duration,
    /// A rule's own `window` holds back even the events that a preset sends at once.
    pub(crate) states_window: bool,
    pub(crate) ignore: bool,
    pub(crate) merge_changes: bool,
}

/// `kind:{id}`, or only `{id}`.
#[derive(Clone, Debug)]
pub(crate) struct ObjectTemplate {
    pub(crate) kind: Option<Text>,
    pub(crate) id: Template,
}

impl SourceConfig {
    /// For each of up to 32 payloads, a bit for every other whose object holds all of its old values.
    pub(crate) fn follows(&self, payloads: &[Payload]) -> Vec<u32> {
        self.reader.follows(payloads)
    }

    /// `newest`, with the oldest value of each field that the burst changed spliced into its body.
    pub(crate) fn merge_changes(&self, newest: &Payload, older_oldest_first: &[Payload]) -> Payload {
        self.reader.merge_changes(newest, older_oldest_first).unwrap_or_else(|| newest.clone())
    }
}

impl Rule {
    /// The default `max_wait`.
    pub(crate) const WINDOWS_IN_MAX_WAIT: u32 = 12;
}
