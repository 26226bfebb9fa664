//! The rules for changing an account's endpoints. There is no I/O here, and no message quotes a value.

use std::time::Duration;

use url::Url;

use crate::config::EndpointsConfig;
use crate::destination::url::Address;
use crate::endpoints::account::{Account, Endpoint};
use crate::event::Text;
use crate::time::Timestamp;

const MOST_ACTIVE: usize = EndpointsConfig::MOST_ACTIVE;
/// With the disabled ones. This and the lengths below bound an account's document.
const MOST_ENDPOINTS: usize = 50;
const SHORTEST_SECRET: usize = 16;
const LONGEST_URL: usize = 2_048;
/// Of an account's name, a secret, a description or a pattern, in bytes.
const LONGEST_TEXT: usize = 256;
const MOST_PATTERNS: usize = 100;
const MOST_RETIRED: usize = 4;
const LONGEST_OVERLAP: Duration = Duration::from_hours(30 * 24);

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("the account has no such endpoint")]
    NotFound,
    #[error("the endpoint is disabled")]
    Disabled,
    #[error("an account can have {MOST_ACTIVE} active endpoints; disable or delete one first")]
    TooManyActive,
    #[error("an account can have {MOST_ENDPOINTS} endpoints, disabled ones included; delete one first")]
    TooMany,
}

type Result<T> = std::result::Result<T, Refusal>;

/// What a request sets. `None` leaves a field as it is, or at its default.
#[derive(Default)]
pub(crate) struct Fields {
    pub(crate) url: Option<String>,
    pub(crate) secret: Option<String>,
    pub(crate) events: Option<Vec<String>>,
    pub(crate) description: Option<String>,
    pub(crate) active: Option<bool>,
}

fn require(holds: bool, message: impl Into<String>) -> Result<()> {
    if holds { Ok(()) } else { Err(Refusal::Invalid(message.into())) }
}

/// Text that must match exactly, so that a slip in copying it would fail silently.
fn check_exact(what: &str, text: &str) -> Result<()> {
    require(
        !text.is_empty() && text.len() <= LONGEST_TEXT,
        format!("{what} must have 1 to {LONGEST_TEXT} bytes"),
    )?;
    let is_clean = text.trim() == text && !text.contains(|c: char| c.is_control() || c == '\u{feff}');
    require(is_clean, format!("{what} must have no control character, and no space at either end"))
}

pub(super) fn check_account(name: &str) -> Result<()> {
    check_exact("an account's name", name)
}

fn check_secret(secret: &str) -> Result<()> {
    let is_long = secret.chars().count() >= SHORTEST_SECRET;
    require(is_long, format!("`secret` must have at least {SHORTEST_SECRET} characters"))?;
    check_exact("`secret`", secret)
}

fn check_url(text: &str) -> Result<Url> {
    require(text.len() <= LONGEST_URL, format!("`url` must have at most {LONGEST_URL} bytes"))?;
    let has_blank = text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\');
    require(!has_blank, "`url` must have no space, backslash or control character")?;
    let url =
        Url::parse(text).map_err(|cause| Refusal::Invalid(format!("`url` must be an HTTPS URL: {cause}")))?;
    require(url.scheme() == "https", "`url` must be an HTTPS URL, starting with https://")?;
    let is_anonymous = url.username().is_empty() && url.password().is_none();
    require(is_anonymous, "`url` must have no user or password; deliveries are signed instead")?;
    Address::parse(text).map(|_| url).map_err(Refusal::Invalid)
}

impl Fields {
    /// Gives the URL, if there is one, for the address guard.
    pub(super) fn check(&self) -> Result<Option<Url>> {
        let url = self.url.as_deref().map(check_url).transpose()?;
        self.secret.as_deref().map_or(Ok(()), check_secret)?;
        let events = self.events.as_deref().unwrap_or_default();
        require(
            events.len() <= MOST_PATTERNS,
            format!("`events` must have at most {MOST_PATTERNS} patterns"),
        )?;
        events.iter().try_for_each(|pattern| check_exact("each of `events`", pattern))?;
        let is_short = self.description.as_ref().is_none_or(|text| text.len() <= LONGEST_TEXT);
        require(is_short, format!("`description` must have at most {LONGEST_TEXT} bytes"))?;
        Ok(url)
    }
}

impl Endpoint {
    /// Until when an earlier secret signs too.
    pub(crate) fn overlap_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.retired.iter().map(|(_, until)| *until).max().filter(|until| now < *until)
    }
}

impl Account {
    pub(super) fn active(&self) -> usize {
        self.endpoints.iter().filter(|endpoint| endpoint.active).count()
    }

