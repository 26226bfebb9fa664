//! What collapses with what, and that bytes and ids come out as they went in.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Event, Received, Store, TestApp, on_both_stores};

on_both_stores!(
    only_snapshots_collapse,
    events_without_an_object_share_nothing_and_go_at_once,
    ids_beyond_a_floats_reach_stay_apart,
    two_kinds_with_one_id_are_two_objects,
    one_webhook_sent_to_two_nodes_is_delivered_once,
    a_form_is_keyed_as_its_json_twin_and_keeps_its_bytes,
    a_signed_body_that_cannot_be_parsed_is_delivered,
    collapsing_by_object_lists_the_types_seen,
);

fn keys(received: &[Received]) -> BTreeSet<&str> {
    received.iter().map(|each| each.header("trailhook-key")).collect()
}

/// Each event was delivered once with its bytes unchanged, and nothing else was.
async fn assert_each_is_delivered(app: &TestApp, events: &[Event]) -> Vec<Received> {
    app.send_all(events).await;
    let received = app.exactly(events.len()).await;
    let bodies: BTreeSet<_> = received.iter().map(|each| &each.body).collect();
    assert_eq!(bodies, events.iter().map(|event| &event.body).collect());
    received
}

async fn only_snapshots_collapse(store: Store) {
    let app = TestApp::on(store).start().await;
    let invoice =
        |event_type, second| Event::stripe(event_type, second, json!({"id": "in_1", "object": "invoice"}));
    app.send(&invoice("invoice.updated", 1)).await;
    let kept = [
        "invoice.updated",
        "invoice.payment_failed",
        "invoice.payment_failed",
        "invoice.unheard_of",
        "invoice.unheard_of",
    ];
    let kept: Vec<_> =
        kept.into_iter().zip(2..).map(|(event_type, second)| invoice(event_type, second)).collect();
    let received = assert_each_is_delivered(&app, &kept).await;
    assert!(received.iter().map(|each| &each.body).eq(kept.iter().map(|event| &event.body)), "out of order");
}

async fn events_without_an_object_share_nothing_and_go_at_once(store: Store) {
    let app = TestApp::on(store)
        .prompt()
        .config("sources.stripe = { window = '1h', max_wait = '1h' }")
        .start()
        .await;
    let upcoming =
        |customer| Event::stripe("invoice.upcoming", 1, json!({"object": "invoice", "customer": customer}));
    let received = assert_each_is_delivered(&app, &[upcoming("cus_1"), upcoming("cus_2")]).await;
    assert!(received.iter().all(|each| !each.headers.contains_key("trailhook-key")));
}

async fn ids_beyond_a_floats_reach_stay_apart(store: Store) {
    let app = TestApp::on(store).start().await;
    let order =
        |id: u64| Event::shopify("orders/updated", format!("{{ \"id\": {id},\r\n \"total\": 1.10 }}"));
    let received =
        assert_each_is_delivered(&app, &[order(9_007_199_254_740_992), order(9_007_199_254_740_993)]).await;
    assert_eq!(
        keys(&received),
        ["orders/updated:9007199254740992", "orders/updated:9007199254740993"].into()
    );
}

async fn two_kinds_with_one_id_are_two_objects(store: Store) {
    let app = TestApp::on(store).prompt().start().await;
    app.send(&Event::generic("user.deleted", 200, json!({"id": 42}))).await;
    app.exactly(1).await;
    app.send(&Event::generic("order.updated", 100, json!({"id": 42}))).await;
    let received = app.exactly(2).await;
    assert_eq!(keys(&received), ["order.updated:42", "user.deleted:42"].into());
    assert_eq!(received[1].header("trailhook-late"), "");
}

async fn one_webhook_sent_to_two_nodes_is_delivered_once(store: Store) {
    let app = TestApp::on(store).prompt().nodes(2).start().await;
    for id in 0..20 {
        let paid = Event::shopify("orders/paid", json!({"id": id}));
        tokio::join!(app.node(0).send(&paid), app.node(1).send(&paid));
    }
    assert_eq!(keys(&app.exactly(20).await).len(), 20);
}

async fn a_form_is_keyed_as_its_json_twin_and_keeps_its_bytes(store: Store) {
    let app = TestApp::on(store).prompt().start().await;
    let push =
        json!({"ref": "refs/heads/c++", "repository": {"id": 7}, "head_commit": {"message": "a+b & 100%"}});
    let form =
        form_urlencoded::Serializer::new(String::new()).append_pair("payload", &push.to_string()).finish();
    let form = Event::github("push", form).header("content-type", "application/x-www-form-urlencoded");
    let received = assert_each_is_delivered(&app, &[form.clone(), Event::github("push", push)]).await;
    assert_eq!(keys(&received).len(), 1);
    assert!(received[0].header("trailhook-key").contains("refs/heads/c++"));
    for name in ["content-type", "x-hub-signature-256", "x-github-event", "x-github-delivery"] {
        assert_eq!(received[0].headers[name], form.headers[name]);
    }
}

async fn a_signed_body_that_cannot_be_parsed_is_delivered(store: Store) {
    let app = TestApp::on(store).prompt().start().await;
    let bodies = [&b""[..], b"{\"type\":", b"\xff\x00\xfe"];
    assert_each_is_delivered(&app, &bodies.map(|body| Event::raw("generic", body))).await;
}

async fn collapsing_by_object_lists_the_types_seen(store: Store) {
    let app = TestApp::on(store).config("sources.generic.collapse = 'object'").start().await;
    let event = |event_type, second| Event::generic(event_type, second, json!({"id": 1}));
    app.send_all(&[event("user.renamed", 1), event("user.moved", 2), event("user.renamed", 3)]).await;
    let delivery = &app.exactly(1).await[0];
    let types: BTreeSet<_> = delivery.header("trailhook-events").split(',').collect();
    assert_eq!(types, ["user.moved", "user.renamed"].into());
    assert_eq!(
        [delivery.header("trailhook-event"), delivery.header("trailhook-collapsed")],
        ["user.renamed", "3"]
    );
}
