//! Checks a request's signature, in constant time, over its raw bytes.

use std::time::Duration;

use base64::Engine;
use http::request::Parts;
use http::{HeaderName, header};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::key::{Algorithm, BASE64, DigestBuffer, Key, KeyForm};
use super::scheme::{Clock, Covered, Encoding, Scheme, Signature};
use crate::time::Timestamp;

/// A form is sorted before it can be verified, which anyone can ask for.
const MOST_FORM_FIELDS: usize = 10_000;

/// Why a request was refused. The text is for the log, and holds nothing that the sender wrote.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Rejection {
    /// Answered with 405. Every other rejection is answered with 401.
    #[error("the method is not allowed")]
    Method,
    #[error("header absent: the request has no {0}")]
    HeaderAbsent(HeaderName),
    #[error("malformed header: {0} is not in this provider's format")]
    Malformed(HeaderName),
    #[error("wrong secret: the signature matches none of the source's secrets, or the body was changed")]
    WrongSecret,
    #[error("wrong secret or wrong URL: this provider signs the URL too, so check the source's `public_url`")]
    WrongSecretOrUrl,
    #[error(
        "clock skew: the signature is good, but was made {} s {} by this machine's clock, and `tolerance` is {} s",
        .skew.as_secs(), if *.is_ahead { "in the future" } else { "ago" }, .tolerance.as_secs()
    )]
    ClockSkew { skew: Duration, is_ahead: bool, tolerance: Duration },
    #[error("wrong token: the handshake's token is not the source's `verify_token`")]
    WrongToken,
    #[error("too many fields: a signed form may have at most {MOST_FORM_FIELDS}")]
    TooManyFields,
}

impl Rejection {
    /// A short word for metrics.
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Method => "method",
            Self::HeaderAbsent(_) => "header_absent",
            Self::Malformed(_) => "malformed_header",
            Self::WrongSecret | Self::WrongSecretOrUrl | Self::WrongToken => "wrong_secret",
            Self::ClockSkew { .. } => "clock_skew",
            Self::TooManyFields => "too_many_fields",
        }
    }

    /// Whether a refusal with this label was for its signature.
    pub(crate) fn is_bad_signature(label: &str) -> bool {
        ["header_absent", "malformed_header", "wrong_secret", "clock_skew"].contains(&label)
    }

    /// How far the request got, so that of several forms the nearest miss is reported.
    fn progress(&self) -> u8 {
        match self {
            Self::Method | Self::HeaderAbsent(_) => 0,
            Self::Malformed(_) => 1,
            Self::WrongSecret | Self::WrongSecretOrUrl | Self::WrongToken => 2,
            Self::ClockSkew { .. } | Self::TooManyFields => 3,
        }
    }
}

/// A scheme with a source's keys.
#[derive(Clone, Debug)]
pub(crate) struct Verifier {
    signatures: Vec<(Signature, Vec<Keyed>)>,
    tolerance: Duration,
    public_url: Option<String>,
}

#[derive(Clone, Debug)]
struct Keyed {
    key: Key,
    /// Which of the source's secrets it came from.
    secret: usize,
}

/// Compares hashes, so that not even the length of a token shows in the time taken.
pub(super) fn same_token(given: &str, secret: &SecretString) -> bool {
    Sha256::digest(given).as_slice().ct_eq(&Sha256::digest(secret.expose_secret())).into()
}

impl Verifier {
    pub(crate) fn new(
        scheme: &Scheme,
        secrets: &[SecretString],
        tolerance: Duration,
        public_url: Option<String>,
    ) -> Self {
        let keys_for = |signature: &Signature| {
            let mut keys = Vec::new();
            for (index, secret) in secrets.iter().map(ExposeSecret::expose_secret).enumerate() {
                let mut add = |bytes: &[u8]| {
                    keys.push(Keyed { key: Key::new(signature.algorithm, bytes), secret: index })
                };
                add(&signature.key.bytes(secret));
                // Senders disagree on whether a secret without the prefix is base64 or plain text.
                if signature.key == KeyForm::Base64 && !secret.starts_with("whsec_") {
                    add(secret.as_bytes());
                }
            }
            keys
        };
        let signatures = scheme.signatures.iter().map(|signature| (signature.clone(), keys_for(signature)));
        Self { signatures: signatures.collect(), tolerance, public_url }
    }

