//! The story of an event or an object.

use serde_json::{Value, json};

use super::{column, facts, id_of, waiting};
use crate::support::{Admin, Answer, Event, Store, assert_mentions, on_both_stores};

on_both_stores!(
    a_trace_tells_each_outcome_with_its_cause_and_every_attempt,
    a_long_story_is_paged_with_no_event_or_outcome_lost,
    what_is_pending_or_dead_outlasts_history,
);

async fn a_trace_tells_each_outcome_with_its_cause_and_every_attempt(store: Store) {
    let app = waiting(store).config("destinations.app.retries = ['10ms']").nodes(2).start().await;
    let admin = app.admin(1).await;
    let events = [2, 4, 3, 1].map(|version| Event::version("a", version));
    app.send_all(&events[..3]).await;
    let trace = admin.get("/api/trace?id=a").await;
    assert_eq!(column(&trace["objects"][0]["events"], "/state"), ["superseded", "pending", "superseded"]);
    assert!(trace["objects"][0]["events"][1]["outcomes"][0]["due"].as_str() > trace["now"].as_str());

    app.receiver.answer_next([Answer::status(500).body("deadlock detected")]);
    admin.run(&["flush"]);
    admin.wait_for("/api/status", "/delivered", 1).await;
    app.node(1).send(&events[3]).await;
    app.node(1).send(&events[1]).await;

    let trace = admin.run_json(&["trace", &id_of(&events[1])])["objects"][0].take();
    let (listed, winner) = (&trace["events"], id_of(&events[1]));
    assert_eq!(column(listed, "/state"), ["superseded", "delivered", "superseded", "stale", "duplicate"]);
    assert_eq!(column(listed, "/outcomes/0/by/id"), [&winner, "-", &winner, &winner, "-"]);
    assert_eq!((&trace["focus"], &listed[1]["window_ms"]), (&listed[1]["arrived"], &json!(3_600_000)));
    let attempts = &listed[1]["outcomes"][0]["attempts"];
    assert_eq!(column(attempts, "/result"), ["retry", "delivered"]);
    assert_eq!([&attempts[0]["status"], &attempts[1]["status"], &attempts[1]["collapsed"]], [500, 200, 3]);
    let received = &app.receiver.received()[1];
    assert_eq!(attempts[1]["delivery_id"], received.header("trailhook-delivery-id"));
    assert_eq!(attempts[1]["sequence"], received.header("trailhook-sequence"));
    let expected =
        [&format!("superseded by {winner}: that one's time is later"), "status 500", "| deadlock detected"];
    assert_mentions(&admin.run(&["trace", "a"]), &expected);
    assert_eq!(admin.try_run(&["trace", "b"]).code, 1);
}

/// Each event of an object from all pages, newest page first, calling `between` after each page.
async fn whole_story(admin: &Admin<'_>, id: &str, between: impl AsyncFn()) -> Value {
    let (mut events, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = admin.get(&format!("/api/trace?id={id}&limit=32{cursor}")).await["objects"][0].take();
        events.splice(..0, page["events"].as_array().unwrap().iter().cloned());
        let Some(next) = page["next"].as_str() else { return events.into() };
        cursor = format!("&cursor={next}");
        between().await;
    }
}

async fn a_long_story_is_paged_with_no_event_or_outcome_lost(store: Store) {
    let app = waiting(store).start().await;
    let (admin, events) = (app.admin(0).await, facts("ch_1", 150));
    let ids: Vec<_> = events.iter().map(id_of).collect();
    app.send_all(&events).await;
    let story = whole_story(&admin, "ch_1", async || {}).await;
    assert_eq!(
        (column(&story, "/id"), column(&story, "/state")),
        (ids.clone(), vec!["pending".to_owned(); 150])
    );

    let deliver = async || {
        admin.post("/api/flush", json!({})).await;
        admin.wait_for("/api/status", "/delivered", 150).await;
    };
    let story = whole_story(&admin, "ch_1", deliver).await;
    assert_eq!(column(&story, "/id"), ids);
    assert_eq!(column(&story, "/outcomes/0/attempts/0/result")[..118], ["delivered"; 118]);

    let around = admin.get(&format!("/api/trace?id={}&limit=5", ids[70])).await["objects"][0].take();
    assert_eq!(column(&around["events"], "/id"), ids[68..73]);
    assert_eq!(column(&around["events"], "/state"), ["delivered"; 5]);
}

