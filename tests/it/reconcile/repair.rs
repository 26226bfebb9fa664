//! Jobs behind a live server: traces, what is set aside, and repairs.

use serde_json::{Value, json};

use super::listings::{issue, order};
use super::mock::Api;
use super::{lists, reconcile, reconcile_live, stripe_body, stripe_event, subscription};
use crate::dispatch::{fields, register, with_endpoints};
use crate::support::{
    Answer, Event, Postgres, Received, SECRET, Setup, Store, TestApp, assert_mentions, on_both_stores,
    refusal, stripe_signature, unix_time,
};

const UPDATED: &str = "customer.subscription.updated";

fn job(store: Store, api: &Api, source: &str, toml: &str) -> Setup {
    let job = format!("[reconcile.job]\nsource = '{source}'\nsettle = '0s'\n{toml}");
    TestApp::on(store).prompt().config(&api.config(source)).config(&job)
}

/// One subscription, which our file has with the wrong status.
fn one_wrong_subscription(api: &Api) -> Setup {
    let sides = "theirs.list = 'subscriptions'\nours.file = 'ours.csv'\nfields = ['status']";
    job(Store::Sqlite, api, "stripe", sides).file("ours.csv", "id,status\nsub_000,wrong\n")
}

fn update(id: &str, created: u64, status: &str) -> Event {
    let mut object = subscription(0);
    object["status"] = status.into();
    stripe_event(&stripe_body(id, UPDATED, created, &object))
}

async fn idle(app: &TestApp) {
    app.admin(0).await.wait_for("/api/status", "/pending", 0).await;
}

fn is_repair(delivery: &Received) -> bool {
    delivery.header("trailhook-origin") == "repair"
}

async fn rows_spoiled_behind_a_live_run_are_named_traced_and_repaired(store: Store) {
    let (api, postgres) = (Api::stripe((0..12).map(subscription).collect()), Postgres::start().await);
    postgres.session.sql("create table subs (id text primary key, status text)");
    let sides = format!(
        "theirs.list = 'subscriptions'\nours = {{ postgres = '{}', query = 'table subs' }}",
        postgres.session.url
    );
    let app = job(store, &api, "stripe", &format!("{sides}\nfields = ['status']")).nodes(2).start().await;
    let session = postgres.session.clone();
    app.receiver.answer_with(move |delivery| {
        let [id, status] = ["id", "status"].map(|name| delivery.field(name).as_str().unwrap().to_owned());
        session.sql(&format!(
            "insert into subs values ('{id}', '{status}') on conflict (id) do update set status = '{status}'"
        ));
        Answer::ok()
    });
    for number in 0..11 {
        let body = stripe_body(&format!("evt_{number}"), UPDATED, unix_time(), &subscription(number));
        app.node(number).send(&stripe_event(&body)).await;
    }
    idle(&app).await;
    api.set("subscriptions", 5, "status", "canceled");
    postgres.session.sql(
        "delete from subs where id = 'sub_002'; update subs set status = 'paused' where id = 'sub_003'; \
         insert into subs values ('sub_invented', 'active')",
    );

    let report = reconcile_live(&app, &[]).await;
    assert_eq!(lists(&report), json!([["sub_002", "sub_011"], ["sub_invented"], ["sub_003", "sub_005"]]));
    let details = &report["run"]["details"];
    for number in [2, 3, 5] {
        let detail = &details[format!("sub_00{number}")];
        assert_eq!(
            [&detail["trace"], &detail["last_event"]["id"]],
            [&format!("sub_00{number}"), &format!("evt_{number}")]
        );
    }
    for id in ["sub_011", "sub_invented"] {
        assert_mentions(details[id]["story"].as_str().unwrap(), &["no event arrived"]);
    }
    assert_eq!(app.receiver.received().len(), 11, "a run without --repair sends nothing");

    assert_eq!(reconcile_live(&app, &["--repair"]).await["run"]["repaired"], 4);
    idle(&app).await;
    assert_eq!(lists(&reconcile_live(&app, &[]).await), json!([[], ["sub_invented"], []]));
    let repairs = &app.receiver.received()[11..];
    assert!(repairs.len() == 4 && repairs.iter().all(is_repair));
    for repair in repairs {
        let ended = repair.field("id") == "sub_005";
        assert_eq!(repair.json()["type"], if ended { "customer.subscription.deleted" } else { UPDATED });
        let signature = repair.header("stripe-signature");
        let time = signature[2..signature.find(',').unwrap()].parse().unwrap();
        assert_eq!(signature, stripe_signature(SECRET, time, &repair.body));
    }
}

