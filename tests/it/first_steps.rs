//! `init`, `check` and `send`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Event, SECRET, Store, TestApp, assert_mentions, block_on, refusal, trailhook, unix_time,
};

/// The exit code and stdout.
fn run(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    assert_ne!(output.status.code(), Some(2), "{}", String::from_utf8_lossy(&output.stderr));
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn init_writes_a_file_that_check_accepts_and_never_replaces_one_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let command = |args: &[&str]| {
        let mut command = trailhook();
        command.args(args).current_dir(folder.path());
        command
    };
    assert_mentions(&refusal(&mut command(&["check"])), &["trailhook.toml", "trailhook init"]);
    assert_eq!(
        run(&mut command(&["init", "--provider", "stripe", "--forward", "http://a/it's\"{type}"])).0,
        0
    );
    assert_mentions(&refusal(&mut command(&["init"])), &["--force"]);
    assert_mentions(&refusal(&mut command(&["check"])), &["trailhook.toml:7", "TRAILHOOK_SECRET"]);
    let (code, said) = run(command(&["check"]).env("TRAILHOOK_SECRET", "s"));
    assert_eq!(code, 0);
    assert_mentions(&said, &["is valid", "/hooks/stripe", "-> app"]);
}

#[tokio::test]
async fn check_explains_a_samples_key_filters_and_transform() {
    let setup = TestApp::on(Store::Sqlite)
        .config(
            "destinations.app.transform = '{sha: .after}'
             destinations.tags = { url = 'http://a', when = { ref = 'refs/tags/*' } }",
        )
        .file(
            "push.json",
            "\u{feff}{\"ref\":\"refs/heads/main\",\r\n\"after\":\"b\",\"repository\":{\"id\":7}}",
        );
    setup.write_config();
    let check = |args: &[&str]| setup.command(&[&["check", "push.json"], args].concat());
    let (code, said) = run(&mut check(&["--source", "github", "--header", "X-GitHub-Event: push", "--json"]));
    let event = &serde_json::from_str::<Value>(&said).unwrap()[0];
    assert_eq!(
        (code, &event["key"], &event["collapse"]),
        (0, &json!("push:7:refs/heads/main"), &json!("never"))
    );
    assert_eq!(event["destinations"][0]["body"], r#"{"sha":"b"}"#);
    assert_mentions(event["destinations"][1]["filtered"].as_str().unwrap(), &["ref is `refs/heads/main`"]);

    let (code, said) = run(&mut check(&["--source", "github"]));
    assert_eq!(code, 1);
    assert_mentions(&said, &["x-github-event", "--type"]);
    assert_mentions(&refusal(&mut check(&[])), &["--source", "shopify"]);
}

#[tokio::test]
async fn check_refuses_a_transform_that_does_not_compile() {
    let setup = TestApp::on(Store::Sqlite).config("destinations.app.transform = '.a |'");
    setup.write_config();
    assert_mentions(&refusal(&mut setup.command(&["check"])), &["trailhook.toml:", "transform"]);
}

#[test]
fn a_burst_from_send_is_accepted_and_ends_on_its_last_event() {
    block_on(async {
        let app = TestApp::on(Store::Sqlite).start().await;
        let to = format!("http://{}/hooks/stripe", app.node(0).address);
        let (code, said) =
            run(&mut app.command(&["send", "--source", "stripe", "--to", &to, "--count", "3"]));
        assert_eq!((code, said.matches("200 customer.subscription.updated:sub_1001").count()), (0, 3));
        app.receiver
            .wait_until(|all| all.last().is_some_and(|last| last.field("metadata")["version"] == "3"))
            .await;

        let without_file = |secret| {
            run(app.command(&["send", "--provider", "stripe", "--to", &to]).env("TRAILHOOK_SECRET", secret)).0
        };
        assert_eq!([SECRET, "wrong"].map(without_file), [0, 1]);
    });
}

#[test]
fn a_late_forward_from_linear_has_a_time_that_its_sdk_accepts() {
    block_on(async {
        let source = format!("sources.linear = {{ provider = 'linear', secret = '{SECRET}' }}");
        let app = TestApp::on(Store::Sqlite).config(&source).start().await;
        let (now, sign) =
            (unix_time(), |body: &[u8]| const_hex::encode(crate::support::hmac_sha256(SECRET, &[body])));
        let body = json!({"type": "Issue", "webhookTimestamp": (now - 90) * 1_000}).to_string();
        app.send(
            &Event::raw("generic", body.clone())
                .to("linear")
                .header("linear-signature", &sign(body.as_bytes())),
        )
        .await;
        let forward = app.receiver.wait_for(1).await.remove(0);
        assert!(forward.json()["webhookTimestamp"].as_u64().unwrap() >= now * 1_000);
        assert_eq!(forward.header("linear-signature"), sign(&forward.body));
    });
}
