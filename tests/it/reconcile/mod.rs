//! `reconcile`, `recover` and `refresh`, against mocks of the senders' APIs.

mod files;
mod listings;
mod mock;
mod sides;

use serde_json::{Value, json};

use crate::support::Setup;

/// When the first record of a mock was made. Each later one is a second younger.
const FIRST_CREATED: usize = 1_700_000_000;

fn subscription(number: usize) -> Value {
    json!({
        "id": format!("sub_{number:03}"), "object": "subscription", "livemode": false, "status": "active",
        "created": FIRST_CREATED + number, "items": {"data": [{"price": {"id": "price_a"}}]},
    })
}

fn rfc3339(second: usize) -> String {
    jiff::Timestamp::from_second(second as i64).unwrap().to_string()
}

/// Runs `reconcile --json`, checks its exit code against its report, and gives the report.
fn reconcile(setup: &Setup, args: &[&str]) -> Value {
    let output = setup.command(&[&["reconcile", "--json"], args].concat()).output().unwrap();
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