    /// Gives the secret that signed the request. `secrets` are those that the verifier was made with.
    pub(crate) fn verify<'s>(
        &self,
        secrets: &'s [SecretString],
        request: &Parts,
        body: &[u8],
        now: Timestamp,
    ) -> Result<&'s SecretString, Rejection> {
        let mut nearest: Option<Rejection> = None;
        for (signature, keys) in &self.signatures {
            let found = Offer::read(signature, request).and_then(|offer| {
                let secret = match signature.algorithm {
                    Algorithm::Token => offer.matching_token(secrets)?,
                    _ => &secrets[self.matching_key(&offer, keys, request, body)?],
                };
                self.check_time(signature, offer.time.or_else(|| signature.time_in_body(body)), now)?;
                Ok(secret)
            });
            match found {
                Ok(secret) => return Ok(secret),
                Err(miss) if nearest.as_ref().is_none_or(|other| miss.progress() > other.progress()) => {
                    nearest = Some(miss);
                }
                Err(_) => {}
            }
        }
        Err(nearest.unwrap_or(Rejection::WrongSecret))
    }

    fn matching_key(
        &self,
        offer: &Offer<'_>,
        keys: &[Keyed],
        request: &Parts,
        body: &[u8],
    ) -> Result<usize, Rejection> {
        let signature = offer.signature;
        // Junk is turned away before the body is hashed.
        if !offer.has_digest(|_| true) {
            return Err(Rejection::Malformed(signature.header.clone()));
        }
        if signature.signs_form() && memchr::memchr_iter(b'&', body).count() >= MOST_FORM_FIELDS {
            return Err(Rejection::TooManyFields);
        }
        let with_url = |url: &str| {
            let body_hash = signature.body_hash_in(url);
            if body_hash
                .is_some_and(|hash| !hash.eq_ignore_ascii_case(&const_hex::encode(Sha256::digest(body))))
            {
                return None;
            }
            let covered = Covered { body, timestamp: offer.timestamp, id: offer.id, url };
            keys.iter().find_map(|Keyed { key, secret }| {
                let mut buffer = [0; _];
                let expected = signature.digest(key.clone(), covered, &mut buffer);
                offer.has_digest(|given| given.ct_eq(expected).into()).then_some(*secret)
            })
        };
        if signature.signs_url() {
            self.urls(request).iter().find_map(|url| with_url(url)).ok_or(Rejection::WrongSecretOrUrl)
        } else {
            with_url("").ok_or(Rejection::WrongSecret)
        }
    }

    /// The URLs that the sender may have been given. Behind a proxy, the request does not show its scheme.
    fn urls(&self, request: &Parts) -> Vec<String> {
        let query = request.uri.query().map(|query| format!("?{query}"));
        if let Some(url) = &self.public_url {
            let base = url.split_once('?').map_or(url.as_str(), |(base, _)| base);
            return vec![query.map_or_else(|| url.clone(), |query| format!("{base}{query}"))];
        }
        let host = request.headers.get("x-forwarded-host").or_else(|| request.headers.get(header::HOST));
        let host = host.and_then(|host| host.to_str().ok()?.split(',').next()).unwrap_or_default();
        let (path, query) = (request.uri.path(), query.unwrap_or_default());
        ["https", "http"].map(|scheme| format!("{scheme}://{host}{path}{query}")).into()
    }

    fn check_time(
        &self,
        signature: &Signature,
        signed: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<(), Rejection> {
        let Some(signed) = signed else { return Ok(()) };
        let now =
            if signature.clock == Clock::Milliseconds { now } else { Timestamp::from_seconds(now.seconds()) };
        let is_ahead = signed > now;
        let skew = if is_ahead { signed.since(now) } else { now.since(signed) };
        if skew <= self.tolerance || (is_ahead && signature.clock == Clock::SecondsNotTooOld) {
            return Ok(());
        }
        Err(Rejection::ClockSkew { skew, is_ahead, tolerance: self.tolerance })
    }
}

/// What a request's headers offer for one form of signature.
struct Offer<'a> {
    signature: &'a Signature,
    value: &'a str,
    timestamp: &'a str,
    time: Option<Timestamp>,
    id: &'a str,
}

impl<'a> Offer<'a> {
    fn read(signature: &'a Signature, request: &'a Parts) -> Result<Self, Rejection> {
        let header = |name: &HeaderName| {
            let value = request.headers.get(name).ok_or_else(|| Rejection::HeaderAbsent(name.clone()))?;
            str::from_utf8(value.as_bytes()).map_err(|_| Rejection::Malformed(name.clone()))
        };
        let mut offer =
            Self { signature, value: header(&signature.header)?, timestamp: "", time: None, id: "" };
        if let Some(name) = &signature.id_header {
            offer.id = header(name)?;
        }
        let (timestamp, holder) = match (&signature.time_header, &signature.time_item) {
            (Some(name), _) => (Some(header(name)?), name),
            (_, Some(prefix)) => {
                (offer.items().find_map(|item| item.strip_prefix(prefix.as_str())), &signature.header)
            }
            (None, None) => return Ok(offer),
        };
        offer.timestamp = timestamp.unwrap_or_default();
        offer.time =
            Some(signature.parse_time(offer.timestamp).ok_or_else(|| Rejection::Malformed(holder.clone()))?);
        Ok(offer)
    }

    fn items(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        // No header holds a line feed, so without a separator there is one item.
        self.value.split(self.signature.separator.unwrap_or('\n')).map(str::trim_ascii)
    }

    /// The items that are signatures, without their prefix.
    fn candidates(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = self.signature.prefix.as_str();
        self.items().filter_map(move |item| match prefix {
            "" => strip_prefix_in_any_case(item, "sha256=").or(Some(item)),
            _ => strip_prefix_in_any_case(item, prefix),
        })
    }

    fn has_digest(&self, accept: impl Fn(&[u8]) -> bool) -> bool {
        let length = self.signature.algorithm.digest_len();
        let mut buffer: DigestBuffer = [0; _];
        self.candidates().any(|text| {
            let is_whole = match self.signature.encoding {
                Encoding::Hex => const_hex::decode_to_slice(text, &mut buffer[..length]).is_ok(),
                Encoding::Base64 => BASE64.decode_slice(text, &mut buffer) == Ok(length),
            };
            is_whole && accept(&buffer[..length])
        })
    }

    fn matching_token<'s>(&self, secrets: &'s [SecretString]) -> Result<&'s SecretString, Rejection> {
        let token = strip_prefix_in_any_case(self.value, &self.signature.prefix);
        let token = token.ok_or_else(|| Rejection::Malformed(self.signature.header.clone()))?;
        secrets.iter().find(|secret| same_token(token, secret)).ok_or(Rejection::WrongSecret)
    }
}

fn strip_prefix_in_any_case<'t>(text: &'t str, prefix: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
