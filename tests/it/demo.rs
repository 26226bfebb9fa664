//! `trailhook demo`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::{assert_mentions, trailhook};

#[test]
fn the_demo_ends_by_itself_and_leaves_nothing_behind() {
    let folder = TempDir::new().unwrap();
    let mut demo = trailhook();
    demo.arg("demo").current_dir(&folder).env("TMPDIR", folder.path()).env("TRAILHOOK_STORE", "real-store");
    let output = demo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let shown = String::from_utf8(output.stdout).unwrap();
    let delivered: String = shown.lines().filter(|line| line.contains("DELIVERED")).collect();
    assert_mentions(
        &delivered,
        &["subscription.created", "active, seats: 12", "orders/paid", "Release 2.4", "stands for"],
    );
    assert_mentions(&shown, &["19 webhooks in", "a duplicate", "out of order"]);
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn the_demo_keeps_traffic_and_failures_coming_until_it_is_interrupted() {
    let mut demo = trailhook().args(["demo", "--keep-running"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines().map(Result::unwrap);
    let failures = lines.by_ref().take(200).filter(|line| line.contains("FAILED")).take(3).count();
    kill_process(Pid::from_child(&demo), Signal::INT).unwrap();
    assert_eq!((demo.wait().unwrap().code(), failures), (Some(0), 3));
}
