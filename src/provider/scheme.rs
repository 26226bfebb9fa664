//! How a sender signs, described as data, and signing by that description.

use std::sync::LazyLock;
use std::time::Duration;

use base64::Engine;
use http::{HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use super::key::{Algorithm, BASE64, DigestBuffer, Key, KeyForm};
use super::presets::{GENERIC, STANDARD};
use crate::event::{Headers, Payload, Text};
use crate::json::{self, Fields, Path, Picker};
use crate::time::Timestamp;

/// A forward gets a new time in its body only when the old one is this close to being refused.
const RESTAMP_AFTER: Duration = Duration::from_secs(30);

/// One signature header, as a preset or a `signature` table describes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SignatureSpec<'a> {
    pub(crate) header: &'a str,
    pub(crate) algorithm: Algorithm,
    pub(crate) encoding: Encoding,
    pub(crate) key: KeyForm,
    /// What comes before the digest. Without one, `sha256=` is accepted too.
    pub(crate) prefix: &'a str,
    /// What comes between items, if the header can hold several.
    pub(crate) separator: Option<char>,
    /// Text with `{body}`, `{timestamp}`, `{id}`, `{method}`, `{url}` or `{form}`.
    pub(crate) signs: &'a str,
    pub(crate) timestamp: Option<Stamp<&'a str>>,
    pub(crate) clock: Clock,
    pub(crate) id_header: Option<&'a str>,
    pub(crate) used: Used,
}

impl SignatureSpec<'_> {
    /// The generic scheme, which the others are written as changes to.
    pub(crate) const HEX_OF_BODY: Self = Self {
        header: "X-Signature",
        algorithm: Algorithm::Sha256,
        encoding: Encoding::Hex,
        key: KeyForm::Text,
        prefix: "",
        separator: None,
        signs: "{body}",
        timestamp: None,
        clock: Clock::Seconds,
        id_header: None,
        used: Used::ByDefault,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Hex,
    Base64,
}

/// Where the time of signing is written.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stamp<T> {
    Header(T),
    /// In the signature header, after this prefix.
    Item(T),
    /// At this path in the body.
    Body(T),
}

/// How the time of signing is written and judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    Seconds,
    Milliseconds,
    /// A time in the future passes, as it does in the sender's SDK.
    SecondsNotTooOld,
}

/// Which forwards get this form of signature, for a sender that has several.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Used {
    /// Those that no other form claims. This form comes first.
    ByDefault,
    /// Those with a header of this name that contains this text.
    WithHeader(&'static str, &'static str),
    /// Those whose secret starts with `whsec_`.
    WithWhsec,
}

#[derive(Clone, Debug, PartialEq)]
enum Signed {
    Literal(Text),
    Body,
    Timestamp,
    Id,
    Method,
    Url,
    /// A form's names and values, sorted.
    Form,
}

/// A checked [`SignatureSpec`].
#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub(super) header: HeaderName,
    pub(super) algorithm: Algorithm,
    pub(super) encoding: Encoding,
    pub(super) key: KeyForm,
    pub(super) prefix: Text,
    pub(super) separator: Option<char>,
    signs: Vec<Signed>,
    pub(super) time_header: Option<HeaderName>,
    pub(super) time_item: Option<Text>,
    time_path: Option<Path>,
    pub(super) clock: Clock,
    pub(super) id_header: Option<HeaderName>,
    used: Used,
}

/// The values that a signature may cover.
#[derive(Clone, Copy)]
pub(super) struct Covered<'a> {
    pub(super) body: &'a [u8],
    pub(super) timestamp: &'a str,
    pub(super) id: &'a str,
    pub(super) url: &'a str,
}

impl Signature {
    /// The error names the key of a `signature` table that is wrong, and the fix.
    pub(crate) fn new(spec: &SignatureSpec<'_>) -> Result<Self, String> {
        let header = |name: &str| name.parse().map_err(|_| format!("`{name}` is not a header name"));
        let signs = parse_signs(spec.signs)?;
        let has = |part| signs.contains(&part);
        let (mut time_header, mut time_item, mut time_path) = (None, None, None);
        match spec.timestamp {
            Some(Stamp::Header(name)) => time_header = Some(header(name)?),
            Some(Stamp::Item(prefix)) => time_item = Some(Text::new(prefix)),
            Some(Stamp::Body(path)) => time_path = Path::parse(path),
            None => {}
        }
        let problem = if !has(Signed::Body) && !has(Signed::Form) {
            "`signs` must hold {body}, or anyone could change it"
        } else if has(Signed::Timestamp) && time_header.is_none() && time_item.is_none() {
            "`signs` holds {timestamp}, so add `timestamp_header` or `timestamp_prefix`"
        } else if !has(Signed::Timestamp) && (time_header.is_some() || time_item.is_some()) {
            "a timestamp that is not signed protects nothing: put {timestamp} in `signs`"
        } else if has(Signed::Id) != spec.id_header.is_some() {
            "`id_header` and {id} in `signs` go together: give both or neither"
        } else if time_item.is_some() && (spec.separator.is_none() || spec.prefix.is_empty()) {
            "`timestamp_prefix` needs `separator` and `prefix`, such as \",\" and \"v1=\""
        } else if spec.algorithm == Algorithm::Token && signs != [Signed::Body] {
            "a token signs nothing: remove `signs` and the timestamp"
        } else {
            return Ok(Self {
                header: header(spec.header)?,
                algorithm: spec.algorithm,
                encoding: spec.encoding,
                key: spec.key,
                prefix: spec.prefix.into(),
                separator: spec.separator,
                signs,
                time_header,
                time_item,
                time_path,
                clock: spec.clock,
                id_header: spec.id_header.map(header).transpose()?,
                used: spec.used,
            });
        };
        Err(problem.to_owned())
    }

