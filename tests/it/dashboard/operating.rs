//! What an operator comes to do.

use serde_json::json;

use super::browser::{Browser, ENTER, ESCAPE};
use crate::support::{Answer, Event, Store, TestApp, assert_mentions, on_both_stores, versions};

on_both_stores!(an_operator_signs_in_finds_a_burst_and_retries_its_dead_letter_by_keyboard);

const HOUR_WINDOW: &str = "sources.generic = { window = '1h', max_wait = '2h' }";

async fn an_operator_signs_in_finds_a_burst_and_retries_its_dead_letter_by_keyboard(store: Store) {
    let browser = Browser::start().await;
    let app = TestApp::on(store).config(HOUR_WINDOW).config("destinations.app.retries = []").start().await;
    let admin = app.admin(0).await;
    app.receiver.answer_next([Answer::status(500).body("deadlock detected")]);
    app.send_all(&[1, 3, 2].map(|version| Event::version("order_7", version))).await;
    admin.post("/api/flush", json!({})).await;

    browser.open(&admin.url).await;
    browser.see("h1", "Sign in").await;
    browser.press(&format!("a guess{ENTER}")).await;
    browser.see(".notice", "not this server's token").await;
    browser.press(&format!("{}{ENTER}", admin.token)).await;
    browser.see("h1", "Overview").await;
    assert_eq!(browser.errors().await.len(), 1, "only the guess was refused");

    browser.search("order_").await;
    browser.see("h2", "3 events in").await;
    for (row, outcome) in [(1, "#2 won"), (2, "dead"), (3, "#2 won")] {
        browser.see(&format!(".rows > :nth-child({row})"), outcome).await;
    }
    browser.see("td", "500 deadlock detected").await;
    browser.see("pre.body", "\"version\": 3").await;

    browser.go("dead").await;
    browser.see("td", "deadlock detected").await;
    browser.tab_to("Retry item.updated of order_7").await;
    browser.press(ENTER).await;
    assert_eq!(versions(&app.receiver.wait_for(2).await), [3, 3]);
    browser.see("h2", "No dead letters").await;
    browser.search("order_7").await;
    browser.see(".rows > :nth-child(2)", "delivered").await;
    browser.assert_no_errors().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn countdowns_follow_the_stores_clock_and_a_pause_holds_a_flush() {
    let browser = Browser::start().await;
    let app = TestApp::on(Store::Sqlite)
        .config("sources.generic = { window = '330m', max_wait = '1d' }")
        .start()
        .await;
    app.send(&Event::version("a", 1)).await;
    let a_day_fast = "{ const real = Date.now; Date.now = () => real() + 86_400_000; }";
    browser.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": a_day_fast})).await;
    browser.enter(&app, "pending").await;
    browser.see(".countdown", "in 5 h").await;

    browser.go("").await;
    browser.click("button", "Pause").await;
    browser.see(".notice", "app is paused, with 1 delivery pending").await;
    browser.click("button", "Flush").await;
    browser.click("dialog button", "Flush").await;
    browser.see(".toast", "Nothing runs at app until you resume it").await;
    assert!(app.receiver.received().is_empty());
    browser.click("button", "Resume").await;
    app.receiver.wait_for(1).await;
    browser.assert_no_errors().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_older_event_is_replayed_only_after_a_warning() {
    let browser = Browser::start().await;
    let config = "destinations.app.transform = '{wrapped: .data.object.version}'";
    let app = TestApp::on(Store::Sqlite).prompt().config(config).start().await;
    for version in 1..=2 {
        app.send(&Event::version("a", version)).await;
        app.admin(0).await.wait_for("/api/status", "/delivered", version).await;
    }
    browser.enter(&app, "events?object=a&state=delivered").await;
    browser.click("tbody tr:nth-child(2) a", "item.updated").await;
    browser.see("[aria-label='Received body']", "\"version\": 1").await;
    browser.see("[aria-label='Sent body']", "\"wrapped\": 1").await;

    browser.click("button", "Replay").await;
    browser.click("dialog button", "Replay").await;
    browser.see("dialog", "A newer event has been delivered").await;
    assert_eq!(app.receiver.received().len(), 2);
    browser.click("dialog button", "Run it anyway").await;
    assert_eq!(app.receiver.wait_for(3).await[2].json(), json!({"wrapped": 1}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_discard_takes_only_its_own_letter_and_only_once_confirmed() {
    let browser = Browser::start().await;
    let config = "destinations = { app.retries = [], other = { url = '{receiver}/other', retries = [] } }";
    let app = TestApp::on(Store::Sqlite).prompt().config(config).start().await;
    let admin = app.admin(0).await;
    app.receiver.answer_with(|_| Answer::status(500));
    app.send_all(&["a", "b"].map(|id| Event::version(id, 1))).await;
    admin.wait_for("/api/status", "/dead", 4).await;
    browser.enter(&app, "dead?destination=app").await;

    browser.click("button", "Discard all").await;
    browser.see("dialog", "Discard every dead letter of app?").await;
    browser.press(ESCAPE).await;
    browser.click("button[aria-label='Discard item.updated of b']", "").await;
    browser.click("dialog button", "Discard").await;
    browser.see(".toast", "Discarded 1 dead letter.").await;
    assert_eq!(admin.get("/api/status").await["dead"], 3);
    assert_mentions(&admin.get("/api/dead?destination=app").await.to_string(), &["item.updated:a"]);

    browser.click("button", "Retry all").await;
    browser.click("dialog button", "Retry all").await;
    browser.see(".toast", "Queued 1 dead letter.").await;
    browser.assert_no_errors().await;
}
