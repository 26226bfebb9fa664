//! `trailhook endpoints`: managed endpoints, through the admin API.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use reqwest::Method;
use serde_json::json;

use super::client::{Client, Refused, segment};
use super::table::{Table, or_dash, span};
use super::{Global, output};
use crate::admin::endpoints::{
    Account, Accounts, AccountsQuery, AttemptsQuery, Endpoint, EndpointAttempt, EndpointAttempts,
    EndpointFields, Endpoints, Rotation, Secret, TestEvent,
};
use crate::operator::view::Attempt;

/// How long `test` waits for its attempt, and how often it asks.
const TEST_PATIENCE: Duration = Duration::from_secs(60);
const TEST_POLL: Duration = Duration::from_millis(200);

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List an account's endpoints, or with no account, the accounts that have any
    List { account: Option<String> },
    /// Register an endpoint. Its secret is read from stdin
    Create {
        account: String,
        /// An HTTPS URL
        url: String,
        #[command(flatten)]
        details: Details,
    },
    /// Show one endpoint
    Show(Named),
    /// Change an endpoint's URL, filter or description
    Update {
        #[command(flatten)]
        endpoint: Named,
        /// An HTTPS URL
        #[arg(long)]
        url: Option<String>,
        #[command(flatten)]
        details: Details,
    },
    /// Send an endpoint nothing until it is enabled
    Disable(Named),
    /// Send a disabled endpoint new events again
    Enable(Named),
    /// Delete an endpoint, and discard what is pending or dead for it
    Delete(Named),
    /// Give an endpoint a new secret, which is read from stdin
    Rotate {
        #[command(flatten)]
        endpoint: Named,
        /// How long the earlier secret signs too [default: 24h]
        #[arg(long, value_name = "DURATION")]
        overlap: Option<String>,
    },
    /// Send an endpoint a test event, and exit 1 unless it is delivered
    Test(Named),
    /// List an endpoint's latest attempts
    Attempts {
        #[command(flatten)]
        endpoint: Named,
        /// How many [default: 50]
        #[arg(long)]
        limit: Option<usize>,
    },
}

#[derive(clap::Args)]
pub(super) struct Named {
    account: String,
    /// The endpoint's id
    id: String,
}

#[derive(clap::Args)]
pub(super) struct Details {
    /// The event types that it takes, such as 'invoice.*,user.deleted', or '*' for all
    #[arg(long, value_name = "PATTERNS", value_delimiter = ',')]
    events: Option<Vec<String>>,
    /// A note for people
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

impl Details {
    fn with_url(self, url: Option<String>) -> EndpointFields {
        let events =
            self.events.map(|events| events.iter().map(|pattern| pattern.trim().to_owned()).collect());
        EndpointFields { url, events, description: self.description, ..EndpointFields::default() }
    }
}

fn endpoints_of(account: &str) -> String {
    format!("/api/accounts/{}/endpoints", segment(account))
}

impl Named {
    fn path(&self, rest: &str) -> String {
        format!("{}/{}{rest}", endpoints_of(&self.account), segment(&self.id))
    }

    async fn update(&self, client: &Client, fields: EndpointFields) -> anyhow::Result<Endpoint> {
        client.json(client.request(Method::PATCH, &self.path("")).json(&fields)).await
    }