async fn what_is_pending_or_dead_outlasts_history(store: Store) {
    let app = waiting(store).config("retention = '1s'\ndestinations.app.retries = []").start().await;
    let (admin, events) = (app.admin(0).await, facts("ch_1", 100));
    let dead = Event::version("a", 2);
    app.send_all([&Event::version("a", 1), &dead]).await;
    app.receiver.answer_next([Answer::status(500).body("out of order")]);
    admin.run(&["flush"]);
    admin.wait_for("/api/status", "/dead", 1).await;
    app.send_all(&events).await;
    app.send(&Event::version("b", 1)).await;
    admin.wait_for("/api/status", "/history_bytes", 0).await;

    let story = whole_story(&admin, "ch_1", async || {}).await;
    assert_eq!(column(&story, "/id"), events.iter().map(id_of).collect::<Vec<_>>());
    assert_eq!(column(&story, "/state"), ["pending"; 100]);
    for id in ["a", &id_of(&dead)] {
        let expected = ["left history", &id_of(&dead), r#""version":2"#, "app: dead", "500 out of order"];
        assert_mentions(&admin.run(&["trace", id]), &expected);
    }
    admin.run(&["replay", "a"]);
    assert_eq!(app.receiver.wait_for(2).await[1].version(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_names_the_event_that_carried_it() {
    let app = waiting(Store::Sqlite).config("sources.generic.collapse = 'batch'").start().await;
    let (admin, events) = (app.admin(0).await, [1, 2].map(|version| Event::version("a", version)));
    app.send_all(&events).await;
    admin.run(&["flush"]);
    let trace = admin.wait_for("/api/trace?id=a", "/objects/0/events/0/state", "delivered").await;
    assert_eq!(column(&trace["objects"][0]["events"], "/outcomes/0/by/id"), [&id_of(&events[1]), "-"]);
    let sent = trace.pointer("/objects/0/events/1/outcomes/0/attempts/0/sent/text").unwrap();
    assert_eq!(sent.as_str().unwrap().as_bytes(), app.receiver.received()[0].body);
}

#[tokio::test(flavor = "multi_thread")]
async fn escapes_show_as_text_and_long_numbers_keep_their_digits() {
    let app = super::failing(Store::Sqlite).start().await;
    app.receiver.answer_with(|_| Answer::status(500).body("\u{1b}[2Jreply\u{9b}31m\rforged"));
    let admin = app.admin(0).await;
    let body = "{\"id\":\"evt\\u001b[1m\",\"type\":\"x\\u001b]0;title\\u0007.updated\",\"note\":\"\u{9b}2J\u{202e}\",\
                \"data\":{\"object\":{\"id\":9007199254740993,\"total\":123456789012345678901234567890}}}";
    let binary = Event::raw("generic", [&b"\x1b[2J\xff"[..], &[b'x'; 100_000]].concat());
    app.send_all([&Event::raw("generic", body), &binary]).await;
    admin.wait_for("/api/status", "/dead", 2).await;
    admin.run(&["pause", "app"]);
    let reference = admin.get("/api/events").await["events"][0]["ref"].as_str().unwrap().to_owned();
    let id = "9007199254740993";
    let commands: [&[&str]; 6] =
        [&["trace", id], &["trace", &reference], &["events"], &["dead"], &["replay", id], &["status"]];
    for args in commands {
        for text in [admin.run(args), admin.run(&[args, &["--json"]].concat())] {
            assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{args:?}: {text:?}");
            assert!(text.contains("\\u{1b}") || text.contains("\\u001b"), "{args:?}: {text}");
        }
    }
    assert_mentions(&admin.run(&["trace", id]), &["123456789012345678901234567890", "\\u{202e}"]);
    assert_eq!(admin.run_json(&["trace", id])["objects"][0]["events"][0]["payload"]["text"], body);
    assert_eq!(admin.try_run(&["trace", "9007199254740992"]).code, 1);

    let shown = admin.run_json(&["trace", &reference])["objects"][0]["events"][0]["payload"].take();
    assert_eq!((&shown["truncated"], shown["text"].as_str().unwrap().len()), (&json!(true), 64 << 10));
    assert_eq!(admin.command(&["trace", "--raw", &reference]).output().unwrap().stdout, binary.body);
}
