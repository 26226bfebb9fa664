//! Real Redis servers on loopback: alone, behind Sentinels, or as a Cluster.
//! `TEST_REDIS_SERVER` names another program to run, such as `valkey-server`.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use redis::{FromRedisValue, RedisResult, ToRedisArgs};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// The settings with which one server passes the strict check.
pub(crate) const FSYNC: [&str; 4] = ["--appendonly", "yes", "--appendfsync", "always"];
const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !done() {
        assert!(began.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Below the ports that the system hands out, so that it is still free when a server restarts.
/// A Cluster node also takes the port 10,000 above its own.
pub(crate) fn free_port() -> u16 {
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(12_000..22_000))
        .find(|port| is_free(*port) && is_free(port + 10_000))
        .unwrap()
}

/// One server process. It is killed when dropped.
pub(crate) struct Redis {
    pub(crate) port: u16,
    pub(crate) folder: TempDir,
    arguments: Vec<String>,
    process: Option<Child>,
}

impl Redis {
    pub(crate) fn start() -> Self {
        Self::with_arguments(&FSYNC)
    }

    /// `{port}` in an argument is the server's port.
    pub(crate) fn with_arguments(arguments: &[&str]) -> Self {
        Self::with_file("save \"\"\nrepl-diskless-sync-delay 0\nrepl-ping-replica-period 1\n", arguments)
    }

    fn with_file(file: &str, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|argument| (*argument).to_owned()).collect();
        let mut server = Self { port: 0, folder: TempDir::new().unwrap(), arguments, process: None };
        std::fs::write(server.folder.path().join("redis.conf"), file).unwrap();
        // Another test may take the port first.
        let started = (0..3).any(|_| {
            server.port = free_port();
            server.launch()
        });
        assert!(started, "the server did not start: {}", server.log());
        server
    }

    fn launch(&mut self) -> bool {
        let program = std::env::var_os("TEST_REDIS_SERVER").unwrap_or("redis-server".into());
        let port = self.port.to_string();
        let mut command = Command::new(program);
        command.args([
            "./redis.conf",
            "--bind",
            "127.0.0.1",
            "--port",
            &port,
            "--logfile",
            "log",
            "--unixsocket",
        ]);
        command.arg(self.folder.path().join("socket"));
        command.args(self.arguments.iter().map(|argument| argument.replace("{port}", &port)));
        let process = command.current_dir(&self.folder).stdout(Stdio::null()).spawn();
        let mut process = process.expect("redis-server is missing: scripts/test installs it");
        let mut ended = false;
        wait_until("Redis to start", || {
            ended = process.try_wait().unwrap().is_some();
            ended || self.try_run::<()>(&["PING"]).is_ok()
        });
        self.process = Some(process);
        !ended
    }

    pub(crate) fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// Goes by the server's own socket file, so it needs no TLS and cannot reach another test's server.
    pub(crate) fn try_run<T: FromRedisValue>(&self, words: &[impl ToRedisArgs]) -> RedisResult<T> {
        let client = redis::Client::open(format!("redis+unix://{}/socket", self.folder.path().display()))?;
        redis::Cmd::new().arg(words).query(&mut client.get_connection()?)
    }

    /// Runs a command whose words hold no spaces.
    #[track_caller]
    pub(crate) fn run<T: FromRedisValue>(&self, command: &str) -> T {
        let result = self.try_run(&command.split(' ').collect::<Vec<_>>());
        result.unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    /// Whether it is running, and its `INFO` holds this text.
    pub(crate) fn reports(&self, text: &str) -> bool {
        self.try_run::<String>(&["INFO"]).is_ok_and(|info| info.contains(text))
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().unwrap()), signal).unwrap();
    }

    /// SIGKILL.
    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Starts it again on its port and files. If it is still running, it is killed first.
    pub(crate) fn restart(&mut self) {
        self.kill();
        assert!(self.launch(), "the server did not restart: {}", self.log());
    }

    /// A replica that has caught up.
    pub(crate) fn replica(&self, arguments: &[&str]) -> Self {
        let replica = Self::with_arguments(arguments);
        replica.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", self.port));
        wait_until("the replica", || self.reports(&format!("port={},state=online", replica.port)));
        replica
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}

fn addresses(servers: &[Redis]) -> String {
    servers.iter().map(Redis::address).collect::<Vec<_>>().join(",")
}

/// A primary, its replicas and three Sentinels.
pub(crate) struct Sentinels {
    pub(crate) servers: Vec<Redis>,
    pub(crate) sentinels: Vec<Redis>,
}

impl Sentinels {
    pub(crate) fn start(replicas: usize, arguments: &[&str]) -> Self {
        let mut servers = vec![Redis::with_arguments(arguments)];
        for _ in 0..replicas {
            servers.push(servers[0].replica(arguments));
        }
        Self::watching(servers, &[])
    }

    /// The first server is the primary. The arguments are the Sentinels' own.
    pub(crate) fn watching(servers: Vec<Redis>, arguments: &[&str]) -> Self {
        let file = format!(
            "sentinel monitor main 127.0.0.1 {} 2\nsentinel down-after-milliseconds main 2000\n\
             sentinel failover-timeout main 4000\n",
            servers[0].port
        );
        let sentinels =
            (0..3).map(|_| Redis::with_file(&file, &[arguments, &["--sentinel"]].concat())).collect();
        let group = Self { servers, sentinels };
        group.settle();
        group
    }

    pub(crate) fn url(&self) -> String {
        format!("redis+sentinel://{}?master=main", addresses(&self.sentinels))
    }

    /// The index of the server that the first Sentinel names.
    pub(crate) fn primary(&self) -> usize {
        let (_, port): (String, u16) = self.sentinels[0].run("SENTINEL GET-MASTER-ADDR-BY-NAME main");
        self.servers.iter().position(|server| server.port == port).unwrap()
    }

