//! The real binary on a fresh store, with a [`Receiver`] behind it.
//!
//! The configuration has the sources `generic`, `stripe`, `shopify` and `github`, all with [`SECRET`],
//! and the destination `app`, which posts to the receiver. `{receiver}` in any TOML is its URL.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use toml::{Table, Value};

use super::receiver::summary;
use super::redis::Redis;
use super::{Event, Node, Received, Receiver, Reply, SECRET, trailhook};

/// Long enough for a burst to stay one burst on a busy machine.
pub(crate) const WINDOW: Duration = Duration::from_secs(1);
/// How long past the window a test watches for a delivery that must not come.
const QUIET: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Store {
    Sqlite,
    Redis,
}

/// Makes the tests `NAME::sqlite` and `NAME::redis` of each `async fn NAME(store: Store)`.
macro_rules! on_both_stores {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn sqlite() {
                $crate::support::block_on(super::$name($crate::support::Store::Sqlite));
            }

            #[test]
            fn redis() {
                $crate::support::block_on(super::$name($crate::support::Store::Redis));
            }
        }
    )+};
}
pub(crate) use on_both_stores;

/// A [`TestApp`] that has not started.
pub(crate) struct Setup {
    pub(crate) folder: TempDir,
    pub(crate) receiver: Receiver,
    /// With [`Store::Redis`].
    pub(crate) redis: Option<Redis>,
    config: Table,
    env: BTreeMap<String, String>,
    window: Duration,
    nodes: usize,
}

impl Setup {
    fn new(store: Store) -> Self {
        let redis = (store == Store::Redis).then(Redis::start);
        let location = redis.as_ref().map_or("data".to_owned(), Redis::url);
        let (folder, receiver) = (TempDir::new().unwrap(), Receiver::start());
        let mut setup = Self {
            folder,
            receiver,
            redis,
            config: Table::new(),
            env: BTreeMap::new(),
            window: WINDOW,
            nodes: 1,
        };
        setup.merge(&format!("listen = '127.0.0.1:0'\nadmin_listen = '127.0.0.1:0'\nstore = '{location}'"));
        for name in ["generic", "stripe", "shopify", "github"] {
            setup.merge(&format!("sources.{name} = {{ provider = '{name}', secret = '{SECRET}' }}"));
        }
        setup.config("destinations.app.url = '{receiver}/app'").window(WINDOW)
    }

    /// Lays TOML over the configuration, key by key. A destination's `command` replaces its `url`.
    pub(crate) fn config(mut self, toml: &str) -> Self {
        self.merge(toml);
        self
    }

    fn merge(&mut self, toml: &str) {
        fn lay(over: Table, under: &mut Table) {
            if over.contains_key("command") {
                under.remove("url");
            }
            for (key, value) in over {
                match (value, under.get_mut(&key)) {
                    (Value::Table(over), Some(Value::Table(under))) => lay(over, under),
                    (value, _) => drop(under.insert(key, value)),
                }
            }
        }
        lay(toml.replace("{receiver}", &self.receiver.url()).parse().unwrap(), &mut self.config);
    }

    /// Takes a whole table out of the configuration.
    pub(crate) fn without(mut self, table: &str) -> Self {
        self.config.remove(table).unwrap();
        self
    }

    /// Sets the window of every source so far. The max wait is a minute.
    pub(crate) fn window(mut self, window: Duration) -> Self {
        for name in self.config["sources"].as_table().unwrap().clone().keys() {
            self.merge(&format!(
                "sources.{name} = {{ window = '{}ms', max_wait = '1m' }}",
                window.as_millis()
            ));
        }
        Self { window, ..self }
    }

    /// A window of 10 ms, for a test in which nothing needs to collapse.
    pub(crate) fn prompt(self) -> Self {
        self.window(Duration::from_millis(10))
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Puts an executable file beside the configuration.
    pub(crate) fn file(self, name: &str, contents: &str) -> Self {
        std::fs::write(self.path(name), contents).unwrap();
        std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o700)).unwrap();
        self
    }

    /// This many processes on Redis. The embedded store always has one.
    pub(crate) fn nodes(self, nodes: usize) -> Self {
        Self { nodes: if self.redis.is_some() { nodes } else { 1 }, ..self }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes `trailhook.toml`, and gives its path.
    pub(crate) fn write_config(&self) -> PathBuf {
        let path = self.path("trailhook.toml");
        std::fs::write(&path, self.config.to_string()).unwrap();
        path
    }

    /// The binary with these arguments, in the folder that has `trailhook.toml`.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = trailhook();
        command.args(args).current_dir(self.folder.path()).envs(&self.env);
        command
    }

    pub(crate) async fn start(self) -> TestApp {
        self.write_config();
        let mut nodes = Vec::new();
        for _ in 0..self.nodes {
            nodes.push(Node::start(self.command(&["serve"])).await);
        }
        TestApp { nodes, setup: self }
    }
}

/// Running nodes. Their [`Setup`], with the receiver and the folder, is reached through `Deref`.
pub(crate) struct TestApp {
    pub(crate) nodes: Vec<Node>,
    setup: Setup,
}

impl TestApp {
    pub(crate) fn on(store: Store) -> Setup {
        Setup::new(store)
    }

    /// The nodes in turn, so that any index will do on either store.
    pub(crate) fn node(&self, index: usize) -> &Node {
        &self.nodes[index % self.nodes.len()]
    }

    /// Sends the first node an event that must be acknowledged.
    pub(crate) async fn send(&self, event: &Event) -> Reply {
        self.node(0).send(event).await
    }

    /// Sends events one after another.
    pub(crate) async fn send_all<'a>(&self, events: impl IntoIterator<Item = &'a Event>) {
        for event in events {
            self.send(event).await;
        }
    }

    /// Waits for this many deliveries in all, and fails if another follows.
    pub(crate) async fn exactly(&self, count: usize) -> Vec<Received> {
        tokio::join!(self.receiver.wait_for(count), tokio::time::sleep(self.window));
        tokio::time::sleep(QUIET).await;
        let received = self.receiver.received();
        assert_eq!(received.len(), count, "{:#?}", summary(&received));
        received
    }

    /// Lays TOML over the file, as [`Setup::config`] does. Follow it with a reload or a restart.
    pub(crate) fn edit_config(&mut self, toml: &str) {
        self.setup.merge(toml);
        self.write_config();
    }

    /// Takes an entry out of a table of the file, such as `("sources", "stripe")`.
    pub(crate) fn remove_from_config(&mut self, table: &str, name: &str) {
        self.setup.config[table].as_table_mut().unwrap().remove(name).unwrap();
        self.write_config();
    }

    /// Starts a node afresh, on a new port. If it is still running, it is killed first.
    pub(crate) async fn revive(&mut self, index: usize) {
        self.nodes[index].kill();
        self.nodes[index] = Node::start(self.command(&["serve"])).await;
    }

    /// Drains the first node, and starts it again.
    pub(crate) async fn restart(&mut self) {
        self.nodes[0].stop().await;
        self.revive(0).await;
    }
}

impl std::ops::Deref for TestApp {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.setup
    }
}

impl std::ops::DerefMut for TestApp {
    fn deref_mut(&mut self) -> &mut Setup {
        &mut self.setup
    }
}
