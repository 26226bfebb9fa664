//! Rates, fair turns and the 429 rule. Times are bounded from below only.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::{event, with_tenants};
use crate::support::{Answer, Gate, Received, Store, TestApp, on_both_stores};

on_both_stores!(
    rate_spaces_runs_and_uses_no_attempts,
    tenant_rate_slows_only_the_tenant_that_reaches_it,
    tenant_concurrency_leaves_slots_for_other_tenants,
    a_tenant_with_a_backlog_takes_turns_with_the_others,
    a_quick_destination_that_stalls_holds_only_its_slots,
    a_429_holds_only_its_tenant_and_uses_no_attempt,
);

async fn limited(store: Store, limits: &str) -> TestApp {
    with_tenants(store).config(&format!("destinations.app = {{ retries = [], {limits} }}")).start().await
}

async fn send_objects(app: &TestApp, account: &str, objects: std::ops::Range<usize>) {
    let events: Vec<_> = objects.map(|object| event(account, &object.to_string())).collect();
    for some in events.chunks(32) {
        join_all(some.iter().map(|event| app.send(event))).await;
    }
}

fn is_of(account: &str, received: &Received) -> bool {
    received.json()["account"] == account
}

fn count_of(account: &str, received: &[Received]) -> usize {
    received.iter().filter(|each| is_of(account, each)).count()
}

async fn rate_spaces_runs_and_uses_no_attempts(store: Store) {
    let app = limited(store, "rate = '10/s'").await;
    let started = Instant::now();
    tokio::join!(send_objects(&app, "acme", 0..8), send_objects(&app, "globex", 0..8));
    for (earlier, received) in (0..).zip(app.exactly(16).await) {
        assert!(received.arrived >= started + Duration::from_millis(100) * earlier);
        assert_eq!(received.header("trailhook-attempt"), "1");
    }
}

async fn tenant_rate_slows_only_the_tenant_that_reaches_it(store: Store) {
    let mut app = limited(store, "tenant_rate = '1/h'").await;
    send_objects(&app, "acme", 0..5).await;
    send_objects(&app, "globex", 0..1).await;
    assert_eq!(count_of("acme", &app.exactly(2).await), 1);

    app.edit_config("destinations.app.tenant_rate = '5/s'");
    let raised = Instant::now();
    app.node(0).reload().await;
    assert!(app.exactly(6).await[5].arrived >= raised + Duration::from_millis(600));
}

async fn tenant_concurrency_leaves_slots_for_other_tenants(store: Store) {
    let app = limited(store, "concurrency = 4, tenant_concurrency = 2, timeout = '10m'").await;
    let gate = Gate::default();
    let held = Answer::ok().behind(&gate);
    app.receiver
        .answer_with(move |received| if is_of("acme", received) { held.clone() } else { Answer::ok() });
    send_objects(&app, "acme", 0..10).await;
    send_objects(&app, "globex", 0..10).await;
    assert_eq!(count_of("acme", &app.exactly(12).await), 2);
    gate.open();
    app.exactly(20).await;
}

async fn a_tenant_with_a_backlog_takes_turns_with_the_others(store: Store) {
    let app = limited(store, "concurrency = 1, timeout = '10m'").await;
    let gate = app.receiver.hold_next();
    send_objects(&app, "acme", 0..200).await;
    send_objects(&app, "globex", 0..5).await;
    send_objects(&app, "initech", 0..5).await;
    app.exactly(1).await;
    gate.open();
    let first = &app.receiver.wait_for(210).await[..17];
    assert_eq!([count_of("globex", first), count_of("initech", first)], [5, 5]);
}

/// Where the machine is quick enough, runs have been claimed ahead by the time of the stall.
async fn a_quick_destination_that_stalls_holds_only_its_slots(store: Store) {
    const OBJECTS: usize = 1_500;
    const ANSWERED: usize = 1_000;
    let app = limited(store, "concurrency = 32, timeout = '10m'").await;
    let (admin, gate, mut count) = (app.admin(0).await, Gate::default(), 0);
    let stall = gate.clone();
    app.receiver.answer_with(move |_| {
        count += 1;
        if count > ANSWERED { Answer::ok().behind(&stall) } else { Answer::ok() }
    });
    admin.run(&["pause", "app"]);
    send_objects(&app, "acme", 0..OBJECTS).await;
    admin.run(&["resume", "app"]);
    app.exactly(ANSWERED + 32).await;
    admin.wait_for("/api/status", "/running", 32).await;

    gate.open();
    let received = app.exactly(OBJECTS).await;
    assert!(received.iter().all(|each| each.header("trailhook-attempt") == "1"));
    assert_eq!(
        received.iter().map(|each| each.header("trailhook-key")).collect::<HashSet<_>>().len(),
        OBJECTS
    );
}

async fn a_429_holds_only_its_tenant_and_uses_no_attempt(store: Store) {
    let app = limited(store, "concurrency = 1").await;
    let wait = |seconds| Answer::status(429).header("retry-after", seconds);
    app.receiver.answer_next([wait("3600"), wait("1"), wait("1")]);
    send_objects(&app, "acme", 0..3).await;
    app.receiver.wait_for(1).await;
    send_objects(&app, "globex", 0..2).await;
    let received = app.exactly(5).await;
    assert_eq!(count_of("acme", &received), 1);
    assert!(received[3].arrived >= received[1].arrived + Duration::from_secs(2));
    assert!(received.iter().all(|each| each.header("trailhook-attempt") == "1"));
}

#[tokio::test]
async fn a_lifted_rate_takes_effect_at_the_reload() {
    let mut app = limited(Store::Sqlite, "rate = '1/h'").await;
    send_objects(&app, "acme", 0..3).await;
    app.exactly(1).await;
    app.edit_config("destinations.app.rate = '100/s'");
    app.node(0).reload().await;
    app.exactly(3).await;
}
