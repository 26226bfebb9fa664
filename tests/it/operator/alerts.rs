//! Notices to `[alerts] url`.

use std::time::Duration;

use serde_json::json;

use super::failing;
use crate::support::{
    Answer, Event, Received, Receiver, Setup, Store, TestApp, assert_mentions, hmac_sha256,
};
use crate::support::{on_both_stores, refusal};

/// Several of the watcher's rounds.
const QUIET: Duration = Duration::from_millis(2_500);

on_both_stores!(
    dead_letters_are_told_once_signed_and_no_more_often_than_allowed,
    no_death_goes_untold_through_crashes_and_a_failing_receiver,
    a_failing_alert_causes_no_other,
    a_backlog_and_bad_signatures_are_told,
);

fn alerting(setup: Setup, settings: &str) -> (Setup, Receiver) {
    let pager = Receiver::start();
    (setup.config(&format!("[alerts]\nurl = '{}'\nsecret = 'pager-secret'\n{settings}", pager.url())), pager)
}

async fn dead_letters_are_told_once_signed_and_no_more_often_than_allowed(store: Store) {
    let (setup, pager) = alerting(failing(store).nodes(2), "");
    let app = setup.start().await;
    app.send(&Event::version("a", 1)).await;
    let notice = pager.wait_for(1).await.remove(0);
    assert_eq!(notice.header("x-signature"), const_hex::encode(hmac_sha256("pager-secret", &[&notice.body])));
    let body = notice.json();
    assert_eq!([&body["type"], &body["subject"]], ["trailhook.alert.dead_letters", "app"]);
    assert_eq!(
        (&body["details"], notice.header("content-type")),
        (&json!({"new": 1, "dead": 1}), "application/json")
    );
    app.node(1).send(&Event::version("b", 1)).await;
    app.admin(0).await.wait_for("/api/status", "/dead", 2).await;
    tokio::time::sleep(QUIET).await;
    assert_eq!(pager.received().len(), 1);
}

async fn no_death_goes_untold_through_crashes_and_a_failing_receiver(store: Store) {
    let (setup, pager) = alerting(
        failing(store).nodes(2).config("lease = '2s'"),
        "every = '1s'\nretries = ['1s', '1s', '1s']",
    );
    pager.answer_next([Answer::status(500)]);
    let mut app = setup.start().await;
    for round in 1..=3 {
        app.send(&Event::version(&format!("o{round}"), 1)).await;
        app.admin(0).await.wait_for("/api/status", "/destinations/1/dead", round).await;
        for node in 0..app.nodes.len() {
            app.revive(node).await;
        }
    }
    let told = |received: &[Received]| {
        let notices = received
            .iter()
            .skip(1)
            .map(|it| (it.json()["id"].to_string(), it.json()["details"]["new"].as_u64()));
        notices.collect::<std::collections::BTreeMap<_, _>>().into_values().flatten().sum::<u64>()
    };
    pager.wait_until(|received| told(received) >= 3).await;
    tokio::time::sleep(QUIET).await;
    assert_eq!(told(&pager.received()), 3);
}

async fn a_failing_alert_causes_no_other(store: Store) {
    let (setup, pager) = alerting(failing(store), "every = '10ms'\nretries = []");
    pager.answer_with(|_| Answer::status(500));
    let app = setup.start().await;
    app.send(&Event::version("a", 1)).await;
    let admin = app.admin(0).await;
    admin.wait_for("/api/status", "/dead", 2).await;
    tokio::time::sleep(QUIET).await;
    assert_eq!(pager.received().len(), 1);
    assert_mentions(&admin.run(&["dead", "--destination", "@alerts"]), &["trailhook.alert.dead_letters"]);
}

async fn a_backlog_and_bad_signatures_are_told(store: Store) {
    let (setup, pager) =
        alerting(TestApp::on(store).prompt().nodes(2), "backlog_age = '100ms'\nbad_signatures = 3");
    let app = setup.start().await;
    let forged = Event::version("a", 1).signed_with("a stale secret");
    for _ in 0..2 {
        assert_eq!(app.node(0).try_send(&forged).await.unwrap().status, 401);
    }
    app.admin(0).await.run(&["pause", "app"]);
    app.send(&Event::version("a", 1)).await;
    let backlog = pager.wait_for(1).await[0].json();
    assert_eq!(
        (&backlog["type"], &backlog["details"]["pending"]),
        (&json!("trailhook.alert.backlog"), &json!(1))
    );
    assert_mentions(backlog["text"].as_str().unwrap(), &["`app`", "paused"]);

    app.node(0).try_send(&forged).await;
    let refusals = pager.wait_for(2).await[1].json();
    assert_eq!([&refusals["type"], &refusals["subject"]], ["trailhook.alert.bad_signatures", "generic"]);
    assert_eq!(refusals["details"], json!({"count": 3, "reasons": {"wrong_secret": 3}}));
}

#[tokio::test(flavor = "multi_thread")]
async fn alerts_that_could_not_be_sent_or_signed_are_refused_at_start() {
    for (settings, cause) in [
        ("secret = 's'", "needs a `url`"),
        ("url = '{receiver}'", "needs a `secret`"),
        ("url = '{receiver}'\nsecret = 's'\nsignature = 'source'", "no source"),
        ("url = '{receiver}'\nsecret = 's'\nevry = '1m'", "Did you mean `every`"),
    ] {
        let setup = TestApp::on(Store::Sqlite).config(&format!("[alerts]\n{settings}"));
        setup.write_config();
        assert_mentions(&refusal(&mut setup.command(&["check"])), &["trailhook.toml:", cause]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_outage_is_told_though_its_probes_keep_every_delivery_young() {
    let down = Receiver::down();
    let setup = TestApp::on(Store::Sqlite)
        .prompt()
        .config(&format!("destinations.app = {{ url = '{}', retries = ['1h'] }}", down.url()));
    // Longer than the slowest probe.
    let (setup, pager) = alerting(setup, "backlog_age = '6s'");
    let app = setup.start().await;
    for index in 0..8 {
        app.send(&Event::version(&format!("o{index}"), 1)).await;
    }
    assert_eq!(pager.wait_for(1).await[0].json()["details"]["down"], true);
}
