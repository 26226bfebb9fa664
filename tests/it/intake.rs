//! What the public port answers, and that only a correct signature gets an event in.

use std::time::Duration;

use serde_json::json;

use crate::support::{
    Event, SECRET, Store, TestApp, assert_mentions, on_both_stores, stripe_signature, unix_time, versions,
};

on_both_stores!(
    a_bad_signature_gets_401_and_stores_nothing,
    either_secret_passes_during_a_rotation,
    a_forward_is_signed_afresh_however_old_the_senders_signature,
);

fn customer() -> Event {
    Event::stripe("customer.updated", 1, json!({"id": "cus_1", "object": "customer"}))
}

async fn a_bad_signature_gets_401_and_stores_nothing(store: Store) {
    let app = TestApp::on(store).prompt().start().await;
    let genuine = Event::version("a", 1);
    let (mut unsigned, mut altered) = (Event::version("a", 8), genuine.clone());
    unsigned.headers.remove("x-signature");
    altered.body = Event::version("a", 9).body;
    for forged in [genuine.clone().signed_with("another secret"), unsigned, altered] {
        let reply = app.node(0).try_send(&forged).await.unwrap();
        assert_eq!((reply.status, reply.body.as_str()), (401, r#"{"error":"invalid signature"}"#));
    }
    // Had any been stored, this would be a duplicate or stale.
    app.send(&genuine).await;
    let received = app.exactly(1).await;
    assert_eq!((versions(&received), received[0].header("trailhook-collapsed")), (vec![1], "1"));
    assert_mentions(
        &app.node(0).wait_for_log("refused a request").await,
        &["secret", r#""source":"generic""#],
    );
    let log = app.node(0).log();
    assert!(!log.contains(SECRET) && !log.contains("item.updated"), "{log}");
}

async fn either_secret_passes_during_a_rotation(store: Store) {
    let setup = TestApp::on(store).prompt().env("OLD", "whsec_old\n");
    let app = setup.config("sources.stripe.secret = ['whsec_new', '${OLD}']").start().await;
    let paid = |id| Event::stripe("invoice.paid", 1, json!({"id": id, "object": "invoice"}));
    let (both, now) = (paid("in_3"), unix_time());
    let two_values =
        format!("t={now},v1={},{}", "0".repeat(64), &stripe_signature("whsec_old", now, &both.body)[13..]);
    let both = both.header("stripe-signature", &two_values);
    app.send_all(&[paid("in_1").signed_with("whsec_new"), paid("in_2").signed_with("whsec_old"), both]).await;
    for forward in app.exactly(3).await {
        let signature = forward.header("stripe-signature");
        assert_eq!(
            signature,
            stripe_signature("whsec_new", signature[2..12].parse().unwrap(), &forward.body)
        );
    }
}

async fn a_forward_is_signed_afresh_however_old_the_senders_signature(store: Store) {
    let app = TestApp::on(store).prompt().start().await;
    let signed_ago = |event: Event, seconds: u64| {
        let signature = stripe_signature(SECRET, unix_time() - seconds, &event.body);
        event.header("stripe-signature", &signature)
    };
    assert_eq!(app.node(0).try_send(&signed_ago(customer(), 310)).await.unwrap().status, 401);
    app.node(0).wait_for_log("clock").await;
    let sent = unix_time();
    // A stall of two seconds would rightly make it too old, so it is signed again until it passes.
    let accepted =
        async { while app.node(0).try_send(&signed_ago(customer(), 298)).await.unwrap().status != 200 {} };
    tokio::time::timeout(Duration::from_secs(30), accepted).await.unwrap();
    let forward = &app.exactly(1).await[0];
    let signed_at = forward.header("stripe-signature")[2..12].parse().unwrap();
    assert!(signed_at >= sent);
    assert_eq!(forward.header("stripe-signature"), stripe_signature(SECRET, signed_at, &forward.body));
}

#[tokio::test]
async fn the_public_port_has_only_hooks_and_probes() {
    let app = TestApp::on(Store::Sqlite).start().await;
    for (path, status) in [
        ("/healthz", 200),
        ("/readyz", 200),
        ("/hooks/generic", 405),
        ("/api/status", 404),
        ("/metrics", 404),
    ] {
        assert_eq!(app.node(0).get(path).await.status, status, "{path}");
    }
    assert_eq!(app.node(0).try_send(&customer().to("strpe")).await.unwrap().status, 404);
    app.node(0).wait_for_log("strpe").await;
    assert_eq!(app.send(&customer().to("stripe/?from=dashboard")).await.status, 200);
}

#[tokio::test]
async fn a_get_handshake_is_answered() {
    let meta = "sources.meta = { provider = 'meta', secret = 'app-secret', verify_token = 'token-1' }";
    let app = TestApp::on(Store::Sqlite).config(meta).start().await;
    let ask = |token| format!("/hooks/meta?hub.mode=subscribe&hub.challenge=4711&hub.verify_token={token}");
    let reply = app.node(0).get(&ask("token-1")).await;
    assert_eq!((reply.status, reply.body.as_str()), (200, "4711"));
    assert_eq!(app.node(0).get(&ask("token-2")).await.status, 401);
}
