//! What senders and destinations write stays text.

use serde_json::json;

use super::browser::Browser;
use crate::support::{Answer, Event, Store, TestApp, assert_mentions};

const MARKUP: &str = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>";
/// A terminal escape and a direction override, and how they show.
const CONTROLS: [&str; 2] = ["\u{1b}[31m\u{202e}", r"\u001b[31m\u202e"];

#[tokio::test(flavor = "multi_thread")]
async fn markup_and_terminal_escapes_show_as_text_on_every_page() {
    let browser = Browser::start().await;
    let config = "destinations = { app.retries = [], slow = { url = '{receiver}/slow', retries = ['1h'] } }";
    let app = TestApp::on(Store::Sqlite).prompt().config(config).start().await;
    let [written, shown] = CONTROLS.map(|controls| format!("{MARKUP}{controls}"));
    app.receiver.answer_with(|_| Answer::status(500).body(format!("reply {MARKUP}")));
    app.send(&Event::generic(&format!("type {written}"), 1, json!({"id": format!("id {written}")}))).await;
    app.send(&Event::raw("generic", format!("not JSON {written}"))).await;
    app.admin(0).await.wait_for("/api/status", "/failed", 4).await;
    let [id, event_type, reply] = [format!("id {shown}"), format!("type {shown}"), format!("reply {MARKUP}")];

    browser.enter(&app, "").await;
    let pages: [(&str, &[&str]); 6] = [
        ("events", &[&id, &event_type]),
        ("pending", &[&id, &event_type, &reply]),
        ("dead", &[&id, &event_type, &reply]),
        ("search?q=id", &[&id, &event_type, &reply, "Received body"]),
        ("tune", &[&event_type]),
        ("search?q=<script>nothing</script>", &["Nothing is known of “<script>nothing</script>”"]),
    ];
    for (page, texts) in pages {
        browser.go(page).await;
        for text in texts {
            let all = browser.see("main", text).await;
            assert!(!all.contains(['\u{1b}', '\u{202e}']), "{page}: {all:?}");
        }
        assert_eq!(browser.eval("document.querySelectorAll('main img, main script').length").await, 0);
    }
    browser.go("events").await;
    browser.click("td a", "unknown").await;
    browser.see("pre.body", &format!("not JSON {shown}")).await;
    browser.assert_no_errors().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn long_ids_keep_their_digits_in_lists_bodies_and_reports() {
    let browser = Browser::start().await;
    let job = "[reconcile.orders]\nsource = 'generic'\ntheirs.file = 'theirs.json'\nours.file = 'ours.json'\n\
               fields = ['parent']\nsettle = '0s'";
    let theirs =
        r#"[{"id": 9007199254740993, "parent": 9007199254740993}, {"id": 2, "parent": {"ours": [1.10]}}]"#;
    let app = TestApp::on(Store::Sqlite).prompt().config(job).file("theirs.json", theirs);
    let app =
        app.file("ours.json", r#"[{"id": 9007199254740993, "parent": 9007199254740992}]"#).start().await;
    let body = r#"{"type":"a.updated","data":{"object":{"id":9007199254740993,"n":[123456789012345678901234567890,1.10,{}],"s":"{\"a\",:\\"}}}"#;
    app.send(&Event::raw("generic", body)).await;
    app.admin(0).await.wait_for("/api/status", "/delivered", 1).await;

    browser.enter(&app, "events").await;
    browser.see("td", "9007199254740993").await;
    browser.go("reconcile").await;
    browser.click("button[aria-label='Run orders']", "").await;
    browser.click("td a", "Report of").await;
    browser.see("td[data-label=Theirs]", "parent: 9007199254740993").await;
    browser.see("td[data-label=Ours]", "parent: 9007199254740992").await;
    browser.see("td[data-label=Theirs]", "[1.10]").await;

    browser.click("td a", "9007199254740993").await;
    browser.see("h1", "9007199254740993").await;
    let pretty = browser.see("pre.body", "").await;
    assert_mentions(&pretty, &["\n      \"id\": 9007199254740993,\n"]);
    assert_eq!(pretty.replace([' ', '\n'], ""), body);
    browser.assert_no_errors().await;
}
