//! Logs on stderr, as text or as one JSON object a line.

use std::io::{self, IsTerminal};

use anyhow::Context;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
#[group(id = "logging")]
pub(super) struct Args {
    /// How logs are written to stderr
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", env = "TRAILHOOK_LOG_FORMAT")]
    log_format: Format,
    /// What is logged: error, warn, info, debug, or a filter such as trailhook::ingest=debug [default: info]
    #[arg(long, global = true, value_name = "LEVEL", env = "TRAILHOOK_LOG")]
    log: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(super) fn start(args: &Args, default_level: &str) -> anyhow::Result<()> {
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter(args.log.as_deref().filter(|log| !log.is_empty()).unwrap_or(default_level))?)
        .with_writer(io::stderr)
        // Reporting a closed stderr on stderr would panic.
        .log_internal_errors(false);
    match args.log_format {
        Format::Text => {
            let plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
            logs.with_target(false).with_ansi(io::stderr().is_terminal() && !plain).init();
        }
        Format::Json => logs.json().flatten_event(true).with_current_span(false).init(),
    }
    Ok(())
}

/// A bare level applies to Trailhook alone: other crates' debug logs may quote queries and credentials.
fn filter(asked: &str) -> anyhow::Result<EnvFilter> {
    let directives = match asked.to_ascii_lowercase().as_str() {
        level @ ("off" | "error" | "warn") => level.to_owned(),
        level @ ("info" | "debug" | "trace") => format!("warn,trailhook={level}"),
        filter if filter.contains('=') => format!("warn,trailhook=info,{filter}"),
        other => anyhow::bail!("unknown log level {other:?}: use error, warn, info, debug or trace"),
    };
    EnvFilter::try_new(directives).context("cannot read the log filter")
}
