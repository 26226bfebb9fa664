//! A `[destinations.NAME]` table.

use std::path::PathBuf;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::SecretString;

use super::{Place, SourceConfig};
use crate::event::Text;
use crate::json::Template;
use crate::provider::Message;

#[derive(Clone, Debug)]
pub(crate) struct DestinationConfig {
    pub(crate) name: Text,
    pub(crate) place: Place,
    pub(crate) target: Target,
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
        let _ = (name, target);
        todo!()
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
        let _ = (source, message);
        todo!()
    }
}
