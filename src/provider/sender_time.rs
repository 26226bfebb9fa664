//! The many ways in which senders write a time.

use crate::time::FIRST_EPOCH_MILLISECOND;

/// Nanoseconds since the epoch, from RFC 3339 or from a number, whose size tells its unit. A time with
/// no offset is UTC.
pub(super) fn parse_nanos(text: &str) -> Option<i128> {
    parse_number(text).or_else(|| parse_date(text))
}

fn parse_number(text: &str) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let whole = whole.parse::<u64>().ok().filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()))?;
    let nanos_per_unit: i128 = match whole / FIRST_EPOCH_MILLISECOND {
        0 => 1_000_000_000,
        1..1_000 => 1_000_000,
        1_000..1_000_000 => 1_000,
        _ => 1,
    };
    let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
    let billionths = digits.fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
    Some(i128::from(whole) * nanos_per_unit + billionths * nanos_per_unit / 1_000_000_000)
}

fn parse_date(text: &str) -> Option<i128> {
    let parse = |text: &str| text.parse::<jiff::Timestamp>().ok().map(jiff::Timestamp::as_nanosecond);
    parse(text).or_else(|| match text.rsplit_once(' ') {
        Some((local, "UTC")) => parse(&format!("{local}Z")),
        Some((local, offset)) if offset.starts_with(['+', '-']) => parse(&format!("{local}{offset}")),
        _ => parse(&format!("{text}Z")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_instant_gives_the_same_time() {
        for text in [
            "1700000000.25",
            "1700000000250",
            "1700000000250000",
            "1700000000250000000",
            "2023-11-14T22:13:20.25Z",
            "2023-11-14T17:13:20.250-05:00",
            "2023-11-14T22:13:20.25",
            "2023-11-14 22:13:20.25 UTC",
            "2023-11-15 00:13:20.25 +0200",
        ] {
            assert_eq!(parse_nanos(text), Some(1_700_000_000_250_000_000), "{text}");
        }
    }

    #[test]
    fn text_that_is_no_time_gives_none() {
        for text in ["", "soon", "-5", "1.x", "true", "2023-13-01T00:00:00Z", "99999999999999999999999"] {
            assert_eq!(parse_nanos(text), None, "{text}");
        }
    }
}
