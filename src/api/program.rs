//! A program of the operator's whose output is wanted: a token, or rows.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::secrets::{END, Private, Redactor};

/// More than is shown, so that no secret is cut in two before it is masked.
const STDERR_KEPT: usize = 4 * END;

#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub(crate) name: String,
    /// They may hold a password.
    pub(crate) arguments: Vec<SecretString>,
    pub(crate) cwd: PathBuf,
    pub(crate) env: Vec<(String, SecretString)>,
}

/// Ends the program and its children, unless it has been waited for.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl Program {
    /// Runs it without a shell, and gives what `read` made of its output, if it exits with 0. With
    /// nothing `hidden` it handles secrets that we do not know, so its errors are not quoted.
    pub(crate) async fn output<T: Send + 'static>(
        &self,
        hidden: Option<&Private>,
        timeout: Duration,
        read: impl FnOnce(&mut dyn Read) -> T + Send + 'static,
    ) -> Result<T, String> {
        let name = &self.name;
        let failed = |error: io::Error| format!("cannot run {name}: {error}");
        let (mut stdout, writer) = io::pipe().map_err(failed)?;
        let mut child = self.command(hidden).stdout(writer).spawn().map_err(failed)?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(i32::try_from(id).ok()?)));
        let reading = tokio::task::spawn_blocking(move || {
            let result = read(&mut stdout);
            // A closed pipe would end the program, and its failure would hide what was wrong with the output.
            let _ = io::copy(&mut stdout, &mut io::sink());
            result
        });
        let run = async {
            let (result, stderr) = tokio::join!(reading, tail(child.stderr.take()));
            (result, stderr, child.wait().await)
        };
        let (result, stderr, status) = tokio::time::timeout(timeout, run)
            .await
            .map_err(|_| format!("{name} did not finish within {}", humantime::format_duration(timeout)))?;
        group.0 = None;
        match status.map_err(failed)? {
            status if status.success() => result.map_err(|error| failed(error.into())),
            status => Err(match hidden {
                Some(hidden) => {
                    format!("{name} failed ({status}): {:?}", self.redactor(hidden).end_of(&stderr))
                }
                None => format!(
                    "{name} failed ({status}); its output may hold secrets, so run it yourself to see why"
                ),
            }),
        }
    }

    fn redactor(&self, hidden: &Private) -> Redactor {
        let own = self.arguments.iter().chain(self.env.iter().map(|(_, value)| value));
        Redactor::new(hidden.secrets.iter().chain(own).cloned())
    }

    fn command(&self, hidden: Option<&Private>) -> Command {
        let beside = self.name.contains('/').then(|| std::path::absolute(self.cwd.join(&self.name)).ok());
        let mut command = Command::new(beside.flatten().unwrap_or_else(|| PathBuf::from(&self.name)));
        command
            .args(self.arguments.iter().map(ExposeSecret::expose_secret))
            .current_dir(&self.cwd)
            .env_clear()
            .envs(
                std::env::vars_os()
                    .filter(|(name, value)| hidden.is_none_or(|hidden| !hidden.hides(name, value))),
            )
            .envs(self.env.iter().map(|(name, value)| (name, value.expose_secret())))
            .stdin(Stdio::null())
            .stderr(Stdio::piped())
            .process_group(0);
        command
    }
}

async fn tail(stream: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let mut kept = Vec::new();
    let Some(mut stream) = stream else { return kept };
    let mut chunk = vec![0; 4096];
    while let Ok(length @ 1..) = stream.read(&mut chunk).await {
        kept.extend_from_slice(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(STDERR_KEPT));
    }
    kept
}
