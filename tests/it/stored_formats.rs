//! A store that a release wrote must open, whole, in every later one. `tests/stores/N` holds one of each
//! kind in format N. They never change: a new format gets a new folder, from
//! `cargo test --test it -- --ignored stored_formats::write`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::redis::Redis;
use crate::support::{Answer, Event, Received, Setup, Store, TestApp, block_on, on_both_stores, versions};

on_both_stores!(a_store_of_format_1_opens_and_is_finished);

/// Enough to overflow the object's record into pages.
const FACTS: u64 = 150;
const ENDPOINTS: &str = "/api/accounts/acme/endpoints";

fn kept(format: u32, store: Store) -> PathBuf {
    let name = if store == Store::Sqlite { "trailhook.db" } else { "dump.rdb" };
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stores/{format}/{name}"))
}

/// Redis keeps a snapshot, which every later Redis and Valkey loads.
fn setup(store: Store) -> Setup {
    let mut setup = TestApp::on(store).prompt().config(
        "retention = '36500d'
         lease = '2s'
         sources.stripe = { window = '1h', max_wait = '1h' }
         destinations.app.retries = ['1h']
         destinations.held = { url = '{receiver}/held', events = ['item.held'] }",
    );
    if store == Store::Redis {
        let redis = Redis::with_arguments(&[]);
        setup = setup.config(&format!("store = '{}'\ndurability = 'relaxed'", redis.url()));
        setup.redis = Some(redis);
    }
    setup
}

fn file_in_use(setup: &Setup) -> PathBuf {
    let snapshot = setup.redis.as_ref().map(|redis| redis.folder.path().join("dump.rdb"));
    snapshot.unwrap_or_else(|| setup.path("data/trailhook.db"))
}

fn settled() -> Event {
    let event = json!({"id": "evt_settled", "type": "item.updated", "created": 1_700_000_002,
        "data": {"object": {"id": "settled", "version": 2}}});
    Event::raw("generic", event.to_string())
}

/// Long enough that the second is stored as edits to the first.
fn plan_change(version: u64, previous: Value) -> Event {
    let object = json!({"id": "sub_1", "object": "subscription", "version": version, "plan": version.min(2),
        "terms": "Renews each month. ".repeat(100)});
    Event::stripe_change("customer.subscription.updated", 1, object, previous)
}

async fn write_store(store: Store) {
    let path = kept(1, store);
    assert!(!path.exists(), "{} is kept as it is: number the new format here", path.display());
    let mut app = setup(store).start().await;
    let admin = app.admin(0).await;
    app.receiver.answer_with(|received| match received.field("id").as_str() {
        Some("dead" | "retrying") => Answer::status(500).body("out of order"),
        Some("running") => Answer::never(),
        _ => Answer::ok(),
    });
    admin.run(&["pause", "held"]);
    admin.post(ENDPOINTS, json!({"url": "https://acme.example/hooks", "secret": "sixteen-characters"})).await;
    app.send_all([&settled(), &Event::version("dead", 1), &Event::version("retrying", 1)]).await;
    app.send(&Event::generic("item.held", 1, json!({"id": "held", "version": 1}))).await;
    admin.wait_for("/api/status", "/failed", 2).await;
    admin.run(&["flush", "dead"]);
    admin.wait_for("/api/status", "/dead", 1).await;
    let tied = [plan_change(3, json!({"version": 2})), plan_change(2, json!({"version": 1, "plan": 1}))];
    app.send_all(&tied).await;
    for version in 1..=FACTS {
        let charge = json!({"id": "ch_1", "object": "charge", "version": version});
        app.send(&Event::stripe("charge.refunded", version, charge)).await;
    }
    app.send(&Event::version("running", 1)).await;
    app.receiver.wait_until(|all| all.iter().any(|received| received.field("id") == "running")).await;
    app.nodes[0].kill();
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    if let Some(redis) = &app.redis {
        redis.run::<()>("SAVE");
        std::fs::copy(file_in_use(&app), path).unwrap();
    } else {
        let database = rusqlite::Connection::open(file_in_use(&app)).unwrap();
        database.execute("VACUUM INTO ?", [path.to_str()]).unwrap();
    }
}

#[test]
#[ignore = "writes the stores of a new format"]
fn write() {
    block_on(write_store(Store::Sqlite));
    block_on(write_store(Store::Redis));
}

async fn a_store_of_format_1_opens_and_is_finished(store: Store) {
    let mut setup = setup(store);
    std::fs::create_dir(setup.path("data")).unwrap();
    std::fs::copy(kept(1, store), file_in_use(&setup)).unwrap();
    setup.redis.iter_mut().for_each(Redis::restart);
    let app = setup.start().await;
    let admin = app.admin(0).await;

    let trace = admin.get("/api/trace?id=evt_settled").await;
    let event = &trace["objects"][0]["events"][0];
    assert_eq!(event["state"], "delivered");
    assert_eq!(admin.run(&["trace", event["ref"].as_str().unwrap(), "--raw"]).as_bytes(), settled().body);
    assert_eq!(admin.get(ENDPOINTS).await["endpoints"][0]["url"], "https://acme.example/hooks");
    // Neither a duplicate nor an older state may run.
    app.send_all([&settled(), &Event::version("settled", 1)]).await;

    admin.run(&["flush"]);
    let status = admin.wait_for("/api/status", "/pending", 1).await;
    assert_eq!([&status["dead"], &status["sources"][0]["duplicate"], &status["stale"]], [1, 1, 1]);
    assert!(app.receiver.received().iter().all(|received| received.path == "/app"), "the pause was lost");
    admin.run(&["resume", "held"]);
    admin.run(&["dead", "retry", "--all"]);
    assert_eq!(admin.wait_for("/api/status", "/pending", 0).await["dead"], 0);

    let received = app.exactly(FACTS as usize + 5).await;
    let of = |id: &str| -> Vec<Received> {
        received.iter().filter(|received| received.field("id") == id).cloned().collect()
    };
    assert_eq!(versions(&of("ch_1")), Vec::from_iter(1..=FACTS));
    for id in ["dead", "retrying", "running", "held"] {
        assert_eq!(versions(&of(id)), [1], "{id}");
    }
    assert_eq!(of("retrying")[0].header("trailhook-attempt"), "2");
    assert_eq!(versions(&of("sub_1")), [3]);
    assert_eq!(of("sub_1")[0].json()["data"]["previous_attributes"], json!({"version": 1, "plan": 1}));
}
