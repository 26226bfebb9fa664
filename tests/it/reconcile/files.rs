//! `reconcile --theirs --ours`, which needs no configuration.

use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::lists;
use crate::support::{assert_mentions, refusal, trailhook};

const THEIRS: &str = r#"{"data": [
    {"id": 9007199254740993, "status": "active", "plan": {"amount": 5}},
    {"id": 2, "status": "canceled", "plan": {"amount": 123456789012345678901234567890}},
    {"id": "\u001b[2J", "status": "active", "plan": {"amount": 5}}
]}"#;

fn command(folder: &TempDir, ours: &str) -> Command {
    std::fs::write(folder.path().join("theirs.json"), THEIRS).unwrap();
    std::fs::write(folder.path().join("ours.csv"), ours).unwrap();
    let mut command = trailhook();
    command.current_dir(folder.path()).args(["reconcile", "--theirs", "theirs.json", "--ours", "ours.csv"]);
    command.args(["--key", "id", "--fields", "status, amount=plan.amount"]);
    command
}

fn run(ours: &str, args: &[&str]) -> (Option<i32>, String) {
    let Output { status, stdout, .. } = command(&TempDir::new().unwrap(), ours).args(args).output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap())
}

#[test]
fn a_difference_is_exit_1_and_shows_both_values_with_every_digit() {
    let ours = "\u{feff}Export;;\r\n\r\nID;Status;Amount\r\n9007199254740993;active;5,00\r\n2;active;1\r\n4;active;5\r\n";
    let (code, json) = run(ours, &["--json"]);
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_eq!((code, lists(&report)), (Some(1), json!([["\u{1b}[2J"], ["4"], ["2"]])));
    assert_eq!(report["mismatched"][0]["fields"], json!(["status", "amount"]));
    assert_mentions(&json, &["123456789012345678901234567890"]);

    let (code, text) = run(ours, &[]);
    assert_eq!(code, Some(1));
    assert_mentions(
        &text,
        &[r#"status: theirs "canceled", ours "active""#, "1 missing, 1 extra, 1 mismatched"],
    );
    assert!(!text.contains('\u{1b}'), "a terminal escape was printed");
}

#[test]
fn no_difference_is_exit_0() {
    let ours = "id,status,amount\n\u{1b}[2J,active,5\n2,canceled,123456789012345678901234567890\n9007199254740993,active,5.0";
    let (code, text) = run(ours, &[]);
    assert_eq!(code, Some(0));
    assert_mentions(&text, &["correct"]);
}

#[test]
fn a_comparison_that_cannot_run_is_exit_2_and_names_the_file() {
    let folder = TempDir::new().unwrap();
    assert_mentions(&refusal(&mut command(&folder, "id,status\n")), &["ours.csv", r#"no column "amount""#]);
    let mut command = command(&folder, "id,status,amount\n");
    std::fs::remove_file(folder.path().join("theirs.json")).unwrap();
    assert_mentions(&refusal(&mut command), &["theirs.json", "No such file"]);
}

#[test]
fn a_long_json_report_is_whole_and_holds_no_terminal_control() {
    let ids: Vec<_> = (0..9_000).map(|number| format!("{number:04}\u{9b}£\u{7f}é")).collect();
    let rows: String = ids.iter().map(|id| format!("{id},a,1\n")).collect();
    let (_, json) = run(&format!("id,status,amount\n{rows}"), &["--json"]);
    assert!(!json.contains(['\u{9b}', '\u{7f}']));
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["extra"], json!(ids));
}
