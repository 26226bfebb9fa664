//! A Postgres server of the test's own.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use super::eventually;

/// Postgres refuses to run as root.
const NOBODY: u32 = 65_534;

/// It is stopped when dropped.
pub(crate) struct Postgres {
    server: Child,
    pub(crate) session: Session,
    folder: TempDir,
}

/// A way to run SQL, which can be moved into a receiver's script.
#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) url: String,
}

/// On the `PATH`, or where Debian keeps it.
fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders = std::env::split_paths(&path).chain(versions.map(|version| version.path().join("bin")));
    let folder = folders.find(|folder| folder.join(name).exists());
    folder.expect("Postgres is not installed: see scripts/test").join(name)
}

fn unprivileged(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(program(name));
    if geteuid().is_root() {
        std::os::unix::fs::chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder).args(["-D", "data"]).stdout(Stdio::null());
    command
}

impl Postgres {
    pub(crate) async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// `files` are put in its data folder first. `postgresql.auto.conf` holds settings.
    pub(crate) async fn start_with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut initdb = unprivileged("initdb", folder.path());
        let made = initdb.args(["--no-sync", "--auth=trust", "--username=test", "--no-locale", "-E", "UTF8"]);
        assert!(made.status().unwrap().success(), "initdb failed");
        for (name, contents) in files {
            let path = folder.path().join("data").join(name);
            std::fs::write(&path, contents).unwrap();
            std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
            std::os::unix::fs::chown(&path, geteuid().is_root().then_some(NOBODY), None).unwrap();
        }
        let (server, session) = launch(folder.path());
        let mut postgres = Self { server, session, folder };
        eventually("Postgres to start", || postgres.is_ready().then_some(())).await;
        postgres
    }

    fn is_ready(&mut self) -> bool {
        // Another test may have taken the port in between.
        if self.server.try_wait().unwrap().is_some() {
            (self.server, self.session) = launch(self.folder.path());
        }
        let status = std::fs::read_to_string(self.folder.path().join("data/postmaster.pid"));
        status.is_ok_and(|status| status.lines().any(|line| line.trim() == "ready"))
    }
}

fn launch(folder: &Path) -> (Child, Session) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = unprivileged("postgres", folder);
    command.args(["-F", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string(), "-c", "timezone=Asia/Kolkata"]);
    let server = command.args(["-c", "shared_buffers=16MB"]).stderr(Stdio::null()).spawn().unwrap();
    (server, Session { url: format!("postgres://test@127.0.0.1:{port}/postgres") })
}

impl Session {
    /// Runs statements that must succeed, and gives their rows as lines.
    pub(crate) fn sql(&self, statements: &str) -> String {
        let output =
            Command::new(program("psql")).args(["-XqAt", &self.url, "-c", statements]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike SIGKILL, this also ends its children and frees its shared memory.
        let _ = kill_process(Pid::from_child(&self.server), Signal::QUIT);
        let _ = self.server.wait();
    }
}
