//! `trailhook recover`.

use std::process::ExitCode;

use anyhow::bail;

use super::client::Client;
use super::output::printable;
use super::{Global, output, progress};
use crate::admin::reconcile::{Line, Recover};
use crate::reconcile::moment;
use crate::reconcile::recover::Recovered;
use crate::time::Timestamp;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A Stripe or GitHub source with an API key, if there are several
    source: Option<String>,
    /// How far back to look: 24h, 2027-01-31 or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Timestamp,
    /// Stripe: event types, as globs with commas between [default: those the endpoint is subscribed to]
    #[arg(long, value_name = "TYPES", value_delimiter = ',')]
    types: Vec<String>,
    /// Stripe: a connected account
    #[arg(long, value_name = "ID")]
    account: Option<String>,
    /// Stripe: only events that it could not deliver to some endpoint
    #[arg(long, conflicts_with = "thin")]
    undelivered: bool,
    /// Stripe: thin events, in place of snapshot events
    #[arg(long)]
    thin: bool,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let asked = Recover {
        source: args.source.clone(),
        since: args.since.to_string(),
        types: args.types.iter().map(|glob| glob.trim().to_owned()).collect(),
        account: args.account.clone(),
        undelivered: args.undelivered,
        thin: args.thin,
    };
    let Line::Recovered(recovered) = progress::follow(&Client::new(global)?, "/api/recover", &asked).await?
    else {
        bail!("the server's answer is not a recovery");
    };
    output::report(global, &recovered, || text(&recovered))
}

fn text(recovered: &Recovered) -> String {
    let Recovered { source, listed, recovered, duplicate, stale, filtered, notes } = recovered;
    let notes: String = notes.iter().map(|note| format!("note: {}\n", printable(note))).collect();
    let others = [(stale, "stale"), (filtered, "filtered")].into_iter().filter(|(count, _)| **count > 0);
    let others: String = others.map(|(count, what)| format!(", {count} {what}")).collect();
    format!("{notes}{source}: {listed} listed, {recovered} recovered, {duplicate} had arrived{others}")
}
