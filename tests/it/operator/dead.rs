//! Listing, retrying and discarding dead letters.

use serde_json::json;

use super::{all_pages, column, facts, failing, id_of, send_together, sorted};
use crate::support::{Answer, Event, Store, assert_mentions, on_both_stores};

on_both_stores!(every_dead_letter_is_listed_and_retried_once, only_the_named_dead_letters_are_touched);

async fn every_dead_letter_is_listed_and_retried_once(store: Store) {
    let app = failing(store).nodes(2).start().await;
    let admin = app.admin(1).await;
    // One object's overflow into pages, and more objects than are read at once.
    let of_one = if store == Store::Sqlite { 270 } else { 80 };
    let mut events = facts("ch_1", of_one);
    events.extend((of_one..400).map(|index| Event::version(&format!("o{index}"), 1)));
    send_together(&app, &events).await;
    admin.wait_for("/api/status", "/dead", 400).await;
    let ids = sorted(events.iter().map(id_of).collect());
    for limit in [7, 1000] {
        let letters = all_pages(&admin, &format!("/api/dead?limit={limit}"), "letters").await;
        assert_eq!(sorted(column(&letters, "/event/id")), ids);
    }
    assert_mentions(&admin.run(&["dead"]), &["500 out of order", "--all"]);
    assert_eq!(admin.run(&["dead", "list", "--all"]).lines().count(), 401);

    assert_eq!(admin.run_json(&["dead", "retry", "--all"]), json!({"retried": 400, "outdated": 0}));
    admin.wait_for("/api/status", "/failed", 800).await;
    app.receiver.answer_with(|_| Answer::ok());
    assert_eq!(admin.run_json(&["dead", "retry", "--since", "1h"])["retried"], 400);
    assert_eq!(admin.wait_for("/api/status", "/pending", 0).await["dead"], 0);
    let delivered = &app.receiver.received()[800..];
    let delivered = delivered.iter().map(|received| received.json()["id"].as_str().unwrap().to_owned());
    assert_eq!(sorted(delivered.collect()), ids);
}

async fn only_the_named_dead_letters_are_touched(store: Store) {
    let app = failing(store)
        .config("destinations.other = { url = '{receiver}/other', retries = [] }")
        .start()
        .await;
    let (admin, events) = (app.admin(0).await, facts("ch_1", 3));
    app.send_all(&events).await;
    let before = admin.wait_for("/api/status", "/dead", 6).await["now"].as_str().unwrap().to_owned();
    app.send(&Event::version("late", 1)).await;
    admin.wait_for("/api/status", "/dead", 8).await;
    let listed = admin.run_json(&["dead", "--since", &before, "--destination", "other"]);
    assert_eq!(column(&listed["letters"], "/object/id"), ["late"]);

    assert_eq!(admin.try_run(&["dead", "discard"]).code, 2);
    assert_eq!(admin.try_run(&["dead", "discard", &id_of(&events[0]), "unknown"]).code, 1);
    assert_eq!(admin.get("/api/status").await["dead"], 8);
    for (which, discarded) in [
        (&["--since", &before][..], 2),
        (&[&id_of(&events[1]), "--destination", "app"], 1),
        (&["ch_1", "--destination", "other"], 3),
    ] {
        assert_eq!(admin.run_json(&[&["dead", "discard"], which].concat())["discarded"], discarded);
    }
    let left = admin.get("/api/dead").await["letters"].take();
    assert_eq!(column(&left, "/event/id"), [id_of(&events[0]), id_of(&events[2])]);
    app.receiver.answer_with(|_| Answer::ok());
    admin.run(&["dead", "retry", left[1]["event"]["ref"].as_str().unwrap()]);
    let trace = admin.wait_for("/api/trace?id=ch_1", "/objects/0/events/2/state", "delivered").await;
    assert_eq!(column(&trace["objects"][0]["events"], "/state"), ["dead", "discarded", "delivered"]);
}
