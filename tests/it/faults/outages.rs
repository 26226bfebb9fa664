//! Single faults, one at a time, with the exact result that each must have.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::support::redis::{FSYNC, Redis, Sentinels};
use crate::support::{
    Answer, Event, Gate, Node, PATIENCE, Received, Store, TestApp, assert_mentions, on_both_stores, refusal,
    versions,
};

on_both_stores!(a_killed_process_delivers_its_open_run_and_all_that_was_pending);

fn ids(received: &[Received]) -> BTreeSet<String> {
    received.iter().map(|each| each.field("id").to_string()).collect()
}

fn redis(app: &mut TestApp) -> &mut Redis {
    app.redis.as_mut().unwrap()
}

async fn await_readiness(node: &Node, status: u16) {
    let began = Instant::now();
    while node.get("/readyz").await.status != status {
        assert!(began.elapsed() < PATIENCE, "/readyz never answered {status}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// As a sender that retries would.
async fn send_until_acknowledged(node: &Node, event: &Event) {
    let began = Instant::now();
    while node.try_send(event).await.unwrap().status == 503 {
        assert!(began.elapsed() < PATIENCE, "the event was never acknowledged");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn assert_unavailable(node: &Node, event: &Event) {
    let reply = node.try_send(event).await.unwrap();
    assert_eq!(reply.status, 503, "{reply:?}");
    assert!(reply.headers.contains_key("retry-after"));
    await_readiness(node, 503).await;
}

#[tokio::test]
async fn an_event_gets_503_while_the_store_is_down_and_its_retry_is_delivered_once() {
    let mut app = TestApp::on(Store::Redis).prompt().start().await;
    let event = Event::version("a", 1);
    redis(&mut app).kill();
    assert_unavailable(app.node(0), &event).await;
    assert_eq!(app.node(0).get("/healthz").await.status, 200);
    redis(&mut app).restart();
    // A load balancer sends nothing until then, so no event may be needed to notice.
    await_readiness(app.node(0), 200).await;
    app.send(&event).await;
    assert_eq!(versions(&app.exactly(1).await), [1]);
}

#[tokio::test]
async fn an_event_that_a_frozen_store_takes_late_is_still_delivered_once() {
    let mut app = TestApp::on(Store::Redis).prompt().start().await;
    let event = Event::version("a", 1);
    redis(&mut app).signal(Signal::STOP);
    assert_unavailable(app.node(0), &event).await;
    redis(&mut app).signal(Signal::CONT);
    send_until_acknowledged(app.node(0), &event).await;
    assert_eq!(versions(&app.exactly(1).await), [1]);
}

async fn a_killed_process_delivers_its_open_run_and_all_that_was_pending(store: Store) {
    let mut app =
        TestApp::on(store).prompt().config("lease = '2s'\ndestinations.app.concurrency = 1").start().await;
    app.receiver.answer_with(|_| Answer::never());
    for id in 0..=100 {
        app.send(&Event::version(&id.to_string(), 1)).await;
    }
    app.receiver.wait_for(1).await;
    app.nodes[0].kill();
    let unanswered = app.receiver.received().len();
    app.receiver.answer_with(|_| Answer::ok());
    app.revive(0).await;
    app.receiver.wait_until(|received| ids(&received[unanswered..]).len() == 101).await;
}

#[tokio::test]
async fn a_run_longer_than_its_lease_is_not_overlapped_by_another_node() {
    let app = TestApp::on(Store::Redis).prompt().config("lease = '2s'").nodes(2).start().await;
    app.receiver.answer_next([Answer::ok().after(Duration::from_secs(7))]);
    app.node(0).send(&Event::version("a", 1)).await;
    app.receiver.wait_for(1).await;
    app.node(1).send(&Event::version("a", 2)).await;
    let received = app.exactly(2).await;
    assert_eq!(versions(&received), [1, 2]);
    crate::support::assert_no_overlap(&received);
}

#[tokio::test]
async fn a_holder_frozen_past_its_lease_cannot_clear_a_newer_event() {
    let mut app = TestApp::on(Store::Redis)
        .prompt()
        .config("lease = '2s'\ndestinations.app.retries = ['1s']")
        .start()
        .await;
    let (first, second) = (Gate::default(), Gate::default());
    app.receiver.answer_next([Answer::ok().behind(&first), Answer::status(500).behind(&second)]);
    app.send(&Event::version("a", 1)).await;
    app.receiver.wait_for(1).await;
    app.send(&Event::version("a", 2)).await;
    app.node(0).signal(Signal::STOP);
    first.open();
    let other = Node::start(app.command(&["serve"])).await;
    app.receiver.wait_for(2).await;

    // It wakes to a 200 for version 1, and has reported by the time that it exits.
    app.node(0).signal(Signal::CONT);
    app.nodes[0].stop().await;
    second.open();
    let received = app.exactly(3).await;
    assert_eq!(versions(&received), [1, 2, 2]);
    assert!(received.is_sorted_by_key(|each| each.header("trailhook-sequence").parse::<u64>().unwrap()));
    drop(other);
}

#[tokio::test]
async fn a_script_flush_or_a_redis_restart_in_mid_window_loses_nothing() {
    let mut app = TestApp::on(Store::Redis).start().await;
    app.send(&Event::version("before", 1)).await;
    redis(&mut app).run::<()>("SCRIPT FLUSH");
    app.send(&Event::version("between", 1)).await;
    redis(&mut app).restart();
    send_until_acknowledged(app.node(0), &Event::version("after", 1)).await;
    app.receiver.wait_until(|received| ids(received).len() == 3).await;
}

#[tokio::test]
async fn a_primary_demoted_in_mid_window_loses_nothing() {
    let group = Sentinels::start(1, &FSYNC);
    let setup = TestApp::on(Store::Sqlite).config(&format!("store = '{}'", group.url()));
    let app = setup.window(Duration::from_secs(3)).start().await;
    send_until_acknowledged(app.node(0), &Event::version("before", 1)).await;
    group.fail_over();
    send_until_acknowledged(app.node(0), &Event::version("after", 1)).await;
    app.receiver.wait_until(|received| ids(received).len() == 2).await;
    assert_eq!(group.servers[group.primary()].run::<Vec<String>>("KEYS *:record:*").len(), 2);
}

#[tokio::test]
async fn a_redis_that_may_evict_is_refused_at_start() {
    let setup = TestApp::on(Store::Redis);
    setup.redis.as_ref().unwrap().run::<()>("CONFIG SET maxmemory-policy allkeys-lru");
    setup.write_config();
    assert_mentions(&refusal(&mut setup.command(&["serve"])), &["allkeys-lru", "noeviction"]);
}

#[tokio::test]
async fn a_full_redis_gives_503_and_still_delivers_what_it_holds() {
    let mut app = TestApp::on(Store::Redis).prompt().config("destinations.app.concurrency = 1").start().await;
    let gate = app.receiver.hold_next();
    for id in 0..50 {
        app.send(&Event::version(&id.to_string(), 1)).await;
    }
    redis(&mut app).run::<()>("CONFIG SET maxmemory 1");
    let refused = Event::version("late", 1);
    assert_unavailable(app.node(0), &refused).await;
    gate.open();
    // Refused events must not keep the backlog from draining, since only that makes room.
    let keep_sending = (0..8).map(|_| async {
        loop {
            assert_eq!(app.node(0).try_send(&refused).await.unwrap().status, 503);
        }
    });
    tokio::select! {
        _ = futures_util::future::join_all(keep_sending) => {}
        _ = app.receiver.wait_until(|received| ids(received).len() == 50) => {}
    }
    redis(&mut app).run::<()>("CONFIG SET maxmemory 0");
    send_until_acknowledged(app.node(0), &refused).await;
    app.receiver.wait_until(|received| ids(received).len() == 51).await;
}

#[tokio::test]
async fn a_redis_that_logs_its_writes_and_denies_config_is_accepted() {
    let redis = Redis::with_arguments(&["--appendonly", "yes", "--rename-command", "CONFIG", ""]);
    let app = TestApp::on(Store::Sqlite).config(&format!("store = '{}'", redis.url())).prompt().start().await;
    app.send(&Event::version("a", 1)).await;
    app.exactly(1).await;
}
