//! `every`: one node at a time, kept reports, alerts, and catching up.

use std::time::Duration;

use serde_json::{Value, json};

use super::mock::Api;
use super::{lists, reconcile_live, subscription};
use crate::support::{Answer, Setup, Store, TestApp, assert_mentions, on_both_stores, refusal};

fn every(store: Store, api: &Api, every: &str, rows: &str) -> Setup {
    let job = format!(
        "alerts = {{ url = '{{receiver}}/alerts', secret = 'alerts-secret' }}\n[reconcile.job]\nsource = 'stripe'\n\
         settle = '0s'\nevery = '{every}'\ntheirs.list = 'subscriptions'\nours.file = 'ours.csv'\nfields = []"
    );
    TestApp::on(store).prompt().config(&api.config("stripe")).config(&job).file("ours.csv", rows)
}

fn listings(api: &Api) -> usize {
    api.paths().iter().filter(|path| path.contains('?')).count()
}

async fn a_scheduled_job_runs_on_one_node_keeps_its_report_and_alerts(store: Store) {
    let api = Api::stripe(vec![subscription(0)]);
    let mut app = every(store, &api, "24h", "id\n").nodes(2).start().await;
    let alert = app.receiver.wait_for(1).await[0].json();
    assert_eq!(
        [&alert["type"], &alert["details"]["counts"]["missing"]],
        [&json!("trailhook.alert.reconcile_differences"), &json!(1)]
    );
    app.admin(1).await.wait_for("/api/reconcile", "/jobs/0/runs/0/correct", false).await;

    app.restart().await;
    assert_eq!(lists(&reconcile_live(&app, &["--last"]).await), json!([["sub_000"], [], []]));
    tokio::time::sleep(Duration::from_millis(1_500)).await;
    assert_eq!((listings(&api), app.receiver.received().len()), (1, 1));
}

async fn one_run_makes_up_for_the_turns_missed_in_downtime(store: Store) {
    let api = Api::stripe(vec![subscription(0)]);
    let mut app = every(store, &api, "2s", "id\nsub_000\n").start().await;
    app.admin(0).await.wait_for("/api/reconcile", "/jobs/0/runs/0/correct", true).await;
    app.nodes[0].stop().await;
    let before = listings(&api);
    tokio::time::sleep(Duration::from_secs(5)).await;
    app.revive(0).await;
    api.server.wait_for(before + 3).await;

    let jobs = app.admin(0).await.get("/api/reconcile").await;
    let started =
        |run: &Value| run["started"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
    let starts: Vec<_> = jobs["jobs"][0]["runs"].as_array().unwrap().iter().map(started).collect();
    assert!(starts.len() >= 3 && starts.windows(2).all(|pair| pair[0] - pair[1] >= 1_999), "{starts:?}");
    assert!(app.receiver.received().is_empty(), "a correct run raised an alert");
}

on_both_stores!(
    a_scheduled_job_runs_on_one_node_keeps_its_report_and_alerts,
    one_run_makes_up_for_the_turns_missed_in_downtime
);

#[tokio::test(flavor = "multi_thread")]
async fn a_scheduled_run_that_fails_alerts_and_is_no_report() {
    let api = Api::stripe(Vec::new());
    api.interpose(|_, _| Some(Answer::status(403).body("no permission")));
    let app = every(Store::Sqlite, &api, "24h", "id\nsub_000\n").start().await;
    assert_eq!(app.receiver.wait_for(1).await[0].json()["type"], "trailhook.alert.reconcile_failed");
    let admin = app.admin(0).await;
    admin.wait_for("/api/reconcile", "/jobs/0/runs/0/scheduled", true).await;
    assert_mentions(&refusal(&mut admin.command(&["reconcile", "--last"])), &["failed", "no permission"]);
    assert_mentions(&refusal(&mut admin.command(&["reconcile"])), &["403"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_cut_off_by_a_stop_is_made_again_and_a_crash_frees_the_job() {
    let api = Api::stripe(vec![subscription(0)]);
    api.interpose(|_, _| Some(Answer::never()));
    let mut app = every(Store::Sqlite, &api, "24h", "id\nsub_000\n").start().await;
    api.server.wait_for(1).await;
    let asked = listings(&api);
    app.restart().await;
    api.server.wait_for(asked + 1).await;
    app.revive(0).await;
    api.state().interpose = None;
    let jobs = app.admin(0).await.get("/api/reconcile").await;
    assert_mentions(jobs["jobs"][0]["runs"][0]["error"].as_str().unwrap(), &["stopped before it finished"]);
    assert_eq!(reconcile_live(&app, &[]).await["correct"], true);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_latest_reports_are_kept() {
    let job = "[reconcile.job]\ntheirs.file = 'a.json'\nours.file = 'a.json'\nfields = []";
    let app = TestApp::on(Store::Sqlite).config(job).file("a.json", "[]").start().await;
    let (admin, mut ids) = (app.admin(0).await, Vec::new());
    for _ in 0..22 {
        assert_mentions(
            &admin.request("POST", "/api/reconcile/job/runs", json!({"follow": true})).await.body,
            &[r#""correct":true"#],
        );
        ids.push(admin.get("/api/reconcile").await["jobs"][0]["runs"][0]["id"].as_str().unwrap().to_owned());
    }
    for (index, id) in ids.iter().enumerate() {
        let reply = admin.request("GET", &format!("/api/reconcile/job/runs/{id}"), Value::Null).await;
        assert_eq!(reply.status, if index < 2 { 404 } else { 200 }, "run {index}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_purge_deletes_the_reports_that_hold_its_data() {
    let job = "[reconcile.job]\ntheirs.file = 'a.json'\nours.file = 'b.json'\nfields = []\nsettle = '0s'";
    let setup = TestApp::on(Store::Sqlite).config(job).file("a.json", r#"[{"id":"cus_1"}]"#);
    let app = setup.file("b.json", "[]").start().await;
    let admin = app.admin(0).await;
    for (purged, code) in
        [(["--object", "cus_2"], 1), (["--object", "cus_1"], 2), (["--tenant", "acct_1"], 2)]
    {
        reconcile_live(&app, &[]).await;
        admin.run(&["purge", "--yes", purged[0], purged[1]]);
        assert_eq!(admin.try_run(&["reconcile", "--last"]).code, code, "{purged:?}");
    }
}
