//! Destinations that fail, throttle, hang or are down.

use std::time::Duration;

use crate::support::{
    Answer, Event, Received, Receiver, Store, TestApp, assert_mentions, on_both_stores, versions,
};

on_both_stores!(
    a_destination_that_never_answers_gets_its_attempts_and_no_more,
    waiting_for_a_lock_or_a_429_uses_no_attempt,
    a_newer_event_is_delivered_past_a_dead_letter,
    a_destination_that_is_down_uses_no_attempts_and_gets_its_backlog,
    a_destination_that_hangs_delays_no_other,
    each_destination_filters_before_collapsing,
);

fn attempts(received: &[Received]) -> Vec<&str> {
    received.iter().map(|each| each.header("trailhook-attempt")).collect()
}

async fn a_destination_that_never_answers_gets_its_attempts_and_no_more(store: Store) {
    let limits = "destinations.app = { timeout = '1s', retries = ['20ms', '20ms'] }";
    let app = TestApp::on(store).prompt().config(limits).start().await;
    app.receiver.answer_with(|_| Answer::never());
    app.send(&Event::version("a", 1)).await;
    assert_mentions(&app.node(0).wait_for_log("dead").await, &["timed out after 1s"]);
    let received = app.exactly(3).await;
    assert_eq!(attempts(&received), ["1", "2", "3"]);
    let id = received[0].header("trailhook-delivery-id");
    assert!(!id.is_empty() && received.iter().all(|each| each.header("trailhook-delivery-id") == id));
}

async fn waiting_for_a_lock_or_a_429_uses_no_attempt(store: Store) {
    let app = TestApp::on(store).prompt().config("destinations.app.retries = []").start().await;
    let gate = app.receiver.hold_next();
    app.send(&Event::version("a", 1)).await;
    app.receiver.wait_for(1).await;
    app.receiver.answer_next([Answer::status(429).header("retry-after", "1")]);
    app.send(&Event::version("a", 2)).await;
    app.exactly(1).await;
    gate.open();
    let received = app.exactly(3).await;
    assert_eq!((versions(&received), attempts(&received)), (vec![1, 2, 2], vec!["1"; 3]));
    assert!(received[2].arrived - received[1].arrived >= Duration::from_millis(990));
}

async fn a_newer_event_is_delivered_past_a_dead_letter(store: Store) {
    let app = TestApp::on(store).prompt().config("destinations.app.retries = ['20ms']").start().await;
    app.receiver.answer_next([Answer::status(500), Answer::status(400)]);
    app.send(&Event::version("a", 1)).await;
    app.node(0).wait_for_log("dead").await;
    app.send(&Event::version("a", 2)).await;
    let received = app.exactly(3).await;
    assert_eq!((versions(&received), attempts(&received)), (vec![1, 1, 2], vec!["1", "2", "1"]));
}

async fn a_destination_that_is_down_uses_no_attempts_and_gets_its_backlog(store: Store) {
    let down = Receiver::down();
    let config = format!("destinations.app = {{ url = '{}', retries = ['1s', '1s'] }}", down.url());
    let app = TestApp::on(store).prompt().config(&config).start().await;
    let events: Vec<_> = (0..100).map(|object| Event::version(&object.to_string(), object)).collect();
    futures_util::future::join_all(events.iter().map(|event| app.send(event))).await;
    // Longer than every retry together.
    tokio::time::sleep(Duration::from_secs(3)).await;
    down.come_up(None);
    let mut delivered = versions(&down.wait_for(100).await);
    delivered.sort_unstable();
    assert!(delivered.into_iter().eq(0..100));
}

async fn a_destination_that_hangs_delays_no_other(store: Store) {
    let hung = Receiver::start();
    hung.answer_with(|_| Answer::never());
    let config =
        format!("destinations.hung = {{ url = '{}', timeout = '10m', concurrency = 4 }}", hung.url());
    let app = TestApp::on(store).prompt().config(&config).start().await;
    for (round, version) in [(1, 1), (2, 2)] {
        for object in 0..30 {
            app.send(&Event::version(&object.to_string(), version)).await;
        }
        app.receiver.wait_for(30 * round).await;
    }
    assert_eq!(hung.wait_for(4).await.len(), 4);
}

async fn each_destination_filters_before_collapsing(store: Store) {
    let destinations = r#"
        [destinations]
        second = { url = "{receiver}/second", when = { "data.object.version" = 2 } }
        orders = { url = "{receiver}/orders", events = ["order.*"] }
        billing = { url = "{receiver}/billing", sources = ["stripe"] }
    "#;
    let app = TestApp::on(store).config(destinations).start().await;
    app.send_all(&[1, 2, 3].map(|version| Event::version("a", version))).await;
    let mut delivered: Vec<_> =
        app.exactly(2).await.into_iter().map(|each| (each.version(), each.path)).collect();
    delivered.sort();
    assert_eq!(delivered, [(2, "/second".to_owned()), (3, "/app".to_owned())]);
}
