//! What an operator relies on over months: bounded history, expiry, backups and one owner for a folder.

use std::time::Duration;

use serde_json::json;

use crate::support::redis::Redis;
use crate::support::{
    Answer, Event, Store, TestApp, assert_mentions, eventually, on_both_stores, refusal, versions,
};

on_both_stores!(
    history_stays_within_its_limit_and_spares_what_is_pending,
    everything_but_a_dead_letter_goes_after_retention,
    a_backup_taken_while_running_restores_what_was_pending_and_the_order_memory,
);

/// About 50 kB, however it is compressed.
fn bulky(event_type: &str, id: u64) -> Event {
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(70_000).collect();
    Event::generic(event_type, 1, json!({"id": id.to_string(), "noise": noise}))
}

async fn history_stays_within_its_limit_and_spares_what_is_pending(store: Store) {
    let setup = TestApp::on(store).prompt().config(
        "history_max = '1MiB'
         destinations.app.events = ['item.*']
         destinations.slow = { url = '{receiver}/slow', events = ['held.*'], concurrency = 1, timeout = '5m' }",
    );
    let app = setup.start().await;
    let gate = app.receiver.hold_next();
    let held = [bulky("held.updated", 1), bulky("held.updated", 2)];
    app.send_all(&held).await;
    app.receiver.wait_for(1).await;
    for id in 0..100 {
        app.send(&bulky("item.updated", id)).await;
    }
    app.receiver.wait_for(101).await;
    eventually("history to be trimmed", || (500_000..1_200_000).contains(&app.contents().1).then_some(()))
        .await;
    gate.open();
    app.receiver
        .wait_until(|received| held.iter().all(|event| received.iter().any(|each| each.body == event.body)))
        .await;
}

async fn everything_but_a_dead_letter_goes_after_retention(store: Store) {
    let app =
        TestApp::on(store).prompt().config("retention = '1s'\ndestinations.app.retries = []").start().await;
    app.receiver.answer_next([Answer::status(500)]);
    app.send(&bulky("item.updated", 0)).await;
    app.node(0).wait_for_log("dead letter").await;
    for id in 1..=10 {
        app.send(&bulky("item.updated", id)).await;
    }
    app.receiver.wait_for(11).await;
    let only_one_is_left = || matches!(app.contents(), (1, 40_000..80_000)).then_some(());
    eventually("the delivered objects to expire", only_one_is_left).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert!(only_one_is_left().is_some());
}

async fn a_backup_taken_while_running_restores_what_was_pending_and_the_order_memory(store: Store) {
    let mut app = TestApp::on(store).prompt().config("lease = '2s'").start().await;
    app.receiver.answer_next([Answer::ok(), Answer::never()]);
    // The second run cannot start until the first is recorded.
    for version in [5, 6] {
        app.send(&Event::version("a", version)).await;
        app.receiver.wait_for(version as usize - 4).await;
    }
    let mut restored = None;
    let location = if let Some(redis) = &app.redis {
        redis.run::<()>("SAVE");
        let empty = restored.insert(Redis::with_arguments(&[]));
        std::fs::copy(redis.folder.path().join("dump.rdb"), empty.folder.path().join("dump.rdb")).unwrap();
        empty.restart();
        empty.run::<()>("CONFIG SET appendonly yes");
        empty.run::<()>("CONFIG SET appendfsync always");
        empty.url()
    } else {
        std::fs::create_dir(app.path("restored")).unwrap();
        app.database().execute("VACUUM INTO ?", [app.path("restored/trailhook.db").to_str()]).unwrap();
        "restored".to_owned()
    };
    app.edit_config(&format!("store = '{location}'"));
    app.revive(0).await;
    app.send(&Event::version("a", 4)).await;
    assert_eq!(versions(&app.exactly(3).await), [5, 6, 6]);
}

#[tokio::test]
async fn a_second_process_on_one_folder_is_refused() {
    let app = TestApp::on(Store::Sqlite).start().await;
    assert_mentions(&refusal(&mut app.command(&["serve"])), &["in use by another Trailhook", "Redis"]);
    app.send(&Event::version("a", 1)).await;
}
