//! `trailhook replay`.

use std::process::ExitCode;

use super::client::Client;
use super::{Global, output};
use crate::operator::view::{Replay, ReplayRequest};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A sender's event id or a ref. An object's id means its newest event
    id: String,
    /// Read ID as an event's, even if an object has it too
    #[arg(long)]
    event: bool,
    /// Where to run it [default: everywhere that it was routed to]
    #[arg(short, long, value_name = "NAME")]
    destination: Option<String>,
    /// Run it even where a newer event has been delivered
    #[arg(long)]
    force: bool,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let Args { id, event, destination, force } = args;
    let request =
        ReplayRequest { id: id.clone(), event: *event, destination: destination.clone(), force: *force };
    let replay: Replay = Client::new(global)?.post("/api/replay", &request).await?;
    output::report(global, &replay, || {
        let outcomes =
            [("is queued for", &replay.queued), ("was already pending at", &replay.already_pending)];
        let outcomes = outcomes.iter().filter(|(_, destinations)| !destinations.is_empty());
        let outcomes: Vec<_> =
            outcomes.map(|(words, destinations)| format!("{words} {}", destinations.join(", "))).collect();
        output::printable(&format!(
            "{} ({}) {}.",
            replay.event.name(),
            replay.event.label(),
            outcomes.join(", and ")
        ))
    })
}
