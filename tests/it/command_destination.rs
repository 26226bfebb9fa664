//! What a command is given, and that it never outlives its run.

use serde_json::json;

use crate::support::{Event, SECRET, Setup, Store, TestApp, assert_mentions, eventually, on_both_stores};

on_both_stores!(
    every_byte_of_a_large_push_reaches_stdin,
    a_command_that_fails_runs_again,
    a_command_and_its_children_die_with_trailhook,
);

/// Writes the process id of a child that ignores SIGTERM, as the script does.
const STUBBORN: &str = "trap '' TERM; sleep 600 & echo $! > tmp; mv tmp child-$TRAILHOOK_ATTEMPT; wait";

fn running(store: Store, script: &str, settings: &str) -> Setup {
    let setup = TestApp::on(store).prompt().file("run.sh", &format!("{script}\n"));
    setup.config("destinations.app = { command = ['sh', 'run.sh'], timeout = '5m' }").config(settings)
}

/// Scripts move their files into place, so that none is read half written.
async fn written(app: &TestApp, name: &str) -> String {
    eventually(name, || std::fs::read_to_string(app.path(name)).ok()).await
}

/// One that has died but was not reaped counts as gone.
fn is_running(pid: &str) -> bool {
    let state = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    state.is_ok_and(|state| !state.contains(") Z "))
}

async fn wait_until_gone(pid: &str) {
    eventually("a process to die", || (!is_running(pid)).then_some(())).await;
}

async fn every_byte_of_a_large_push_reaches_stdin(store: Store) {
    // `tee` writes as it reads, so it stalls unless its output is drained meanwhile.
    let app = running(store, "tee tmp && mv tmp stdin", "").start().await;
    let push = json!({"ref": "refs/heads/main", "repository": {"id": 1}, "padding": "x".repeat(8 << 20)});
    let push = Event::github("push", push);
    app.send(&push).await;
    assert!(written(&app, "stdin").await == push.body);
}

async fn a_command_that_fails_runs_again(store: Store) {
    let script = r#"echo "$TRAILHOOK_ATTEMPT" >> tmp; [ "$TRAILHOOK_ATTEMPT" = 3 ] && mv tmp attempts"#;
    let app = running(store, script, "destinations.app.retries = ['20ms', '20ms']").start().await;
    app.send(&Event::version("a", 1)).await;
    assert_eq!(written(&app, "attempts").await, "1\n2\n3\n");
}

async fn a_command_and_its_children_die_with_trailhook(store: Store) {
    let mut app = running(store, STUBBORN, "").start().await;
    app.send(&Event::version("a", 1)).await;
    let child = written(&app, "child-1").await;
    assert!(is_running(&child));
    app.nodes[0].kill();
    wait_until_gone(&child).await;
}

#[tokio::test]
async fn a_command_gets_its_arguments_whole_and_no_secret() {
    let settings = r#"
        sources.generic.secret = "${HOOK_SECRET}"
        destinations.app = { command = ["./show.sh", "{data.object.name}", "id={data.object.id}"], env = { STAGE = "live" } }
    "#;
    let setup =
        running(Store::Sqlite, "", settings).env("HOOK_SECRET", SECRET).env("TRAILHOOK_TOKEN", "private");
    let app = setup
        .file("show.sh", "#!/bin/sh\n{ printf '<%s>' \"$@\"; env; } >> tmp; mv tmp seen\n")
        .start()
        .await;
    let named = |id, name| Event::generic("user.updated", 1, json!({"id": id, "name": name}));
    app.send(&named(1, "--force")).await;
    app.node(0).wait_for_log("dead").await;
    app.send(&named(2, "a b; $(touch x) *")).await;
    let seen = written(&app, "seen").await;
    assert!(seen.starts_with("<a b; $(touch x) *><id=2>"), "{seen}");
    assert_mentions(
        &seen,
        &["STAGE=live\n", "TRAILHOOK_KEY=user.updated:2\n", "TRAILHOOK_OBJECT_ID=2\n", "PATH="],
    );
    assert_mentions(
        &seen,
        &["TRAILHOOK_HEADER_CONTENT_TYPE=application/json\n", "TRAILHOOK_SOURCE=generic\n"],
    );
    assert!(!seen.contains(SECRET) && !seen.contains("TRAILHOOK_TOKEN"));
}

#[tokio::test]
async fn a_timeout_sends_sigterm_and_then_kills_the_group_before_the_next_attempt() {
    let script =
        format!("if [ $TRAILHOOK_ATTEMPT = 1 ]; then (trap 'touch warned' TERM; sleep 600) & fi; {STUBBORN}");
    let app = running(Store::Sqlite, &script, "destinations.app = { timeout = '2s', retries = ['20ms'] }")
        .start()
        .await;
    app.send(&Event::version("a", 1)).await;
    let first = written(&app, "child-1").await;
    written(&app, "child-2").await;
    assert!(app.path("warned").exists() && !is_running(&first));
}

#[tokio::test]
async fn a_command_cut_off_by_a_shutdown_is_dead_first_and_keeps_its_attempt() {
    let mut app = running(Store::Sqlite, STUBBORN, "drain = '100ms'").start().await;
    app.send(&Event::version("a", 1)).await;
    let child = written(&app, "child-1").await;
    app.nodes[0].stop().await;
    wait_until_gone(&child).await;
    std::fs::remove_file(app.path("child-1")).unwrap();
    app.revive(0).await;
    written(&app, "child-1").await;
}

#[tokio::test]
async fn a_background_process_neither_holds_a_run_open_nor_dies_with_it() {
    let script = r#"
        if [ "$TRAILHOOK_EVENT" = item.updated ]; then
            (while [ -e run.sh ] && [ ! -e go ]; do sleep 0.05; done; echo still here && touch survived) &
        else touch go; fi"#;
    let app = running(Store::Sqlite, script, "").start().await;
    app.send_all(&[Event::version("a", 1), Event::generic("item.moved", 2, json!({"id": "a"}))]).await;
    written(&app, "survived").await;
}
