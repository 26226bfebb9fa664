//! What intake would make of one sample event.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use humantime::format_duration;
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::cli::output::printable;
use crate::cli::sample::{self, Sample};
use crate::config::{Config, DestinationConfig, Rule, SourceConfig};
use crate::destination::Destination;
use crate::event::{Collapse, Payload, Phase, Text, Tie};
use crate::json::{self, Fields};
use crate::route;
use crate::time::Timestamp;

#[derive(Serialize)]
pub(super) struct Explanation {
    file: String,
    source: Text,
    #[serde(rename = "type")]
    event_type: Text,
    event_id: Option<Text>,
    tenant: Option<String>,
    kind: Option<String>,
    object: Option<String>,
    key: Option<String>,
    time: Option<String>,
    tie: &'static str,
    phase: &'static str,
    snapshot: bool,
    collapse: &'static str,
    window_ms: u64,
    max_wait_ms: u64,
    /// Where the rule that applied is written.
    rule: Option<String>,
    destinations: Vec<Outcome>,
    /// What would keep the event from being keyed or delivered as its sender meant.
    pub(super) problems: Vec<String>,
}

#[derive(Serialize)]
struct Outcome {
    name: Text,
    /// Why the destination would not get the event.
    filtered: Option<String>,
    /// What its `transform` makes of the event.
    body: Option<String>,
}

impl Explanation {
    /// One for each event in the sample.
    pub(super) fn of_sample(
        path: &Path,
        sample: Sample,
        config: &Config,
        source: &SourceConfig,
        destinations: &[Destination],
    ) -> Vec<Self> {
        let mut problems = Vec::new();
        if let Some(header) = sample::Args::missing_type_header(source, &sample) {
            problems.push(format!(
                "{} states an event's type in the header {header}: give it with --type",
                source.provider
            ));
        }
        if sample.body.len() > config.max_body {
            problems.push("the body is over `max_body`, so it would be refused".to_owned());
        }
        let whole = Payload { headers: route::kept_headers(source, &sample.headers), body: sample.body };
        let payloads = route::split(source, &whole).unwrap_or_else(|| vec![whole]);
        payloads
            .iter()
            .map(|payload| Self::of_event(path, payload, config, source, destinations, problems.clone()))
            .collect()
    }

    fn of_event(
        path: &Path,
        payload: &Payload,
        config: &Config,
        source: &SourceConfig,
        destinations: &[Destination],
        mut problems: Vec<String>,
    ) -> Self {
        let json = json::json_of(payload);
        let fields = Fields::read(&source.picker, &payload.headers, &json);
        if !fields.is_json() {
            let cause = serde_json::from_slice::<IgnoredAny>(&json).err().map(|cause| format!(" ({cause})"));
            problems.push(format!(
                "the body is not JSON in UTF-8{}, so nothing is read from it",
                cause.unwrap_or_default()
            ));
        }
        let arrival = route::arrival_of(config, source, &fields);
        let (object, identity, timing) = (&arrival.object, arrival.identity, arrival.timing);
        let rule = route::rule_for(source, &identity.event_type, &fields);
        let batch = matches!(timing.collapse, Collapse::Batch { .. })
            .then(|| json::join_batch(std::slice::from_ref(payload)));
        let mut outcome = |destination: &Destination| {
            let config = destination.config();
            let filtered =
                why_filtered(config, source, rule.unwrap_or(&source.defaults), &identity.event_type, &fields);
            let transformed = filtered
                .is_none()
                .then(|| destination.transform(batch.as_ref().unwrap_or(payload)))
                .flatten();
            let failure = transformed.as_ref().and_then(|result| result.as_ref().err());
            problems
                .extend(failure.map(|cause| format!("the transform of `{}` fails: {cause}", config.name)));
            let transformed = transformed.and_then(Result::ok);
            if filtered.is_none() {
                let sent = transformed.as_ref().or(batch.as_ref()).unwrap_or(payload);
                let missing = config
                    .templates()
                    .iter()
                    .find_map(|template| template.pieces(sent, &identity.event_type).err());
                problems.extend(missing.map(|missing| format!("`{}` would fail: {missing}", config.name)));
            }
            let body = transformed.map(|payload| String::from_utf8_lossy(&payload.body).into_owned());
            Outcome { name: config.name.clone(), filtered, body }
        };
        let mut destinations: Vec<_> = destinations.iter().map(&mut outcome).collect();
        if config.endpoints.declared {
            let (to, rule) = (&config.endpoints.delivery, rule.unwrap_or(&source.defaults));
            let filtered = why_filtered(to, source, rule, &identity.event_type, &fields)
                .or_else(|| object.tenant().is_empty().then(|| "the event names no account".to_owned()));
            destinations.push(Outcome { name: to.name.clone(), filtered, body: None });
        }
        let id = object.has_object().then(|| object.id().into_owned());
        Self {
            file: path.display().to_string(),
            source: source.name.clone(),
            key: id.as_ref().map(|id| format!("{}:{id}", identity.event_type)),
            event_type: identity.event_type,
            event_id: identity.id,
            tenant: Some(object.tenant().into_owned()).filter(|tenant| !tenant.is_empty()),
            kind: object.has_object().then(|| object.kind().into_owned()),
            object: id,
            time: identity.time.map(|time| time.to_string()),
            tie: match identity.tie {
                Tie::None => "arrival",
                Tie::Rank(_) => "rank",
                Tie::Chain { .. } => "chain",
                Tie::Bodies => "old_values",
            },
            phase: match identity.phase {
                Phase::Creation => "creation",
                Phase::Change => "change",
                Phase::Deletion => "deletion",
            },
            snapshot: identity.snapshot,
            collapse: match timing.collapse {
                Collapse::Type => "type",
                Collapse::Object => "object",
                Collapse::Batch { .. } => "batch",
                Collapse::Never => "never",
            },
            window_ms: timing.window.as_millis() as u64,
            max_wait_ms: timing.max_wait.as_millis() as u64,
            rule: rule.map(|rule| rule.place.to_string()),
            destinations,
            problems,
        }
    }
}

