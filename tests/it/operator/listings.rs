//! Pending deliveries, recent events and search.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{all_pages, column, id_of, send_together, sorted, waiting};
use crate::support::redis::{Cluster, FSYNC};
use crate::support::{Event, Store, TestApp, assert_mentions, block_on, on_both_stores};

on_both_stores!(pages_hold_everything_once, filters_narrow_the_events, following_shows_each_new_event_once);

async fn pages_hold_everything_once(store: Store) {
    check_pages(waiting(store).nodes(2).start().await).await;
}

#[test]
fn pages_hold_everything_once_across_a_clusters_partitions() {
    let cluster = Cluster::with(false, &FSYNC);
    block_on(async {
        check_pages(waiting(Store::Redis).config(&format!("store = '{}'", cluster.url())).start().await)
            .await;
    });
}

async fn check_pages(app: TestApp) {
    let admin = app.admin(1).await;
    let order = |index: usize| {
        let event = Event::shopify("orders/updated", json!({"id": 1000 + index}));
        event.header("x-shopify-shop-domain", &format!("shop{}.myshopify.com", index % 50))
    };
    let mut events: Vec<_> = (0..120).map(order).collect();
    events.extend((0..80).map(|index| Event::version(&(1120 + index).to_string(), 1)));
    admin.run(&["pause", "app"]);
    send_together(&app, &events).await;
    let ids: Vec<_> = (1000..1200).map(|id| id.to_string()).collect();

    // A flush gives many objects one due time.
    for _ in 0..2 {
        let pending = all_pages(&admin, "/api/pending?limit=7", "deliveries").await;
        assert!(column(&pending, "/due").is_sorted());
        assert_eq!(sorted(column(&pending, "/object/id")), ids);
        admin.run(&["flush"]);
    }
    let listed = all_pages(&admin, "/api/events?limit=7", "events").await;
    assert_eq!(sorted(column(&listed, "/object/id")), ids);
    assert_eq!(column(&listed, "/state"), ["pending"; 200]);

    let found = admin.get("/api/search?q=119&limit=4").await;
    assert_eq!(
        (column(&found["matches"], "/object/id"), &found["more"]),
        (ids[190..194].to_vec(), &json!(true))
    );
    let found = admin.get(&format!("/api/search?q={}", id_of(&events[150]))).await;
    assert_eq!(
        (column(&found["matches"], "/object/id"), &found["matches"][0]["pending"]),
        (vec![ids[150].clone()], &json!(1))
    );
    assert_eq!(admin.get("/api/search?q=nothing").await["matches"], json!([]));

    assert_eq!(admin.run_json(&["purge", "--tenant", "shop7.myshopify.com", "--yes"])["events"], 3);
    admin.run(&["resume", "app"]);
    admin.wait_for("/api/status", "/delivered", 197).await;
    let listed = admin.run_json(&["events", "--state", "delivered", "-n", "5000"]);
    assert_eq!(listed["events"].as_array().unwrap().len(), 197);
}

async fn filters_narrow_the_events(store: Store) {
    let app = waiting(store).config("destinations.app.events = ['*updated']").start().await;
    let admin = app.admin(0).await;
    let [first, second] = [1, 2].map(|version| Event::version("a", version));
    app.send_all([&first, &second, &second, &Event::generic("ping", 1, json!({"id": "b"}))]).await;
    admin.run(&["flush"]);
    let then = admin.wait_for("/api/status", "/delivered", 1).await["now"].as_str().unwrap().to_owned();
    app.send(&Event::shopify("orders/updated", json!({"id": 7}))).await;
    for (filter, states) in [
        (&[][..], &["superseded", "delivered", "duplicate", "filtered", "pending"][..]),
        (&["-n", "2"], &["filtered", "pending"]),
        (&["--source", "shopify"], &["pending"]),
        (&["--tenant", "example.myshopify.com"], &["pending"]),
        (&["--type", "item.*"], &["superseded", "delivered", "duplicate"]),
        (&["--object", "b"], &["filtered"]),
        (&["--destination", "app"], &["superseded", "delivered", "pending"]),
        (&["--since", &then], &["pending"]),
        (&["--since", "1h", "--state", "superseded"], &["superseded"]),
        (&["--state", "duplicate"], &["duplicate"]),
        (&["--state", "dead"], &[]),
    ] {
        assert_eq!(
            column(&admin.run_json(&[&["events"], filter].concat())["events"], "/state"),
            states,
            "{filter:?}"
        );
    }
    assert_mentions(&admin.run(&["events"]), &["ARRIVED", &id_of(&first), "superseded"]);
}

async fn following_shows_each_new_event_once(store: Store) {
    let app = waiting(store).nodes(2).start().await;
    let events: Vec<_> = (0..42).map(|index| Event::version(&format!("o{index}"), 1)).collect();
    app.send(&events[0]).await;
    let mut follower =
        tokio::process::Command::from(app.admin(0).await.command(&["events", "--follow", "--json"]));
    let mut follower = follower.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let stdout = std::fs::File::from(follower.stdout.take().unwrap().into_owned_fd().unwrap());
    let mut ids = BufReader::new(stdout).lines().map(|line| {
        serde_json::from_str::<Value>(&line.unwrap()).unwrap()["id"].as_str().unwrap().to_owned()
    });
    assert_eq!(ids.next(), Some(id_of(&events[0])));
    send_together(&app, &events[1..41]).await;
    assert_eq!(sorted(ids.by_ref().take(40).collect()), sorted(events[1..41].iter().map(id_of).collect()));
    app.send(&events[41]).await;
    assert_eq!(ids.next(), Some(id_of(&events[41])));
}
