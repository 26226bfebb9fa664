//! Delivery to a command: no shell, the body on stdin, and the headers in the environment.

mod group;
mod output;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use secrecy::ExposeSecret;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use self::group::Group;
use self::output::Output;
use super::attempt::{Bounds, Stopped};
use super::{Attempt, Delivery, Verdict};
use crate::config::{CommandTarget, Config};
use crate::json::Piece;
use crate::secrets::Redactor;

/// From SIGTERM to SIGKILL, after a timeout.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct CommandDestination {
    target: CommandTarget,
    program: PathBuf,
    inherited: Vec<(OsString, OsString)>,
    /// From SIGTERM to SIGKILL once cancelled, when the lease is about to end.
    cancelled_grace: Duration,
    redactor: Redactor,
}

impl CommandDestination {
    pub(super) fn new(target: &CommandTarget, config: &Config) -> Result<Self, String> {
        group::require_shell()?;
        let name = target
            .argv
            .first()
            .and_then(|program| program.as_literal())
            .ok_or("`command` names no program")?;
        let program = if name.contains('/') {
            std::path::absolute(target.cwd.join(name))
                .map_err(|error| format!("cannot find {name}: {error}"))?
        } else {
            name.into()
        };
        let inherited =
            std::env::vars_os().filter(|(name, value)| !config.private.hides(name, value)).collect();
        let is_passed_on =
            |text: &String| target.env.iter().any(|(_, value)| value.expose_secret().contains(text));
        let passed_on = config.private.variables.iter().filter_map(|name| std::env::var(name).ok());
        let passed_on = passed_on.filter(is_passed_on).map(Into::into);
        Ok(Self {
            target: target.clone(),
            program,
            inherited,
            cancelled_grace: GRACE.min(config.lease / 20),
            redactor: Redactor::new(config.private.secrets.iter().cloned().chain(passed_on)),
        })
    }

    pub(super) async fn attempt(&self, delivery: &Delivery, bounds: Bounds<'_>) -> Attempt {
        if bounds.cancel.is_cancelled() {
            return Stopped::Cancelled.attempt(Verdict::FAILED);
        }
        let command = match self.command(delivery) {
            Ok(command) => command,
            Err(cause) => {
                return Attempt::new(Verdict::GiveUp, format!("cannot fill in the command: {cause}"));
            }
        };
        self.run(command, delivery.body(), bounds).await.unwrap_or_else(|error| {
            // Any other cause, such as a missing program, fails every delivery alike.
            let too_long = error.kind() == io::ErrorKind::ArgumentListTooLong;
            let verdict = if too_long { Verdict::GiveUp } else { Verdict::UNREACHABLE };
            let (program, folder) = (self.program.display(), self.target.cwd.display());
            Attempt::new(verdict, format!("cannot run {program} in {folder}: {error}"))
        })
    }

    fn command(&self, delivery: &Delivery) -> Result<Command, String> {
        let mut command = Command::new(&self.program);
        let mut past_options = false;
        for template in self.target.argv.iter().skip(1) {
            let pieces = template
                .pieces(&delivery.payload, &delivery.event_type)
                .map_err(|error| error.to_string())?;
            command.arg(argument(&pieces, past_options)?);
            past_options |= template.as_literal() == Some("--");
        }
        command.current_dir(&self.target.cwd).env_clear().envs(self.inherited.iter().cloned());
        command.envs(self.target.env.iter().map(|(name, value)| (name, value.expose_secret())));
        let mut set = |name: &str, value: &str| {
            command.env(name.to_ascii_uppercase().replace('-', "_"), value.replace('\0', "%00"));
        };
        delivery.describe(|name, value| set(name.as_str(), value));
        set("trailhook-source", &delivery.source());
        for (name, value) in
            [("trailhook-object-id", delivery.object_id()), ("trailhook-tenant", delivery.tenant())]
        {
            value.inspect(|value| set(name, value));
        }
        for (name, value) in delivery.headers().iter() {
            set(&format!("trailhook-header-{name}"), &String::from_utf8_lossy(value));
        }
        Ok(command)
    }

    async fn run(&self, mut command: Command, body: &[u8], bounds: Bounds<'_>) -> io::Result<Attempt> {
        let mut output = Output::capture(command.stdin(Stdio::piped()))?;
        let mut group = Group::spawn(command)?;
        let stdin = group.leader.stdin.take();
        let feed_and_drain = async {
            let feed = async {
                if let Some(mut stdin) = stdin {
                    // A command need not read its input.
                    let _ = stdin.write_all(body).await;
                }
            };
            tokio::join!(feed, output.read_to_end());
            std::future::pending().await
        };
        let exit = async {
            tokio::select! {
                status = group.leader.wait() => status,
                never = feed_and_drain => never,
            }
        };
        let mut attempt = match bounds.run(exit).await {
            Ok(status) => ended(status?),
            Err(stopped) => {
                self.stop(&mut group, &mut output, bounds).await;
                stopped.attempt(Verdict::FAILED)
            }
        };
        group.release().await;
        let tail = self.redactor.end_of(&output.finish());
        let separator = if attempt.detail.is_empty() || tail.is_empty() { "" } else { ": " };
        attempt.detail = [&attempt.detail, separator, &tail].concat();
        Ok(attempt)
    }

    async fn stop(&self, group: &mut Group, output: &mut Output, bounds: Bounds<'_>) {
        group.terminate();
        let cancelled = async {
            bounds.cancel.cancelled().await;
            tokio::time::sleep(self.cancelled_grace).await;
        };
        tokio::select! {
            // The output ends when the leader's children have gone too.
            _ = async { tokio::join!(group.leader.wait(), output.read_to_end()) } => {}
            () = tokio::time::sleep(GRACE) => {}
            () = cancelled => {}
        }
        group.kill().await;
    }
}

fn ended(status: ExitStatus) -> Attempt {
    let verdict = if status.success() { Verdict::Delivered } else { Verdict::FAILED };
    let detail = status.signal().map(|signal| format!("killed by signal {signal}")).unwrap_or_default();
    Attempt { verdict, status: status.code(), detail }
}

/// One argument, which only the operator's own text can make an option.
fn argument(pieces: &[Piece<'_>], past_options: bool) -> Result<String, String> {
    let mut argument = String::new();
    for piece in pieces {
        let text = match piece {
            Piece::Literal(text) => text,
            Piece::Value(value) => value.as_str(),
        };
        argument.push_str(text);
    }
    if argument.contains('\0') {
        return Err("a value holds a NUL byte".to_owned());
    }
    let starts_with_value =
        matches!(pieces.iter().find(|piece| **piece != Piece::Literal("")), Some(Piece::Value(_)));
    if starts_with_value && argument.starts_with('-') && !past_options {
        return Err(
            "a value starts with `-` and would be read as an option; to allow it, put \"--\" before it"
                .to_owned(),
        );
    }
    Ok(argument)
}
