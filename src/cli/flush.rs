//! `trailhook flush`.

use std::process::ExitCode;

use super::client::Client;
use super::table::counted;
use super::{Global, output};
use crate::operator::view::{FlushRequest, Flushed};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only this object, by its id or one of its events'
    id: Option<String>,
    /// Only at this destination
    #[arg(short, long, value_name = "NAME")]
    destination: Option<String>,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let request = FlushRequest { id: args.id.clone(), destination: args.destination.clone() };
    let flushed: Flushed = Client::new(global)?.post("/api/flush", &request).await?;
    output::report(global, &flushed, || {
        let done = format!("Made the deliveries of {} due now.", counted(flushed.objects, "object"));
        match output::printable(&flushed.paused.join(", ")) {
            paused if paused.is_empty() => done,
            paused => format!("{done} Still paused: {paused}."),
        }
    })
}
