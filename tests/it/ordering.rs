//! Newest by the sender's clock, and in order for each object.

use serde_json::{Value, json};

use crate::support::{Answer, Event, Received, Store, TestApp, on_both_stores, versions};

on_both_stores!(
    a_senders_late_retry_cannot_roll_state_back,
    a_creation_that_arrives_second_runs_first,
    a_late_creation_is_marked_and_the_newest_state_runs_again,
    an_update_older_than_a_delivered_deletion_is_stale_after_a_restart,
    updates_in_one_second_end_on_the_end_of_their_chain,
    a_collapsed_burst_keeps_every_old_value,
    a_fact_that_arrives_late_is_still_delivered,
    a_failing_delivery_holds_newer_ones_back_for_three_attempts,
);

fn subscription(action: &str, second: u64) -> Event {
    let object = json!({"id": "sub_1", "object": "subscription"});
    Event::stripe(&format!("customer.subscription.{action}"), second, object)
}

fn change(id: &str, second: u64, mut now: Value, before: Value) -> Event {
    (now["id"], now["object"]) = (id.into(), "subscription".into());
    Event::stripe_change("customer.subscription.updated", second, now, before)
}

fn actions(received: &[Received]) -> Vec<&str> {
    received.iter().filter_map(|each| each.header("trailhook-event").rsplit('.').next()).collect()
}

async fn a_senders_late_retry_cannot_roll_state_back(store: Store) {
    let app = TestApp::on(store).start().await;
    app.send_all(&[Event::version("a", 5), Event::version("a", 3)]).await;
    app.receiver.wait_for(1).await;
    app.send(&Event::version("a", 4)).await;
    assert_eq!(versions(&app.exactly(1).await), [5]);
}

async fn a_creation_that_arrives_second_runs_first(store: Store) {
    let app = TestApp::on(store).start().await;
    app.send_all(&[subscription("updated", 101), subscription("created", 100)]).await;
    let received = app.exactly(2).await;
    assert_eq!(actions(&received), ["created", "updated"]);
    assert!(received.iter().all(|each| each.header("trailhook-late").is_empty()));
}

async fn a_late_creation_is_marked_and_the_newest_state_runs_again(store: Store) {
    let app = TestApp::on(store).prompt().start().await;
    app.send(&subscription("updated", 101)).await;
    app.exactly(1).await;
    app.send(&subscription("created", 100)).await;
    let received = app.exactly(3).await;
    assert_eq!(actions(&received), ["updated", "created", "updated"]);
    assert_eq!(
        received.iter().map(|each| each.header("trailhook-late")).collect::<Vec<_>>(),
        ["", "true", ""]
    );
    assert_eq!(received[2].body, received[0].body);
}

async fn an_update_older_than_a_delivered_deletion_is_stale_after_a_restart(store: Store) {
    let mut app = TestApp::on(store).prompt().start().await;
    app.send(&subscription("deleted", 200)).await;
    app.receiver.wait_for(1).await;
    app.restart().await;
    assert_eq!(app.send(&subscription("updated", 100)).await.status, 200);
    assert_eq!(actions(&app.exactly(1).await), ["deleted"]);
}

async fn updates_in_one_second_end_on_the_end_of_their_chain(store: Store) {
    let app = TestApp::on(store).start().await;
    let activated = |id| change(id, 100, json!({"status": "active"}), json!({"status": "trialing"}));
    let lapsed = |id| change(id, 100, json!({"status": "past_due"}), json!({"status": "active"}));
    app.send_all(&[activated("sub_1"), lapsed("sub_1"), lapsed("sub_2"), activated("sub_2")]).await;
    for delivery in app.exactly(2).await {
        assert_eq!(delivery.field("status"), "past_due");
        assert_eq!(delivery.json()["data"]["previous_attributes"], json!({"status": "trialing"}));
    }
}

async fn a_collapsed_burst_keeps_every_old_value(store: Store) {
    let app = TestApp::on(store).start().await;
    let state = |seats: &str| json!({"status": "active", "metadata": {"seats": seats}});
    let activated = change("sub_1", 100, state("5"), json!({"status": "trialing"}));
    app.send_all(&[activated, change("sub_1", 101, state("9"), json!({"metadata": {"seats": "5"}}))]).await;
    let data = app.exactly(1).await[0].json()["data"].take();
    assert_eq!(data["object"]["metadata"]["seats"], "9");
    assert_eq!(data["previous_attributes"], json!({"status": "trialing", "metadata": {"seats": "5"}}));
}

async fn a_fact_that_arrives_late_is_still_delivered(store: Store) {
    let app = TestApp::on(store).prompt().start().await;
    let refund = |second| {
        Event::stripe("charge.refunded", second, json!({"id": "ch_1", "object": "charge", "version": second}))
    };
    app.send(&refund(200)).await;
    app.exactly(1).await;
    app.send(&refund(100)).await;
    let received = app.exactly(2).await;
    assert_eq!(versions(&received), [200, 100]);
    assert_eq!(received[1].header("trailhook-late"), "true");
}

async fn a_failing_delivery_holds_newer_ones_back_for_three_attempts(store: Store) {
    let app = TestApp::on(store).config("destinations.app.retries = ['20ms', '20ms', '1h']").start().await;
    let is_creation = |each: &Received| each.header("trailhook-event").ends_with("created");
    app.receiver.answer_with(move |each| Answer::status(if is_creation(each) { 500 } else { 200 }));
    app.send_all(&[subscription("created", 100), subscription("updated", 101)]).await;
    assert_eq!(actions(&app.exactly(4).await), ["created", "created", "created", "updated"]);
}
