//! Headless Chromium, driven through chromedriver's WebDriver protocol.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard};

use crate::support::PATIENCE;

pub(super) const ENTER: &str = "\u{e007}";
pub(super) const TAB: &str = "\u{e004}";
pub(super) const ESCAPE: &str = "\u{e00c}";

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--window-size=1280,900",
];

/// Browsers are heavy, so tests take turns.
static TURN: Mutex<()> = Mutex::const_new(());

/// It ends, with all of its processes, when dropped.
pub(super) struct Browser {
    driver: Child,
    client: reqwest::Client,
    session: String,
    _files: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    pub(super) async fn start() -> Self {
        let (turn, files) = (TURN.lock().await, TempDir::new().unwrap());
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", files.path()).process_group(0);
        let spawned = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut driver = spawned.expect("chromedriver must be on PATH: scripts/test installs it");
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        std::thread::spawn(move || lines.count());

        #[allow(deprecated, reason = "ring is the one provider that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().timeout(2 * PATIENCE).build().unwrap();
        let session = format!("http://127.0.0.1:{}/session", port.expect("chromedriver did not start"));
        let mut browser = Self { driver, client, session, _files: files, _turn: turn };
        // Chromium refuses to start its sandbox as root.
        let args: Vec<_> = FLAGS.into_iter().chain(geteuid().is_root().then_some("--no-sandbox")).collect();
        let wanted =
            json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let created = browser.must("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        browser.session = format!("{}/{}", browser.session, created["sessionId"].as_str().unwrap());
        browser
    }

    async fn call(&self, path: &str, body: Value) -> Result<Value, Value> {
        let reply = self.client.post(format!("{}{path}", self.session)).json(&body).send().await.unwrap();
        let succeeded = reply.status().is_success();
        let mut value = reply.json::<Value>().await.unwrap()["value"].take();
        if succeeded { Ok(value) } else { Err(value["message"].take()) }
    }

    async fn must(&self, path: &str, body: Value) -> Value {
        self.call(path, body).await.unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    async fn until<T>(&self, what: &str, look: impl AsyncFn() -> Option<T>) -> T {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            if let Some(found) = look().await {
                return found;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let (shown, errors) = (self.eval("document.body.innerText").await, self.errors().await);
        panic!("waited in vain for {what}, on this page:\n{}\n{errors:#?}", shown.as_str().unwrap());
    }

    pub(super) async fn open(&self, url: &str) {
        self.must("/url", json!({"url": url})).await;
    }

    pub(super) async fn reload(&self) {
        self.must("/refresh", json!({})).await;
    }

    /// The value of a JavaScript expression, which is awaited if it is a promise.
    pub(super) async fn eval(&self, expression: &str) -> Value {
        self.must("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    /// Waits for an element that matches the CSS selector and shows this text, and gives all its text.
    pub(super) async fn see(&self, selector: &str, text: &str) -> String {
        let look = async || {
            self.eval(&format!("{}?.innerText", find(selector, text))).await.as_str().map(Into::into)
        };
        self.until(&format!("{text:?} in {selector}"), look).await
    }

    /// Waits for such an element, and clicks it with the pointer.
    pub(super) async fn click(&self, selector: &str, text: &str) {
        let click = async || {
            let element = self.eval(&find(selector, text)).await;
            let id = element.as_object()?.values().next()?.as_str()?;
            self.call(&format!("/element/{id}/click"), json!({})).await.ok()
        };
        self.until(&format!("a click on {text:?} in {selector}"), click).await;
    }

    /// Types into whatever has the focus.
    pub(super) async fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.must("/actions", json!({"actions": [keyboard]})).await;
    }

    /// Presses Tab until the focus is on what has this name.
    pub(super) async fn tab_to(&self, name: &str) {
        let step = async || {
            self.press(TAB).await;
            let focused =
                self.eval("document.activeElement.ariaLabel ?? document.activeElement.innerText").await;
            (focused == name).then_some(())
        };
        self.until(&format!("the focus to reach {name:?}"), step).await;
    }

    /// Sends a command of the DevTools protocol.
    pub(super) async fn devtools(&self, command: &str, params: Value) {
        self.must("/goog/cdp/execute", json!({"cmd": command, "params": params})).await;
    }

    pub(super) async fn see_error(&self, text: &str) {
        self.until(text, async || self.errors().await.concat().contains(text).then_some(())).await;
    }

    /// Uncaught exceptions, policy violations and failed requests since the last call.
    pub(super) async fn errors(&self) -> Vec<String> {
        let log = self.must("/se/log", json!({"type": "browser"})).await;
        log.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().to_owned()).collect()
    }
}

fn find(selector: &str, text: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].find((it) => it.innerText.includes({}))",
        json!(selector),
        json!(text)
    )
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        let _ = self.driver.wait();
    }
}
