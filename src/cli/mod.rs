//! The command line. Each subcommand is one file with an `Args` and an async `run`.
//!
//! Results go to stdout through [`output`], and logs to stderr. An `Err` from `run` is exit 2, unless it
//! is the server's [`client::Refused`].
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod admin_token;
mod check;
mod client;
mod completions;
mod dead;
mod demo;
mod endpoints;
mod events;
mod flush;
mod health;
mod init;
mod logging;
mod output;
mod pause;
mod progress;
mod purge;
mod reconcile;
mod recover;
mod replay;
mod runtime;
mod sample;
mod send;
mod serve;
mod since;
mod status;
mod table;
mod trace;
mod tune;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

const DEFAULT_CONFIG: &str = "trailhook.toml";
const COULD_NOT_RUN: u8 = 2;
/// What a shell reports for a program that SIGPIPE ended.
const PIPE_CLOSED: u8 = 141;

/// Verifies, stores and debounces webhooks, then runs one ordered sync per object.
#[derive(Parser)]
#[command(name = "trailhook", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Take webhooks and deliver them, until SIGTERM. SIGHUP reloads the configuration
    Serve(serve::Args),
    /// Watch bursts from Stripe, Shopify and GitHub being debounced, with nothing to set up
    Demo(demo::Args),
    /// Write a starter configuration
    Init(init::Args),
    /// Validate the configuration, and explain how sample events would be keyed
    Check(check::Args),
    /// Send signed test events, in any provider's scheme
    Send(send::Args),
    /// Show what is pending, running and dead
    Status(status::Args),
    /// List recent events, and where each stands
    Events(events::Args),
    /// Tell an event's or an object's story: payloads, outcomes and attempts
    Trace(trace::Args),
    /// List, retry or discard dead letters
    Dead(dead::Args),
    /// Run an event again, under the current transform
    Replay(replay::Args),
    /// Run what is pending now, without waiting for windows or retries
    Flush(flush::Args),
    /// Erase one tenant's or one object's data, history included
    Purge(purge::Args),
    /// Hold a destination on every node, while intake goes on
    Pause(pause::Args),
    /// Release a paused destination
    Resume(pause::Args),
    /// Manage the endpoints that accounts have registered
    #[command(subcommand)]
    Endpoints(endpoints::Command),
    /// Replay recorded traffic under other windows, and recommend one
    Tune(tune::Args),
    /// Exit 0 if the server on this machine is ready for webhooks, and 1 if not
    Health(health::Args),
    /// Compare the sender's records with yours
    Reconcile(reconcile::Args),
    /// Fetch events that never arrived, from Stripe or GitHub
    Recover(recover::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    async fn run(self, global: &Global) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(args) => serve::run(&args, global).await,
            Self::Demo(args) => demo::run(&args, global).await,
            Self::Init(args) => init::run(&args, global),
            Self::Check(args) => check::run(&args, global),
            Self::Send(args) => send::run(&args, global).await,
            Self::Status(args) => status::run(&args, global).await,
            Self::Events(args) => events::run(&args, global).await,
            Self::Trace(args) => trace::run(&args, global).await,
            Self::Dead(args) => dead::run(&args, global).await,
            Self::Replay(args) => replay::run(&args, global).await,
            Self::Flush(args) => flush::run(&args, global).await,
            Self::Purge(args) => purge::run(&args, global).await,
            Self::Pause(args) => pause::run(&args, true, global).await,
            Self::Resume(args) => pause::run(&args, false, global).await,
            Self::Endpoints(command) => endpoints::run(command, global).await,
            Self::Tune(args) => tune::run(&args, global).await,
            Self::Health(args) => health::run(&args, global).await,
            Self::Recover(args) => recover::run(&args, global).await,
            Self::Reconcile(args) => reconcile::run(&args, global).await,
            Self::Completions(args) => completions::run(&args),
        }
    }
}

/// The options that every subcommand takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// The configuration file [default: trailhook.toml]
    #[arg(short, long, global = true, value_name = "FILE", env = "TRAILHOOK_CONFIG")]
    config: Option<PathBuf>,
    /// The admin API of the server to ask [default: from `admin_listen`]
    #[arg(long, global = true, value_name = "URL", env = "TRAILHOOK_ADMIN_URL")]
    admin_url: Option<String>,
    /// Print results as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    logging: logging::Args,
}

impl Global {
    fn config_path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG))
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(code) => code,
        Err(error) if error.is::<output::PipeClosed>() => ExitCode::from(PIPE_CLOSED),
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", output::describe(&error));
            if error.is::<client::Refused>() { ExitCode::FAILURE } else { ExitCode::from(COULD_NOT_RUN) }
        }
    }
}

fn run(Cli { command, global }: Cli) -> anyhow::Result<ExitCode> {
    // The demo tells its own story.
    logging::start(&global.logging, if matches!(command, Command::Demo(_)) { "off" } else { "info" })?;
    // Libraries that build their own TLS client look for this.
    crate::tls::provider();
    runtime::start("main")?.block_on(command.run(&global))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_subcommand_clashes_with_a_global_option() {
        super::Cli::command().debug_assert();
    }
}
