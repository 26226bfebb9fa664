//! What a URL is sent, and over what connection.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd};
use serde_json::json;

use crate::support::{
    Answer, Event, Receiver, SECRET, Store, TestApp, assert_mentions, hmac_sha256, on_both_stores, refusal,
};

on_both_stores!(
    a_forward_has_the_senders_headers_and_none_of_its_credentials,
    a_transform_shapes_the_body_and_a_failing_one_is_a_dead_letter,
);

async fn with_destination(settings: &str) -> TestApp {
    TestApp::on(Store::Sqlite).prompt().config(&format!("[destinations.app]\n{settings}")).start().await
}

async fn a_forward_has_the_senders_headers_and_none_of_its_credentials(store: Store) {
    let config =
        "destinations.app = { url = '{receiver}/in/{type}', headers = { X-Forwarded-Proto = 'https' } }";
    let app = TestApp::on(store).prompt().config(config).start().await;
    let event = Event::shopify("orders/updated", json!({"id": 5}));
    let event =
        event.header("cookie", "a=b").header("authorization", "Basic abc").header("trailhook-late", "true");
    app.send(&event).await;
    let forward = &app.exactly(1).await[0];
    assert_eq!(forward.path, "/in/orders/updated");
    for (name, value) in &event.headers {
        let is_kept = name == "content-type" || name.as_str().starts_with("x-shopify");
        assert_eq!(forward.headers.get(name), is_kept.then_some(value), "{name}");
    }
    let ours =
        ["x-forwarded-proto", "trailhook-event", "trailhook-key", "trailhook-attempt", "trailhook-origin"];
    assert_eq!(
        ours.map(|name| forward.header(name)),
        ["https", "orders/updated", "orders/updated:5", "1", ""]
    );
}

async fn a_transform_shapes_the_body_and_a_failing_one_is_a_dead_letter(store: Store) {
    let config = "destinations.app.transform = '.data.object | {id, next: (.version + 1)}'";
    let app = TestApp::on(store).prompt().config(config).start().await;
    app.send(&Event::generic("item.updated", 1, json!({"id": "a", "version": "text"}))).await;
    assert_mentions(&app.node(0).wait_for_log("dead").await, &["app"]);
    app.send(&Event::generic("item.updated", 1, json!({"id": 9_007_199_254_740_993_u64, "version": 1})))
        .await;
    let forward = &app.exactly(1).await[0];
    assert_eq!(forward.body, r#"{"id":9007199254740993,"next":2}"#);
    assert_eq!(forward.header("x-signature"), const_hex::encode(hmac_sha256(SECRET, &[&forward.body])));
}

#[tokio::test]
async fn a_destination_may_have_its_own_scheme_and_secret() {
    let app =
        with_destination("signature = 'standard'\nsecret = 'whsec_YS1rZXktb2YtdHdlbnR5LWZvdXItYnl0ZXM='")
            .await;
    app.send(&Event::version("a", 1)).await;
    let forward = &app.exactly(1).await[0];
    let signed = format!("{}.{}.", forward.header("webhook-id"), forward.header("webhook-timestamp"));
    let signature = hmac_sha256("a-key-of-twenty-four-bytes", &[signed.as_bytes(), &forward.body]);
    assert_eq!(forward.header("webhook-signature"), format!("v1,{}", BASE64_STANDARD.encode(signature)));
    assert_eq!(forward.header("x-signature"), "");
}

#[tokio::test]
async fn neither_a_redirect_nor_a_proxy_variable_is_followed() {
    let elsewhere = Receiver::start();
    let setup = TestApp::on(Store::Sqlite).prompt().config("destinations.app.retries = ['20ms']");
    let app = setup.env("HTTP_PROXY", &elsewhere.url()).env("http_proxy", &elsewhere.url()).start().await;
    app.receiver.answer_next([Answer::status(307).header("location", &elsewhere.url())]);
    app.send(&Event::version("a", 1)).await;
    assert_eq!(app.exactly(2).await[1].header("trailhook-attempt"), "2");
    assert!(elsewhere.received().is_empty());
}

#[tokio::test]
async fn a_kept_connection_that_was_closed_costs_no_attempt_but_a_new_one_does() {
    let app = with_destination("retries = ['20ms']").await;
    app.receiver.answer_next([Answer::hang_up(), Answer::ok(), Answer::hang_up()]);
    app.send(&Event::version("a", 1)).await;
    app.exactly(2).await;
    app.send(&Event::version("a", 2)).await;
    let received = app.exactly(4).await;
    assert_eq!([0, 1, 2, 3].map(|index| received[index].header("trailhook-attempt")), ["1", "2", "1", "1"]);
}

fn certificate(name: &str, is_authority: bool) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(rcgen::DnType::CommonName, name);
    params.is_ca = if is_authority { IsCa::Ca(BasicConstraints::Unconstrained) } else { IsCa::NoCa };
    params
}

/// Whether an event reaches a server that shows `shown`, when `ca_file` holds `trusted`.
async fn is_believed(shown: &rcgen::Certificate, key: &KeyPair, trusted: &str) -> bool {
    let receiver = Receiver::with_tls(shown, key);
    let config = format!(
        "destinations.app = {{ url = 'https://{}', ca_file = 'ca.pem', retries = [] }}",
        receiver.address
    );
    let app = TestApp::on(Store::Sqlite).prompt().file("ca.pem", trusted).config(&config).start().await;
    app.send(&Event::version("a", 1)).await;
    tokio::select! {
        _ = receiver.wait_for(1) => true,
        _ = app.node(0).wait_for_log("dead") => false,
    }
}

#[tokio::test]
async fn ca_file_names_the_authorities_that_are_believed() {
    let authority =
        |name| CertifiedIssuer::self_signed(certificate(name, true), KeyPair::generate().unwrap()).unwrap();
    let (ours, theirs, key) = (authority("ours"), authority("theirs"), KeyPair::generate().unwrap());
    let shown = certificate("127.0.0.1", false).signed_by(&key, &ours).unwrap();
    let as_saved_on_windows = format!("\u{feff}{}\n{}", ours.pem(), theirs.pem()).replace('\n', "\r\n");
    assert!(is_believed(&shown, &key, &as_saved_on_windows).await);
    assert!(!is_believed(&shown, &key, &theirs.pem()).await);
}

#[tokio::test]
async fn a_self_signed_certificate_in_ca_file_is_believed_for_its_name_and_dates() {
    let key = KeyPair::generate().unwrap();
    let mut expired = certificate("127.0.0.1", true);
    expired.not_after = date_time_ymd(2001, 1, 1);
    for (params, believed) in
        [(certificate("127.0.0.1", true), true), (certificate("other", true), false), (expired, false)]
    {
        let shown = params.self_signed(&key).unwrap();
        assert_eq!(is_believed(&shown, &key, &shown.pem()).await, believed);
    }
}

#[tokio::test]
async fn a_ca_file_or_transform_that_cannot_be_used_is_refused_at_start() {
    for (setting, cause) in
        [("ca_file = 'ca.pem'", "BEGIN CERTIFICATE"), ("transform = '{id: nope}'", "`nope`")]
    {
        let config = format!("[destinations.app]\nurl = 'https://127.0.0.1:1'\n{setting}");
        let setup = TestApp::on(Store::Sqlite).file("ca.pem", "not a certificate").config(&config);
        setup.write_config();
        assert_mentions(&refusal(&mut setup.command(&["serve"])), &["trailhook.toml:", cause]);
    }
}
