//! `trailhook tune`, against what really happens.

use std::io::Write;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::{Event, Store, TestApp, assert_mentions, on_both_stores};

on_both_stores!(the_predicted_deliveries_are_those_of_a_real_run, the_printed_toml_loads_and_takes_effect);

const REAL_WINDOW: Duration = Duration::from_secs(2);

/// Bursts of several lengths on 40 objects, with duplicates, facts, and stragglers of both kinds.
async fn send_traffic(app: &TestApp) {
    let story = async |object: u64| {
        let id = format!("item-{object}");
        for burst in 1..=2 {
            for step in 0..=(object + burst) % 4 {
                let event = Event::version(&id, burst * 10 + step);
                app.send_all(std::iter::repeat_n(&event, if object.is_multiple_of(7) { 2 } else { 1 })).await;
                sleep(Duration::from_millis(50)).await;
            }
            sleep(REAL_WINDOW * 2).await;
        }
        match object % 3 {
            0 => app.send(&Event::version(&id, 1)).await,
            1 => app.send(&Event::generic("item.paid", 2, json!({"id": id}))).await,
            _ => app.send(&Event::generic("item.moved", 30, json!({"id": id}))).await,
        };
    };
    join_all((0..40).map(story)).await;
}

async fn the_predicted_deliveries_are_those_of_a_real_run(store: Store) {
    let start = async |window| {
        let config = "sources.generic.rules = [{ events = ['item.paid'], collapse = 'never' }]
            destinations.audit = { url = '{receiver}/audit', events = ['item.updated'] }";
        TestApp::on(store).config(config).window(window).start().await
    };
    let (recorded, real) = (start(Duration::from_millis(10)).await, start(REAL_WINDOW).await);
    tokio::join!(send_traffic(&recorded), send_traffic(&real));

    let report = recorded.admin(0).await.run_json(&["tune"]);
    let syncs = |series: &Value| {
        let mut curve = series["curve"].as_array().unwrap().iter();
        let point = curve.rfind(|point| point["window_ms"] == REAL_WINDOW.as_millis() as u64);
        point.unwrap_or(&series["current"])["syncs"].as_u64().unwrap() as usize
    };
    let predicted: usize = report["series"].as_array().unwrap().iter().map(syncs).sum();
    real.receiver.wait_for(predicted * 98 / 100).await;
    sleep(REAL_WINDOW * 2).await;
    let delivered = real.receiver.received().len();
    assert!(predicted.abs_diff(delivered) * 50 <= delivered, "{predicted} predicted, {delivered} delivered");
    assert!(delivered * 3 < recorded.receiver.received().len() * 2, "the two windows should differ");
}

async fn the_printed_toml_loads_and_takes_effect(store: Store) {
    let config =
        "[sources.generic]\nwindow = '1h'\nmax_wait = '1h'\nrules = [{ events = ['noise'], ignore = true }]";
    let app = TestApp::on(store).config(config).start().await;
    let admin = app.admin(0).await;
    assert_mentions(&admin.run(&["tune"]), &["Too little traffic"]);

    for object in 0..25 {
        app.send_all(&[1, 2, 3, 4].map(|version| Event::version(&object.to_string(), version))).await;
    }
    app.send(&Event::generic("rare\u{1b}[2J", 1, json!({"id": "x"}))).await;
    let text = admin.run(&["tune"]);
    assert_mentions(&text, &["Read 101 events", "recommended", "75.0%", "1 of the 100", "rare\\u{1b}[2J"]);
    assert_eq!(admin.run_json(&["tune", "--source", "stripe"])["events"], 0);
    assert_eq!(admin.get("/api/tune?since=2999-01-01T00:00:00Z").await["events"], 0);
    assert_mentions(&admin.try_run(&["tune", "--source", "strpie"]).stderr, &["no source", "stripe"]);
    assert_mentions(&admin.request("GET", "/api/tune/stream", Value::Null).await.body, &["{\"progress\":"]);

    let mut file = std::fs::File::options().append(true).open(app.path("trailhook.toml")).unwrap();
    file.write_all(admin.run(&["tune", "--toml"]).as_bytes()).unwrap();
    assert_mentions(&app.node(0).reload().await, &["reloaded"]);
    assert_eq!(admin.get("/api/tune").await["series"][0]["advice"], "keep");
    app.send(&Event::generic("noise", 1, json!({"id": "y"}))).await;
    app.send(&Event::version("fresh", 1)).await;
    assert_eq!(app.exactly(1).await[0].header("trailhook-key"), "item.updated:fresh");
}
