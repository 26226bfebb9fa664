//! Instants, as nanoseconds since the epoch.

use std::borrow::Cow;

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::decimal::Decimal;
use crate::time::FIRST_EPOCH_MILLISECOND;

const NANOS_IN_SECOND: i128 = 1_000_000_000;

/// Reads ISO 8601 as JSON APIs, Postgres, SQLite and Ruby write it. A time without an offset is UTC.
pub(in crate::reconcile) fn from_text(text: &str) -> Option<i128> {
    if !matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, b'0'..=b'9', ..]) {
        return None;
    }
    let text = match text.trim_suffix(" UTC") {
        text if text.len() > 19 && text.as_bytes()[19..].contains(&b' ') => {
            let (time, offset) =
                text.rsplit_once(' ').filter(|(_, offset)| offset.starts_with(['+', '-']))?;
            Cow::Owned([time, offset].concat())
        }
        text => Cow::Borrowed(text),
    };
    // A zone name in brackets says more than the instant does.
    let pieces = Pieces::parse(text.as_ref()).ok().filter(|_| !text.ends_with(']'))?;
    let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    at_offset(time, pieces.to_numeric_offset().unwrap_or(Offset::UTC))
}

pub(super) fn at_offset(time: DateTime, offset: Offset) -> Option<i128> {
    Some(offset.to_timestamp(time).ok()?.as_nanosecond())
}

/// Reads epoch seconds, or milliseconds if the number is too large for seconds.
pub(super) fn from_epoch(number: &Decimal) -> Option<i128> {
    let as_seconds = number.shifted(9)?;
    if as_seconds.abs() < i128::from(FIRST_EPOCH_MILLISECOND) * NANOS_IN_SECOND {
        Some(as_seconds)
    } else {
        number.shifted(6)
    }
}
