//! A command's process group, which does not outlive Trailhook.
//!
//! Beside each command runs a watchdog that holds the reading end of a pipe. The kernel closes the
//! other end however Trailhook dies, and the watchdog then kills the whole group. A parent-death
//! signal would reach only the leader, and leave a script's children to overlap the next run.

use std::io::{self, PipeWriter, Write};
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

const SHELL: &str = "/bin/sh";
/// The first line is the group's id. A second line stands the watchdog down.
const WATCHDOG: &str = r#"trap '' HUP INT TERM; read -r group && ! read -r _ && kill -s KILL -- "-$group""#;

pub(super) fn require_shell() -> Result<(), String> {
    if Path::new(SHELL).exists() {
        Ok(())
    } else {
        Err(format!("commands need {SHELL}, which stops them if Trailhook dies"))
    }
}

/// Dropping this without [`Self::release`] kills the group.
pub(super) struct Group {
    pub(super) leader: Child,
    id: Pid,
    watchdog: Child,
    lifeline: PipeWriter,
}

impl Group {
    pub(super) fn spawn(mut command: Command) -> io::Result<Self> {
        let (watched, mut lifeline) = io::pipe()?;
        let watchdog = Command::new(SHELL)
            .args(["-c", WATCHDOG, "trailhook-watchdog"])
            .env_clear()
            .stdin(watched)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let leader = command.process_group(0).kill_on_drop(true).spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let id = id.ok_or_else(|| io::Error::other("the process has no id"))?;
        // One write, so that the watchdog never reads part of an id.
        lifeline.write_all(format!("{}\n", id.as_raw_pid()).as_bytes())?;
        Ok(Self { leader, id, watchdog, lifeline })
    }

    pub(super) fn terminate(&self) {
        let _ = kill_process_group(self.id, Signal::TERM);
    }

    pub(super) async fn kill(&mut self) {
        let _ = kill_process_group(self.id, Signal::KILL);
        let _ = self.leader.kill().await;
    }

    /// Leaves alone what the command started in the background.
    pub(super) async fn release(mut self) {
        let _ = self.lifeline.write_all(b"\n");
        let _ = self.watchdog.wait().await;
    }
}
