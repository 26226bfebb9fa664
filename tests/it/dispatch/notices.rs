//! Retries up to a dead letter, its notice, and the two messages' JSON Schemas.

use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};

use super::{QUIET, envelope, event, fed_by, fields, platform, register, wait_for_count, with_tenants};
use crate::support::nats::Nats;
use crate::support::{Answer, Event, PATIENCE, Setup, Store, on_both_stores};

on_both_stores!(
    five_failures_make_one_dead_letter_and_one_notice,
    a_notice_outlasts_a_crash_while_nats_is_down
);

const SUBJECT: &str = "webhook.dispatch.deadletter";
const EVENT: &str = include_str!("../../../schemas/event.schema.json");
const DEAD_LETTER: &str = include_str!("../../../schemas/dead-letter.schema.json");

fn validate(schema: &str, message: &Value) -> Result<(), String> {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    compiler.add_resource("urn:schema", serde_json::from_str(schema).unwrap()).unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    schemas.validate(message, index).map_err(|error| format!("{error:#}"))
}

fn examples(schema: &str) -> Vec<Value> {
    serde_json::from_value(serde_json::from_str::<Value>(schema).unwrap()["examples"].take()).unwrap()
}

fn notifying(setup: Setup, nats: &Nats) -> Setup {
    fed_by(setup, &nats.url()).config(&format!("nats.dead_letter_subject = '{SUBJECT}'"))
}

/// All that the stream `DEAD` holds, each checked against the schema.
async fn stored_notices(nats: &Nats) -> Vec<Value> {
    let stream = nats.jetstream().await.get_stream("DEAD").await.unwrap();
    let mut notices = Vec::new();
    for sequence in 1..=stream.cached_info().state.last_sequence {
        notices
            .push(serde_json::from_slice(&stream.get_raw_message(sequence).await.unwrap().payload).unwrap());
    }
    notices.iter().for_each(|notice| validate(DEAD_LETTER, notice).unwrap());
    notices
}

async fn five_failures_make_one_dead_letter_and_one_notice(store: Store) {
    let nats = Nats::with_streams(&[("EVENTS", "events.>"), ("DEAD", SUBJECT)]).await;
    let settings = "endpoints = { retries = ['100ms', '200ms', '400ms', '800ms'], timeout = '3s' }";
    let app = notifying(platform(store), &nats).nodes(2).config(settings).start().await;
    let admin = app.admin(0).await;
    let path = register(&admin, "acme", fields(&app, "/in")).await;
    let redirect = Answer::status(302).header("location", &format!("https://{}/moved", app.receiver.address));
    let last = Answer::status(500).body("out of order");
    app.receiver.answer_next([redirect, Answer::status(404), Answer::never(), Answer::status(429), last]);
    let sent = envelope("acme", "invoice.paid", "in_1");
    nats.publish("events.billing", &[], sent.to_string()).await;

    wait_for_count(&admin, "@notices", "delivered", 1).await;
    let received = app.exactly(5).await;
    let id = received[0].header("webhook-id");
    assert!(received.iter().all(|each| each.path == "/in" && each.header("webhook-id") == id));
    for (pair, millis) in received.windows(2).zip([100, 200, 400, 800]) {
        assert!(pair[1].arrived - pair[0].arrived >= Duration::from_millis(millis));
    }
    assert_eq!(wait_for_count(&admin, "@endpoints", "dead", 1).await["pending"], 0);

    let notices = stored_notices(&nats).await;
    let expected = json!({
        "id": notices[0]["id"], "died_at": notices[0]["died_at"], "type": "trailhook.dead_letter",
        "source": "bus", "account": "acme", "destination": "@endpoints", "endpoint_id": path.rsplit('/').next(),
        "delivery_id": id, "event_id": sent["id"], "event_type": "invoice.paid",
        "object": {"kind": "invoice", "id": "in_1"}, "attempts": 5, "last_status": 500, "last_error": "out of order",
    });
    assert_eq!(notices, [expected]);
}

async fn a_notice_outlasts_a_crash_while_nats_is_down(store: Store) {
    let mut nats = Nats::with_streams(&[("EVENTS", "events.>"), ("DEAD", SUBJECT)]).await;
    let settings = "lease = '1s'\ndestinations.app.retries = []";
    let mut app = notifying(with_tenants(store), &nats).config(settings).start().await;
    nats.kill();
    app.receiver.answer_next([Answer::hang_up()]);
    app.send(&Event::raw("generic", "not JSON")).await;
    wait_for_count(&app.admin(0).await, "app", "dead", 1).await;
    app.revive(0).await;
    nats.start();
    wait_for_count(&app.admin(0).await, "@notices", "delivered", 1).await;
    let notices = stored_notices(&nats).await;
    assert_eq!(
        (notices.len(), &notices[0]["destination"], &notices[0]["object"]),
        (1, &json!("app"), &Value::Null)
    );
}

