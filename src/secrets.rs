//! Keeping secrets from the programs that we run, and out of what they and servers say back.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use secrecy::{ExposeSecret, SecretString};

/// How much of a reply is kept.
const START: usize = 512;
/// How much of a command's output is kept.
pub(crate) const END: usize = 2_048;
/// Masking anything shorter, such as `https`, would hide ordinary words.
const SHORTEST_SECRET: usize = 6;

/// The environment variables that the configuration read, and its secrets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Private {
    pub(crate) variables: BTreeSet<String>,
    pub(crate) secrets: Vec<SecretString>,
}

impl Private {
    /// Whether a command must not inherit this environment variable.
    pub(crate) fn hides(&self, name: &OsStr, value: &OsStr) -> bool {
        /// No program works without these, and they hold no secret.
        const EVERYDAY: [&str; 6] = ["HOME", "HOSTNAME", "LANG", "PATH", "TMPDIR", "USER"];
        /// A shorter secret could be part of any text by chance.
        const DISTINCTIVE: usize = 8;
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_in_value =
            |secret: &str| value.trim() == secret || (secret.len() >= DISTINCTIVE && value.contains(secret));
        !EVERYDAY.contains(&&*name)
            && (name.starts_with("TRAILHOOK_")
                || self.variables.contains(&*name)
                || self.secrets.iter().any(|secret| is_in_value(secret.expose_secret())))
    }
}

/// Makes another's words fit to keep: short, and without the secrets that they echo.
#[derive(Clone, Default)]
pub(crate) struct Redactor {
    secrets: Vec<SecretString>,
}

impl Redactor {
    pub(crate) fn new(secrets: impl IntoIterator<Item = SecretString>) -> Self {
        let mut secrets: Vec<_> =
            secrets.into_iter().filter(|secret| secret.expose_secret().len() >= SHORTEST_SECRET).collect();
        // One secret may be part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        Self { secrets }
    }

    /// Also masks these headers' values. Of `Bearer token` it takes the last word, which may be echoed alone.
    pub(crate) fn with_headers(self, headers: &http::HeaderMap) -> Self {
        let values = headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        Self::new(self.secrets.into_iter().chain(values.map(SecretString::from)))
    }

    pub(crate) fn start_of(&self, bytes: &[u8]) -> String {
        let text = self.mask(bytes);
        text[..text.floor_char_boundary(START)].trim().to_owned()
    }

    pub(crate) fn end_of(&self, bytes: &[u8]) -> String {
        let text = self.mask(bytes);
        text[text.ceil_char_boundary(text.len().saturating_sub(END))..].trim().to_owned()
    }

    /// Comes before the cut, which could leave half a secret.
    pub(crate) fn mask(&self, bytes: &[u8]) -> String {
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        for secret in self.secrets.iter().map(ExposeSecret::expose_secret) {
            if text.contains(secret) {
                text = text.replace(secret, "[redacted]");
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_across_the_cut_leaves_no_part_behind() {
        let redactor = Redactor::new(["hunter2".into(), "hunter2-and-more".into()]);
        let reply = "x".repeat(START - 4) + "hunter2-and-more";
        assert!(redactor.start_of(reply.as_bytes()).ends_with("x[red"));
        assert!(redactor.end_of(reply.as_bytes()).ends_with("x[redacted]"));
    }
}
