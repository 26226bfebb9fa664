//! What keeps a reply bounded: limits, a time allowance, and cursors.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, Result};

const DEFAULT_LIMIT: usize = 50;
pub(crate) const LARGEST_LIMIT: usize = 1_000;
/// A listing that has scanned this long answers with what it has, and a cursor.
const SCAN_TIME: Duration = Duration::from_millis(100);

pub(crate) fn limit(asked: Option<usize>) -> Result<usize> {
    match asked.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=LARGEST_LIMIT => Ok(limit),
        _ => Err(Error::Invalid(format!("`limit` must be from 1 to {LARGEST_LIMIT}"))),
    }
}

pub(super) struct Allowance(Instant);

impl Allowance {
    pub(super) fn start() -> Self {
        Self(Instant::now())
    }

    pub(super) fn is_spent(&self) -> bool {
        self.0.elapsed() >= SCAN_TIME
    }
}

pub(super) fn cursor(place: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(postcard::to_vec(place).unwrap_or_default())
}

pub(super) fn place<T: DeserializeOwned>(cursor: Option<&str>) -> Result<Option<T>> {
    let decode = |text: &str| {
        let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        postcard::take_from_bytes(&bytes).ok().filter(|(_, rest)| rest.is_empty()).map(|(place, _)| place)
    };
    cursor.map(|text| decode(text).ok_or_else(bad_cursor)).transpose()
}

pub(super) fn bad_cursor() -> Error {
    Error::Invalid("the cursor is not one that this route gave".into())
}
