//! One `trailhook serve` process, and its log.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::ops::Deref;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::sync::watch;

use super::{PATIENCE, Sender, eventually};

/// It is killed when dropped. As a [`Sender`], it posts to its own port.
pub(crate) struct Node {
    process: Child,
    log: watch::Receiver<Vec<String>>,
    sender: Sender,
}

impl Node {
    /// Starts a command that serves, and waits until it listens.
    pub(crate) async fn start(mut command: Command) -> Self {
        command.env("TRAILHOOK_LOG_FORMAT", "json").stdin(Stdio::null()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let stderr = BufReader::new(process.stderr.take().unwrap());
        let (lines, log) = watch::channel(Vec::new());
        std::thread::spawn(move || {
            stderr.lines().map_while(Result::ok).for_each(|line| lines.send_modify(|all| all.push(line)));
        });
        let mut node = Self { process, log, sender: Sender::new(([127, 0, 0, 1], 0).into()) };
        node.sender = Sender::new(node.logged_address("listening").await);
        node
    }

    /// The `address` field of the log line with exactly this message.
    pub(crate) async fn logged_address(&self, message: &str) -> SocketAddr {
        let line = self.wait_for_log(&format!(r#""message":"{message}""#)).await;
        serde_json::from_str::<Value>(&line).unwrap()["address"].as_str().unwrap().parse().unwrap()
    }

    /// Where its admin API is, without a final slash.
    pub(crate) async fn admin_url(&self) -> String {
        format!("http://{}", self.logged_address("admin listening").await)
    }

    /// Everything logged so far, as one JSON object a line.
    pub(crate) fn log(&self) -> String {
        self.log.borrow().join("\n")
    }

    /// The first line that holds this text.
    pub(crate) async fn wait_for_log(&self, text: &str) -> String {
        self.wait_for_log_after(0, &[text]).await
    }

    async fn wait_for_log_after(&self, skipped: usize, any_of: &[&str]) -> String {
        let (mut log, mut found) = (self.log.clone(), None);
        let search = log.wait_for(|lines| {
            found =
                lines[skipped..].iter().find(|line| any_of.iter().any(|text| line.contains(text))).cloned();
            found.is_some()
        });
        let _ = tokio::time::timeout(PATIENCE, search).await;
        found.unwrap_or_else(|| panic!("the log never said {any_of:?}"))
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Sends SIGHUP, and gives the log line that says what came of it.
    pub(crate) async fn reload(&self) -> String {
        let before = self.log.borrow().len();
        self.signal(Signal::HUP);
        self.wait_for_log_after(before, &["reloaded the configuration", "kept the old configuration"]).await
    }

    pub(crate) async fn wait_for_exit(&mut self) -> ExitStatus {
        eventually("the process to exit", || self.process.try_wait().unwrap()).await
    }

    /// SIGTERM, which must end in exit 0.
    pub(crate) async fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.wait_for_exit().await.code(), Some(0));
    }

    /// SIGKILL.
    pub(crate) fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Deref for Node {
    type Target = Sender;

    fn deref(&self) -> &Sender {
        &self.sender
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log.borrow();
            eprintln!("the end of the node's log:\n{}", log[log.len().saturating_sub(30)..].join("\n"));
        }
    }
}
