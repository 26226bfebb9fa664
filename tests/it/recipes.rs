//! The configurations in the manual, run as they are printed but for their addresses and waits.

use serde_json::json;

use crate::support::{
    Answer, Event, Receiver, SECRET, Setup, Store, TestApp, assert_mentions, block_on, eventually,
};

/// The first TOML block after `heading` on a page under `docs/`.
fn printed(page: &str, heading: &str) -> String {
    let text = std::fs::read_to_string(format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (_, block) = text[text.find(heading).unwrap()..].split_once("```toml\n").unwrap();
    block.split_once("```").unwrap().0.replace("http://127.0.0.1:3000", "{receiver}")
}

fn recipe(store: Store, page: &str, secret_variable: &str) -> Setup {
    let toml = printed(&format!("recipes/{page}.md"), "# ").replace("window = \"30s\"", "window = \"100ms\"");
    TestApp::on(store)
        .config(&toml)
        .prompt()
        .env(secret_variable, SECRET)
        .env("TRAILHOOK_LISTEN", "127.0.0.1:0")
}

#[test]
fn the_stripe_recipe_forwards_events_and_finds_a_missed_cancellation() {
    block_on(async {
        let subscription =
            json!({"id": "sub_1", "object": "subscription", "status": "canceled", "created": 1});
        let (api, list) = (Receiver::start(), json!({"data": [subscription], "has_more": false}));
        api.answer_with(move |request| {
            Answer::ok().body(if request.path.contains("/sub_1") { &subscription } else { &list }.to_string())
        });
        let setup = recipe(Store::Sqlite, "stripe", "STRIPE_WEBHOOK_SECRET")
            .config(&format!(
                "sources.stripe.api_url = '{}'\nreconcile.subscriptions.settle = '0s'",
                api.url()
            ))
            .env("STRIPE_API_KEY", "rk_test_recipe");
        let rows =
            "create table subscriptions (id, status); insert into subscriptions values ('sub_1', 'active')";
        rusqlite::Connection::open(setup.path("app.db")).unwrap().execute_batch(rows).unwrap();
        let app = setup.start().await;

        app.send(&Event::stripe("invoice.paid", 1, json!({"id": "in_1", "object": "invoice"}))).await;
        let received = app.receiver.wait_until(|all| all.iter().any(|each| each.field("id") == "in_1")).await;
        assert_eq!(received[0].path, "/webhooks/stripe");
        let report = app.command(&["reconcile", "subscriptions"]).output().unwrap();
        assert_eq!(report.status.code(), Some(1), "{report:?}");
        assert_mentions(&String::from_utf8_lossy(&report.stdout), &["sub_1", "canceled"]);
    });
}

#[tokio::test]
async fn the_shopify_recipe_sends_each_topic_to_its_route() {
    let setup =
        recipe(Store::Redis, "shopify", "SHOPIFY_API_SECRET").env("ADMIN_TOKEN", "a-token-for-this-test");
    let url = setup.redis.as_ref().unwrap().url();
    let app = setup.env("REDIS_URL", &url).nodes(2).start().await;
    for (node, topic) in ["orders/updated", "shop/redact"].into_iter().enumerate() {
        app.node(node).send(&Event::shopify(topic, json!({"id": 1}))).await;
        assert_eq!(app.receiver.wait_for(node + 1).await[node].path, format!("/webhooks/{topic}"));
    }
}

#[tokio::test]
async fn the_deploy_recipe_deploys_the_tip_of_main_and_nothing_else() {
    let script = "#!/bin/sh\necho \"$1\" >> deployed\n";
    let app =
        recipe(Store::Sqlite, "deploy", "GITHUB_WEBHOOK_SECRET").file("deploy.sh", script).start().await;
    let push = |branch: &str, second: u64, after: &str| {
        let repository = json!({"id": 1, "pushed_at": second});
        let body = json!({"ref": format!("refs/heads/{branch}"), "after": after, "deleted": after == "0", "repository": repository});
        Event::github("push", body)
    };
    let deployed_up_to = |tip: &'static str| {
        let read = || std::fs::read_to_string(app.path("deployed")).ok();
        eventually("a deploy", move || read().filter(|commits| commits.ends_with(tip)))
    };
    app.send_all(&[
        push("main", 2, "second"),
        push("main", 1, "first"),
        push("side", 3, "side"),
        push("main", 4, "0"),
    ])
    .await;
    deployed_up_to("second\n").await;
    app.send(&push("main", 5, "third")).await;
    assert_eq!(deployed_up_to("third\n").await, "second\nthird\n");
}

#[tokio::test]
async fn the_sms_example_renames_all_six_statuses() {
    let toml = printed("configuration.md", "### Example: SMS");
    let app = TestApp::on(Store::Sqlite).config(&toml).prompt().env("SMS_SECRET", SECRET).start().await;
    let statuses = ["DELIVERED", "FAILED", "UNDELIVERED", "EXPIRED", "REJECTED", "UNKNOWN"];
    for (at, status) in statuses.iter().enumerate() {
        let body = json!({"message_id": "m1", "status": status, "account": "acme", "at": at});
        app.send(&Event::raw("generic", body.to_string()).to("sms")).await;
    }
    let received = app.receiver.wait_for(statuses.len()).await;
    let keys: Vec<_> = received.iter().map(|each| each.header("trailhook-key")).collect();
    assert_eq!(keys, statuses.map(|status| format!("DLR_{status}:m1")));
}
