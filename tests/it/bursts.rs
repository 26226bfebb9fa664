//! The trailing edge: when a burst is delivered, and that its last event always runs.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::support::{Event, Received, Store, TestApp, WINDOW, assert_no_overlap, on_both_stores, versions};

on_both_stores!(
    a_burst_gives_one_delivery_of_its_newest_body_one_window_after_its_end,
    events_during_a_run_give_one_follow_up,
    arrivals_that_race_with_claims_end_on_the_highest_version,
    a_hot_key_on_many_connections_ends_on_its_newest_event,
    a_stream_without_a_pause_is_delivered_at_each_max_wait,
    duplicates_do_not_put_a_delivery_off,
    an_acknowledged_event_survives_a_kill,
    a_run_that_outlasts_its_lease_is_never_overlapped,
    a_window_of_hours_holds_its_own_source_only,
);

async fn a_burst_gives_one_delivery_of_its_newest_body_one_window_after_its_end(store: Store) {
    let app = &TestApp::on(store).start().await;
    let bursts = join_all([2, 3, 100].map(async |length| {
        let id = format!("burst-of-{length}");
        for version in 1..length {
            app.send(&Event::version(&id, version)).await;
            sleep(Duration::from_millis(10)).await;
        }
        let (last, sent) = (Event::version(&id, length), Instant::now());
        let reply = app.send(&last).await;
        assert_eq!((reply.status, reply.body.as_str()), (202, r#"{"status":"queued"}"#));
        assert_eq!(reply.headers["content-length"], "19");
        (id, length, last, sent)
    }))
    .await;
    let received = app.exactly(3).await;
    for (id, length, last, sent) in bursts {
        let delivery =
            received.iter().find(|each| each.header("trailhook-key") == format!("item.updated:{id}"));
        let delivery = delivery.unwrap();
        assert_eq!(delivery.body, last.body);
        assert_eq!(delivery.header("trailhook-collapsed"), length.to_string());
        assert!(delivery.arrived - sent >= WINDOW - Duration::from_millis(5), "it came early");
    }
}

async fn events_during_a_run_give_one_follow_up(store: Store) {
    let app = TestApp::on(store).prompt().nodes(2).start().await;
    let gate = app.receiver.hold_next();
    app.send(&Event::version("a", 1)).await;
    app.receiver.wait_for(1).await;
    app.node(1).send(&Event::version("a", 2)).await;
    app.node(0).send(&Event::version("a", 3)).await;
    app.exactly(1).await;
    gate.open();
    let received = app.exactly(2).await;
    assert_eq!(versions(&received), [1, 3]);
    assert_no_overlap(&received);
    let sequence = |index: usize| received[index].header("trailhook-sequence").parse::<u64>().unwrap();
    assert!(sequence(0) < sequence(1));
}

/// Waits for an object's last version, and checks that nothing older followed anything newer.
async fn assert_rises_to(app: &TestApp, id: &str, last: u64) {
    let key = format!("item.updated:{id}");
    let is_its = |each: &Received| each.header("trailhook-key") == key;
    app.receiver.wait_until(|all| all.iter().any(|each| is_its(each) && each.version() == last)).await;
    let its: Vec<_> = app.receiver.received().into_iter().filter(is_its).collect();
    assert!(versions(&its).is_sorted_by(|earlier, later| earlier < later), "{:?}", versions(&its));
    assert_no_overlap(&its);
}

async fn arrivals_that_race_with_claims_end_on_the_highest_version(store: Store) {
    let app = &TestApp::on(store).prompt().nodes(2).start().await;
    join_all((0..10).map(async |object| {
        let (id, mut random) = (object.to_string(), fastrand::Rng::with_seed(object));
        for version in 1..=40 {
            app.node(random.usize(..2)).send(&Event::version(&id, version)).await;
            sleep(Duration::from_millis(random.u64(5..15))).await;
        }
        assert_rises_to(app, &id, 40).await;
    }))
    .await;
}

async fn a_hot_key_on_many_connections_ends_on_its_newest_event(store: Store) {
    let app = &TestApp::on(store).window(Duration::from_millis(100)).nodes(2).start().await;
    join_all((0..100).map(async |connection| {
        for turn in 0..20 {
            let version = if (connection, turn) == (50, 10) { 9_999 } else { turn * 100 + connection };
            app.node(connection as usize).send(&Event::version("hot", version)).await;
        }
    }))
    .await;
    sleep(WINDOW).await;
    assert_rises_to(app, "hot", 9_999).await;
}

async fn a_stream_without_a_pause_is_delivered_at_each_max_wait(store: Store) {
    let max_wait = Duration::from_secs(1);
    let app =
        TestApp::on(store).config("sources.generic = { window = '900ms', max_wait = '1s' }").start().await;
    let (started, mut version) = (Instant::now(), 0);
    // The stream never leaves a window's gap, so only the max wait can end this loop.
    while app.receiver.received().len() < 3 {
        assert!(started.elapsed() < crate::support::PATIENCE, "the stream starved its key");
        version += 1;
        app.send(&Event::version("a", version)).await;
        sleep(Duration::from_millis(50)).await;
    }
    app.send(&Event::version("a", version + 1)).await;
    assert_rises_to(&app, "a", version + 1).await;
    for (earlier, delivery) in (1..=3).zip(app.receiver.received()) {
        assert!(delivery.arrived - started >= max_wait.mul_f64(0.9) * earlier);
    }
}

async fn duplicates_do_not_put_a_delivery_off(store: Store) {
    let app = TestApp::on(store).config("sources.generic.max_wait = '1h'").start().await;
    let event = Event::version("a", 1);
    let repeat = async {
        loop {
            app.send(&event).await;
            sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        _ = app.receiver.wait_for(1) => {}
        () = repeat => {}
    }
    app.send(&event).await;
    assert_eq!(app.exactly(1).await[0].header("trailhook-collapsed"), "1");
}

async fn an_acknowledged_event_survives_a_kill(store: Store) {
    let mut app = TestApp::on(store).config("lease = '2s'").start().await;
    let event = Event::version("a", 1);
    app.send(&event).await;
    app.revive(0).await;
    assert_eq!(app.receiver.wait_for(1).await[0].body, event.body);
}

async fn a_run_that_outlasts_its_lease_is_never_overlapped(store: Store) {
    let app = TestApp::on(store).prompt().config("lease = '3s'").nodes(2).start().await;
    let gate = app.receiver.hold_next();
    app.send(&Event::version("a", 1)).await;
    app.receiver.wait_for(1).await;
    app.node(1).send(&Event::version("a", 2)).await;
    app.node(1).send(&Event::version("b", 7)).await;
    sleep(Duration::from_secs(4)).await;
    assert_eq!(versions(&app.exactly(2).await), [1, 7]);
    gate.open();
    assert_eq!(versions(&app.exactly(3).await), [1, 7, 2]);
}

async fn a_window_of_hours_holds_its_own_source_only(store: Store) {
    let slow = format!("sources.slow = {{ secret = '{}', window = '2h' }}", crate::support::SECRET);
    let app = TestApp::on(store).prompt().config(&slow).start().await;
    app.send_all(&[Event::version("a", 1).to("slow"), Event::version("a", 2)]).await;
    assert_eq!(versions(&app.exactly(1).await), [2]);
}
