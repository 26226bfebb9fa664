//! `recover`: events that never arrived.

use serde_json::{Value, json};

use super::mock::{Api, reply};
use super::{rfc3339, stripe_body, stripe_event, subscription};
use crate::support::{Answer, Store, TestApp, assert_mentions, on_both_stores, refusal, unix_time};

/// Payments of one invoice, each a second after the last, ending a minute ago.
fn payments(count: u64) -> Vec<Value> {
    let first = unix_time() - 60 - count;
    let invoice = |number| json!({"id": "in_1", "object": "invoice", "version": number});
    (0..count)
        .map(|number| {
            stripe_body(&format!("evt_{number}"), "invoice.payment_failed", first + number, &invoice(number))
        })
        .collect()
}

async fn stripes_missed_events_are_delivered_once_and_in_order(store: Store) {
    let (api, mut events) = (Api::stripe(Vec::new()), payments(120));
    let arrived = stripe_event(&events[0]);
    events.insert(0, stripe_body("evt_old", "invoice.paid", unix_time() - 7_200, &subscription(1)));
    events.push(stripe_body("evt_other", "customer.subscription.created", unix_time() - 5, &subscription(2)));
    let endpoint = |path: &str, types: Value| json!({"id": path, "url": format!("https://example.com{path}"), "enabled_events": types});
    let endpoints = vec![
        endpoint("/hooks/stripe", json!(["invoice.payment_failed", "invoice.paid"])),
        endpoint("/other", json!(["*"])),
    ];
    api.state().records.extend([("events", events), ("webhook_endpoints", endpoints)]);
    let app = TestApp::on(store).prompt().config(&api.config("stripe")).start().await;
    app.send(&arrived).await;
    let admin = app.admin(0).await;

    api.once_at("starting_after", Answer::status(403));
    assert_mentions(
        &refusal(&mut admin.command(&["recover", "--since", "1h"])),
        &["403", "0 events were recovered"],
    );
    let counts =
        |result: Value| ["listed", "recovered", "duplicate"].map(|name| result[name].as_u64().unwrap());
    assert_eq!(counts(admin.run_json(&["recover", "--since", "1h"])), [120, 119, 1]);
    assert_eq!(counts(admin.run_json(&["recover", "stripe", "--since", "1h"])), [120, 0, 120]);
    let received = app.exactly(120).await;
    assert!(received.iter().map(|delivery| delivery.version()).eq(0..120));
    assert_eq!(
        [received[0].header("trailhook-origin"), received[1].header("trailhook-origin")],
        ["", "recovery"]
    );
}

on_both_stores!(stripes_missed_events_are_delivered_once_and_in_order);

#[tokio::test(flavor = "multi_thread")]
async fn a_connected_accounts_undelivered_events_keep_their_account() {
    let (api, mut events) = (Api::stripe(Vec::new()), payments(3));
    events[1]["pending_webhooks"] = 1.into();
    api.state().records.insert("events", events);
    let app = TestApp::on(Store::Sqlite).prompt().config(&api.config("stripe")).start().await;
    let args = ["recover", "--since", "1h", "--account", "acct_7", "--undelivered", "--types", "invoice.*"];
    assert_mentions(&app.admin(0).await.run(&args), &["1 listed, 1 recovered"]);
    assert_eq!(api.server.received()[0].header("stripe-account"), "acct_7");
    let delivered = app.exactly(1).await[0].json();
    assert_eq!([&delivered["id"], &delivered["account"]], ["evt_1", "acct_7"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn thin_events_are_recovered_from_their_own_list() {
    let api = Api::stripe(Vec::new());
    api.interpose(|asked, _| {
        let (id, next) = if asked.param("page").is_none() { ("evt_2", Some("/v2/core/events?page=2")) } else { ("evt_1", None) };
        let event = json!({"id": id, "object": "v2.core.event", "type": "v2.core.account.created", "related_object": {"id": id, "type": "v2.core.account"}});
        (asked.url.path() == "/v2/core/events").then(|| reply(200, &json!({"data": [event], "next_page_url": next})))
    });
    let app = TestApp::on(Store::Sqlite).prompt().config(&api.config("stripe")).start().await;
    assert_mentions(
        &app.admin(0).await.run(&["recover", "--since", "1h", "--thin"]),
        &["every type was taken", "2 recovered"],
    );
    app.exactly(2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn github_is_asked_to_send_again_only_what_never_got_through() {
    let api = Api::github(Vec::new());
    let now = unix_time() as usize;
    let tried = |id: usize, guid: &str, status: u16, ago: usize| json!({"id": id, "guid": guid, "status_code": status, "delivered_at": rfc3339(now - ago)});
    let mut tries =
        vec![tried(1, "too-old", 502, 7_200), tried(2, "down", 0, 900), tried(3, "mended", 503, 800)];
    tries.extend((100..220).map(|id| tried(id, &format!("fine-{id}"), 200, 700)));
    tries.extend([tried(4, "twice", 503, 600), tried(5, "mended", 200, 500), tried(6, "twice", 503, 400)]);
    api.state().records.insert("deliveries", tries);
    let app = TestApp::on(Store::Sqlite)
        .config(&(api.config("github") + "api_hook = 'repos/acme/shop/hooks/9'"))
        .start()
        .await;
    assert_mentions(
        &app.admin(0).await.run(&["recover", "--since", "1h"]),
        &["123 listed, 2 recovered, 121 had arrived"],
    );
    assert_eq!(
        api.paths()[2..],
        [2, 4].map(|id| format!("/repos/acme/shop/hooks/9/deliveries/{id}/attempts"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recovery_that_could_deliver_twice_or_find_nothing_is_refused() {
    let api = Api::stripe(Vec::new());
    let app =
        TestApp::on(Store::Sqlite).config(&api.config("stripe")).config(&api.config("github")).start().await;
    let admin = app.admin(0).await;
    for (args, cause) in [
        (["stripe", "--since", "8d"], "could be delivered twice"),
        (["github", "--since", "4d"], "GitHub keeps events for only 3days"),
        (["github", "--since", "1h"], "`api_hook`"),
        (["shopify", "--since", "1h"], "reconcile with --repair"),
        (["--json", "--since", "1h"], "name the source"),
    ] {
        assert_mentions(&refusal(admin.command(&["recover"]).args(args)), &[cause]);
    }
    assert!(api.paths().is_empty());
}
