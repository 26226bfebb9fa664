//! The `[nats]` table, with each source's `nats`.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use crate::event::Text;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NatsConfig {
    /// URLs without credentials.
    pub(crate) servers: Vec<String>,
    pub(crate) login: Option<Login>,
    pub(crate) credentials_file: Option<PathBuf>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) dead_letter_subject: Option<String>,
    pub(crate) feeds: Vec<Feed>,
}

/// What a URL held before its `@`.
#[derive(Clone, Debug)]
pub(crate) struct Login {
    /// With `None`, the secret is a token.
    pub(crate) user: Option<String>,
    pub(crate) secret: SecretString,
}

impl PartialEq for Login {
    fn eq(&self, other: &Self) -> bool {
        self.user == other.user && self.secret.expose_secret() == other.secret.expose_secret()
    }
}

/// A durable consumer that feeds a source.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Feed {
    pub(crate) source: Text,
    pub(crate) subject: String,
    /// With `None`, the stream that holds the subject.
    pub(crate) stream: Option<String>,
    pub(crate) consumer: String,
}
