//! Status, pause and flush.

use serde_json::json;

use super::{facts, send_together, waiting};
use crate::support::{Event, Store, TestApp, assert_mentions, on_both_stores};

on_both_stores!(
    a_pause_holds_on_every_node_and_outlasts_a_restart,
    a_flush_runs_what_it_names_and_nothing_else,
    every_node_reports_the_work_of_all,
);

async fn a_pause_holds_on_every_node_and_outlasts_a_restart(store: Store) {
    let other = "destinations.other.url = '{receiver}/other'";
    let mut app = TestApp::on(store).prompt().nodes(2).config(other).start().await;
    assert_mentions(&app.admin(0).await.run(&["pause", "app"]), &["Paused app"]);
    assert_eq!(app.admin(1).await.get("/api/status").await["destinations"][0]["paused"], true);
    let events: Vec<_> = (0..20).map(|index| Event::version(&format!("o{index}"), 1)).collect();
    send_together(&app, &events[..10]).await;
    app.admin(0).await.wait_for("/api/status", "/delivered", 10).await;
    for node in 0..app.nodes.len() {
        app.revive(node).await;
    }
    send_together(&app, &events[10..]).await;
    assert!(app.exactly(20).await.iter().all(|received| received.path == "/other"));

    let admin = app.admin(1).await;
    let status = admin.get("/api/status").await["destinations"][0].take();
    assert_eq!((&status["paused"], &status["pending"]), (&json!(true), &json!(20)));
    assert!(status["backlog_age_ms"].as_u64().unwrap() > 0);
    assert_mentions(&admin.run(&["status"]), &["paused", "item.updated:o", "ago", "and 10 more"]);
    admin.run(&["resume", "app"]);
    app.exactly(40).await;
}

async fn a_flush_runs_what_it_names_and_nothing_else(store: Store) {
    let app = waiting(store).config("destinations.other.url = '{receiver}/other'").nodes(2).start().await;
    let admin = app.admin(1).await;
    let events: Vec<_> = (0..300).map(|index| Event::version(&format!("o{index}"), 1)).collect();
    send_together(&app, &events).await;
    assert_eq!(admin.run_json(&["flush", "o7", "--destination", "app"])["objects"], 1);
    assert_eq!(app.receiver.wait_for(1).await[0].field("id"), "o7");
    admin.wait_for("/api/status", "/pending", 599).await;
    assert_eq!(admin.run_json(&["flush", "--destination", "app"])["objects"], 299);
    let status = admin.wait_for("/api/status", "/delivered", 300).await;
    assert_eq!(status["destinations"][1]["pending"], 300);
    assert!(app.receiver.received().iter().all(|received| received.path == "/app"));

    // These overflow their record.
    send_together(&app, &facts("ch_1", 100)).await;
    admin.run(&["flush"]);
    admin.wait_for("/api/status", "/delivered", 800).await;
}

async fn every_node_reports_the_work_of_all(store: Store) {
    let mut app = waiting(store).config("destinations.old.url = '{receiver}/old'").nodes(2).start().await;
    let duplicate = Event::version("a", 3);
    for (node, event) in
        [&Event::version("a", 1), &Event::version("a", 2), &duplicate, &duplicate].into_iter().enumerate()
    {
        app.node(node).send(event).await;
    }
    app.remove_from_config("destinations", "old");
    for node in &app.nodes {
        node.reload().await;
    }
    let gate = app.receiver.hold_next();
    app.admin(0).await.run(&["flush"]);
    app.receiver.wait_for(1).await;
    for node in 0..2 {
        let status = app.admin(node).await.run_json(&["status"]);
        let [running, held] = [0, 1].map(|index| &status["destinations"][index]);
        assert_eq!((&status["received"], &status["sources"][0]["duplicate"]), (&json!(4), &json!(1)));
        assert_eq!([&running["running"], &running["pending"], &running["collapsed"]], [1, 1, 2]);
        assert_eq!([&running["held"], &held["held"]], [false, true]);
        assert_eq!(super::column(&status["next_deliveries"], "/state"), ["running", "pending"]);
    }
    gate.open();
}
