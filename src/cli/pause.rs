//! `trailhook pause` and `trailhook resume`.

use std::process::ExitCode;

use super::client::{Client, segment};
use super::{Global, output};
use crate::operator::view::Pause;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The destination
    name: String,
}

pub(super) async fn run(args: &Args, paused: bool, global: &Global) -> anyhow::Result<ExitCode> {
    let path =
        format!("/api/destinations/{}/{}", segment(&args.name), if paused { "pause" } else { "resume" });
    let reply: Pause = Client::new(global)?.post(&path, &()).await?;
    output::report(global, &reply, || match output::printable(&reply.destination) {
        name if paused => {
            format!("Paused {name}. Events are still taken, and wait for `trailhook resume {name}`.")
        }
        name => format!("Resumed {name}."),
    })
}