    async fn attempts(&self, client: &Client, limit: Option<usize>) -> anyhow::Result<EndpointAttempts> {
        client.get(&self.path("/attempts"), &AttemptsQuery { limit }).await
    }
}

pub(super) async fn run(command: Command, global: &Global) -> anyhow::Result<ExitCode> {
    let client = &Client::new(global)?;
    let switch = |active| EndpointFields { active: Some(active), ..EndpointFields::default() };
    let endpoint: Endpoint = match command {
        Command::Create { account, url, details } => {
            let fields = EndpointFields { secret: Some(read_secret()?), ..details.with_url(Some(url)) };
            client.post(&endpoints_of(&account), &fields).await?
        }
        Command::Show(endpoint) => client.get(&endpoint.path(""), &()).await?,
        Command::Update { endpoint, url, details } => endpoint.update(client, details.with_url(url)).await?,
        Command::Disable(endpoint) => endpoint.update(client, switch(false)).await?,
        Command::Enable(endpoint) => endpoint.update(client, switch(true)).await?,
        Command::Rotate { endpoint, overlap } => {
            client.post(&endpoint.path("/rotate"), &Rotation { secret: read_secret()?, overlap }).await?
        }
        Command::List { account: None } => return list_accounts(client, global).await,
        Command::List { account: Some(account) } => {
            let reply: Endpoints = client.get(&endpoints_of(&account), &()).await?;
            return output::report(global, &reply, || endpoint_table(&reply.endpoints));
        }
        Command::Delete(endpoint) => {
            client.send(client.request(Method::DELETE, &endpoint.path(""))).await?;
            return output::report(global, &json!({"deleted": endpoint.id}), || {
                format!("Deleted {}.", endpoint.id)
            });
        }
        Command::Test(endpoint) => return test(&endpoint, client, global).await,
        Command::Attempts { endpoint, limit } => {
            let reply = endpoint.attempts(client, limit).await?;
            return output::report(global, &reply, || attempt_table(&reply.attempts));
        }
    };
    output::report(global, &endpoint, || endpoint_table(std::slice::from_ref(&endpoint)))
}

/// An argument would show in the list of processes, and in the shell's history.
fn read_secret() -> anyhow::Result<Secret> {
    ensure!(!io::stdin().is_terminal(), "give the secret on stdin, such as with `< secret.txt`");
    let text = io::read_to_string(io::stdin()).context("cannot read the secret from stdin")?;
    Ok(Secret(text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']).to_owned()))
}

async fn list_accounts(client: &Client, global: &Global) -> anyhow::Result<ExitCode> {
    let mut all = Accounts { accounts: Vec::new(), next: None };
    loop {
        let query = AccountsQuery { prefix: None, cursor: all.next.take(), limit: Some(1_000) };
        let page: Accounts = client.get("/api/accounts", &query).await?;
        all.accounts.extend(page.accounts);
        all.next = page.next;
        if all.next.is_none() {
            break;
        }
    }
    output::report(global, &all, || {
        let mut table = Table::new(&["account", "endpoints", "active"]);
        for Account { account, endpoints, active } in &all.accounts {
            table.row(&[account, endpoints, active]);
        }
        or_else(&table, "No account has an endpoint. `trailhook endpoints create` adds one.")
    })
}

async fn test(endpoint: &Named, client: &Client, global: &Global) -> anyhow::Result<ExitCode> {
    let TestEvent { event_id } = client.post(&endpoint.path("/test"), &()).await?;
    let started = Instant::now();
    while started.elapsed() < TEST_PATIENCE {
        let attempts = endpoint.attempts(client, Some(200)).await?.attempts;
        if let Some(attempt) = attempts.iter().find(|attempt| attempt.object.id == event_id) {
            let code = output::report(global, attempt, || attempt_table(std::slice::from_ref(attempt)))?;
            return Ok(if attempt.attempt.result == "delivered" { code } else { ExitCode::FAILURE });
        }
        tokio::time::sleep(TEST_POLL).await;
    }
    Err(Refused(format!("the test event has not been tried yet: `trailhook trace {event_id}` follows it"))
        .into())
}

fn endpoint_table(endpoints: &[Endpoint]) -> String {
    let mut table = Table::new(&["id", "state", "url", "events", "old secret until", "description"]);
    for Endpoint { id, url, events, description, active, overlap_until, .. } in endpoints {
        let state = if *active { "active" } else { "disabled" };
        let events = if events.is_empty() { "*".to_owned() } else { events.join(",") };
        table.row(&[id, &state, url, &events, &or_dash(*overlap_until), description]);
    }
    or_else(&table, "The account has no endpoints.")
}

fn attempt_table(attempts: &[EndpointAttempt]) -> String {
    let mut table = Table::new(&["started", "object", "attempt", "result", "status", "took", "detail"]);
    for EndpointAttempt { object, attempt } in attempts {
        let Attempt { started, attempt, result, status, took_ms, detail, .. } = attempt;
        let took = span(Duration::try_from_secs_f64(took_ms / 1e3).unwrap_or_default());
        let detail = &detail[..detail.floor_char_boundary(120)];
        table.row(&[started, &object.id, attempt, result, &or_dash(*status), &took, &detail]);
    }
    or_else(&table, "No attempt is in history.")
}

fn or_else(table: &Table, when_empty: &str) -> String {
    if table.is_empty() { when_empty.to_owned() } else { table.to_string() }
}
