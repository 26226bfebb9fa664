//! `trailhook trace`.

use std::process::ExitCode;
use std::time::Duration;

use super::client::{Client, Refused, segment};
use super::output::printable;
use super::table::{counted, span};
use super::{Global, output};
use crate::operator::view::{Attempt, Body, ObjectTrace, Outcome, State, Trace, TraceQuery, TracedEvent};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A sender's event id, an object's id or name, or a ref
    id: String,
    /// Read ID as an event's, even if an object has it too
    #[arg(long)]
    event: bool,
    /// How many events to show, up to 1000
    #[arg(short = 'n', long, default_value_t = 20, value_name = "COUNT")]
    limit: usize,
    /// Go on to older events, from the end of an earlier trace
    #[arg(long, value_name = "CURSOR", allow_hyphen_values = true)]
    cursor: Option<String>,
    /// Leave out payloads and sent bodies
    #[arg(long)]
    no_payloads: bool,
    /// Print only the body that the ref ID names, byte for byte
    #[arg(long, conflicts_with_all = ["event", "cursor", "no_payloads"])]
    raw: bool,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let client = Client::new(global)?;
    if args.raw {
        return raw(&client, &args.id).await;
    }
    let query = TraceQuery {
        id: args.id.clone(),
        event: args.event,
        limit: Some(args.limit),
        cursor: args.cursor.clone(),
        payloads: Some(!args.no_payloads),
    };
    let trace: Trace = client.get("/api/trace", &query).await?;
    output::report(global, &trace, || {
        let mut page = Page { lines: Vec::new(), with_bodies: !args.no_payloads };
        trace.objects.iter().for_each(|object| page.object(object));
        if trace.more {
            page.line(0, "More objects have this id. Give one's whole name: ID/KIND/TENANT/SOURCE.");
        }
        page.lines.join("\n").trim_end().to_owned()
    })
}

async fn raw(client: &Client, reference: &str) -> anyhow::Result<ExitCode> {
    if !reference.starts_with("ref_") {
        return Err(Refused("--raw takes a ref, which a trace shows beside each body".into()).into());
    }
    let body = client.bytes(&format!("/api/payloads/{}", segment(reference))).await?;
    match std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        true => String::from_utf8_lossy(&body).lines().try_for_each(|line| output::line(printable(line)))?,
        false => output::bytes(&body)?,
    }
    Ok(ExitCode::SUCCESS)
}

struct Page {
    lines: Vec<String>,
    with_bodies: bool,
}

impl Page {
    /// Every line goes through here, so nothing that a sender or a destination wrote is left unescaped.
    fn line(&mut self, depth: usize, text: &str) {
        self.lines.push("  ".repeat(depth) + &printable(text));
    }

    fn object(&mut self, trace: &ObjectTrace) {
        let object = &trace.object;
        let kind = object.kind.as_deref().unwrap_or("event");
        let tenant = object.tenant.as_ref().map(|tenant| format!(", tenant {tenant}")).unwrap_or_default();
        self.line(0, &format!("{kind} {} from {}{tenant} ({})", object.id, object.source, object.name));
        match &trace.next {
            Some(next) => self.line(0, &format!("For older events, trace that name with --cursor {next}")),
            None if trace.trimmed => self.line(0, "Older events have left history."),
            None => {}
        }
        self.line(0, "");
        for event in &trace.events {
            self.event(event, trace.focus == Some(event.event.arrived) && trace.events.len() > 1);
        }
    }

    fn event(&mut self, traced: &TracedEvent, is_focus: bool) {
        let event = &traced.event;
        let mark = if is_focus { "  <-- this one" } else { "" };
        self.line(
            0,
            &format!("{}  {}  {}  {}{mark}", event.arrived, event.event_type, event.name(), traced.state),
        );
        let window = traced.window_ms.map(|ms| format!(", window {}", span(Duration::from_millis(ms))));
        let origin =
            Some(&event.origin).filter(|origin| *origin != "sender").map(|it| format!(", origin {it}"));
        let (window, origin) = (window.unwrap_or_default(), origin.unwrap_or_default());
        self.line(1, &format!("sender's time {}, collapse {}{window}{origin}", event.time, traced.collapse));
        self.body(1, "payload", traced.payload.as_ref());
        traced.outcomes.iter().for_each(|outcome| self.outcome(outcome));
        self.line(0, "");
    }

