//! Finding a wrong value, and putting it right.

use serde_json::json;

use super::{column, failing, id_of, waiting};
use crate::support::{Answer, Event, Store, TestApp, assert_mentions, on_both_stores, versions};

on_both_stores!(
    a_wrong_value_is_traced_to_its_transform_and_a_replay_puts_it_right,
    a_newer_event_passes_a_dead_letter_which_then_needs_force,
    replaying_a_dead_letter_resolves_it,
    an_object_means_its_newest_event_and_not_its_last_arrival,
    a_pending_event_is_not_queued_twice,
);

async fn a_wrong_value_is_traced_to_its_transform_and_a_replay_puts_it_right(store: Store) {
    let wrong = "destinations.app.transform = '{cents: (.data.object.amount * 100)}'";
    let mut app = TestApp::on(store).prompt().nodes(2).config(wrong).start().await;
    let [older, newer] = [(1, 1000), (2, 1999)]
        .map(|(at, amount)| Event::generic("invoice.updated", at, json!({"id": "in_1", "amount": amount})));
    app.send(&older).await;
    app.receiver.wait_for(1).await;
    app.node(1).send(&newer).await;
    assert_eq!(app.receiver.wait_for(2).await[1].json(), json!({"cents": 199_900}));

    let admin = app.admin(1).await;
    let trace = admin.wait_for("/api/trace?id=in_1", "/objects/0/events/1/state", "delivered").await;
    let event = &trace["objects"][0]["events"][1];
    assert_eq!(
        (&event["id"], event["payload"]["text"].as_str().unwrap().as_bytes()),
        (&json!(id_of(&newer)), &newer.body[..])
    );
    assert_eq!(event["outcomes"][0]["attempts"][0]["sent"]["text"], r#"{"cents":199900}"#);
    assert_mentions(
        &admin.run(&["trace", &id_of(&newer)]),
        &[r#""amount":1999"#, r#"| {"cents":199900}"#, "status 200"],
    );

    app.edit_config("destinations.app.transform = '{cents: .data.object.amount}'");
    for node in &app.nodes {
        assert_mentions(&node.reload().await, &["reloaded"]);
    }
    let admin = app.admin(0).await;
    let refused = admin.try_run(&["replay", &id_of(&older)]);
    assert_eq!(refused.code, 1);
    assert_mentions(&refused.stderr, &[&id_of(&newer), "--force"]);
    assert_mentions(&admin.run(&["replay", &id_of(&newer)]), &["queued for app"]);
    assert_eq!(app.exactly(3).await[2].json(), json!({"cents": 1999}));
    let attempts = "/objects/0/events/1/outcomes/0/attempts";
    admin.wait_for("/api/trace?id=in_1", &format!("{attempts}/1/sent/text"), r#"{"cents":1999}"#).await;
}

async fn a_newer_event_passes_a_dead_letter_which_then_needs_force(store: Store) {
    let app = failing(store).nodes(2).start().await;
    let (admin, [old, new]) = (app.admin(1).await, [1, 2].map(|version| Event::version("a", version)));
    app.send(&old).await;
    admin.wait_for("/api/status", "/dead", 1).await;
    app.receiver.answer_with(|_| Answer::ok());
    app.send(&new).await;
    admin.wait_for("/api/status", "/delivered", 1).await;

    let reply = admin.request("POST", "/api/replay", json!({"id": id_of(&old)})).await;
    assert_eq!(reply.status, 409);
    assert_mentions(&reply.body, &[r#""code":"outdated""#, &id_of(&new)]);
    let retried = admin.try_run(&["dead", "retry", "--all"]);
    assert_eq!(retried.code, 1);
    assert_mentions(&retried.stdout, &["Queued 0", "Left 1", "--force"]);
    assert_eq!(versions(&app.exactly(2).await), [1, 2]);

    admin.run(&["replay", &id_of(&old), "--force"]);
    let received = app.receiver.wait_for(3).await;
    assert_eq!((received[2].version(), received[2].header("trailhook-late")), (1, "true"));
    assert_eq!(admin.get("/api/status").await["dead"], 0);
}

async fn replaying_a_dead_letter_resolves_it(store: Store) {
    let broken = "destinations.app.transform = '.data.object.id + 1'";
    let mut app = TestApp::on(store).prompt().config(broken).start().await;
    let event = Event::version("a", 1);
    app.send(&event).await;
    app.admin(0).await.wait_for("/api/status", "/dead", 1).await;
    assert_mentions(&app.admin(0).await.run(&["dead"]), &["item.updated:a", &id_of(&event), "transform:"]);

    app.edit_config("destinations.app.transform = '.data.object.id'");
    app.node(0).reload().await;
    let admin = app.admin(0).await;
    admin.run(&["replay", &id_of(&event)]);
    assert_eq!(app.exactly(1).await[0].json(), "a");
    assert_mentions(&admin.run(&["dead"]), &["No dead letters"]);
    let trace = admin.wait_for("/api/trace?id=a", "/objects/0/events/0/state", "delivered").await;
    assert_eq!(
        column(&trace["objects"][0]["events"][0]["outcomes"][0]["attempts"], "/result"),
        ["dead", "delivered"]
    );
}

async fn an_object_means_its_newest_event_and_not_its_last_arrival(store: Store) {
    let other = "destinations.other = { url = '{receiver}/other', events = ['nothing'] }";
    let app = TestApp::on(store).prompt().config(other).start().await;
    let admin = app.admin(0).await;
    app.send(&Event::version("a", 2)).await;
    admin.wait_for("/api/status", "/delivered", 1).await;
    app.send(&Event::version("a", 1)).await;
    assert_eq!(admin.run_json(&["replay", "a"])["queued"], json!(["app"]));
    app.receiver.wait_for(2).await;
    assert_eq!(admin.run_json(&["replay", "a", "--destination", "other"])["queued"], json!(["other"]));
    let received = app.exactly(3).await;
    assert_eq!((versions(&received), received[2].path.as_str()), (vec![2, 2, 2], "/other"));

    app.send(&Event::generic("order.updated", 1, json!({"id": "a"}))).await;
    let refused = admin.try_run(&["replay", "a"]);
    assert_eq!(refused.code, 1);
    assert_mentions(&refused.stderr, &["a/item//generic", "a/order//generic"]);
    admin.run(&["replay", "a/item//generic"]);
}

async fn a_pending_event_is_not_queued_twice(store: Store) {
    let app = waiting(store).start().await;
    let admin = app.admin(0).await;
    app.send(&Event::version("a", 1)).await;
    assert_mentions(&admin.run(&["replay", "a"]), &["already pending at app"]);
    assert_eq!(admin.get("/api/status").await["pending"], 1);
}
