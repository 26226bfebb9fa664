mod fuzz;
mod identity;
mod rules;
mod signatures;
mod vectors;

use std::time::Duration;

use http::Request;

use super::*;
use crate::event::{Collapse, Phase, Tie, Timing};
use crate::provider::Message;

const SECRET: &str = "whsec_c2VjcmV0LWZvci10ZXN0cw==";
const NOW: Timestamp = Timestamp::from_seconds(1_700_000_000);
const URL: &str = "https://hooks.example.com/hooks/s";
const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

/// A source `s` and a destination `app`.
struct Fixture(Config);

impl Fixture {
    /// `more` continues the source's table.
    fn new(provider: &str, more: &str) -> Self {
        Self::with_secret(provider, &format!("{SECRET:?}"), more)
    }

    fn with_secret(provider: &str, secret: &str, more: &str) -> Self {
        let text =
            format!("[destinations.app]\n[sources.s]\nprovider = '{provider}'\nsecret = {secret}\n{more}");
        Self(Config::from_toml_in(&text, &|_| None).unwrap())
    }

    fn source(&self) -> &SourceConfig {
        &self.0.sources["s"]
    }

    fn request(
        &self,
        method: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: &str,
        now: Timestamp,
    ) -> Result<Admitted, Rejection> {
        let url: http::Uri = url.parse().unwrap();
        let request = Request::builder().method(method).uri(url.path_and_query().unwrap().as_str());
        let request = request.header("host", url.authority().unwrap().as_str());
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, value.as_bytes()));
        admit(&self.0, self.source(), &request.body(()).unwrap().into_parts().0, body.to_owned().into(), now)
    }

    fn post(&self, headers: &[(&str, &str)], body: &str) -> Result<Admitted, Rejection> {
        self.request("POST", URL, headers, body, NOW)
    }

    fn signature(
        &self,
        headers: &[(&str, &str)],
        body: &str,
        url: &str,
        now: Timestamp,
    ) -> Vec<(String, String)> {
        let headers = Headers::from_pairs(headers.iter().map(|(name, value)| (*name, value.as_bytes())));
        let payload = Payload { headers, body: body.to_owned().into() };
        let signed = self
            .source()
            .scheme
            .sign(&self.source().secrets, &Message { payload: &payload, url, id: "msg_1", now });
        signed
            .into_iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
            .collect()
    }

    fn post_signed_at(
        &self,
        headers: &[(&str, &str)],
        body: &str,
        time: Timestamp,
    ) -> Result<Admitted, Rejection> {
        let signature = self.signature(headers, body, URL, time);
        self.post(&[&borrowed(&signature), headers].concat(), body)
    }

    fn arrivals(&self, headers: &[(&str, &str)], body: &str) -> Vec<Arrival> {
        match self.post_signed_at(headers, body, NOW).unwrap() {
            Admitted::Events(arrivals) => arrivals,
            other => panic!("{other:?}"),
        }
    }

    fn arrival_with(&self, headers: &[(&str, &str)], body: &str) -> Arrival {
        self.arrivals(headers, body).remove(0)
    }

    fn arrival(&self, body: &str) -> Arrival {
        self.arrival_with(&[], body)
    }
}

fn borrowed(headers: &[(String, String)]) -> Vec<(&str, &str)> {
    headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
}

/// `type tenant|kind|id mode`, or `type alone`.
fn summary(arrival: &Arrival) -> String {
    let Arrival { object, identity, timing, .. } = arrival;
    if !object.has_object() {
        assert_eq!(*timing, Timing::AT_ONCE);
        return format!("{} alone", identity.event_type);
    }
    format!(
        "{} {}|{}|{} {:?}",
        identity.event_type,
        object.tenant(),
        object.kind(),
        object.id(),
        timing.collapse
    )
}

fn stripe_event(event_type: &str, object: &str, more_data: &str) -> String {
    format!(
        r#"{{"id":"evt_1","created":100,"livemode":true,"type":"{event_type}","data":{{"object":{object}{more_data}}}}}"#
    )
}