    fn outcome(&mut self, outcome: &Outcome) {
        let mut story = format!("{}: {}", outcome.destination, outcome.state);
        if let Some(cause) = &outcome.by {
            let other =
                cause.id.clone().unwrap_or_else(|| format!("the event that arrived at {:.6}", cause.arrived));
            story += &match outcome.state {
                State::Superseded => format!(" by {other}: {}", cause.why),
                State::Stale => format!(" behind {other}: {}", cause.why),
                _ => format!(" in one batch with {other}"),
            };
        }
        match (outcome.due, outcome.at) {
            (Some(due), _) => story += &format!(", due {due}"),
            (None, Some(at)) if outcome.by.is_none() => story += &format!(" at {at}"),
            _ => {}
        }
        self.line(1, &story);
        if outcome.attempts_omitted > 0 {
            self.line(2, &format!("{} not shown", counted(outcome.attempts_omitted, "earlier attempt")));
        }
        let replays = outcome.replays.iter().map(|at| (at.0.millis(), Err(format!("queued again at {at}"))));
        let lost =
            outcome.lost_runs.iter().map(|at| (at.0.millis(), Err(format!("a run was found lost at {at}"))));
        let attempts = outcome.attempts.iter().map(|attempt| (attempt.started.0.millis(), Ok(attempt)));
        let mut steps: Vec<_> = replays.chain(lost).chain(attempts).collect();
        steps.sort_by_key(|(time, _)| *time);
        for (_, step) in steps {
            step.map(|attempt| self.attempt(attempt)).unwrap_or_else(|remark| self.line(2, &remark));
        }
        if let Some(failure) = outcome.failure.as_ref().filter(|_| outcome.attempts.is_empty()) {
            self.line(2, &format!("last failure: {failure}"));
        }
    }

    fn attempt(&mut self, attempt: &Attempt) {
        let took = span(Duration::try_from_secs_f64(attempt.took_ms / 1e3).unwrap_or_default());
        let result = match (attempt.result.as_str(), attempt.retry_at) {
            ("retry", Some(at)) => format!("failed, next at {at}"),
            ("dead", _) => "failed for good".to_owned(),
            (result, _) => result.to_owned(),
        };
        let mut facts = vec![result];
        facts.extend(attempt.status.map(|status| format!("status {status}")));
        facts.push(format!("took {took}"));
        facts.extend((attempt.collapsed > 1).then(|| format!("for {} events", attempt.collapsed)));
        facts.extend(attempt.late.then(|| "marked late".to_owned()));
        facts.extend(attempt.rerun.then(|| "run again after a late event".to_owned()));
        self.line(2, &format!("attempt {} at {}: {}", attempt.attempt, attempt.started, facts.join(", ")));
        if !attempt.detail.is_empty() {
            self.text(3, if attempt.status.is_some() { "reply" } else { "cause" }, &attempt.detail);
        }
        if attempt.rewritten {
            self.body(3, "sent", attempt.sent.as_ref());
        }
    }

    fn body(&mut self, depth: usize, name: &str, body: Option<&Body>) {
        match body {
            Some(Body { reference, size, text, truncated, .. }) => {
                let cut = if *truncated { "; `trace --raw` gives all of it" } else { "" };
                self.text(depth, &format!("{name} ({size} bytes, {reference}{cut})"), text);
            }
            None if self.with_bodies => self.line(depth, &format!("{name}: no longer in history")),
            None => {}
        }
    }

    /// The bar keeps a line of the text from passing for one of the trace's own.
    fn text(&mut self, depth: usize, name: &str, text: &str) {
        self.line(depth, &format!("{name}:"));
        text.lines().for_each(|line| self.line(depth + 1, &format!("| {line}")));
    }
}