async fn an_object_with_a_pending_delivery_is_set_aside_and_not_repaired(store: Store) {
    let api = Api::stripe((0..2).map(subscription).collect());
    let sides = "theirs.list = 'subscriptions'\nours.file = 'ours.csv'\nfields = ['status']";
    let app = job(store, &api, "stripe", sides)
        .config("destinations.app.retries = ['1h']")
        .file("ours.csv", "id,status\n")
        .start()
        .await;
    app.receiver.answer_next([Answer::status(500)]);
    app.send(&update("evt_1", unix_time(), "active")).await;
    app.receiver.wait_for(1).await;
    let report = reconcile_live(&app, &["--repair"]).await;
    assert_eq!(lists(&report), json!([["sub_001"], [], []]));
    assert_eq!(
        [&report["run"]["set_aside"], &report["run"]["set_aside_count"], &report["run"]["repaired"]],
        [&json!(["sub_000"]), &json!(1), &json!(1)]
    );
    let text = app.admin(0).await.try_run(&["reconcile"]).stdout;
    assert_mentions(&text, &["a delivery is pending or retrying", "trailhook trace sub_000"]);
}

on_both_stores!(
    rows_spoiled_behind_a_live_run_are_named_traced_and_repaired,
    an_object_with_a_pending_delivery_is_set_aside_and_not_repaired,
);

