//! Every page, on the demo's traffic.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::json;
use tempfile::TempDir;

use super::browser::{Browser, ENTER};
use crate::support::trailhook;

struct Demo(Child);

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Browser {
    /// Waits for this, and requires that nothing on the page is wider than the screen.
    async fn see_fitting(&self, selector: &str, text: &str) {
        self.see(selector, text).await;
        let too_wide = "[...document.querySelectorAll('html, .card, .table')]\
            .filter((it) => it.scrollWidth > Math.min(it.clientWidth, 360)).map((it) => it.innerText)";
        assert_eq!(self.eval(too_wide).await, json!([]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_demos_link_signs_in_and_its_traffic_fills_every_page_at_phone_width() {
    let (browser, folder) = (Browser::start().await, TempDir::new().unwrap());
    let mut command = trailhook();
    command.args(["demo", "--keep-running"]).env("TMPDIR", folder.path()).stdout(Stdio::piped());
    let mut demo = Demo(command.spawn().unwrap());
    let mut lines = BufReader::new(demo.0.stdout.take().unwrap()).lines().map_while(Result::ok);
    let link = lines.find(|line| line.contains("#token=")).unwrap();
    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true});
    browser.devtools("Emulation.setDeviceMetricsOverride", phone).await;

    browser.open(link.trim()).await;
    browser.see_fitting(".legend", "Received").await;
    browser.search("sub_1001").await;
    browser.see_fitting(".timeline", "delivered").await;
    let pages = [
        ("Pending", ".countdown", ""),
        ("Events", "td", "superseded"),
        ("Dead letters", "td", "deadlock detected"),
        ("Tune", ".chart", "Now: 1 s"),
        ("Reconcile", "td", "on schedule"),
    ];
    for (page, selector, text) in pages {
        browser.click("nav a", page).await;
        browser.see("h1", page).await;
        browser.see_fitting(selector, text).await;
    }
    browser.see("tbody tr:first-child", "difference").await;
    browser.click("td a", "Report of").await;
    browser.see_fitting("td a", "sub_1002").await;

    browser.click("nav a", "Endpoints").await;
    browser.click("td a", "demo.myshopify.com").await;
    browser.click("td a", "/warehouse").await;
    browser.see_fitting("td", "200 thanks").await;
    browser.click("button", "Send a test").await;
    browser.see_fitting("td", "evt_test_").await;

    let background = "getComputedStyle(document.body).backgroundColor";
    let before = browser.eval(background).await;
    browser.click("button[title^=Switch]", "").await;
    browser.reload().await;
    assert_ne!(browser.eval(background).await, before, "the other theme is kept");
    browser.assert_no_errors().await;

    browser.click("button", "Rotate secret").await;
    browser.press(&format!("short{ENTER}")).await;
    browser.see("dialog .notice", "16 characters").await;
    browser.press(&format!(" no longer, as it has grown{ENTER}")).await;
    browser.see("dt", "Old secret signs until").await;
}
