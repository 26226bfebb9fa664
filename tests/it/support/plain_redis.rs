//! One Redis server on a free port.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

pub(crate) struct Redis {
    process: Child,
    port: u16,
    _folder: TempDir,
}

impl Redis {
    pub(crate) fn start() -> Self {
        Self::with_arguments(&["--appendonly", "yes", "--appendfsync", "always"])
    }

    pub(crate) fn with_arguments(arguments: &[&str]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let (folder, mut command) = (TempDir::new().unwrap(), Command::new("redis-server"));
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string()]).args(arguments);
        let process = command.current_dir(&folder).stdout(Stdio::null()).spawn();
        let mut process = process.expect("redis-server is missing: scripts/test installs it");
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(process.try_wait().unwrap(), None, "redis-server ended");
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        Self { process, port, _folder: folder }
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
