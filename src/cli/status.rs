//! `trailhook status`.

use std::process::ExitCode;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Serialize;

use super::client::Client;
use super::table::{Table, or_dash, span};
use super::{Global, output};
use crate::operator::view::{Delivery, DestinationStatus, PendingPage, PendingQuery, State, Status};

#[derive(clap::Args)]
pub(super) struct Args {
    /// How many objects with pending deliveries to list
    #[arg(short = 'n', long, default_value_t = 10, value_name = "COUNT")]
    limit: usize,
    /// List only this destination's pending deliveries
    #[arg(short, long, value_name = "NAME")]
    destination: Option<String>,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    status: Status,
    next_deliveries: Vec<Delivery>,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let client = Client::new(global)?;
    let query = PendingQuery { destination: args.destination.clone(), limit: Some(args.limit), cursor: None };
    let status = client.get("/api/status", &()).await?;
    let next_deliveries = match args.limit {
        0 => Vec::new(),
        _ => client.get::<PendingPage>("/api/pending", &query).await?.deliveries,
    };
    let report = Report { status, next_deliveries };
    output::report(global, &report, || {
        let status = &report.status;
        [headline(status), sources(status), destinations(status), pending(&report)].join("\n\n")
    })
}

fn headline(status: &Status) -> String {
    let (history, most) = (ByteSize(status.history_bytes), ByteSize(status.history_max_bytes));
    let store = output::printable(&status.store);
    format!("Trailhook {} on {store}, with {history} of {most} in history", status.version)
}

fn sources(status: &Status) -> String {
    let mut table =
        Table::new(&["source", "provider", "window", "received", "duplicate", "filtered", "refused"]);
    for source in &status.sources {
        table.row(&[
            &source.name,
            &or_dash(source.provider.as_ref()),
            &or_dash(source.window_ms.map(Duration::from_millis).map(span)),
            &source.received,
            &source.duplicate,
            &source.filtered,
            &source.rejected.values().sum::<u64>(),
        ]);
    }
    table.to_string()
}

fn destinations(status: &Status) -> String {
    let header =
        ["destination", "state", "pending", "running", "overdue", "dead", "delivered", "saved", "failed"];
    let mut table = Table::new(&header);
    for destination @ DestinationStatus { name, counts, backlog_age_ms, .. } in &status.destinations {
        let overdue = Some(*backlog_age_ms).filter(|&age| age > 0).map(Duration::from_millis).map(span);
        table.row(&[
            name,
            &state(destination),
            &counts.pending,
            &counts.running,
            &or_dash(overdue),
            &counts.dead,
            &counts.delivered,
            &(counts.collapsed + counts.stale),
            &counts.failed,
        ]);
    }
    table.to_string()
}

fn state(destination: &DestinationStatus) -> String {
    let states = [(destination.paused, "paused"), (destination.held, "held"), (destination.down, "down")];
    let states: Vec<_> = states.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect();
    if states.is_empty() { "ok".into() } else { states.join(", ") }
}

fn pending(Report { status, next_deliveries }: &Report) -> String {
    let mut table = Table::new(&["key", "destination", "due", "events", "attempts", "last failure"]);
    for delivery in next_deliveries {
        let (due, now) = (delivery.due.unwrap_or(status.now).0, status.now.0);
        let due = match delivery.state {
            State::Running => "running".to_owned(),
            _ if due > now => format!("in {}", span(due.since(now))),
            _ => format!("{} ago", span(now.since(due))),
        };
        let failure = or_dash(delivery.failure.as_ref());
        table.row(&[
            &delivery.event.label(),
            &delivery.destination,
            &due,
            &delivery.collapsed,
            &delivery.attempts,
            &failure,
        ]);
    }
    match status.totals.pending.saturating_sub(next_deliveries.len() as u64) {
        0 if table.is_empty() => "Nothing is pending.".into(),
        0 => table.to_string(),
        others if table.is_empty() => format!("{others} pending in all."),
        others => format!("{table}\n... and {others} more."),
    }
}