    /// Waits until all agree on the primary, and every other server follows it.
    pub(crate) fn settle(&self) {
        wait_until("the Sentinels to agree", || {
            let primary = &self.servers[self.primary()];
            let agreed = format!(
                "status=ok,address={},slaves={},sentinels=3",
                primary.address(),
                self.servers.len() - 1
            );
            let follows = |server: &Redis| primary.reports(&format!("port={},state=online", server.port));
            self.sentinels.iter().all(|sentinel| sentinel.reports(&agreed))
                && self.servers.iter().all(|server| server.port == primary.port || follows(server))
        });
    }

    /// Promotes a replica while the primary is alive.
    pub(crate) fn fail_over(&self) {
        let old = self.primary();
        wait_until("a failover", || {
            // It is refused while one is under way, and until a replica is known to be fit.
            let done = self.primary() != old;
            if !done {
                let _ = self.sentinels[0].try_run::<()>(&["SENTINEL", "FAILOVER", "main"]);
            }
            done
        });
    }
}

/// Three primaries with equal ranges of slots.
pub(crate) struct Cluster {
    pub(crate) servers: Vec<Redis>,
}

impl Cluster {
    pub(crate) fn with(replicas: bool, arguments: &[&str]) -> Self {
        let clustered = ["--cluster-enabled", "yes", "--cluster-node-timeout", "2000"];
        let steady = ["--cluster-replica-validity-factor", "0", "--cluster-require-full-coverage", "no"];
        let arguments = [&clustered, &steady, arguments].concat();
        let servers: Vec<_> =
            (0..if replicas { 6 } else { 3 }).map(|_| Redis::with_arguments(&arguments)).collect();
        for (index, server) in servers.iter().enumerate() {
            server.run::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            if index < 3 {
                let slots: Vec<_> =
                    (index * 16_384 / 3..(index + 1) * 16_384 / 3).map(|slot| slot.to_string()).collect();
                server.run::<()>(&format!("CLUSTER ADDSLOTS {}", slots.join(" ")));
            }
            for earlier in &servers[..index] {
                server.run::<()>(&format!("CLUSTER MEET 127.0.0.1 {}", earlier.port));
            }
        }
        for (replica, primary) in servers[3..].iter().zip(&servers) {
            let id: String = primary.run("CLUSTER MYID");
            wait_until("the nodes to meet", || replica.try_run::<()>(&["CLUSTER", "REPLICATE", &id]).is_ok());
        }
        let cluster = Self { servers };
        cluster.settle();
        cluster
    }

    pub(crate) fn url(&self) -> String {
        format!("redis+cluster://{}", addresses(&self.servers))
    }

    /// Waits until every node sees all slots served and no node failing, and every replica has caught up.
    pub(crate) fn settle(&self) {
        let is_settled = |server: &Redis| {
            let (info, nodes): (String, String) = (server.run("CLUSTER INFO"), server.run("CLUSTER NODES"));
            info.contains("cluster_state:ok")
                && info.contains("cluster_slots_ok:16384")
                && !nodes.contains("fail")
                && nodes.matches("slave").count() == self.servers.len() - 3
                && (self.servers.len() == 3
                    || server.reports("state=online")
                    || server.reports("link_status:up"))
        };
        // Each server's address, with the slots that one node believes it to have.
        let map = |server: &Redis| {
            let line = |line: &str| line.split(' ').skip(1).take(1).chain(line.split(' ').skip(8)).collect();
            server.run::<String>("CLUSTER NODES").lines().map(line).collect::<BTreeSet<String>>()
        };
        wait_until("the Cluster to settle", || {
            self.servers.iter().all(|server| is_settled(server) && map(server) == map(&self.servers[0]))
        });
    }

    /// The index of the primary that serves a slot, among the servers that are running.
    pub(crate) fn owner(&self, slot: u16) -> usize {
        let serves = |server: &Redis| {
            let nodes = server.try_run::<String>(&["CLUSTER", "NODES"]).unwrap_or_default();
            let own = nodes.lines().find(|line| line.contains("myself,master")).unwrap_or_default();
            own.split(' ').skip(8).any(|range| {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                first.parse().is_ok_and(|first: u16| first <= slot)
                    && last.parse().is_ok_and(|last: u16| slot <= last)
            })
        };
        let mut owner = None;
        wait_until("a slot to have an owner", || {
            owner = self.servers.iter().position(serves);
            owner.is_some()
        });
        owner.unwrap()
    }

    /// Moves a slot to another primary, as `redis-cli` does. `midway` runs after each batch of keys.
    pub(crate) fn migrate(&self, slot: u16, batch: usize, mut midway: impl FnMut()) {
        let from = &self.servers[self.owner(slot)];
        let primaries = || self.servers.iter().filter(|server| server.reports("role:master"));
        let to = primaries().find(|server| server.port != from.port).unwrap();
        let (from_id, to_id): (String, String) = (from.run("CLUSTER MYID"), to.run("CLUSTER MYID"));
        to.run::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
        from.run::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
        loop {
            let keys: Vec<String> = from.run(&format!("CLUSTER GETKEYSINSLOT {slot} {batch}"));
            if keys.is_empty() {
                break;
            }
            let port = to.port.to_string();
            let mut words = vec!["MIGRATE", "127.0.0.1", &port, "", "0", "60000", "KEYS"];
            words.extend(keys.iter().map(String::as_str));
            from.try_run::<()>(&words).unwrap();
            midway();
        }
        for server in [to, from] {
            server.run::<()>(&format!("CLUSTER SETSLOT {slot} NODE {to_id}"));
        }
    }
}
