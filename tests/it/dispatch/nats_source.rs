//! A source that is fed from JetStream.

use std::collections::BTreeSet;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, Info, PullConsumer, pull};
use futures_util::StreamExt;
use serde_json::json;

use super::{QUIET, envelope, fed_by, with_tenants};
use crate::support::nats::{Nats, PASSWORD};
use crate::support::nats_operator::Operator;
use crate::support::{Event, Received, Setup, Store, TestApp, assert_mentions, on_both_stores, versions};

on_both_stores!(
    a_crash_in_mid_stream_loses_no_message,
    a_malformed_message_is_kept_delivered_and_acknowledged_once,
);

const STREAM: &str = "EVENTS";
const CONSUMER: &str = "trailhook-bus";

async fn bus(store: Store) -> (Nats, Setup) {
    let nats = Nats::with_streams(&[(STREAM, "events.>")]).await;
    let setup = fed_by(with_tenants(store), &nats.url());
    (nats, setup)
}

async fn publish(nats: &Nats, object: &str) {
    nats.publish("events.items", &[], envelope("acme", "item.updated", object).to_string()).await;
}

/// Makes the source's consumer before Trailhook does.
async fn add_consumer(nats: &Nats, config: pull::Config) -> PullConsumer {
    let config =
        pull::Config { durable_name: Some(CONSUMER.into()), filter_subject: "events.>".into(), ..config };
    nats.jetstream().await.create_consumer_on_stream(config, STREAM).await.unwrap()
}

fn redelivering() -> pull::Config {
    pull::Config { ack_wait: Duration::from_secs(2), ..Default::default() }
}

async fn wait_for_acks(nats: &Nats, count: u64) -> Info {
    let is_done = |info: &Info| {
        info.delivered.stream_sequence >= count && info.num_ack_pending == 0 && info.num_pending == 0
    };
    nats.wait_for_consumer(STREAM, CONSUMER, is_done).await
}

async fn a_crash_in_mid_stream_loses_no_message(store: Store) {
    const COUNT: usize = 1_500;
    let (nats, setup) = bus(store).await;
    add_consumer(&nats, pull::Config { max_batch: 50, ..redelivering() }).await;
    let jetstream = nats.jetstream().await;
    let mut stored = Vec::new();
    for index in 0..COUNT {
        stored.push(
            jetstream.publish("events.items", json!({"index": index}).to_string().into()).await.unwrap(),
        );
    }
    for ack in stored {
        ack.await.unwrap();
    }
    let mut app = setup.config("lease = '2s'").start().await;
    app.receiver.wait_for(1).await;
    app.revive(0).await;
    wait_for_acks(&nats, COUNT as u64).await;
    super::wait_for_count(&app.admin(0).await, "app", "pending", 0).await;
    let received = app.receiver.received();
    let distinct = |part: fn(&Received) -> String| received.iter().map(part).collect::<BTreeSet<_>>().len();
    assert_eq!(distinct(|each| each.json()["index"].to_string()), COUNT);
    assert_eq!(distinct(|each| each.header("trailhook-delivery-id").to_owned()), COUNT);
}

async fn a_malformed_message_is_kept_delivered_and_acknowledged_once(store: Store) {
    let (nats, setup) = bus(store).await;
    let app = setup.start().await;
    let nested = "[".repeat(100_000);
    let bodies: [&[u8]; 5] = [b"", b"\xff\x00", b"{\"id\": \"evt_1\", \"type\":", b"null", nested.as_bytes()];
    for body in bodies {
        nats.publish("events.junk", &[("Odd-Header", "é")], body).await;
    }
    assert_eq!(wait_for_acks(&nats, 5).await.delivered.consumer_sequence, 5);
    let received = app.exactly(5).await;
    assert!(bodies.iter().all(|body| received.iter().any(|each| each.body == body)));
}

#[tokio::test]
async fn a_message_is_not_acknowledged_while_the_store_is_down() {
    let (nats, setup) = bus(Store::Redis).await;
    add_consumer(&nats, pull::Config { max_deliver: 1, ..Default::default() }).await;
    let mut app = setup.start().await;
    app.node(0).wait_for_log("taking events from NATS").await;
    app.redis.as_mut().unwrap().kill();
    publish(&nats, "a").await;
    nats.wait_for_consumer(STREAM, CONSUMER, |info| info.num_ack_pending == 1).await;
    tokio::time::sleep(3 * QUIET).await;
    assert_eq!(nats.consumer(STREAM, CONSUMER).await.unwrap().ack_floor.stream_sequence, 0);
    app.redis.as_mut().unwrap().restart();
    app.exactly(1).await;
    wait_for_acks(&nats, 1).await;
}

#[tokio::test]
async fn a_message_that_comes_again_after_a_newer_one_rolls_nothing_back() {
    let (nats, setup) = bus(Store::Sqlite).await;
    let version =
        |version: u64| json!({"type": "item.updated", "data": {"object": {"id": "a", "version": version}}});
    nats.publish("events.items", &[], version(1).to_string()).await;
    let consumer =
        add_consumer(&nats, pull::Config { ack_wait: Duration::from_secs(600), ..Default::default() }).await;
    let held = consumer.batch().max_messages(1).messages().await.unwrap().next().await.unwrap().unwrap();
    nats.publish("events.items", &[], version(2).to_string()).await;
    let app = setup.start().await;
    app.receiver.wait_for(1).await;
    held.ack_with(async_nats::jetstream::AckKind::Nak(None)).await.unwrap();
    wait_for_acks(&nats, 2).await;
    assert_eq!(versions(&app.exactly(1).await), [2]);
}

