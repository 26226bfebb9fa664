//! Wall-clock instants as they are stored and compared.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// From here on, a number is no epoch time in seconds. As seconds it is in the year 5138, and as
/// milliseconds in 1973, so the two ranges do not meet.
pub(crate) const FIRST_EPOCH_MILLISECOND: u64 = 100_000_000_000;

/// Microseconds since the Unix epoch. Arithmetic saturates, so a sender's absurd time cannot panic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Timestamp(i64);

impl Timestamp {
    /// The epoch, which is before every due time.
    pub(crate) const ZERO: Self = Self(0);
    /// After every due time, and still exact as a Redis score.
    pub(crate) const NEVER: Self = Self((1 << 53) - 1);

    /// This machine's clock. Due times and leases use the store's clock instead.
    pub(crate) fn now() -> Self {
        Self::ZERO + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    /// The instant `micros` microseconds after the epoch.
    pub(crate) const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// The instant `millis` milliseconds after the epoch.
    pub(crate) const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    /// The instant `seconds` seconds after the epoch.
    pub(crate) const fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000))
    }

    /// Microseconds since the epoch.
    pub(crate) const fn micros(self) -> i64 {
        self.0
    }

    /// Whole milliseconds since the epoch.
    pub(crate) const fn millis(self) -> i64 {
        self.0.div_euclid(1_000)
    }

    /// Whole seconds since the epoch.
    pub(crate) const fn seconds(self) -> i64 {
        self.0.div_euclid(1_000_000)
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

fn micros_of(span: Duration) -> i64 {
    i64::try_from(span.as_micros()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(micros_of(span))).min(Self::NEVER)
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(micros_of(span)))
    }
}

/// RFC 3339 in UTC, to the millisecond.
impl fmt::Display for Timestamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_microsecond(self.0) {
            Ok(time) => write!(out, "{time:.3}"),
            Err(_) => write!(out, "{} µs after the epoch", self.0),
        }
    }
}

/// To humantime, `5M` is five months, which nobody who writes it here means.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    humantime::parse_duration(&text.to_ascii_lowercase())
}
