//! A store in one of its four forms, with Trailhook processes on it.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use super::traffic::Traffic;
use crate::support::proxy::Proxy;
use crate::support::redis::{Cluster, FSYNC, Redis, Sentinels};
use crate::support::{Node, Setup, Store, TestApp};

pub(super) const LEASE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Embedded,
    Standalone,
    Sentinel,
    Cluster,
}

pub(super) enum Backend {
    Embedded,
    Standalone(Redis, Proxy),
    Sentinel(Sentinels),
    Cluster(Cluster),
}

impl Backend {
    async fn start(form: Form) -> Self {
        match form {
            Form::Embedded => Self::Embedded,
            Form::Standalone => {
                let redis = Redis::start();
                let proxy = Proxy::to(redis.port).await;
                Self::Standalone(redis, proxy)
            }
            // With nothing on disk, only the wait for replicas keeps an event.
            Form::Sentinel => Self::Sentinel(Sentinels::start(2, &[])),
            Form::Cluster => Self::Cluster(Cluster::with(true, &FSYNC)),
        }
    }

    fn location(&self) -> String {
        match self {
            Self::Embedded => "data".into(),
            Self::Standalone(_, proxy) => proxy.url(),
            Self::Sentinel(group) => group.url(),
            Self::Cluster(cluster) => cluster.url(),
        }
    }

    pub(super) fn servers(&self) -> &[Redis] {
        match self {
            Self::Embedded => &[],
            Self::Standalone(redis, _) => std::slice::from_ref(redis),
            Self::Sentinel(group) => &group.servers,
            Self::Cluster(cluster) => &cluster.servers,
        }
    }

    /// Waits until it can survive another fault.
    pub(super) fn settle(&self) {
        match self {
            Self::Sentinel(group) => group.settle(),
            Self::Cluster(cluster) => cluster.settle(),
            Self::Embedded | Self::Standalone(..) => {}
        }
    }
}

pub(super) struct Rig {
    /// Each with the number that it sends as `X-Holder`.
    pub(super) nodes: Vec<(u64, Node)>,
    pub(super) backend: Backend,
    pub(super) traffic: Arc<Traffic>,
    pub(super) random: fastrand::Rng,
    pub(super) setup: Setup,
    /// Seconds that the store's clock is ahead.
    pub(super) clock_shift: i64,
    started: u64,
}

impl Rig {
    pub(super) async fn start(form: Form, seed: u64) -> Self {
        let (backend, traffic) = (Backend::start(form).await, Arc::<Traffic>::default());
        // History is small, so that trimming goes on throughout.
        let setup = TestApp::on(Store::Sqlite).window(Duration::from_millis(100)).config(&format!(
            "store = '{}'\nlease = '{}s'\nhistory_max = '2MiB'
             sources.generic.rules = [{{ events = ['item.paid'], collapse = 'never' }}]
             destinations.app = {{ url = '{}', timeout = '5m', concurrency = 256, headers = {{ X-Holder = '${{HOLDER}}' }} }}",
            backend.location(),
            LEASE.as_secs(),
            traffic.listen(),
        ));
        setup.write_config();
        std::fs::write(setup.path("clock"), "+0").unwrap();
        let random = fastrand::Rng::with_seed(seed);
        let mut rig = Self { nodes: Vec::new(), backend, traffic, random, setup, clock_shift: 0, started: 0 };
        for _ in 0..if form == Form::Embedded { 1 } else { 2 } {
            rig.add_node().await;
        }
        rig
    }

    pub(super) async fn add_node(&mut self) {
        self.started += 1;
        let serve = self.setup.command(&["serve"]);
        // With this signal ignored, a limit on file size fails a write as a full disk does.
        let mut command = Command::new("sh");
        command.args(["-c", "trap '' XFSZ; exec \"$0\" serve"]).arg(serve.get_program());
        command.current_dir(self.setup.folder.path()).env("HOLDER", self.started.to_string());
        for (name, _) in serve.get_envs() {
            command.env_remove(name);
        }
        if cfg!(target_os = "linux") && matches!(self.backend, Backend::Embedded) {
            command.env("LD_PRELOAD", faketime()).env("FAKETIME_TIMESTAMP_FILE", self.setup.path("clock"));
            command.envs([("FAKETIME_CACHE_DURATION", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        }
        self.nodes.push((self.started, Node::start(command).await));
        *self.traffic.nodes.lock().unwrap() = self.nodes.iter().map(|(_, node)| node.address).collect();
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.traffic.stop();
    }
}

/// The library that shows one process another wall clock.
fn faketime() -> String {
    let folders =
        [format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH), "/usr/lib64".into(), "/usr/lib".into()];
    let mut paths = folders.iter().map(|folder| format!("{folder}/faketime/libfaketimeMT.so.1"));
    paths
        .find(|path| std::fs::exists(path).unwrap())
        .expect("libfaketime is missing: scripts/test installs it")
}
