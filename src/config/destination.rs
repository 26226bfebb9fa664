//! A `[destinations.NAME]` table.

use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::SecretString;

use super::{Place, SourceConfig};
use crate::event::{Payload, Text};
use crate::json::{Fields, Filter, Template};
use crate::provider::{Message, Scheme};
use crate::time::Timestamp;

#[derive(Clone, Debug)]
pub(crate) struct DestinationConfig {
    pub(crate) name: Text,
    pub(crate) place: Place,
    pub(crate) target: Target,
    /// With `None`, every source.
    pub(crate) sources: Option<Vec<Text>>,
    pub(crate) filter: Filter,
    /// The wait before each attempt after the first.
    pub(crate) retries: Vec<Duration>,
    pub(crate) timeout: Duration,
    /// Runs at once in each process.
    pub(crate) concurrency: usize,
    pub(crate) transform: Option<Transform>,
    pub(crate) rate: Option<Rate>,
    pub(crate) tenant_rate: Option<Rate>,
    pub(crate) tenant_concurrency: Option<usize>,
    /// One run at a time across all processes.
    pub(crate) exclusive: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Target {
    Url(UrlTarget),
    Command(CommandTarget),
    /// Given in Rust.
    Handler,
}

#[derive(Clone, Debug)]
pub(crate) struct UrlTarget {
    /// An `http` or `https` URL. Placeholders come only after its host.
    pub(crate) url: Template,
    /// Values are marked sensitive.
    pub(crate) headers: HeaderMap,
    pub(crate) ca_file: Option<PathBuf>,
    /// With `None`, the source's first.
    pub(crate) secret: Option<SecretString>,
    pub(crate) signature: SignatureChoice,
}

/// The scheme that a forward is signed in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum SignatureChoice {
    #[default]
    Source,
    Standard,
    Generic,
}

#[derive(Clone, Debug)]
pub(crate) struct CommandTarget {
    /// Never empty. The program, which is first, has no placeholder.
    pub(crate) argv: Vec<Template>,
    /// The configuration's folder by default. A program with a `/` in its name is relative to it.
    pub(crate) cwd: PathBuf,
    pub(crate) env: Vec<(String, SecretString)>,
}

/// A jq filter, not yet compiled.
#[derive(Clone, Debug)]
pub(crate) struct Transform {
    pub(crate) text: String,
    pub(crate) place: Place,
}

/// At most `count` runs in each `period`. Neither is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    pub(crate) count: u32,
    pub(crate) period: Duration,
}

impl DestinationConfig {
    /// A destination with default settings that takes every event.
    pub(crate) fn new(name: &str, target: Target) -> Self {
        const MINUTE: u64 = 60;
        const HOUR: u64 = 60 * MINUTE;
        // About as long as Stripe tries.
        let retries = [10, 30, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 6 * HOUR, 12 * HOUR, 24 * HOUR, 24 * HOUR];
        Self {
            name: name.into(),
            place: Place(format!("the destination `{name}`")),
            target,
            sources: None,
            filter: Filter::default(),
            retries: retries.map(Duration::from_secs).into(),
            timeout: Duration::from_secs(30),
            concurrency: 64,
            transform: None,
            rate: None,
            tenant_rate: None,
            tenant_concurrency: None,
            exclusive: false,
        }
    }

    pub(crate) fn takes_source(&self, source: &str) -> bool {
        self.sources.as_ref().is_none_or(|sources| sources.iter().any(|name| name == source))
    }

    pub(crate) fn takes(&self, source: &str, event_type: &str, fields: &Fields<'_>) -> bool {
        self.takes_source(source) && self.filter.passes(event_type, fields)
    }

    /// The templates that are filled in at each attempt.
    pub(crate) fn templates(&self) -> &[Template] {
        match &self.target {
            Target::Url(target) => std::slice::from_ref(&target.url),
            Target::Command(target) => &target.argv,
            Target::Handler => &[],
        }
    }
}

impl UrlTarget {
    /// The headers that sign a forward, which replace kept headers of the same names. `None` if the
    /// source has left the configuration and this destination has no scheme and secret of its own.
    pub(crate) fn sign(
        &self,
        source: Option<&SourceConfig>,
        message: &Message<'_>,
    ) -> Option<Vec<(HeaderName, HeaderValue)>> {
        let secret = self.secret.as_ref().or_else(|| source?.secrets.first())?;
        Some(self.scheme(source)?.sign(std::slice::from_ref(secret), message))
    }

    /// The payload to sign in place of this one, where the time of signing is part of the body.
    pub(crate) fn restamped(
        &self,
        source: Option<&SourceConfig>,
        payload: &Payload,
        now: Timestamp,
    ) -> Option<Payload> {
        self.scheme(source)?.restamped(payload, now)
    }

    fn scheme<'a>(&self, source: Option<&'a SourceConfig>) -> Option<&'a Scheme> {
        match self.signature {
            SignatureChoice::Source => Some(&source?.scheme),
            SignatureChoice::Standard => Some(Scheme::standard()),
            SignatureChoice::Generic => Some(Scheme::generic()),
        }
    }
}
