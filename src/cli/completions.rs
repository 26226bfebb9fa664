//! `trailhook completions`.

use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, output};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The shell to complete for
    shell: clap_complete::Shell,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "trailhook", &mut script);
    output::bytes(&script)?;
    Ok(ExitCode::SUCCESS)
}