#[tokio::test]
async fn a_bare_resources_id_is_not_taken_for_an_event_id() {
    let (nats, setup) = bus(Store::Sqlite).await;
    let app = setup.config("sources.bus.type = '{header:Nats-Subject}'").start().await;
    for status in ["sent", "delivered"] {
        nats.publish("events.sms", &[], json!({"id": 7, "status": status}).to_string()).await;
    }
    assert!(app.exactly(2).await.iter().all(|each| each.header("trailhook-event") == "events.sms"));
}

#[tokio::test]
async fn it_waits_for_its_server_and_stream_and_reconnects_by_itself() {
    let mut nats = Nats::with_streams(&[]).await;
    nats.kill();
    let mut app = fed_by(with_tenants(Store::Sqlite), &nats.url()).start().await;
    app.send(&Event::version("by HTTP", 1)).await;
    app.receiver.wait_for(1).await;
    nats.start();
    app.node(0).wait_for_log("no stream holds the subject `events.>`").await;
    nats.add_stream(STREAM, "events.>").await;
    publish(&nats, "first").await;
    app.receiver.wait_for(2).await;

    nats.kill();
    nats.start();
    publish(&nats, "after a restart").await;
    app.receiver.wait_for(3).await;
    nats.jetstream().await.delete_consumer_from_stream(CONSUMER, STREAM).await.unwrap();
    publish(&nats, "with a new consumer").await;
    app.exactly(4).await;

    nats.kill();
    app.nodes[0].stop().await;
    assert!(!app.node(0).log().contains(&PASSWORD[..6]));
}

#[tokio::test]
async fn a_consumer_that_could_lose_messages_is_left_alone() {
    let (nats, setup) = bus(Store::Sqlite).await;
    add_consumer(&nats, pull::Config { ack_policy: AckPolicy::All, ..Default::default() }).await;
    publish(&nats, "a").await;
    let app = setup.start().await;
    assert_mentions(&app.node(0).wait_for_log("cannot take events").await, &[CONSUMER, "explicit"]);
    assert_eq!(nats.consumer(STREAM, CONSUMER).await.unwrap().delivered.stream_sequence, 0);
}

#[tokio::test]
async fn a_source_without_a_secret_takes_nothing_by_http() {
    let nats = Nats::with_streams(&[(STREAM, "events.>")]).await;
    let settings = format!(
        "nats.url = '{}'\nsources.bus.nats.subject = 'events.>'\ndestinations.app.secret = 'its own'",
        nats.url()
    );
    let mut app = TestApp::on(Store::Sqlite).config(&settings).start().await;
    let unsigned = Event::version("a", 1).to("bus").signed_with("");
    assert_eq!(app.node(0).try_send(&unsigned).await.unwrap().status, 401);
    nats.publish("events.any", &[], "{}").await;
    app.exactly(1).await;
    app.edit_config("sources.bus.nats.subject = 'events.other'");
    assert_mentions(&app.node(0).reload().await, &["nats", "restart"]);
}

#[tokio::test]
async fn ca_file_lets_it_reach_a_server_with_a_private_certificate() {
    let (mut nats, setup) = bus(Store::Sqlite).await;
    publish(&nats, "a").await;
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let setup =
        setup.file("ca.pem", &identity.cert.pem()).file("key.pem", &identity.signing_key.serialize_pem());
    nats.kill();
    nats.arguments = vec![
        "--tlscert".into(),
        setup.path("ca.pem").into(),
        "--tlskey".into(),
        setup.path("key.pem").into(),
    ];
    nats.start();
    let mut app = setup.start().await;
    assert_mentions(&app.node(0).wait_for_log("cannot take events").await, &["certificate"]);
    app.exactly(0).await;
    app.edit_config("nats.ca_file = 'ca.pem'");
    app.restart().await;
    app.exactly(1).await;
}

#[tokio::test]
async fn credentials_file_signs_in_to_a_server_with_an_operator() {
    let operator = Operator::new();
    let nats = Nats::under(Some(&operator), &[(STREAM, "events.>")]).await;
    publish(&nats, "a").await;
    let setup = fed_by(with_tenants(Store::Sqlite), &nats.url())
        .file("stranger.creds", &Operator::new().credentials)
        .file("user.creds", &operator.credentials)
        .file("windows.creds", &format!("\u{feff}{}", operator.credentials.replace('\n', "\r\n")));
    let mut app = setup.config("nats.credentials_file = 'stranger.creds'").start().await;
    assert_mentions(&app.node(0).wait_for_log("cannot take events").await, &["authorization"]);
    app.exactly(0).await;
    for (delivered, file) in [(1, "user.creds"), (2, "windows.creds")] {
        app.edit_config(&format!("nats.credentials_file = '{file}'"));
        app.restart().await;
        if delivered > 1 {
            publish(&nats, "b").await;
        }
        app.exactly(delivered).await;
    }
}
