//! What reaches a managed endpoint, and what never does.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    KEY, envelope, event, fed_by, fields, paths, platform, register, verifies, wait_for_count, with,
};
use crate::support::nats::Nats;
use crate::support::{Answer, Event, Received, Store, on_both_stores};

on_both_stores!(
    an_endpoint_gets_its_own_accounts_matching_events_once_and_signed,
    a_removed_endpoints_work_is_discarded_and_never_dead,
    one_accounts_hanging_endpoints_leave_slots_for_the_others,
);

async fn an_endpoint_gets_its_own_accounts_matching_events_once_and_signed(store: Store) {
    let nats = Nats::with_streams(&[("EVENTS", "events.>")]).await;
    let app = fed_by(platform(store), &nats.url()).nodes(2).start().await;
    let admin = app.admin(0).await;
    let invoices = register(&admin, "acme", with(fields(&app, "/invoices"), "events", ["invoice.*"])).await;
    let users = register(&admin, "acme", with(fields(&app, "/users"), "events", ["user.created"])).await;
    let foreign = register(&admin, "globex", fields(&app, "/globex")).await;

    let paid = envelope("acme", "invoice.paid", "in_1").to_string();
    let no_endpoint = envelope("initech", "invoice.paid", "in_1").to_string();
    let mismatch = envelope("acme", "user.deleted", "u_1").to_string();
    for body in [&no_endpoint, &mismatch, &paid, &paid] {
        nats.publish("events.billing", &[], body).await;
    }
    app.receiver.wait_for(1).await;
    nats.publish("events.billing", &[], &paid).await;
    nats.wait_for_consumer("EVENTS", "trailhook-bus", |info| info.ack_floor.stream_sequence == 5).await;

    let [received] = <[Received; 1]>::try_from(app.exactly(1).await).unwrap();
    assert_eq!((&*received.path, &*received.body), ("/invoices", paid.as_bytes()));
    assert_eq!(received.header("content-type"), "application/json");
    assert!(verifies(&received, KEY));
    assert!(!verifies(&Received { body: paid.replace("in_1", "in_2").into(), ..received }, KEY));
    admin.wait_for(&format!("{invoices}/attempts"), "/attempts/0/result", "delivered").await;
    for untried in [users, foreign] {
        assert_eq!(admin.get(&format!("{untried}/attempts")).await["attempts"], json!([]));
    }
}

async fn a_removed_endpoints_work_is_discarded_and_never_dead(store: Store) {
    let app = platform(store).nodes(2).config("endpoints.retries = []").start().await;
    let admin = app.admin(0).await;
    let deleted = register(&admin, "acme", fields(&app, "/deleted")).await;
    app.receiver.answer_next([Answer::status(500)]);
    app.send(&event("acme", "dies")).await;
    wait_for_count(&admin, "@endpoints", "dead", 1).await;

    let disabled = register(&admin, "acme", fields(&app, "/disabled")).await;
    register(&admin, "acme", fields(&app, "/kept")).await;
    admin.post("/api/destinations/@endpoints/pause", Value::Null).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    app.send(&event("acme", "waits")).await;
    wait_for_count(&admin, "@endpoints", "pending", 3).await;
    admin.request("DELETE", &deleted, Value::Null).await;
    assert_eq!(wait_for_count(&admin, "@endpoints", "dead", 0).await["pending"], 2);

    admin.call("PATCH", &disabled, json!({"active": false})).await;
    admin.post("/api/destinations/@endpoints/resume", Value::Null).await;
    assert_eq!(wait_for_count(&admin, "@endpoints", "pending", 0).await["dead"], 0);
    assert_eq!(admin.get(&format!("{disabled}/attempts")).await["attempts"][0]["result"], "discarded");
    app.send(&event("acme", "later")).await;
    assert_eq!(paths(&app.exactly(3).await), ["/deleted", "/kept", "/kept"]);

    let lane = admin.call("PATCH", &disabled, json!({"active": true})).await["destination"].take();
    admin.run(&["replay", "waits", "--destination", lane.as_str().unwrap()]);
    assert_eq!(app.exactly(4).await[3].path, "/disabled");
}

