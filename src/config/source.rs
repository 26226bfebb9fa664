//! A `[sources.NAME]` table.

use std::time::Duration;

use http::StatusCode;
use secrecy::SecretString;

use super::Place;
use crate::event::{Payload, Text};
use crate::provider::Scheme;

#[derive(Clone, Debug)]
pub(crate) struct SourceConfig {
    pub(crate) name: Text,
    pub(crate) place: Place,
    /// The preset's name, such as `stripe`.
    pub(crate) provider: &'static str,
    pub(crate) scheme: Scheme,
    /// Any of them passes, and the first signs forwards.
    pub(crate) secrets: Vec<SecretString>,
    /// The answer to a stored event: 202 for the generic provider, and 200 for the others.
    pub(crate) accepted_status: StatusCode,
    pub(crate) window: Duration,
    pub(crate) max_wait: Duration,
}

impl SourceConfig {
    /// Whether `later` carries old values, and all of them match the object in `earlier`.
    pub(crate) fn follows(&self, later: &Payload, earlier: &Payload) -> bool {
        let _ = (later, earlier);
        todo!()
    }

    /// `newest`, with the oldest value of each field that the burst changed spliced into its body.
    pub(crate) fn merge_changes(&self, newest: &Payload, older_oldest_first: &[Payload]) -> Payload {
        let _ = (newest, older_oldest_first);
        todo!()
    }
}
