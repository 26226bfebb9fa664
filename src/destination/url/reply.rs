//! What a reply's status and headers mean for a delivery.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};

use crate::destination::Verdict;
use crate::time::Timestamp;

/// A 429 uses no attempt, so `Retry-After: 0` would loop at full speed.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_hours(1);

pub(super) fn verdict(status: StatusCode, headers: &HeaderMap) -> Verdict {
    if status.is_success() {
        return Verdict::Delivered;
    }
    let asked = headers.get(RETRY_AFTER).and_then(|value| wait(value.to_str().ok()?, Timestamp::now()));
    match (status.as_u16(), asked) {
        (429, Some(retry_after)) => Verdict::Throttled { retry_after },
        (502..=504, retry_after) => Verdict::Unreachable { retry_after },
        (_, retry_after) => Verdict::Failed { retry_after },
    }
}

/// Reads seconds, which some servers give with a fraction, or an HTTP date.
fn wait(retry_after: &str, now: Timestamp) -> Option<Duration> {
    let wait = match retry_after.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Duration::try_from_secs_f64(seconds).unwrap_or(LONGEST_WAIT),
        _ => {
            let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(retry_after).ok()?;
            Timestamp::from_seconds(date.as_second()).since(now)
        }
    };
    Some(wait.clamp(SHORTEST_WAIT, LONGEST_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_honoured_within_bounds() {
        let now = Timestamp::from_seconds(784_111_777);
        for (text, millis) in [
            ("30", Some(30_000)),
            ("2.5", Some(2_500)),
            ("0", Some(1_000)),
            ("99999999999999999999999", Some(3_600_000)),
            ("Sun, 06 Nov 1994 08:50:37 GMT", Some(60_000)),
            ("Sat, 05 Nov 1994 08:50:37 GMT", Some(1_000)),
            ("-5", None),
            ("NaN", None),
            ("soon", None),
        ] {
            assert_eq!(wait(text, now), millis.map(Duration::from_millis), "{text}");
        }
    }

    #[test]
    fn only_a_429_that_names_a_wait_is_free() {
        let waiting = HeaderMap::from_iter([(RETRY_AFTER, 5.into())]);
        let (none, retry_after) = (HeaderMap::new(), Duration::from_secs(5));
        assert_eq!(verdict(StatusCode::TOO_MANY_REQUESTS, &waiting), Verdict::Throttled { retry_after });
        assert_eq!(verdict(StatusCode::TOO_MANY_REQUESTS, &none), Verdict::FAILED);
        assert_eq!(verdict(StatusCode::FOUND, &none), Verdict::FAILED);
        assert_eq!(verdict(StatusCode::BAD_GATEWAY, &none), Verdict::UNREACHABLE);
        assert_eq!(verdict(StatusCode::NO_CONTENT, &waiting), Verdict::Delivered);
    }
}
