//! A real NATS server with JetStream, on loopback.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use async_nats::jetstream::{self, stream};
use async_nats::{Client, ConnectOptions, HeaderMap};
use tempfile::TempDir;

use super::PATIENCE;
use super::nats_operator::Operator;
use super::redis::{free_port, wait_until};

const USER: &str = "trailhook";
pub(crate) const PASSWORD: &str = "nats-p@ssword";

/// It is killed when dropped.
pub(crate) struct Nats {
    port: u16,
    folder: TempDir,
    /// More of them, for the next start.
    pub(crate) arguments: Vec<std::ffi::OsString>,
    /// With an operator, the file that signs in. Otherwise there is a user and a password.
    credentials: Option<String>,
    process: Option<Child>,
}

impl Nats {
    /// A server with a stream for each of these names and subjects.
    pub(crate) async fn with_streams(streams: &[(&str, &str)]) -> Self {
        Self::under(None, streams).await
    }

    /// The same, in operator mode if there is one.
    pub(crate) async fn under(operator: Option<&Operator>, streams: &[(&str, &str)]) -> Self {
        let (folder, credentials) = (TempDir::new().unwrap(), operator.map(|it| it.credentials.clone()));
        let mut nats = Self { port: free_port(), folder, arguments: Vec::new(), credentials, process: None };
        if let Some(operator) = operator {
            let file = nats.folder.path().join("nats.conf");
            std::fs::write(&file, &operator.settings).unwrap();
            nats.arguments = vec!["--config".into(), file.into()];
        }
        nats.start();
        for (name, subject) in streams {
            nats.add_stream(name, subject).await;
        }
        nats
    }

    /// Starts it on its port and files.
    pub(crate) fn start(&mut self) {
        let mut command = Command::new("nats-server");
        command.args(["--jetstream", "--addr", "127.0.0.1", "--port", &self.port.to_string()]);
        command.arg("--store_dir").arg(self.folder.path());
        if self.credentials.is_none() {
            command.args(["--user", USER, "--pass", PASSWORD]);
        }
        let process = command.args(&self.arguments).stderr(Stdio::null()).spawn();
        let process = self.process.insert(process.expect("nats-server is missing: scripts/test installs it"));
        wait_until("NATS to start", || {
            assert!(process.try_wait().unwrap().is_none(), "nats-server ended");
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// With its user and password, if it has them.
    pub(crate) fn url(&self) -> String {
        if self.credentials.is_some() {
            return format!("nats://127.0.0.1:{}", self.port);
        }
        format!("nats://{USER}:{}@127.0.0.1:{}", PASSWORD.replace('@', "%40"), self.port)
    }

    pub(crate) async fn client(&self) -> Client {
        let options = match &self.credentials {
            Some(credentials) => ConnectOptions::with_credentials(credentials).unwrap(),
            None => ConnectOptions::with_user_and_password(USER.into(), PASSWORD.into()),
        };
        options.connection_timeout(PATIENCE).connect(format!("127.0.0.1:{}", self.port)).await.unwrap()
    }

    pub(crate) async fn jetstream(&self) -> jetstream::Context {
        jetstream::ContextBuilder::new().timeout(PATIENCE).ack_timeout(PATIENCE).build(self.client().await)
    }

    pub(crate) async fn add_stream(&self, name: &str, subject: &str) {
        let config =
            stream::Config { name: name.into(), subjects: vec![subject.into()], ..Default::default() };
        self.jetstream().await.create_stream(config).await.unwrap();
    }

    /// Returns once a stream has the message.
    pub(crate) async fn publish(&self, subject: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) {
        let mut all = HeaderMap::new();
        headers.iter().for_each(|(name, value)| all.insert(*name, *value));
        let jetstream = self.jetstream().await;
        let sent = jetstream.publish_with_headers(subject.to_owned(), all, body.as_ref().to_vec().into());
        sent.await.unwrap().await.unwrap();
    }

    pub(crate) async fn consumer(&self, stream: &str, name: &str) -> Option<jetstream::consumer::Info> {
        self.jetstream().await.get_stream_no_info(stream).await.unwrap().consumer_info(name).await.ok()
    }

    /// Waits until a consumer's state is as wanted.
    pub(crate) async fn wait_for_consumer(
        &self,
        stream: &str,
        name: &str,
        wanted: impl Fn(&jetstream::consumer::Info) -> bool,
    ) -> jetstream::consumer::Info {
        let started = Instant::now();
        loop {
            match self.consumer(stream, name).await {
                Some(info) if wanted(&info) => return info,
                info => assert!(started.elapsed() < PATIENCE, "the consumer stayed at {info:#?}"),
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        self.kill();
    }
}