async fn one_accounts_hanging_endpoints_leave_slots_for_the_others(store: Store) {
    let app = platform(store).config("endpoints = { concurrency = 12, timeout = '10m' }").start().await;
    let admin = app.admin(0).await;
    for _ in 0..10 {
        register(&admin, "acme", fields(&app, "/hangs")).await;
    }
    register(&admin, "globex", fields(&app, "/answers")).await;
    app.receiver
        .answer_with(|received| if received.path == "/hangs" { Answer::never() } else { Answer::ok() });
    app.send_all(&["a", "b", "c", "d"].map(|object| event("acme", object))).await;
    app.receiver.wait_for(10).await;
    app.send_all(&["a", "b", "c"].map(|object| event("globex", object))).await;
    assert_eq!(paths(&app.exactly(13).await), [&["/answers"; 3][..], &["/hangs"; 10]].concat());
}

#[tokio::test]
async fn an_event_that_follows_a_creation_on_another_node_reaches_the_endpoint() {
    let app = platform(Store::Redis).nodes(2).start().await;
    let admin = app.admin(0).await;
    for round in 0..12 {
        // After a quiet spell, a node stops asking the store about each event.
        tokio::time::sleep(Duration::from_millis(if round % 6 == 0 { 2_200 } else { 0 })).await;
        let account = format!("account-{round}");
        app.node(1).send(&event(&account, "before")).await;
        register(&admin, &account, fields(&app, "/in")).await;
        app.node(1).send(&event(&account, "after")).await;
    }
    assert!(app.exactly(12).await.iter().all(|received| received.field("id") == "after"));
}

#[tokio::test]
async fn a_customer_sees_none_of_the_senders_headers() {
    let settings = "sources.shopify = { tenant = '{shop}', keep_headers = ['x-internal', 'webhook-id'] }";
    let app = platform(Store::Sqlite).config(settings).start().await;
    register(&app.admin(0).await, "acme", fields(&app, "/in")).await;
    let sent = Event::shopify("orders/updated", json!({"id": 5, "shop": "acme"}));
    app.send(&sent.header("x-internal", "1").header("webhook-id", "theirs").header("user-agent", "Shopify"))
        .await;
    let received = &app.exactly(1).await[0];
    let mut names: Vec<_> = received.headers.keys().map(|name| name.as_str()).collect();
    names.retain(|name| !name.starts_with("trailhook-") && !name.starts_with("webhook-"));
    names.sort_unstable();
    assert_eq!(names, ["content-length", "content-type", "host", "user-agent"]);
    assert!(received.header("user-agent").starts_with("Trailhook/"));
    assert_eq!(received.header("webhook-id"), received.header("trailhook-delivery-id"));
}

#[tokio::test]
async fn a_providers_own_tenant_and_an_ignored_event_reach_no_endpoint() {
    let rule = "sources.generic.rules = [{ events = ['audit.*'], ignore = true }]";
    let mut app = platform(Store::Sqlite).config(rule).start().await;
    register(&app.admin(0).await, "example.myshopify.com", fields(&app, "/in")).await;
    app.send(&Event::shopify("orders/updated", json!({"id": 5}))).await;
    app.send(&Event::raw("generic", envelope("example.myshopify.com", "audit.noted", "a").to_string())).await;
    app.exactly(0).await;

    app.edit_config("endpoints.sources = ['shopify']");
    app.node(0).reload().await;
    app.send(&Event::shopify("orders/updated", json!({"id": 6}))).await;
    assert_eq!(app.exactly(1).await[0].json()["id"], 6);
}

#[tokio::test]
async fn a_secret_verifies_however_its_owner_reads_it() {
    let app = platform(Store::Sqlite).start().await;
    let admin = app.admin(0).await;
    let bare_base64 = &super::ENDPOINT_SECRET["whsec_".len()..];
    let readings: [(&str, &[&[u8]]); 3] = [
        (super::ENDPOINT_SECRET, &[KEY]),
        ("correct-horse-battery", &[b"correct-horse-battery"]),
        (bare_base64, &[KEY, bare_base64.as_bytes()]),
    ];
    for (index, (secret, keys)) in readings.into_iter().enumerate() {
        register(&admin, &index.to_string(), with(fields(&app, "/in"), "secret", secret)).await;
        app.send(&event(&index.to_string(), "a")).await;
        let received = app.receiver.wait_for(index + 1).await.pop().unwrap();
        assert!(keys.iter().all(|key| verifies(&received, key)), "{secret}");
        assert_eq!(received.header("webhook-signature").split(' ').count(), keys.len());
    }
}
