//! `trailhook events`.

use std::process::ExitCode;
use std::time::Duration;

use super::client::Client;
use super::since;
use super::table::{Table, or_dash};
use super::{Global, output};
use crate::operator::LARGEST_LIMIT;
use crate::operator::view::{EventsPage, EventsQuery, ListedEvent, State};
use crate::reconcile::Moment;

const POLL_EVERY: Duration = Duration::from_millis(250);
const HEADER: [&str; 6] = ["arrived", "source", "type", "object", "event", "state"];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only events from this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only this account's, shop's or repository's
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// Only this type, in which * stands for any text
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// Only this object's
    #[arg(long, value_name = "ID")]
    object: Option<String>,
    /// Only events routed to this destination
    #[arg(short, long, value_name = "NAME")]
    destination: Option<String>,
    /// Only events in this state
    #[arg(long, conflicts_with = "follow")]
    state: Option<State>,
    /// Only events since a time, or within a length of time such as 2h
    #[arg(long, value_name = "WHEN")]
    since: Option<Moment>,
    /// How many of the newest to list
    #[arg(short = 'n', long, default_value_t = 20, value_name = "COUNT")]
    limit: usize,
    /// Go on printing events as they arrive. With --json, one on each line
    #[arg(short, long)]
    follow: bool,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let client = Client::new(global)?;
    let mut query = EventsQuery {
        source: args.source.clone(),
        tenant: args.tenant.clone(),
        event_type: args.event_type.clone(),
        object: args.object.clone(),
        destination: args.destination.clone(),
        state: args.state,
        since: since::resolve(args.since, &client).await?,
        ..EventsQuery::default()
    };
    let (mut events, mut newest) = (Vec::new(), None);
    loop {
        query.limit = Some((args.limit - events.len()).clamp(1, LARGEST_LIMIT));
        let page: EventsPage = client.get("/api/events", &query).await?;
        newest.get_or_insert(page.newest);
        events.extend(page.events);
        query.cursor = page.next;
        if query.cursor.is_none() || events.len() >= args.limit {
            break;
        }
    }
    events.truncate(args.limit);
    events.reverse();
    let mut table = Table::new(&HEADER);
    if args.follow {
        let query = EventsQuery { cursor: None, after: newest, limit: Some(LARGEST_LIMIT), ..query };
        return follow(&client, query, events, table, global).await;
    }
    output::report(global, &serde_json::json!({ "events": events }), || {
        add_rows(&mut table, &events);
        if events.is_empty() { "No events.".into() } else { table.to_string() }
    })
}

async fn follow(
    client: &Client,
    mut query: EventsQuery,
    mut events: Vec<ListedEvent>,
    mut table: Table,
    global: &Global,
) -> anyhow::Result<ExitCode> {
    loop {
        if global.json {
            events.iter().try_for_each(output::json_line)?;
        } else if !events.is_empty() {
            add_rows(&mut table, &events);
            output::line(table.take())?;
        }
        let page: EventsPage = client.get("/api/events", &query).await?;
        if page.events.is_empty() && page.next.is_none() {
            tokio::time::sleep(POLL_EVERY).await;
        }
        (events, query.after) = (page.events, Some(page.newest));
    }
}

fn add_rows(table: &mut Table, events: &[ListedEvent]) {
    for ListedEvent { object, event, state, outcomes } in events {
        let state = match outcomes.iter().all(|outcome| outcome.state == *state) {
            true => state.to_string(),
            false => outcomes
                .iter()
                .map(|it| format!("{}: {}", it.destination, it.state))
                .collect::<Vec<_>>()
                .join(", "),
        };
        let object_id = or_dash(object.kind.as_ref().map(|_| &object.id));
        table.row(&[&event.arrived, &object.source, &event.event_type, &object_id, &event.name(), &state]);
    }
}
