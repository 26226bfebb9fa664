//! `exclusive`: one run at a time, across objects and nodes.

use std::time::Duration;

use serde_json::Value;

use super::{event, with_tenants};
use crate::support::{Answer, Gate, Store, TestApp, assert_no_overlap, on_both_stores};

on_both_stores!(runs_never_overlap_and_waiting_uses_no_attempt);

async fn exclusive(store: Store, lease: &str) -> TestApp {
    let settings = "destinations.app = { exclusive = true, retries = [], timeout = '10m' }";
    with_tenants(store).nodes(2).config(&format!("lease = '{lease}'\n{settings}")).start().await
}

/// The first node runs `a`, and the second has claimed `b` and waits for the lock.
async fn one_runs_and_one_waits(lease: &str) -> (TestApp, Gate) {
    let mut app = exclusive(Store::Redis, lease).await;
    app.nodes[1].stop().await;
    let gate = app.receiver.hold_next();
    app.send(&event("acme", "a")).await;
    app.receiver.wait_for(1).await;
    app.revive(1).await;
    app.send(&event("acme", "b")).await;
    super::wait_for_count(&app.admin(0).await, "app", "running", 2).await;
    (app, gate)
}

async fn runs_never_overlap_and_waiting_uses_no_attempt(store: Store) {
    let app = exclusive(store, "10s").await;
    app.receiver.answer_with(|_| Answer::ok().after(Duration::from_millis(100)));
    for object in 0..12 {
        app.node(object).send(&event(&object.to_string(), "a")).await;
    }
    let received = app.exactly(12).await;
    assert_no_overlap(&received);
    assert!(received.iter().all(|each| each.header("trailhook-attempt") == "1"));
}

#[tokio::test]
async fn the_lock_outlasts_its_lease_while_its_holder_lives_and_no_longer() {
    let (mut app, _gate) = one_runs_and_one_waits("4s").await;
    tokio::time::sleep(Duration::from_secs(6)).await;
    app.exactly(1).await;
    app.nodes[0].kill();
    assert_no_overlap(&app.exactly(3).await);
}

#[tokio::test]
async fn a_node_that_waits_for_the_lock_starts_nothing_once_it_is_told_to_stop() {
    let (mut app, gate) = one_runs_and_one_waits("10s").await;
    app.nodes[1].stop().await;
    assert!(!app.node(1).log().contains("outlasted"));
    gate.open();
    assert_no_overlap(&app.exactly(2).await);
}

#[tokio::test]
async fn a_pause_holds_a_run_that_waits_for_the_lock() {
    let (app, gate) = one_runs_and_one_waits("10s").await;
    let admin = app.admin(1).await;
    admin.post("/api/destinations/app/pause", Value::Null).await;
    super::wait_for_count(&admin, "app", "running", 1).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    gate.open();
    super::wait_for_count(&admin, "app", "running", 0).await;
    app.exactly(1).await;
    admin.post("/api/destinations/app/resume", Value::Null).await;
    app.exactly(2).await;
}
