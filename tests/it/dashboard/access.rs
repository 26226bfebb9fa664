//! The token, and other origins.

use serde_json::json;

use super::browser::{Browser, ENTER};
use crate::support::{Answer, Store, TestApp};

#[tokio::test(flavor = "multi_thread")]
async fn a_links_token_leaves_the_address_bar_and_is_in_no_url_or_cookie() {
    let browser = Browser::start().await;
    let app = TestApp::on(Store::Sqlite).config("admin_token = 'a+b/c=0123456789abcdef'").start().await;
    let url = app.admin(0).await.url;
    browser.open(&format!("{url}/#token=a+b/c=0123456789abcdef")).await;
    browser.see("main", "No webhooks yet").await;
    assert_eq!(browser.eval("[location.hash, document.cookie]").await, json!(["#/", ""]));
    let asked = browser.eval("performance.getEntriesByType('resource').map((it) => it.name)").await;
    let asked: Vec<String> = serde_json::from_value(asked).unwrap();
    assert!(asked.iter().any(|it| it.ends_with("/api/status")), "{asked:?}");
    assert!(asked.iter().all(|it| it.starts_with(&url) && !it.contains("0123456789")), "{asked:?}");
    browser.assert_no_errors().await;

    // A link with a wrong token does not end the session.
    browser.open(&format!("{url}/#token=wrong")).await;
    browser.reload().await;
    browser.click("button[title='Sign out']", "").await;
    browser.see("h1", "Sign in").await;
    assert_eq!(browser.eval("sessionStorage.length + localStorage.length").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_on_another_origin_changes_nothing() {
    let browser = Browser::start().await;
    let app = TestApp::on(Store::Sqlite).start().await;
    let admin = app.admin(0).await;
    let pause = format!("{}/api/destinations/app/pause", admin.url);
    browser.open(&admin.url).await;
    browser.click("label", "Stay signed in").await;
    browser.click("label", "Admin token").await;
    browser.press(&format!("{}{ENTER}", admin.token)).await;
    browser.see("h1", "Overview").await;

    let page = format!("<form method=post action='{pause}'><button>Post</button></form>");
    app.receiver.answer_with(move |_| Answer::ok().header("content-type", "text/html").body(page.clone()));
    browser.open(&app.receiver.url()).await;
    let post = |options: String| {
        format!(
            "fetch('{pause}', {{method: 'POST', credentials: 'include', {options}}}).then((it) => it.type, () => 'blocked')"
        )
    };
    assert_eq!(browser.eval(&post("mode: 'no-cors'".into())).await, "opaque", "it reached the server");
    let with_token = format!("headers: {{authorization: 'Bearer {}'}}", admin.token);
    assert_eq!(browser.eval(&post(with_token)).await, "blocked");
    let frame = "new Promise((onload) => document.body.append(Object.assign(document.createElement('iframe'), {onload, src: 'URL'}))).then(() => null)";
    browser.eval(&frame.replace("URL", &admin.url)).await;
    browser.see_error("frame-ancestors").await;
    browser.click("button", "Post").await;
    browser.see("body", "unauthorized").await;
    assert_eq!(admin.get("/api/status").await["destinations"][0]["paused"], false);

    // The browser was signed in all along, and from the dashboard the same request works.
    browser.open(&admin.url).await;
    browser.click("button[aria-label='Pause app']", "").await;
    admin.wait_for("/api/status", "/destinations/0/paused", true).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_server_is_reported_over_what_was_last_shown() {
    let browser = Browser::start().await;
    let mut app = TestApp::on(Store::Sqlite).start().await;
    browser.enter(&app, "").await;
    browser.see("td", "healthy").await;
    app.nodes[0].kill();
    browser.see(".notice", "Trailhook cannot be reached. What is below may be out of date.").await;
    browser.go("dead").await;
    browser.see("h1", "Dead letters").await;
    let shown = browser.see("main", "cannot be reached").await;
    assert!(!shown.contains("No dead letters"), "{shown}");
}
