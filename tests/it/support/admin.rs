//! One node's admin API, over HTTP and through the command line.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::HeaderMap;
use serde_json::Value;

use super::{PATIENCE, Reply, Sender, TestApp};

pub(crate) struct Admin<'a> {
    app: &'a TestApp,
    pub(crate) url: String,
    /// The generated one.
    pub(crate) token: String,
    /// Sends no token.
    pub(crate) anonymous: Sender,
}

/// A command that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl TestApp {
    pub(crate) async fn admin(&self, node: usize) -> Admin<'_> {
        let address = self.node(node).logged_address("admin listening").await;
        let file =
            self.path(if self.redis.is_some() { "trailhook-data" } else { "data" }).join("admin-token");
        let token = std::fs::read_to_string(file).unwrap_or_default().trim().to_owned();
        Admin { app: self, url: self.node(node).admin_url().await, token, anonymous: Sender::new(address) }
    }
}

impl Admin<'_> {
    /// Any request, with the token. A `null` body is none.
    pub(crate) async fn request(&self, method: &str, path: &str, body: Value) -> Reply {
        let mut headers = HeaderMap::new();
        headers.insert("authorization", format!("Bearer {}", self.token).parse().unwrap());
        let body = if body.is_null() { Bytes::new() } else { body.to_string().into() };
        self.anonymous.request(method, path, headers, body).await.expect("the admin API answers")
    }

    /// A request that must succeed.
    pub(crate) async fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let reply = self.request(method, path, body).await;
        assert!((200..300).contains(&reply.status), "{method} {path}: {} {}", reply.status, reply.body);
        serde_json::from_str(&reply.body).unwrap()
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        self.call("GET", path, Value::Null).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", path, body).await
    }

    /// Asks until the reply has this value at this JSON pointer.
    pub(crate) async fn wait_for(&self, path: &str, pointer: &str, value: impl Into<Value>) -> Value {
        let (started, value) = (Instant::now(), value.into());
        loop {
            let reply = self.get(path).await;
            if reply.pointer(pointer) == Some(&value) {
                return reply;
            }
            assert!(started.elapsed() < PATIENCE, "{pointer} never became {value} in {reply:#}");
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }

    /// The binary, pointed at this node.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.app.command(args);
        command.env("TRAILHOOK_ADMIN_URL", &self.url).stdin(Stdio::null());
        command
    }

    pub(crate) fn try_run(&self, args: &[&str]) -> Ran {
        let output = self.command(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs a command that must succeed, and gives what it printed.
    #[track_caller]
    pub(crate) fn run(&self, args: &[&str]) -> String {
        let ran = self.try_run(args);
        assert_eq!(ran.code, 0, "{args:?}: {ran:?}");
        ran.stdout
    }

    #[track_caller]
    pub(crate) fn run_json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat())).unwrap()
    }
}