fn why_filtered(
    to: &DestinationConfig,
    source: &SourceConfig,
    rule: &Rule,
    event_type: &str,
    fields: &Fields<'_>,
) -> Option<String> {
    if !to.takes_source(&source.name) {
        return Some("the source is not in its `sources`".to_owned());
    }
    if rule.ignore {
        return Some(format!("the event is ignored at {}", rule.place));
    }
    if !to.filter.takes_type(event_type) {
        return Some("the type is not in its `events`".to_owned());
    }
    let failed = to.filter.when.iter().find(|condition| !condition.holds(fields))?;
    let value = fields.text(&failed.field).map_or("absent".to_owned(), |value| format!("`{value}`"));
    Some(format!("its `when` does not match, as {} is {value}", failed.name))
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.file)?;
        let mut row = |label: &str, text: &str| write!(out, "\n  {label:<9} {}", printable(text));
        let duration = |millis| format_duration(Duration::from_millis(millis));
        row(
            "type",
            &format!(
                "{} ({}, {})",
                self.event_type,
                if self.snapshot { "snapshot" } else { "fact" },
                self.phase
            ),
        )?;
        row("event id", self.event_id.as_deref().unwrap_or("none, so a repeat is not recognised"))?;
        self.tenant.iter().try_for_each(|tenant| row("tenant", tenant))?;
        if let (Some(kind), Some(id), Some(key)) = (&self.kind, &self.object, &self.key) {
            row("object", &format!("{kind} {id}"))?;
            row("key", key)?;
            let tie = self.tie.replace('_', " ");
            match &self.time {
                Some(time) if *time == Timestamp::ZERO.to_string() => row("order", &format!("by {tie}")),
                Some(time) => row("order", &format!("{time}, ties by {tie}")),
                None => row("order", "by arrival"),
            }?;
        } else {
            row("object", "none, so it shares nothing with any other event")?;
        }
        row("collapse", self.collapse)?;
        let (window, max_wait) = (duration(self.window_ms), duration(self.max_wait_ms));
        match self.collapse {
            _ if self.window_ms == 0 => row("due", "at once"),
            "never" => row("due", &format!("{window} after it arrives")),
            _ => row(
                "due",
                &format!("{window} after the burst's last event, at most {max_wait} after its first"),
            ),
        }?;
        self.rule.iter().try_for_each(|rule| row("rule", rule))?;
        for Outcome { name, filtered, body } in &self.destinations {
            match (filtered, body) {
                (Some(why), _) => row("not to", &format!("{name}: {why}")),
                (None, Some(body)) => row("to", &format!("{name}, as {body}")),
                (None, None) => row("to", name),
            }?;
        }
        self.problems.iter().try_for_each(|problem| row("problem", problem))
    }
}
