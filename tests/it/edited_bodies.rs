//! A burst's later bodies are stored as edits to its first. Users must see only that less is stored.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Admin, Answer, Event, Setup, Store, TestApp, eventually, on_both_stores};

on_both_stores!(
    a_burst_is_stored_about_once_and_each_body_reads_back_exactly,
    a_burst_outlasts_trimming_a_restart_and_its_death_and_then_leaves_nothing,
    a_chain_and_its_old_values_are_read_from_edited_bodies_after_a_restart,
    purging_one_object_leaves_the_edited_bodies_beside_it,
);

/// About 15 kB, however it is compressed.
fn noise() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(20_000).collect()
}

fn burst(id: &str, length: u64) -> Vec<Event> {
    let noise = noise();
    let update = |at| Event::generic("item.updated", at, json!({"id": id, "noise": noise, "version": at}));
    (1..=length).map(update).collect()
}

fn waiting(store: Store) -> Setup {
    TestApp::on(store).config(
        "sources.generic = { window = '1h', max_wait = '1h' }
         sources.stripe = { window = '1h', max_wait = '1h' }",
    )
}

async fn assert_reads_back(admin: &Admin<'_>, id: &str, sent: &[Event]) {
    let trace = admin.get(&format!("/api/trace?id={id}")).await;
    let events = trace["objects"][0]["events"].as_array().unwrap();
    assert_eq!(events.len(), sent.len());
    for (event, sent) in events.iter().zip(sent) {
        let path = format!("/api/payloads/{}", event["ref"].as_str().unwrap());
        assert_eq!(admin.request("GET", &path, Value::Null).await.body.as_bytes(), sent.body);
    }
}

async fn a_burst_is_stored_about_once_and_each_body_reads_back_exactly(store: Store) {
    let (mut app, events) = (waiting(store).start().await, burst("a", 10));
    app.send_all(&events).await;
    let (_, bytes) = app.contents();
    assert!((14_000..25_000).contains(&bytes), "{bytes} bytes");

    app.restart().await;
    let admin = app.admin(0).await;
    assert_reads_back(&admin, "a", &events).await;
    admin.run(&["flush"]);
    app.receiver.wait_for(1).await;
    admin.wait_for("/api/status", "/pending", 0).await;
    admin.run(&["replay", "a"]);
    assert!(app.exactly(2).await.iter().all(|received| received.body == events[9].body));
}

async fn a_burst_outlasts_trimming_a_restart_and_its_death_and_then_leaves_nothing(store: Store) {
    let mut app = waiting(store).config("destinations.app.retries = []").start().await;
    let events = burst("a", 3);
    app.send_all(&events).await;
    assert!(app.contents().1 < 20_000, "the later bodies were stored whole");

    app.edit_config("retention = '1s'");
    app.restart().await;
    app.receiver.answer_next([Answer::status(500)]);
    for action in [&["flush"][..], &["dead", "retry", "--all"]] {
        tokio::time::sleep(Duration::from_millis(2_500)).await;
        // So that nothing is read from memory.
        app.restart().await;
        let admin = app.admin(0).await;
        admin.run(action);
        admin.wait_for("/api/status", "/pending", 0).await;
    }
    assert!(app.exactly(2).await.iter().all(|received| received.body == events[2].body));
    eventually("everything to expire", || (app.contents() == (0, 0)).then_some(())).await;
}

async fn a_chain_and_its_old_values_are_read_from_edited_bodies_after_a_restart(store: Store) {
    let (mut app, noise) = (waiting(store).start().await, noise());
    let change = |from: &str, to: &str| {
        let object = json!({"id": "sub_1", "object": "subscription", "noise": noise, "status": to});
        Event::stripe_change("customer.subscription.updated", 1, object, json!({"status": from}))
    };
    let events = [change("active", "past_due"), change("past_due", "unpaid"), change("trialing", "active")];
    app.send_all(&events).await;
    assert!(app.contents().1 < 20_000, "the later bodies were stored whole");

    app.restart().await;
    app.admin(0).await.run(&["flush"]);
    let data = app.exactly(1).await[0].json()["data"].take();
    assert_eq!([&data["object"]["status"], &data["object"]["noise"]], ["unpaid", &noise]);
    assert_eq!(data["previous_attributes"], json!({"status": "trialing"}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_whose_first_commit_a_purge_just_missed_still_runs() {
    let app = waiting(Store::Redis).config("sources.generic.tenant = '{header:X-Account}'").start().await;
    let events: Vec<_> = burst("a", 2).into_iter().map(|event| event.header("x-account", "acme")).collect();
    app.send_all(&events).await;
    // The purge lists no record, as if these commits had landed just after it looked.
    let redis = app.redis.as_ref().unwrap();
    redis.run::<()>(&format!("DEL {}", redis.run::<Vec<String>>("KEYS *:names").join(" ")));
    let admin = app.admin(0).await;
    assert_eq!(admin.post("/api/purge", json!({"tenant": "acme"})).await["objects"], 0);
    admin.run(&["flush"]);
    assert_eq!(app.exactly(1).await[0].body, events[1].body);
}

async fn purging_one_object_leaves_the_edited_bodies_beside_it(store: Store) {
    let app = waiting(store).start().await;
    let bursts: Vec<_> = (0..8).map(|id| burst(&format!("o{id}"), 4)).collect();
    for turn in 0..4 {
        futures_util::future::join_all(bursts.iter().map(|events| app.send(&events[turn]))).await;
    }
    let admin = app.admin(0).await;
    for id in ["o1", "o3", "o5", "o7"] {
        assert_eq!(admin.post("/api/purge", json!({"object": id})).await["events"], 4);
    }
    for id in [0, 2, 4, 6] {
        assert_reads_back(&admin, &format!("o{id}"), &bursts[id]).await;
    }
    admin.run(&["flush"]);
    let received = app.exactly(4).await;
    assert!([0, 2, 4, 6].iter().all(|&id| received.iter().any(|each| each.body == bursts[id][3].body)));
}
