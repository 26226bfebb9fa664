//! Erasure, checked against the store's own bytes.

use serde_json::json;

use super::{facts, id_of, send_together, waiting};
use crate::support::{Answer, Event, Store, TestApp, assert_mentions, on_both_stores};

on_both_stores!(
    no_block_or_record_holds_a_purged_objects_bytes,
    a_tenant_is_purged_from_trimmed_history_too,
    an_id_that_two_objects_share_erases_neither,
    an_object_that_is_purged_during_its_run_stays_gone,
);

/// Every key and value in the store, unpacked where it is compressed, and SQLite's files as they lie.
fn stored(app: &TestApp) -> Vec<u8> {
    let mut values = Vec::<Vec<u8>>::new();
    if let Some(redis) = &app.redis {
        let everything = "local all = {}
            local reads = { string = { 'GET' }, hash = { 'HGETALL' }, set = { 'SMEMBERS' }, zset = { 'ZRANGE', 0, -1 } }
            for _, key in ipairs(redis.call('KEYS', '*')) do
              local read = reads[redis.call('TYPE', key).ok]
              local value = redis.call(read[1], key, unpack(read, 2))
              all[#all + 1] = key
              for _, part in ipairs(type(value) == 'table' and value or { value }) do all[#all + 1] = part end
            end
            return all";
        values = redis.try_run(&["EVAL", everything, "0"]).unwrap();
    } else {
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
        let db = rusqlite::Connection::open_with_flags(app.path("data/trailhook.db"), flags).unwrap();
        let mut parts = db.prepare("SELECT notes FROM blocks UNION ALL SELECT bodies FROM blocks").unwrap();
        values.extend(parts.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap().map(Result::unwrap));
        drop(parts);
        drop(db);
        values.extend(
            app.path("data").read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap()),
        );
    }
    // In Redis, a block's frames follow a header of eight bytes.
    let unpacked = |value: &[u8]| {
        [0, 8]
            .into_iter()
            .find_map(|start| zstd::decode_all(value.get(start..)?).ok().filter(|raw| !raw.is_empty()))
    };
    values.into_iter().flat_map(|value| unpacked(&value).unwrap_or(value)).collect()
}

#[track_caller]
fn assert_stored(app: &TestApp, texts: &[&str], expected: bool) {
    let bytes = stored(app);
    for text in texts {
        assert_eq!(memchr::memmem::find(&bytes, text.as_bytes()).is_some(), expected, "{text}");
    }
}

async fn no_block_or_record_holds_a_purged_objects_bytes(store: Store) {
    let settings = "destinations.app = { retries = [], transform = '.data.object.note |= ascii_upcase' }";
    let app = waiting(store).config(settings).nodes(2).start().await;
    let admin = app.admin(1).await;
    let note =
        |kind: &str, id: &str, version, note| Event::generic(kind, version, json!({"id": id, "note": note}));
    let [first, second] =
        [1, 2].map(|version| note("item.updated", "cus_forgotten", version, "private-note"));
    for (count, event) in [(1, &first), (2, &second)] {
        app.send(event).await;
        admin.run(&["flush"]);
        admin.wait_for("/api/status", "/delivered", count).await;
    }
    assert_eq!(admin.try_run(&["replay", &id_of(&first)]).code, 1);
    app.receiver.answer_next([Answer::status(500).body("reply-about-the-customer")]);
    admin.run(&["replay", &id_of(&second)]);
    admin.wait_for("/api/status", "/dead", 1).await;
    // Pending in pages, and in blocks that it shares with others.
    let mixed = (3..103).flat_map(|at| {
        [
            note("item.updated", &format!("kept{at}"), at, "kept-note"),
            note(&format!("item.t{at}"), "cus_forgotten", at, "private-note"),
        ]
    });
    send_together(&app, &mixed.collect::<Vec<_>>()).await;
    let reference = admin.get("/api/trace?id=cus_forgotten").await["objects"][0]["events"][0]["ref"].take();
    let traces = ["cus_forgotten", "private-note", "PRIVATE-NOTE", "reply-about-the-customer", "item.t50"];
    assert_stored(&app, &traces, true);

    let unasked = admin.try_run(&["purge", "--object", "cus_forgotten"]);
    assert_eq!(unasked.code, 2);
    assert_mentions(&unasked.stderr, &["1 object with 100 pending deliveries and 1 dead letter", "--yes"]);
    let purged = admin.run_json(&["purge", "--object", "cus_forgotten", "--yes"]);
    assert_eq!(purged, json!({"objects": 1, "pending": 100, "dead": 1, "events": 102}));
    assert_stored(&app, &traces, false);
    for node in 0..2 {
        let admin = app.admin(node).await;
        for args in [
            &["trace", "cus_forgotten"][..],
            &["trace", &id_of(&second)],
            &["trace", "--raw", reference.as_str().unwrap()],
        ] {
            assert_eq!(admin.try_run(args).code, 1, "{args:?}");
        }
    }
    assert_eq!(admin.run_json(&["purge", "--object", "cus_forgotten", "--yes"])["events"], 0);

    admin.run(&["flush"]);
    let status = admin.wait_for("/api/status", "/pending", 0).await;
    assert_eq!([&status["delivered"], &status["dead"]], [102, 0]);
    assert!(app.receiver.received()[3..].iter().all(|received| received.field("note") == "KEPT-NOTE"));
}

async fn a_tenant_is_purged_from_trimmed_history_too(store: Store) {
    let app = waiting(store).config("retention = '1s'").start().await;
    let admin = app.admin(0).await;
    let order = |shop: &str, id: usize| {
        let event =
            Event::shopify("orders/paid", json!({"id": id, "email": format!("buyer@{shop}.example")}));
        event.header("x-shopify-shop-domain", &format!("{shop}.myshopify.com"))
    };
    admin.run(&["pause", "app"]);
    // The first order's events overflow its record.
    let events = (0..100)
        .flat_map(|index: usize| ["leaving", "staying"].map(|shop| order(shop, index.saturating_sub(79))));
    send_together(&app, &events.collect::<Vec<_>>()).await;
    admin.wait_for("/api/status", "/history_bytes", 0).await;
    assert_stored(&app, &["leaving.myshopify.com", "buyer@leaving"], true);

    let purge = ["purge", "--tenant", "leaving.myshopify.com"];
    assert_eq!(admin.run_json(&[&purge[..], &["--dry-run"]].concat())["pending"], 100);
    assert_eq!(admin.run_json(&[&purge[..], &["--source", "stripe", "--yes"]].concat())["objects"], 0);
    assert_eq!(admin.run_json(&[&purge[..], &["--yes"]].concat())["objects"], 21);
    assert_stored(&app, &["leaving.myshopify.com", "buyer@leaving"], false);
    admin.run(&["resume", "app"]);
    admin.run(&["flush"]);
    assert_eq!(admin.wait_for("/api/status", "/pending", 0).await["delivered"], 100);
}

async fn an_id_that_two_objects_share_erases_neither(store: Store) {
    let app = waiting(store).start().await;
    let admin = app.admin(0).await;
    app.send_all([&Event::version("42", 1), &facts("42", 1)[0], &Event::version("420", 1)]).await;
    let refused = admin.try_run(&["purge", "--object", "42", "--yes"]);
    assert_eq!(refused.code, 1);
    assert_mentions(&refused.stderr, &["42/item//generic", "42/charge"]);
    assert_eq!(admin.run_json(&["purge", "--object", "42/item//generic", "--yes"])["events"], 1);
    assert_eq!(admin.get("/api/status").await["pending"], 2);
}

async fn an_object_that_is_purged_during_its_run_stays_gone(store: Store) {
    let app = TestApp::on(store).prompt().config("destinations.app.transform = '.data'").start().await;
    let (admin, gate) = (app.admin(0).await, app.receiver.hold_next());
    app.send(&Event::version("cus_forgotten", 1)).await;
    app.receiver.wait_for(1).await;
    admin.run(&["purge", "--object", "cus_forgotten", "--yes"]);
    gate.open();
    app.send(&Event::version("next", 1)).await;
    admin.wait_for("/api/status", "/delivered", 1).await;
    assert_stored(&app, &["cus_forgotten"], false);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_record_is_named_and_holds_up_no_other_erasure() {
    let mut app =
        waiting(Store::Sqlite).config("sources.generic.tenant = '{header:X-Account}'").start().await;
    for id in ["broken", "sound"] {
        let event = Event::generic("item.updated", 1, json!({"id": id, "note": format!("note-of-{id}")}));
        app.send(&event.header("x-account", "acme")).await;
    }
    app.nodes[0].stop().await;
    let database = rusqlite::Connection::open(app.path("data/trailhook.db")).unwrap();
    database.execute("UPDATE records SET record = x'ff' WHERE name LIKE 'broken%'", []).unwrap();
    drop(database);
    app.revive(0).await;
    let ran = app.admin(0).await.try_run(&["purge", "--tenant", "acme", "--yes"]);
    assert!(ran.code == 2 && ran.stderr.contains("broken"), "{ran:?}");
    assert_stored(&app, &["note-of-broken", "note-of-sound"], false);
}