    pub(super) fn signs_url(&self) -> bool {
        self.signs.contains(&Signed::Url)
    }

    pub(super) fn signs_form(&self) -> bool {
        self.signs.contains(&Signed::Form)
    }

    /// For a body that is no form, Twilio signs only the URL, and puts the body's hash in that.
    pub(super) fn body_hash_in<'u>(&self, url: &'u str) -> Option<&'u str> {
        let query = url.split_once('?').filter(|_| self.signs_form())?.1;
        query.split('&').find_map(|pair| pair.strip_prefix("bodySHA256="))
    }

    pub(super) fn digest<'b>(
        &self,
        mut key: Key,
        covered: Covered<'_>,
        out: &'b mut DigestBuffer,
    ) -> &'b [u8] {
        for part in &self.signs {
            match part {
                Signed::Literal(text) => key.update(text.as_bytes()),
                Signed::Body => key.update(covered.body),
                Signed::Timestamp => key.update(covered.timestamp.as_bytes()),
                Signed::Id => key.update(covered.id.as_bytes()),
                Signed::Method => key.update(b"POST"),
                Signed::Url => key.update(covered.url.as_bytes()),
                Signed::Form if self.body_hash_in(covered.url).is_some() => {}
                Signed::Form => {
                    let pairs: std::collections::BTreeSet<_> = form_urlencoded::parse(covered.body).collect();
                    for (name, value) in pairs {
                        key.update(name.as_bytes());
                        key.update(value.as_bytes());
                    }
                }
            }
        }
        key.finish(out)
    }

    pub(super) fn parse_time(&self, text: &str) -> Option<Timestamp> {
        let number = text.parse().ok()?;
        Some(match self.clock {
            Clock::Milliseconds => Timestamp::from_millis(number),
            Clock::Seconds | Clock::SecondsNotTooOld => Timestamp::from_seconds(number),
        })
    }

    fn write_time(&self, time: Timestamp) -> String {
        if self.clock == Clock::Milliseconds { time.millis() } else { time.seconds() }.to_string()
    }

    pub(super) fn time_in_body(&self, body: &[u8]) -> Option<Timestamp> {
        let path = self.time_path.as_ref()?;
        self.parse_time(Fields::read(&Picker::new([path]), &Headers::default(), body).raw(path)?)
    }

    fn sign(&self, secrets: &[SecretString], message: &Message<'_>) -> Vec<(HeaderName, HeaderValue)> {
        let is_timed = self.time_header.is_some() || self.time_item.is_some();
        let timestamp = if is_timed { self.write_time(message.now) } else { String::new() };
        let own_id = self.id_header.as_ref().and_then(|name| message.payload.headers.get(name.as_str()));
        let id = own_id.unwrap_or(message.id);
        let covered = Covered { body: &message.payload.body, timestamp: &timestamp, id, url: message.url };
        let mut value =
            self.time_item.as_ref().map(|prefix| format!("{prefix}{timestamp}")).unwrap_or_default();
        let room = if self.separator.is_some() { secrets.len() } else { 1 };
        for secret in secrets.iter().take(room).map(ExposeSecret::expose_secret) {
            value.extend(self.separator.filter(|_| !value.is_empty()));
            value.push_str(&self.prefix);
            if self.algorithm == Algorithm::Token {
                value.push_str(secret);
                continue;
            }
            let mut buffer = [0; _];
            let digest = self.digest(Key::new(self.algorithm, &self.key.bytes(secret)), covered, &mut buffer);
            match self.encoding {
                Encoding::Hex => value.push_str(&const_hex::encode(digest)),
                Encoding::Base64 => BASE64.encode_string(digest, &mut value),
            }
        }
        let headers = [
            (self.id_header.as_ref(), id),
            (self.time_header.as_ref(), &timestamp),
            (Some(&self.header), &value),
        ];
        headers
            .into_iter()
            .filter_map(|(name, value)| {
                Some((name?.clone(), HeaderValue::from_bytes(value.as_bytes()).ok()?))
            })
            .collect()
    }
}