#[tokio::test]
async fn by_default_attempts_follow_after_30_s_5_min_30_min_and_2_h() {
    let app = platform(Store::Sqlite).start().await;
    let admin = app.admin(0).await;
    let attempts = format!("{}/attempts", register(&admin, "acme", fields(&app, "/in")).await);
    app.receiver.answer_with(|_| Answer::status(503));
    app.send(&event("acme", "a")).await;
    for (number, seconds) in (1..).zip([30.0, 300.0, 1_800.0, 7_200.0]) {
        let tried = admin.wait_for(&attempts, "/attempts/0/attempt", number).await["attempts"][0].take();
        let time = |name: &str| tried[name].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        let wait = time("retry_at").duration_since(time("started")).as_secs_f64();
        let wait = wait - tried["took_ms"].as_f64().unwrap() / 1e3;
        assert!((seconds - 0.1..seconds * 1.1 + 15.0).contains(&wait), "{tried}");
        admin.run(&["flush"]);
    }
    admin.wait_for(&attempts, "/attempts/0/result", "dead").await;
    app.exactly(5).await;
}

#[tokio::test]
async fn without_a_stream_a_subscriber_gets_the_notice_once() {
    let nats = Nats::with_streams(&[("EVENTS", "events.>")]).await;
    let client = nats.client().await;
    let mut notices = client.subscribe(SUBJECT).await.unwrap();
    client.flush().await.unwrap();
    let app =
        notifying(with_tenants(Store::Sqlite), &nats).config("destinations.app.retries = []").start().await;
    app.receiver.answer_next([Answer::status(400).body("é".repeat(2_000))]);
    app.send(&event("acme", "a")).await;
    let notice = tokio::time::timeout(PATIENCE, notices.next()).await.unwrap().unwrap();
    validate(DEAD_LETTER, &serde_json::from_slice(&notice.payload).unwrap()).unwrap();
    wait_for_count(&app.admin(0).await, "@notices", "delivered", 1).await;
    assert!(tokio::time::timeout(QUIET, notices.next()).await.is_err());
}

#[tokio::test]
async fn a_notice_that_dies_makes_no_other() {
    let nats = Nats::with_streams(&[("EVENTS", "events.>")]).await;
    let too_small = async_nats::jetstream::stream::Config {
        name: "DEAD".into(),
        subjects: vec![SUBJECT.into()],
        max_message_size: 8,
        ..Default::default()
    };
    nats.jetstream().await.create_stream(too_small).await.unwrap();
    let app =
        notifying(with_tenants(Store::Sqlite), &nats).config("destinations.app.retries = []").start().await;
    let admin = app.admin(0).await;
    app.receiver.answer_next([Answer::status(400)]);
    app.send(&event("acme", "a")).await;
    for failures in 1..=13 {
        wait_for_count(&admin, "@notices", "failed", failures).await;
        admin.run(&["flush"]);
    }
    assert_eq!(wait_for_count(&admin, "@notices", "dead", 1).await["pending"], 0);
}

#[tokio::test]
async fn the_event_schemas_examples_are_read_as_it_describes() {
    let nats = Nats::with_streams(&[("EVENTS", "events.>")]).await;
    let app = fed_by(platform(Store::Sqlite), &nats.url()).start().await;
    register(&app.admin(0).await, "acme", fields(&app, "/in")).await;
    let events = examples(EVENT);
    for (index, example) in events.iter().enumerate() {
        validate(EVENT, example).unwrap();
        for _ in 0..2 {
            nats.publish("events.any", &[], example.to_string()).await;
        }
        let received = app.exactly(index + 1).await.pop().unwrap();
        assert_eq!(
            (&received.json(), received.header("trailhook-event")),
            (example, example["type"].as_str().unwrap())
        );
        assert_eq!(received.header("trailhook-key").is_empty(), example["data"]["object"].is_null());
    }
    validate(EVENT, &envelope("acme", "item.updated", "a")).unwrap();
    assert!(validate(EVENT, &json!({"type": "invoice.paid", "data": {}})).is_err());
    examples(DEAD_LETTER).iter().for_each(|example| validate(DEAD_LETTER, example).unwrap());
}
