//! `trailhook dead`.

use std::process::ExitCode;

use super::client::Client;
use super::since;
use super::table::{Table, counted, or_dash};
use super::{Global, output};
use crate::operator::LARGEST_LIMIT;
use crate::operator::view::{DeadPage, DeadQuery, DeadSelection, Discarded, Retried};
use crate::reconcile::Moment;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List dead letters, oldest first. This is the default
    List(List),
    /// Give dead letters a fresh set of attempts. Exit 1 if some need --force
    Retry {
        #[command(flatten)]
        which: Which,
        /// Run them even where something newer has been delivered since
        #[arg(long)]
        force: bool,
    },
    /// Drop dead letters for good
    Discard(Which),
}

#[derive(clap::Args)]
struct List {
    /// Only this destination's
    #[arg(short, long, value_name = "NAME")]
    destination: Option<String>,
    /// Only those that died since a time, or within a length of time such as 2h
    #[arg(long, value_name = "WHEN")]
    since: Option<Moment>,
    /// How many to list
    #[arg(short = 'n', long, default_value_t = 50, value_name = "COUNT")]
    limit: usize,
    /// List every one
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

#[derive(clap::Args)]
struct Which {
    /// Event ids or refs. An object's id means all of its dead letters
    #[arg(value_name = "ID", required_unless_present_any = ["all", "since"], conflicts_with = "all")]
    ids: Vec<String>,
    /// Every dead letter
    #[arg(long)]
    all: bool,
    /// Those that died since a time, or within a length of time such as 2h
    #[arg(long, value_name = "WHEN")]
    since: Option<Moment>,
    /// Only at this destination
    #[arg(short, long, value_name = "NAME")]
    destination: Option<String>,
}

impl Which {
    async fn selection(&self, force: bool, client: &Client) -> anyhow::Result<DeadSelection> {
        let (since, destination) = (since::resolve(self.since, client).await?, self.destination.clone());
        Ok(DeadSelection { ids: self.ids.clone(), all: self.all, since, destination, force })
    }
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let client = Client::new(global)?;
    match &args.action {
        None => list(&args.list, &client, global).await,
        Some(Action::List(options)) => list(options, &client, global).await,
        Some(Action::Retry { which, force }) => {
            retry(&which.selection(*force, &client).await?, &client, global).await
        }
        Some(Action::Discard(which)) => {
            let done: Discarded =
                client.post("/api/dead/discard", &which.selection(false, &client).await?).await?;
            output::report(global, &done, || format!("Discarded {}.", counted(done.discarded, "dead letter")))
        }
    }
}

async fn retry(selection: &DeadSelection, client: &Client, global: &Global) -> anyhow::Result<ExitCode> {
    let done: Retried = client.post("/api/dead/retry", selection).await?;
    let queued = format!("Queued {} again.", counted(done.retried, "dead letter"));
    let reported = output::report(global, &done, || match done.outdated {
        0 => queued,
        left => {
            format!("{queued} Left {left} that would undo something newer: discard them, or use --force.")
        }
    })?;
    Ok(if done.outdated == 0 { reported } else { ExitCode::FAILURE })
}

async fn list(args: &List, client: &Client, global: &Global) -> anyhow::Result<ExitCode> {
    let since = since::resolve(args.since, client).await?;
    let mut query = DeadQuery { destination: args.destination.clone(), since, ..DeadQuery::default() };
    let (limit, mut letters) = (if args.all { usize::MAX } else { args.limit.max(1) }, Vec::new());
    loop {
        query.limit = Some((limit - letters.len()).min(LARGEST_LIMIT));
        let page: DeadPage = client.get("/api/dead", &query).await?;
        letters.extend(page.letters);
        query.cursor = page.next;
        if query.cursor.is_none() || letters.len() >= limit {
            break;
        }
    }
    let page = DeadPage { letters, next: query.cursor };
    output::report(global, &page, || {
        let mut table = Table::new(&["died", "destination", "key", "event", "attempts", "last failure"]);
        for it in &page.letters {
            let (died, failure) = (or_dash(it.died), or_dash(it.failure.as_ref()));
            table.row(&[&died, &it.destination, &it.event.label(), &it.event.name(), &it.attempts, &failure]);
        }
        match page.next {
            _ if table.is_empty() => "No dead letters.".into(),
            Some(_) => format!("{table}\nThere may be more: --all lists every one."),
            None => table.to_string(),
        }
    })
}