fn parse_signs(text: &str) -> Result<Vec<Signed>, String> {
    let mut stretches = text.split('{');
    let literal = |text: &str| (!text.is_empty()).then(|| Signed::Literal(text.into()));
    let mut parts = Vec::from_iter(stretches.next().and_then(literal));
    for stretch in stretches {
        let (name, after) = stretch.split_once('}').unwrap_or_default();
        parts.push(match name {
            "body" => Signed::Body,
            "timestamp" => Signed::Timestamp,
            "id" => Signed::Id,
            "method" => Signed::Method,
            "url" => Signed::Url,
            "form" => Signed::Form,
            _ => {
                return Err(
                    "`signs` can hold only {body}, {timestamp}, {id}, {method}, {url} and {form}".into()
                );
            }
        });
        parts.extend(literal(after));
    }
    Ok(parts)
}

/// How a sender signs. A request needs one good signature, in any of the sender's forms.
#[derive(Clone, Debug)]
pub(crate) struct Scheme {
    pub(super) signatures: Vec<Signature>,
}

/// What is about to be posted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    pub(crate) payload: &'a Payload,
    /// The whole URL, which a few schemes sign.
    pub(crate) url: &'a str,
    /// For a scheme that signs a message id, when the payload's headers have none: the delivery's id.
    pub(crate) id: &'a str,
    pub(crate) now: Timestamp,
}

impl From<Signature> for Scheme {
    fn from(signature: Signature) -> Self {
        Self { signatures: vec![signature] }
    }
}

impl Scheme {
    pub(super) fn of_preset(specs: &[SignatureSpec<'_>]) -> Self {
        Self {
            signatures: specs.iter().map(|spec| Signature::new(spec).expect("presets are valid")).collect(),
        }
    }

    /// Standard Webhooks.
    pub(crate) fn standard() -> &'static Self {
        static SCHEME: LazyLock<Scheme> = LazyLock::new(|| Scheme::of_preset(&STANDARD.signatures[..1]));
        &SCHEME
    }

    /// A hex HMAC-SHA256 of the body in `X-Signature`.
    pub(crate) fn generic() -> &'static Self {
        static SCHEME: LazyLock<Scheme> = LazyLock::new(|| GENERIC.scheme());
        &SCHEME
    }

    /// The headers that sign a message. A scheme with room for one signature uses the first secret.
    pub(crate) fn sign(
        &self,
        secrets: &[SecretString],
        message: &Message<'_>,
    ) -> Vec<(HeaderName, HeaderValue)> {
        let is_chosen = |signature: &&Signature| match signature.used {
            Used::ByDefault => false,
            Used::WithHeader(name, text) => {
                message.payload.headers.get(name).is_some_and(|value| value.contains(text))
            }
            Used::WithWhsec => {
                secrets.first().is_some_and(|secret| secret.expose_secret().starts_with("whsec_"))
            }
        };
        let signature = self.signatures.iter().find(is_chosen).or(self.signatures.first());
        signature.map(|signature| signature.sign(secrets, message)).unwrap_or_default()
    }

    /// For a sender that writes the time of signing in the body: the payload with the present time
    /// there, if its SDK would soon refuse the old one.
    pub(crate) fn restamped(&self, payload: &Payload, now: Timestamp) -> Option<Payload> {
        self.signatures.iter().find_map(|signature| {
            signature.time_in_body(&payload.body).filter(|then| now.since(*then) > RESTAMP_AFTER)?;
            json::with_member(payload, signature.time_path.as_ref()?, &signature.write_time(now))
        })
    }

    pub(crate) fn signs_url(&self) -> bool {
        self.signatures.iter().any(Signature::signs_url)
    }

    pub(crate) fn is_timed(&self) -> bool {
        self.signatures.iter().any(|own| own.signs.contains(&Signed::Timestamp) || own.time_path.is_some())
    }

    /// Whether this header is written afresh at each signing, and so is never kept.
    pub(crate) fn rewrites(&self, name: &HeaderName) -> bool {
        self.signatures.iter().any(|own| own.header == name || own.time_header.as_ref() == Some(name))
    }

    /// The headers with a signed message id, which are kept so that a forward has the same one.
    pub(crate) fn id_headers(&self) -> impl Iterator<Item = &HeaderName> {
        self.signatures.iter().filter_map(|signature| signature.id_header.as_ref())
    }

    /// Why this scheme cannot use a secret.
    pub(crate) fn fault_in(&self, secret: &str) -> Option<&'static str> {
        if self.signatures.iter().any(|signature| signature.key == KeyForm::Text) {
            None
        } else if secret.starts_with("whpk_") || secret.starts_with("whsk_") {
            Some("is an Ed25519 key, which is not supported: ask the sender for a `whsec_` secret")
        } else if secret.starts_with("whsec_") && KeyForm::decode(secret).is_none() {
            Some("is not base64 after `whsec_`: copy it from the sender again")
        } else {
            None
        }
    }
}
