//! The senders' lists against a real Postgres, with no server running.

use serde_json::{Value, json};

use super::mock::{Api, KEY, reply};
use super::{FIRST_CREATED, lists, reconcile, rfc3339, subscription};
use crate::support::{
    Answer, Postgres, Receiver, Setup, Store, TestApp, assert_mentions, refusal, unix_time,
};

const FIRST_ORDER: u64 = 820_982_911_946_154_000;

fn job(api: &Api, source: &str, toml: &str) -> Setup {
    let setup = TestApp::on(Store::Sqlite).config(&api.config(source));
    let setup = setup.config(&format!("[reconcile.job]\nsource = '{source}'\nsettle = '0s'\n{toml}"));
    setup.write_config();
    setup
}

/// Stripe's subscriptions against a file that has the first `rows` of them.
fn against_file(api: &Api, rows: usize, toml: &str) -> Setup {
    let rows: String = (0..rows).map(|number| format!("{}\n", subscription(number))).collect();
    let sides = "theirs.list = 'subscriptions'\nours.file = 'ours.jsonl'\nfields = ['status', 'created']";
    job(api, "stripe", &format!("{sides}\n{toml}")).file("ours.jsonl", &rows)
}

fn subscriptions(count: usize) -> Api {
    Api::stripe((0..count).map(subscription).collect())
}

pub(super) fn order(number: usize) -> Value {
    json!({
        "id": FIRST_ORDER + number as u64, "financial_status": "paid", "total_price": "19.90", "closed_at": null,
        "updated_at": rfc3339(FIRST_CREATED + number - 18_000).replace('Z', "-05:00"),
    })
}

pub(super) fn issue(number: usize) -> Value {
    json!({"id": 5_000 + number, "number": number, "state": "open", "updated_at": rfc3339(FIRST_CREATED + number)})
}

