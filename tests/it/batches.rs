//! `collapse = "batch"`: every event of a burst, in order, as one JSON array.

use serde_json::json;

use crate::support::{Answer, Event, Received, Setup, Store, TestApp, on_both_stores};

on_both_stores!(
    a_burst_is_one_signed_array_of_its_bodies_in_the_senders_order,
    a_full_batch_goes_at_once_and_the_rest_wait_through_a_restart,
    a_failed_batch_is_retried_unchanged_ahead_of_the_next,
);

fn batching(store: Store, settings: &str) -> Setup {
    TestApp::on(store).config(&format!("[[sources.generic.rules]]\ncollapse = 'batch'\n{settings}"))
}

fn versions(batch: &Received) -> Vec<u64> {
    let events = batch.json();
    events
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event["data"]["object"]["version"].as_u64().unwrap())
        .collect()
}

async fn a_burst_is_one_signed_array_of_its_bodies_in_the_senders_order(store: Store) {
    let app = batching(store, "").start().await;
    let moved = Event::generic("item.moved", 2, json!({"id": "a", "big": 9_007_199_254_740_993_u64}));
    let [first, last] = [1, 3].map(|version| Event::version("a", version));
    app.send_all([&last, &first, &first, &moved]).await;

    let batch = &app.exactly(1).await[0];
    let array = [b"[", &first.body[..], b",", &moved.body, b",", &last.body, b"]"].concat();
    assert_eq!(batch.body, array);
    assert_eq!(batch.headers["x-signature"], Event::raw("generic", array).headers["x-signature"]);
    assert_eq!(batch.header("trailhook-collapsed"), "3");
    assert_eq!(batch.header("trailhook-events").replace(' ', ""), "item.updated,item.moved");
}

async fn a_full_batch_goes_at_once_and_the_rest_wait_through_a_restart(store: Store) {
    let mut app = batching(store, "max_batch = 3\nwindow = '1h'\nmax_wait = '1h'").start().await;
    app.send_all(&[2, 1, 3, 4, 5, 6, 7].map(|version| Event::version("a", version))).await;
    assert_eq!(app.exactly(2).await.iter().map(versions).collect::<Vec<_>>(), [[1, 2, 3], [4, 5, 6]]);

    app.restart().await;
    app.send_all(&[9, 8].map(|version| Event::version("a", version))).await;
    assert_eq!(versions(&app.exactly(3).await[2]), [7, 8, 9]);
}

async fn a_failed_batch_is_retried_unchanged_ahead_of_the_next(store: Store) {
    let setup = batching(store, "max_batch = 2\nwindow = '1h'\nmax_wait = '1h'");
    let app = setup.config("destinations.app.retries = ['300ms']").start().await;
    app.receiver.answer_next([Answer::status(500)]);
    app.send_all(&[1, 2, 3, 4].map(|version| Event::version("a", version))).await;

    let received = app.exactly(3).await;
    assert_eq!(received.iter().map(versions).collect::<Vec<_>>(), [[1, 2], [1, 2], [3, 4]]);
    assert_eq!(received[0].header("trailhook-delivery-id"), received[1].header("trailhook-delivery-id"));
}
