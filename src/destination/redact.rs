//! A destination's own words, made fit to keep in the trace: short, and without the secrets it echoes.

use secrecy::{ExposeSecret, SecretString};

/// How much of a reply is kept.
const START: usize = 512;
/// How much of a command's output is kept.
pub(super) const END: usize = 2_048;
/// Masking anything shorter, such as `https`, would hide ordinary words.
const SHORTEST_SECRET: usize = 6;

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

    pub(super) fn start_of(&self, bytes: &[u8]) -> String {
        let text = self.mask(bytes);
        text[..text.floor_char_boundary(START)].trim().to_owned()
    }

    pub(super) fn end_of(&self, bytes: &[u8]) -> String {
        let text = self.mask(bytes);
        text[text.ceil_char_boundary(text.len().saturating_sub(END))..].trim().to_owned()
    }

    /// Comes before the cut, which could leave half a secret.
    pub(super) fn mask(&self, bytes: &[u8]) -> String {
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