#[tokio::test(flavor = "multi_thread")]
async fn a_subscription_cancelled_without_a_webhook_is_one_mismatch_and_no_extra_row() {
    let (api, postgres) = (subscriptions(250), Postgres::start().await);
    postgres.session.sql(&format!(
        "create table subscriptions as select 'sub_' || to_char(n, 'FM000') as stripe_id, 'active' as status, \
         'price_a' as price, to_timestamp({FIRST_CREATED} + n) as created_at from generate_series(0, 249) n"
    ));
    api.set("subscriptions", 42, "status", "canceled");
    api.once_at("starting_after", reply(429, &json!({"error": {"code": "rate_limit"}})));
    let setup = job(
        &api,
        "stripe",
        &format!(
            "theirs.list = 'subscriptions'\nours = {{ postgres = '{}', query = 'select * from subscriptions;' }}\n\
         key.stripe_id = 'id'\nfields = {{ status = 'status', price = 'items.data.0.price.id', created_at = 'created' }}",
            postgres.session.url
        ),
    );
    let report = reconcile(&setup, &[]);
    assert_eq!(lists(&report), json!([[], [], ["sub_042"]]));
    assert_eq!(
        report["mismatched"][0],
        json!({"id": "sub_042", "fields": ["status"], "theirs": {"status": "canceled"}, "ours": {"status": "active"}})
    );
    assert_eq!(api.paths().len(), 5, "three pages, one of them twice, and one recheck: {:?}", api.paths());
    assert_mentions(report["run"]["notes"][0].as_str().unwrap(), &["no server"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_order_closed_without_a_webhook_is_one_mismatch_and_no_extra_row() {
    let (api, postgres) = (Api::shopify((0..600).map(order).collect()), Postgres::start().await);
    postgres.session.sql(&format!(
        "create table orders as select {FIRST_ORDER} + n as id, 'paid' as financial_status, 19.9 as total_price, \
         null::timestamptz as closed_at, to_timestamp({FIRST_CREATED} + n) as updated_at from generate_series(0, 599) n"
    ));
    api.set("orders", 301, "closed_at", "2024-01-01T00:00:00-05:00");
    api.once_at("page_info", Answer::status(429).header("retry-after", "0.5"));
    let setup = job(
        &api,
        "shopify",
        &format!(
            "theirs.list = 'orders'\nours = {{ postgres = '{}', query = 'table orders -- all of it' }}\n\
         fields = ['financial_status', 'total_price', 'closed_at', 'updated_at']",
            postgres.session.url
        ),
    );
    let closed = json!([[], [], [(FIRST_ORDER + 301).to_string()]]);
    let report = reconcile(&setup, &[]);
    assert_eq!((lists(&report), &report["mismatched"][0]["fields"]), (closed.clone(), &json!(["closed_at"])));
    let report = reconcile(
        &setup,
        &["--since", &rfc3339(FIRST_CREATED + 300), "--until", &rfc3339(FIRST_CREATED + 310)],
    );
    assert_eq!((lists(&report), &report["counts"]["theirs"]), (closed, &json!(10)));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issue_closed_without_a_webhook_is_one_mismatch_and_pull_requests_are_not_missing() {
    let (api, postgres) = (Api::github((0..250).map(issue).collect()), Postgres::start().await);
    postgres
        .session
        .sql("create table issues as select 5000 + n as id, 'open' as state from generate_series(1, 249) n");
    api.set("issues", 0, "pull_request", json!({"url": "https://example.com/pulls/0"}));
    api.set("issues", 200, "state", "closed");
    let spent =
        reply(403, &json!({"message": "API rate limit exceeded"})).header("x-ratelimit-remaining", "0");
    api.once_at("page", spent.header("x-ratelimit-reset", &unix_time().to_string()));
    let setup = job(
        &api,
        "github",
        &format!(
            "theirs.list = 'repos/acme/shop/issues'\nours = {{ postgres = '{}', query = 'table issues' }}\nfields = ['state']",
            postgres.session.url
        ),
    );
    let report = reconcile(&setup, &[]);
    assert_eq!((lists(&report), &report["run"]["excluded"]), (json!([[], [], ["5200"]]), &json!(1)));
    assert_eq!(api.paths().last().unwrap(), "/repos/acme/shop/issues/200");
    // GitHub cannot be asked for an issue by its id, so a second listing confirms this one.
    postgres.session.sql("insert into issues values (1, 'open')");
    assert_eq!(lists(&reconcile(&setup, &[])), json!([[], ["1"], ["5200"]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_graphql_listing_waits_out_throttling_and_stops_at_an_error() {
    let api = Api::shopify((0..300).map(order).collect());
    let rows: String =
        (1..301).map(|number| format!("gid://shopify/Order/{},paid\n", FIRST_ORDER + number)).collect();
    let sides = "theirs = { list = 'orders', graphql = 'displayFinancialStatus' }\nours.file = 'ours.csv'";
    let setup = job(&api, "shopify", &format!("{sides}\nfields.status = 'displayFinancialStatus'"))
        .file("ours.csv", &format!("id,status\n{rows}"));
    let fail_second_page = |error: Value| {
        let mut answer = Some(reply(200, &json!({"errors": [error]})));
        api.interpose(move |asked, _| {
            answer.take_if(|_| asked.request.body.ends_with(br#"{"after":"250"}}"#))
        });
    };
    fail_second_page(json!({"message": "Throttled", "extensions": {"code": "THROTTLED"}}));
    let gid = |number| format!("gid://shopify/Order/{}", FIRST_ORDER + number);
    assert_eq!(lists(&reconcile(&setup, &[])), json!([[gid(0)], [gid(300)], []]));
    fail_second_page(json!({"message": "Access denied"}));
    assert_mentions(&refusal(&mut setup.command(&["reconcile"])), &["Access denied"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn orders_that_the_token_cannot_see_are_set_aside_and_not_extra() {
    let api = Api::shopify((1..3).map(order).collect());
    api.state().records.insert("scopes", vec![json!({"handle": "read_orders"})]);
    let rows: String = (0..4).map(|number| format!("{}\n", order(number))).collect();
    let setup = job(&api, "shopify", "theirs.list = 'orders'\nours.file = 'o.jsonl'\nfields = []")
        .file("o.jsonl", &rows);
    let report = reconcile(&setup, &[]);
    assert_eq!(lists(&report), json!([[], [(FIRST_ORDER + 3).to_string()], []]));
    assert_eq!(report["run"]["set_aside"], json!([FIRST_ORDER.to_string()]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_window_does_not_make_recent_orders_look_hidden() {
    let api = Api::shopify(vec![order(1)]);
    api.set("orders", 0, "updated_at", "2020-01-01T00:00:00Z");
    api.state().records.insert("scopes", vec![json!({"handle": "read_orders"})]);
    let sides = "theirs.list = 'orders'\nours = { file = 'o.jsonl', time = 'updated_at' }\nfields = []";
    let setup = job(&api, "shopify", sides).file("o.jsonl", &order(2).to_string());
    let report = reconcile(&setup, &["--since", "2021-01-01"]);
    assert_eq!(lists(&report), json!([[], [(FIRST_ORDER + 2).to_string()], []]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lookup_that_finds_nothing_does_not_clear_a_listed_record() {
    let api = subscriptions(2);
    api.interpose(|asked, _| asked.url.path().contains("sub_").then(|| Answer::status(404)));
    let report = reconcile(&against_file(&api, 1, ""), &[]);
    assert_eq!(lists(&report), json!([["sub_001"], [], []]));
    assert_mentions(&report["run"]["notes"].to_string(), &["not found by id"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recheck_expands_what_the_list_did() {
    let api = subscriptions(2);
    reconcile(&against_file(&api, 1, "theirs.params = { 'expand[]' = 'data.customer' }"), &[]);
    assert_eq!(api.paths().last().unwrap(), "/v1/subscriptions/sub_001?expand%5B%5D=customer");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_listing_that_fails_halfway_is_exit_2_and_no_report() {
    let api = subscriptions(250);
    let setup = against_file(&api, 250, "");
    let cut = Answer::ok().body(r#"{"data":[{"id":"sub_149"}"#);
    for (answer, cause) in
        [(Answer::status(500), "500"), (cut, "no list at `data`"), (Answer::status(404), "404")]
    {
        api.interpose(move |asked, _| asked.param("starting_after").map(|_| answer.clone()));
        let output = setup.command(&["reconcile", "--json"]).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        assert_mentions(&String::from_utf8_lossy(&output.stderr), &["theirs", "/v1/subscriptions", cause]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_difference_that_is_gone_at_the_second_look_is_not_reported() {
    let api = subscriptions(3);
    let setup = against_file(&api, 4, "");
    api.set("subscriptions", 1, "status", "past_due");
    api.interpose(|asked, records| {
        asked
            .url
            .query()
            .is_none()
            .then(|| records.insert("subscriptions", (0..4).map(subscription).collect()));
        None
    });
    let report = reconcile(&setup, &[]);
    assert_eq!((&report["correct"], &report["run"]["cleared"]), (&json!(true), &json!(2)));
}

#[tokio::test(flavor = "multi_thread")]
async fn many_differences_are_rechecked_by_listing_again() {
    let api = subscriptions(300);
    let report = reconcile(&against_file(&api, 1, ""), &[]);
    assert_eq!((&report["counts"]["missing"], api.paths().len()), (&json!(299), 6));
    assert_eq!(
        report["run"]["details"]["sub_007"]["values"],
        json!({"status": "active", "created": FIRST_CREATED + 7})
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_excluded_record_is_not_missing_but_is_still_compared_if_ours_kept_it() {
    let api = subscriptions(4);
    api.set("subscriptions", 0, "status", "canceled");
    api.set("subscriptions", 2, "status", "incomplete_expired");
    let report = reconcile(&against_file(&api, 2, "exclude.status = ['canceled', 'incomplete*']"), &[]);
    assert_eq!(
        (lists(&report), &report["run"]["excluded"]),
        (json!([["sub_003"], [], ["sub_000"]]), &json!(1))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_window_covers_its_own_rows_and_must_be_closed() {
    let api = subscriptions(30);
    api.state().records.get_mut("subscriptions").unwrap().remove(12);
    [9, 10, 19, 20]
        .into_iter()
        .for_each(|number| api.set("subscriptions", number - usize::from(number > 12), "status", "unpaid"));
    let setup = against_file(&api, 30, "");
    let report = reconcile(
        &setup,
        &["--since", &rfc3339(FIRST_CREATED + 10), "--until", &rfc3339(FIRST_CREATED + 20)],
    );
    assert_eq!(lists(&report), json!([[], ["sub_012"], ["sub_010", "sub_019"]]));
    assert_mentions(
        &refusal(&mut setup.command(&["reconcile", "--until", "2999-01-01"])),
        &["must be closed"],
    );
    let setup = setup.config("reconcile.job.fields = ['status']");
    setup.write_config();
    assert_mentions(&refusal(&mut setup.command(&["reconcile", "--since", "1h"])), &["ours.time"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn credentials_go_only_to_the_configured_host() {
    let (api, elsewhere) = (Api::github(vec![issue(1)]), Receiver::start());
    let setup =
        job(&api, "github", "theirs.list = 'repos/acme/shop/issues'\nours.file = 'o.json'\nfields = []")
            .file("o.json", "[]");
    let link =
        reply(200, &json!([issue(1)])).header("link", &format!("<{}/next>; rel=\"next\"", elsewhere.url()));
    for answer in [link, Answer::status(301).header("location", &elsewhere.url())] {
        api.once_at("per_page", answer);
        assert_mentions(
            &refusal(&mut setup.command(&["reconcile"])),
            &["credentials go only to", &api.server.url()],
        );
    }
    assert!(elsewhere.received().is_empty());
    api.once_at("per_page", Answer::status(301).header("location", "/repos/acme/shop/issues?state=all"));
    assert_eq!(reconcile(&setup, &[])["missing"], json!(["5001"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_expired_token_is_fetched_again_and_a_wrong_one_is_never_shown() {
    let api = subscriptions(150);
    let own_api = format!("theirs.api_url = '{}'\ntheirs.api_key_command = ['./token']", api.server.url());
    let renewing =
        format!("#!/bin/sh\nif [ -e asked ]; then echo {KEY}; else : > asked; echo sk_expired; fi\n");
    let setup = against_file(&api, 150, &own_api).file("token", &renewing);
    assert_eq!((&reconcile(&setup, &[])["correct"], api.paths().len()), (&json!(true), 3));

    let setup = setup.file("token", "#!/bin/sh\necho sk_wrong\n");
    let said = refusal(&mut setup.command(&["reconcile"]));
    assert_mentions(&said, &["401", "Invalid API Key"]);
    assert!(!said.contains("sk_wrong"), "{said}");
}

#[tokio::test(flavor = "multi_thread")]
async fn inactive_prices_are_listed_too_unless_params_say_otherwise() {
    let api = Api::stripe(Vec::new());
    api.interpose(|asked, _| {
        Some(reply(200, &json!({"data": [{"id": asked.param("active")?}], "has_more": false})))
    });
    for (params, rows, listings) in
        [("", "id\ntrue\nfalse", 2), ("theirs.params.active = true", "id\ntrue", 3)]
    {
        let toml = format!("theirs.list = 'prices'\nours.file = 'o.csv'\nfields = []\n{params}");
        assert_eq!(reconcile(&job(&api, "stripe", &toml).file("o.csv", rows), &[])["correct"], true);
        assert_eq!(api.paths().len(), listings);
    }
}
