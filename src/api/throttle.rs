//! How the senders say "not now".

use std::time::Duration;

use http::StatusCode;

use super::Reply;
use crate::time::Timestamp;

/// What GitHub asks for when it names no time.
const GITHUB_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub(super) enum Pause {
    /// A rate limit, with the wait that the sender asked for.
    Throttled(Option<Duration>),
    /// A fault that may pass.
    Faulty,
}

pub(super) fn pause(reply: &Reply) -> Option<Pause> {
    let asked = asked_wait(reply);
    let throttled = match reply.status {
        StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::BAD_REQUEST => reply.text("error.code").as_deref() == Some("rate_limit"),
        StatusCode::FORBIDDEN if asked.is_some() => true,
        StatusCode::FORBIDDEN
            if reply.text("message").is_some_and(|message| message.contains("rate limit")) =>
        {
            return Some(Pause::Throttled(Some(GITHUB_PAUSE)));
        }
        StatusCode::SERVICE_UNAVAILABLE => asked.is_some(),
        StatusCode::OK if reply.url.path().ends_with("/graphql.json") => {
            reply.text("errors.0.extensions.code").as_deref() == Some("THROTTLED")
        }
        _ => false,
    };
    let faulty = reply.status.is_server_error() || reply.status == StatusCode::REQUEST_TIMEOUT;
    if throttled { Some(Pause::Throttled(asked)) } else { faulty.then_some(Pause::Faulty) }
}

fn asked_wait(reply: &Reply) -> Option<Duration> {
    let until = |time: Timestamp| time.since(reply.as_of);
    if let Some(after) = reply.header("retry-after") {
        // Shopify sends `2.0`.
        let seconds = after.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        return seconds.or_else(|| http_date(after).map(until));
    }
    let reset =
        reply.header("x-ratelimit-reset").filter(|_| reply.header("x-ratelimit-remaining") == Some("0"))?;
    Some(until(Timestamp::from_seconds(reset.parse().ok()?)))
}

pub(super) fn http_date(text: &str) -> Option<Timestamp> {
    let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(Timestamp::from_seconds(time.as_second()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause_for(status: u16, headers: &[(&'static str, &str)], body: &'static str) -> Option<Pause> {
        pause(&Reply {
            request: String::new(),
            url: "http://127.0.0.1/admin/api/2026-10/graphql.json".parse().unwrap(),
            status: StatusCode::from_u16(status).unwrap(),
            headers: headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect(),
            body: body.into(),
            as_of: Timestamp::from_seconds(1_700_000_000),
        })
    }

    #[test]
    fn each_senders_rate_limit_is_understood() {
        let wait = |seconds| Some(Pause::Throttled(Some(Duration::from_secs(seconds))));
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1700000090")];
        assert_eq!(pause_for(429, &[("retry-after", "2.0")], ""), wait(2));
        assert_eq!(pause_for(503, &[("retry-after", "Tue, 14 Nov 2023 22:13:27 GMT")], ""), wait(7));
        assert_eq!(pause_for(403, &spent, ""), wait(90));
        assert_eq!(
            pause_for(403, &[], r#"{"message":"You have exceeded a secondary rate limit"}"#),
            wait(60)
        );
        assert_eq!(pause_for(400, &[], r#"{"error":{"code":"rate_limit"}}"#), Some(Pause::Throttled(None)));
        let throttled = r#"{"errors":[{"extensions":{"code":"THROTTLED"}}]}"#;
        assert_eq!(pause_for(200, &[], throttled), Some(Pause::Throttled(None)));
    }

    #[test]
    fn a_refusal_is_not_tried_again() {
        let plenty = [("x-ratelimit-remaining", "4999"), ("x-ratelimit-reset", "1700000090")];
        assert_eq!(pause_for(403, &plenty, r#"{"message":"Resource not accessible"}"#), None);
        assert_eq!(pause_for(400, &[], r#"{"error":{"code":"parameter_unknown"}}"#), None);
        assert_eq!(pause_for(502, &[], ""), Some(Pause::Faulty));
    }
}