#[tokio::test(flavor = "multi_thread")]
async fn an_object_that_changes_during_the_recheck_raises_no_alarm() {
    let api = Api::stripe(vec![subscription(0)]);
    let gate = crate::support::Gate::default();
    let held = super::mock::reply(200, &subscription(0)).behind(&gate);
    api.interpose(move |asked, _| asked.url.path().ends_with("sub_000").then(|| held.clone()));
    let app = one_wrong_subscription(&api).start().await;
    let admin = app.admin(0).await;
    let run = admin.post("/api/reconcile/job/runs", json!({})).await;
    api.server.wait_for(2).await;
    assert_mentions(&refusal(&mut admin.command(&["reconcile"])), &["running already"]);
    app.send(&update("evt_1", unix_time(), "wrong")).await;
    idle(&app).await;
    gate.open();
    let jobs = admin.wait_for("/api/reconcile", "/jobs/0/runs/0/id", run["id"].clone()).await;
    assert_eq!(
        [&jobs["jobs"][0]["runs"][0]["correct"], &jobs["jobs"][0]["runs"][0]["set_aside"]],
        [&json!(true), &json!(1)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repair_is_newer_than_what_it_reflects_and_older_than_what_follows() {
    let api = Api::stripe(vec![subscription(0)]);
    // The key must then show that the repair belongs with the test-mode events.
    api.set("subscriptions", 0, "livemode", Value::Null);
    let app = one_wrong_subscription(&api).start().await;
    let missed = update("evt_missed", unix_time(), "trialing");
    assert_eq!(reconcile_live(&app, &["--repair"]).await["run"]["details"]["sub_000"]["repair"], "queued");
    let next = update("evt_next", unix_time(), "past_due");
    idle(&app).await;
    app.send(&missed).await;
    idle(&app).await;
    app.send(&next).await;
    let statuses: Vec<_> = app.exactly(2).await.iter().map(|delivery| delivery.field("status")).collect();
    assert_eq!(statuses, ["active", "past_due"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repair_that_a_newer_event_has_passed_is_never_delivered() {
    let api = Api::stripe(vec![subscription(0)]);
    let retries = format!("destinations.app.retries = [{}]", ["'300ms'"; 400].join(","));
    let app = one_wrong_subscription(&api).config(&retries).start().await;
    let mut passed = false;
    app.receiver.answer_with(move |delivery| {
        passed |= !is_repair(delivery);
        Answer::status(if passed { 200 } else { 500 })
    });
    reconcile_live(&app, &["--repair"]).await;
    app.send(&stripe_event(&stripe_body(
        "evt_1",
        "customer.subscription.paused",
        unix_time(),
        &subscription(0),
    )))
    .await;
    idle(&app).await;
    assert_eq!(app.receiver.received().last().unwrap().json()["type"], "customer.subscription.paused");
}

/// Delivers the real event, repairs, and gives both deliveries, which must be about one object.
async fn real_and_repair(app: &TestApp, real: &Event) -> [Received; 2] {
    app.send(real).await;
    idle(app).await;
    let report = reconcile_live(app, &["--repair"]).await;
    assert_eq!(report["run"]["repaired"], 1, "{report}");
    let [real, repair] = <[_; 2]>::try_from(app.exactly(2).await).unwrap();
    assert!(is_repair(&repair) && repair.header("trailhook-late").is_empty());
    idle(app).await;
    let again = reconcile_live(app, &[]).await;
    let (_, detail) = again["run"]["details"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(detail["last_event"]["origin"], "repair");
    [real, repair]
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shopify_repair_is_an_update_webhook_for_the_same_shop() {
    let api = Api::shopify(vec![order(0)]);
    let sides = "theirs.list = 'orders'\nours.file = 'ours.json'\nfields = []";
    let app = job(Store::Sqlite, &api, "shopify", sides).file("ours.json", "[]").start().await;
    let triggered = jiff::Timestamp::now().to_string();
    let [real, repair] = real_and_repair(
        &app,
        &Event::shopify("orders/updated", order(0)).header("x-shopify-triggered-at", &triggered),
    )
    .await;
    for name in ["x-shopify-topic", "x-shopify-shop-domain", "x-shopify-hmac-sha256", "trailhook-key"] {
        assert_eq!(repair.header(name), real.header(name), "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_github_repair_is_an_edit_in_the_same_repository() {
    let api = Api::github(vec![issue(7)]);
    let sides =
        "theirs.list = 'repos/acme/shop/issues'\nours.file = 'ours.json'\nkey = 'number'\nfields = []";
    let app = job(Store::Sqlite, &api, "github", sides).file("ours.json", "[]").start().await;
    let closed = json!({"action": "closed", "issue": issue(7), "repository": {"id": 77}});
    let [_, repair] = real_and_repair(&app, &Event::github("issues", closed)).await;
    let body: Value = repair.json();
    assert_eq!(
        [repair.header("x-github-event"), repair.header("trailhook-key")],
        ["issues", "issues.edited:5007"]
    );
    assert_eq!([&body["issue"], &body["repository"]["id"]], [&issue(7), &json!(77)]);
}

/// A generic source's job, with nothing on our side.
fn generic_job(api: &Api) -> Setup {
    let list = format!("{}/v1/subscriptions", api.server.url());
    let toml = format!(
        "[reconcile.job]\nsource = 'generic'\nsettle = '0s'\nrepair_event = 'item.updated'\nours.file = 'ours.json'\n\
         fields = []\ntheirs = {{ url = '{list}', record_url = '{list}/{{id}}', api_key = '{}' }}",
        super::mock::KEY
    );
    TestApp::on(Store::Sqlite).prompt().config(&toml).file("ours.json", "[]")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repair_goes_under_its_objects_tenant_or_not_at_all() {
    let api = Api::stripe(vec![subscription(0), subscription(1)]);
    let app = generic_job(&api).config("sources.generic.tenant = '{header:X-Account}'").start().await;
    app.send(&Event::version("sub_000", 1).header("x-account", "acme")).await;
    idle(&app).await;
    let run = reconcile_live(&app, &["--repair"]).await["run"].take();
    assert_eq!(["sub_000", "sub_001"].map(|id| &run["details"][id]["repair"]), ["queued", "failed"]);
    assert_mentions(&run["notes"].to_string(), &["`tenant`"]);
    app.exactly(2).await;
    let trace = app.admin(0).await.get("/api/trace?id=sub_000").await;
    assert_eq!(trace["objects"][0]["events"].as_array().unwrap().len(), 2, "{trace:#}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repair_reaches_the_endpoints_that_its_objects_events_reached() {
    let api = Api::stripe(vec![subscription(0)]);
    let setup = generic_job(&api).config("sources.generic.tenant = '{header:X-Account}'");
    let app = with_endpoints(setup).start().await;
    for account in ["acme", "other"] {
        register(&app.admin(0).await, account, fields(&app, &format!("/{account}"))).await;
    }
    app.send(&Event::version("sub_000", 1).header("x-account", "acme")).await;
    idle(&app).await;
    assert_eq!(reconcile_live(&app, &["--repair"]).await["run"]["details"]["sub_000"]["repair"], "queued");
    let repair = &app.exactly(2).await[1];
    assert!(is_repair(repair) && repair.path == "/acme", "{}", repair.path);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repair_reaches_no_endpoint_under_a_tenant_that_is_no_account() {
    let api = Api::stripe(vec![subscription(0)]);
    let setup = one_wrong_subscription(&api).config("sources.stripe.tenant = '{header:X-Account}'");
    let app = with_endpoints(setup).start().await;
    register(&app.admin(0).await, "acct_1", fields(&app, "/")).await;
    let mut connected = stripe_body("evt_1", UPDATED, unix_time() - 60, &subscription(0));
    connected["account"] = "acct_1".into();
    app.send(&stripe_event(&connected)).await;
    assert_eq!(reconcile_live(&app, &["--repair"]).await["run"]["details"]["sub_000"]["repair"], "filtered");
    app.exactly(0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_generic_repair_does_not_outrank_a_senders_later_versions() {
    let api = Api::stripe(vec![subscription(0)]);
    let app = generic_job(&api).start().await;
    let [_, repair] = real_and_repair(&app, &Event::version("sub_000", 1)).await;
    assert_eq!(repair.json()["data"]["object"], subscription(0));
    app.send(&Event::version("sub_000", 2)).await;
    assert_eq!(app.exactly(3).await[2].version(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_server_a_job_compares_and_refuses_to_repair() {
    let api = Api::stripe(vec![subscription(0)]);
    let mut app = one_wrong_subscription(&api).start().await;
    app.nodes[0].stop().await;
    // Bound and not listening, so that no other test's server answers there.
    let closed = crate::support::Receiver::down();
    app.edit_config(&format!("admin_listen = '{}'", closed.address));
    assert_eq!(lists(&reconcile(&app, &[])), json!([[], [], ["sub_000"]]));
    assert_mentions(&refusal(&mut app.command(&["reconcile", "--repair"])), &["no server answers"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pending_delivery_is_seen_under_the_object_that_a_template_names() {
    let api = Api::stripe(vec![subscription(0)]);
    let gathered = "sources.stripe.object = 'price:{data.object.items.data.0.price.id}'";
    let app = one_wrong_subscription(&api).config(gathered).start().await;
    app.admin(0).await.run(&["pause", "app"]);
    app.send(&update("evt_1", unix_time(), "active")).await;
    let report = reconcile_live(&app, &[]).await;
    assert_eq!([&report["correct"], &report["run"]["set_aside"]], [&json!(true), &json!(["sub_000"])]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pending_delivery_is_seen_under_a_kind_that_a_template_names() {
    let api = Api::shopify(vec![order(0)]);
    let sides =
        "theirs.list = 'orders'\nours.file = 'ours.json'\nfields = []\ntheirs.shop = 'example.myshopify.com'";
    let setup = job(Store::Sqlite, &api, "shopify", sides).config("sources.shopify.object = 'order:{id}'");
    let app = setup.file("ours.json", "[]").start().await;
    app.admin(0).await.run(&["pause", "app"]);
    app.send(&Event::shopify("orders/updated", order(0))).await;
    assert_eq!(reconcile_live(&app, &[]).await["run"]["set_aside_count"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_whose_token_is_out_of_reach_is_not_taken_for_absent() {
    let api = Api::stripe(vec![subscription(0)]);
    let mut app = one_wrong_subscription(&api).start().await;
    let address = app.node(0).logged_address("admin listening").await;
    app.edit_config(&format!("admin_listen = '{address}'"));
    std::fs::remove_file(app.path("data/admin-token")).unwrap();
    assert_mentions(&refusal(&mut app.command(&["reconcile"])), &["no admin token"]);
}
