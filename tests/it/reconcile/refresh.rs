//! Fetching a Stripe object under its lock, just before its delivery.

use serde_json::{Value, json};

use super::mock::{Api, reply};
use super::{FIRST_CREATED, stripe_body, stripe_event, subscription};
use crate::support::{Answer, Event, Receiver, Store, TestApp, on_both_stores};

/// All of these share one second.
fn change(from: &str, to: &str) -> Event {
    let mut body = stripe_body(
        &format!("evt_{from}_{to}"),
        "customer.subscription.updated",
        FIRST_CREATED as u64,
        &subscription(0),
    );
    body["data"]["object"]["status"] = to.into();
    body["data"]["previous_attributes"] = json!({"status": from});
    (body["account"], body["api_version"]) = ("acct_7".into(), "2020-03-02".into());
    stripe_event(&body)
}

/// Sends a burst that stays one burst however slow the machine is.
async fn burst(app: &TestApp, events: &[Event]) {
    let admin = app.admin(0).await;
    admin.run(&["pause", "app"]);
    app.send_all(events).await;
    admin.run(&["resume", "app"]);
}

async fn start(store: Store, api: &Api, refresh: &str) -> TestApp {
    let setup = TestApp::on(store).prompt().config(&(api.config("stripe") + refresh));
    setup.config("destinations.app.retries = ['10ms', '10ms', '10ms', '10ms']").start().await
}

async fn a_tie_that_no_rule_decides_is_settled_by_fetching(store: Store) {
    let api = Api::stripe(vec![subscription(0)]);
    let app = start(store, &api, "").await;
    burst(&app, &[change("past_due", "active"), change("active", "past_due")]).await;
    assert_eq!(app.exactly(1).await[0].json()["data"]["object"], subscription(0));
    let [fetch] = <[_; 1]>::try_from(api.server.received()).unwrap();
    assert_eq!(
        [&fetch.path, fetch.header("stripe-account"), fetch.header("stripe-version")],
        ["/v1/subscriptions/sub_000", "acct_7", "2020-03-02"]
    );
}

on_both_stores!(a_tie_that_no_rule_decides_is_settled_by_fetching);

#[tokio::test(flavor = "multi_thread")]
async fn a_tie_that_the_chain_decides_fetches_nothing() {
    let api = Api::stripe(vec![subscription(0)]);
    let app = start(Store::Sqlite, &api, "").await;
    burst(&app, &[change("active", "past_due"), change("trialing", "active")]).await;
    assert_eq!(app.exactly(1).await[0].field("status"), "past_due");
    assert!(api.paths().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tie_is_still_delivered_when_stripe_will_not_settle_it() {
    for (answer, attempt) in
        [(Answer::status(403), "1"), (Answer::status(429).header("retry-after", "600"), "3")]
    {
        let api = Api::stripe(Vec::new());
        api.interpose(move |_, _| Some(answer.clone()));
        let app = start(Store::Sqlite, &api, "").await;
        burst(&app, &[change("past_due", "active"), change("active", "past_due")]).await;
        let delivery = app.exactly(1).await.remove(0);
        assert_eq!(
            (delivery.field("status"), delivery.header("trailhook-attempt")),
            (json!("past_due"), attempt)
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn always_refreshes_every_snapshot_and_leaves_facts_and_deleted_objects_as_they_came() {
    let api = Api::stripe(vec![subscription(0)]);
    let mut refusal = Some(Answer::status(403));
    api.interpose(move |_, _| refusal.take());
    let app = start(Store::Sqlite, &api, "refresh = 'always'").await;
    app.send(&change("trialing", "old")).await;
    let snapshot = app.receiver.wait_for(1).await.remove(0);
    assert_eq!((snapshot.field("status"), snapshot.header("trailhook-attempt")), (json!("active"), "2"));
    assert_eq!(snapshot.json()["data"]["previous_attributes"], json!({"status": "trialing"}));

    let old = json!({"id": "sub_000", "object": "subscription", "status": "old"});
    let fact = stripe_event(&stripe_body("evt_fact", "customer.subscription.paused", 1_800_000, &old));
    let gone =
        stripe_event(&stripe_body("evt_gone", "customer.subscription.updated", 1_800_000, &subscription(9)));
    for (count, event) in [(2, fact), (3, gone)] {
        app.send(&event).await;
        assert_eq!(app.receiver.wait_for(count).await[count - 1].body, event.body);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thin_event_is_resolved_at_the_configured_host_whatever_it_names() {
    let (api, elsewhere) = (Api::stripe(Vec::new()), Receiver::start());
    let meter = json!({"id": "mtr_1", "object": "billing.meter", "status": "active"});
    let answer = reply(200, &meter);
    api.interpose(move |asked, _| (asked.url.path() == "/v1/billing/meters/mtr_1").then(|| answer.clone()));
    let app = start(Store::Sqlite, &api, "refresh = 'always'").await;
    for (count, host) in [(1, String::new()), (2, elsewhere.url())] {
        let related =
            json!({"id": "mtr_1", "type": "billing.meter", "url": format!("{host}/v1/billing/meters/mtr_1")});
        let mut thin: Value = json!({
            "id": format!("evt_{count}"), "object": "v2.core.event", "type": "v1.billing.meter.error_report_triggered",
            "context": "acct_7", "related_object": related,
        });
        app.send(&stripe_event(&thin)).await;
        thin["data"] = json!({"object": meter});
        assert_eq!(app.receiver.wait_for(count).await[count - 1].json(), thin);
    }
    assert_eq!(api.server.received()[0].header("stripe-context"), "acct_7");
    assert!(elsewhere.received().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tie_that_was_settled_by_fetching_is_not_undone_by_running_again() {
    let api = Api::stripe(vec![subscription(0)]);
    let app = start(Store::Sqlite, &api, "").await;
    burst(&app, &[change("past_due", "active"), change("active", "past_due")]).await;
    app.exactly(1).await;
    let mut created =
        stripe_body("evt_first", "customer.subscription.created", 1_600_000_000, &subscription(0));
    created["account"] = "acct_7".into();
    app.send(&stripe_event(&created)).await;
    assert_eq!(app.exactly(3).await[2].field("status"), "active");
    app.admin(0).await.run(&["replay", "evt_active_past_due"]);
    assert_eq!(app.exactly(4).await[3].field("status"), "active");
}
