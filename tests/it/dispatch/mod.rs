//! Dispatch to many: managed endpoints, NATS, and limits on rates.

mod endpoint_api;
mod endpoint_delivery;
mod exclusive;
mod nats_source;
mod notices;
mod rates;
mod settings;

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::support::{
    Admin, Event, Received, Receiver, SECRET, Setup, Store, TestApp, hmac_sha256, unix_time,
};

/// The key of [`ENDPOINT_SECRET`].
const KEY: &[u8] = b"an endpoint's own key 24";
const ENDPOINT_SECRET: &str = "whsec_YW4gZW5kcG9pbnQncyBvd24ga2V5IDI0";
/// How long a test watches for what must not happen.
const QUIET: Duration = Duration::from_millis(500);

fn platform(store: Store) -> Setup {
    with_endpoints(with_tenants(store))
}

/// Accounts, and no destination. Its receiver speaks HTTPS, on the one address that the guard lets by.
pub(crate) fn with_endpoints(setup: Setup) -> Setup {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into(), "localhost".into()]).unwrap();
    let mut setup = setup.without("destinations").file("ca.pem", &identity.cert.pem());
    setup.receiver = Receiver::with_tls(&identity.cert, &identity.signing_key);
    setup.config("endpoints = { allow_networks = ['127.0.0.1/32'], ca_file = 'ca.pem' }")
}

fn with_tenants(store: Store) -> Setup {
    TestApp::on(store).prompt().config("sources.generic.tenant = '{account}'")
}

/// Adds the source `bus`, which takes `events.>`.
fn fed_by(setup: Setup, url: &str) -> Setup {
    setup.config(&format!(
        "nats.url = '{url}'\n\
         sources.bus = {{ nats.subject = 'events.>', tenant = '{{account}}', window = '10ms', secret = '{SECRET}' }}"
    ))
}

/// An event with an id of its own.
fn envelope(account: &str, event_type: &str, object: &str) -> Value {
    let id = format!("evt_{}", fastrand::u64(..));
    json!({"id": id, "type": event_type, "account": account, "data": {"object": {"id": object}}})
}

fn event(account: &str, object: &str) -> Event {
    Event::raw("generic", envelope(account, "item.updated", object).to_string())
}

fn paths(received: &[Received]) -> Vec<&str> {
    let mut paths: Vec<_> = received.iter().map(|each| each.path.as_str()).collect();
    paths.sort_unstable();
    paths
}

pub(crate) fn fields(app: &TestApp, path: &str) -> Value {
    json!({"url": format!("https://{}{path}", app.receiver.address), "secret": ENDPOINT_SECRET})
}

fn with(mut fields: Value, name: &str, value: impl Into<Value>) -> Value {
    fields[name] = value.into();
    fields
}

/// Creates an endpoint, and gives its path in the API.
pub(crate) async fn register(admin: &Admin<'_>, account: &str, fields: Value) -> String {
    let all = format!("/api/accounts/{account}/endpoints");
    let reply = admin.request("POST", &all, fields).await;
    assert_eq!(reply.status, 201, "{}", reply.body);
    format!("{all}/{}", serde_json::from_str::<Value>(&reply.body).unwrap()["id"].as_str().unwrap())
}

/// Standard Webhooks, as its specification tells a receiver to check it.
fn verifies(received: &Received, key: &[u8]) -> bool {
    let (id, time) = (received.header("webhook-id"), received.header("webhook-timestamp"));
    let mac = hmac_sha256(key, &[format!("{id}.{time}.").as_bytes(), &received.body]);
    let expected = format!("v1,{}", BASE64_STANDARD.encode(mac));
    time.parse::<u64>().unwrap().abs_diff(unix_time()) < 300
        && received.header("webhook-signature").split(' ').any(|offered| offered == expected)
}

/// A family's figures in `/api/status`, once one of them has this value.
async fn wait_for_count(admin: &Admin<'_>, family: &str, figure: &str, count: u64) -> Value {
    let status = admin.get("/api/status").await;
    let index =
        status["destinations"].as_array().unwrap().iter().position(|each| each["name"] == family).unwrap();
    let at = format!("/destinations/{index}");
    admin.wait_for("/api/status", &format!("{at}/{figure}"), count).await.pointer(&at).unwrap().clone()
}
