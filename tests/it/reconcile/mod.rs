//! `reconcile`, `recover` and `refresh`, against mocks of the senders' APIs.

mod files;
mod listings;
mod mock;
mod recover;
mod refresh;
mod repair;
mod schedule;
mod sides;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Event, Setup, TestApp};

/// When the first record of a mock was made. Each later one is a second younger.
const FIRST_CREATED: usize = 1_700_000_000;

fn subscription(number: usize) -> Value {
    json!({
        "id": format!("sub_{number:03}"), "object": "subscription", "livemode": false, "status": "active",
        "created": FIRST_CREATED + number, "items": {"data": [{"price": {"id": "price_a"}}]},
    })
}

/// A Stripe event's body, with the time that Stripe's clock gave it.
fn stripe_body(id: &str, event_type: &str, created: u64, object: &Value) -> Value {
    json!({"id": id, "object": "event", "type": event_type, "created": created, "livemode": false, "data": {"object": object}})
}

fn stripe_event(body: &Value) -> Event {
    Event::raw("stripe", body.to_string())
}

fn rfc3339(second: usize) -> String {
    jiff::Timestamp::from_second(second as i64).unwrap().to_string()
}

/// Runs `reconcile --json` where no server answers.
fn reconcile(setup: &Setup, args: &[&str]) -> Value {
    report_of(setup.command(&["reconcile", "--json"]).args(args))
}

/// Runs it through the first node.
async fn reconcile_live(app: &TestApp, args: &[&str]) -> Value {
    report_of(app.admin(0).await.command(&["reconcile", "--json"]).args(args))
}

/// Also checks the exit code against the report.
fn report_of(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("there was no report: {}", String::from_utf8_lossy(&output.stderr)));
    assert_eq!(output.status.code(), Some(i32::from(report["correct"] != true)), "{report}");
    report
}

/// The ids that are missing, extra and mismatched.
fn lists(report: &Value) -> Value {
    let mismatched: Vec<_> =
        report["mismatched"].as_array().unwrap().iter().map(|each| &each["id"]).collect();
    json!([report["missing"], report["extra"], mismatched])
}