    /// After a refusal, here and below, the account must be thrown away.
    pub(super) fn create(&mut self, id: &Text, fields: &Fields, now: Timestamp) -> Result<Endpoint> {
        require(fields.url.is_some(), "`url` is required")?;
        require(fields.secret.is_some(), "`secret` is required")?;
        // A write whose reply was lost is seen as a conflict, and made again.
        self.endpoints.retain(|endpoint| endpoint.id != *id);
        if self.endpoints.len() >= MOST_ENDPOINTS {
            return Err(Refusal::TooMany);
        }
        self.endpoints.push(Endpoint {
            id: id.clone(),
            url: String::new(),
            events: Vec::new(),
            description: String::new(),
            active: true,
            created: now,
            updated: now,
            secret: String::new(),
            retired: Vec::new(),
        });
        self.update(id, fields, now)
    }

    pub(super) fn update(&mut self, id: &str, fields: &Fields, now: Timestamp) -> Result<Endpoint> {
        fn set<T: Clone>(field: &mut T, to: &Option<T>) {
            to.iter().for_each(|value| field.clone_from(value));
        }
        let endpoint = self.edit(id, now)?;
        if fields.secret.as_ref().is_some_and(|secret| *secret != endpoint.secret) {
            endpoint.retired.clear();
        }
        set(&mut endpoint.url, &fields.url);
        set(&mut endpoint.secret, &fields.secret);
        set(&mut endpoint.events, &fields.events);
        set(&mut endpoint.description, &fields.description);
        set(&mut endpoint.active, &fields.active);
        let endpoint = endpoint.clone();
        if self.active() > MOST_ACTIVE { Err(Refusal::TooManyActive) } else { Ok(endpoint) }
    }

    pub(super) fn rotate(
        &mut self,
        id: &str,
        secret: &str,
        overlap: Duration,
        now: Timestamp,
    ) -> Result<Endpoint> {
        let endpoint = self.edit(id, now)?;
        check_secret(secret)?;
        require(overlap <= LONGEST_OVERLAP, "`overlap` must be at most 30 days")?;
        let earlier = std::mem::replace(&mut endpoint.secret, secret.to_owned());
        endpoint.retired.insert(0, (earlier, Timestamp::NEVER));
        endpoint.retired.iter_mut().for_each(|(_, until)| *until = (*until).min(now + overlap));
        endpoint.retired.retain(|(earlier, until)| earlier != secret && now < *until);
        let has_room = endpoint.retired.len() <= MOST_RETIRED;
        require(
            has_room,
            format!("{MOST_RETIRED} earlier secrets still sign; wait, or rotate with no `overlap`"),
        )?;
        Ok(endpoint.clone())
    }

    pub(super) fn delete(&mut self, id: &str) -> Result<Endpoint> {
        self.endpoints.extract_if(.., |endpoint| endpoint.id == id).next().ok_or(Refusal::NotFound)
    }

    pub(super) fn forget_expired_secrets(&mut self, now: Timestamp) {
        self.endpoints.iter_mut().for_each(|endpoint| endpoint.retired.retain(|(_, until)| now < *until));
    }

    fn edit(&mut self, id: &str, now: Timestamp) -> Result<&mut Endpoint> {
        let endpoint =
            self.endpoints.iter_mut().find(|endpoint| endpoint.id == id).ok_or(Refusal::NotFound)?;
        endpoint.updated = now;
        Ok(endpoint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::from_seconds(1_000);
    const HOUR: Duration = Duration::from_hours(1);

    fn fields(active: bool) -> Fields {
        let (url, secret) = (Some("https://example.com/".into()), Some("a".repeat(16)));
        Fields { url, secret, active: Some(active), ..Fields::default() }
    }

    /// The first letters of the secrets that sign after these rotations, some hours later.
    fn signing(rotations: &[(&str, u32)], hours: u32) -> String {
        let mut account = Account::default();
        account.create(&"ep".into(), &fields(true), NOW).unwrap();
        for (letter, overlap) in rotations {
            account.rotate("ep", &letter.repeat(16), HOUR * *overlap, NOW).unwrap();
        }
        account.endpoints[0].secrets(NOW + HOUR * hours).map(|secret| &secret[..1]).collect()
    }

    #[test]
    fn an_earlier_secret_signs_until_the_shortest_overlap_since_has_passed() {
        assert_eq!(signing(&[("b", 2)], 1), "ba");
        assert_eq!(signing(&[("b", 2)], 2), "b");
        assert_eq!(signing(&[("b", 2), ("b", 2)], 1), "ba");
        assert_eq!(signing(&[("b", 2), ("c", 9)], 1), "cba");
        assert_eq!(signing(&[("b", 2), ("c", 9)], 3), "cb");
        assert_eq!(signing(&[("b", 2), ("c", 0)], 0), "c");
    }

    #[test]
    fn disabled_endpoints_are_bounded_too() {
        let mut account = Account::default();
        let mut create = |id: usize| account.create(&id.to_string().into(), &fields(false), NOW).err();
        assert!((0..MOST_ENDPOINTS).all(|id| create(id).is_none()));
        assert_eq!(create(MOST_ENDPOINTS), Some(Refusal::TooMany));
    }
}
