//! Secrets, prepared for signing.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use sha2::{Sha256, Sha512};

/// Writes padding, and reads text with or without it.
pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    Sha1,
    Sha256,
    Sha512,
    /// The header holds the secret itself.
    Token,
}

impl Algorithm {
    pub(super) fn digest_len(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 | Self::Token => 32,
            Self::Sha512 => 64,
        }
    }
}

/// How a secret's text becomes a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyForm {
    Text,
    /// Base64 after an optional `whsec_`. A secret that is not base64 is used as text.
    Base64,
}

impl KeyForm {
    pub(super) fn bytes(self, secret: &str) -> Vec<u8> {
        let decoded = if self == Self::Base64 { Self::decode(secret) } else { None };
        decoded.unwrap_or_else(|| secret.into())
    }

    pub(crate) fn decode(secret: &str) -> Option<Vec<u8>> {
        BASE64.decode(secret.trim_prefix("whsec_")).ok().filter(|key| !key.is_empty())
    }
}

/// An HMAC that has taken in its key. A clone is ready for a message.
#[derive(Clone)]
pub(super) enum Key {
    Sha1(Hmac<Sha1>),
    Sha256(Hmac<Sha256>),
    Sha512(Box<Hmac<Sha512>>),
}

/// The longest digest, with room for base64's estimate of its length.
pub(super) type DigestBuffer = [u8; 66];

impl Key {
    pub(super) fn new(algorithm: Algorithm, key: &[u8]) -> Self {
        const ANY_LENGTH: &str = "an HMAC takes a key of any length";
        match algorithm {
            Algorithm::Sha1 => Self::Sha1(Hmac::new_from_slice(key).expect(ANY_LENGTH)),
            Algorithm::Sha256 | Algorithm::Token => {
                Self::Sha256(Hmac::new_from_slice(key).expect(ANY_LENGTH))
            }
            Algorithm::Sha512 => Self::Sha512(Box::new(Hmac::new_from_slice(key).expect(ANY_LENGTH))),
        }
    }

    pub(super) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(mac) => mac.update(bytes),
            Self::Sha256(mac) => mac.update(bytes),
            Self::Sha512(mac) => mac.update(bytes),
        }
    }

    pub(super) fn finish(self, buffer: &mut DigestBuffer) -> &[u8] {
        let mut keep = |digest: &[u8]| {
            buffer[..digest.len()].copy_from_slice(digest);
            digest.len()
        };
        let length = match self {
            Self::Sha1(mac) => keep(&mac.finalize().into_bytes()),
            Self::Sha256(mac) => keep(&mac.finalize().into_bytes()),
            Self::Sha512(mac) => keep(&mac.finalize().into_bytes()),
        };
        &buffer[..length]
    }
}

impl std::fmt::Debug for Key {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Key")
    }
}
