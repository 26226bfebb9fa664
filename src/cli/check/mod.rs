//! `trailhook check`: validates a configuration, and explains what would become of sample events.

mod explanation;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};
use humantime::format_duration;
use serde::Serialize;

use self::explanation::Explanation;
use super::{Global, output, sample};
use crate::config::{Config, DestinationConfig, Target};
use crate::destination::Destination;
use crate::event::Text;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files with sample bodies to explain, or - for stdin
    payloads: Vec<PathBuf>,
    #[command(flatten)]
    sample: sample::Args,
}

pub(super) fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let config = args.sample.config(global, || Ok("unused".to_owned()))?;
    config.require_targets()?;
    let ready = |destination| Destination::new(Arc::clone(destination), &config, None);
    let destinations = config.destinations.values().map(ready).collect::<Result<Vec<_>, _>>()?;
    crate::endpoints::poster(&config.endpoints)?;
    if args.payloads.is_empty() {
        if args.sample.needs_no_file() {
            bail!("--provider explains a sample: name its file too");
        }
        let summary = Summary::of(&config);
        if global.json { output::json(&summary) } else { output::line(&summary) }?;
        return Ok(ExitCode::SUCCESS);
    }

    let source = args.sample.source(&config)?;
    let mut explanations = Vec::new();
    for path in &args.payloads {
        let sample =
            args.sample.around(source, sample::read(path)?).with_context(|| path.display().to_string())?;
        explanations.extend(Explanation::of_sample(path, sample, &config, source, &destinations));
    }
    if global.json {
        output::json(&explanations)?;
    } else {
        output::line(explanations.iter().map(Explanation::to_string).collect::<Vec<_>>().join("\n\n"))?;
    }
    let all_clear = explanations.iter().all(|explanation| explanation.problems.is_empty());
    Ok(if all_clear { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A valid configuration. It leaves out URLs and arguments, which may hold secrets.
#[derive(Serialize)]
struct Summary {
    file: String,
    listen: String,
    store: String,
    sources: Vec<SourceSummary>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct SourceSummary {
    name: Text,
    provider: &'static str,
    window: String,
    max_wait: String,
    rules: usize,
    destinations: Vec<Text>,
}

impl Summary {
    fn of(config: &Config) -> Self {
        let sources: Vec<_> = (config.sources.values())
            .map(|source| SourceSummary {
                name: source.name.clone(),
                provider: source.provider,
                window: format_duration(source.defaults.window).to_string(),
                max_wait: format_duration(source.defaults.max_wait).to_string(),
                rules: source.rules.len(),
                destinations: config
                    .destinations
                    .values()
                    .map(Arc::as_ref)
                    .chain(config.endpoints.declared.then_some(&config.endpoints.delivery))
                    .filter(|to| to.takes_source(&source.name))
                    .map(|to| to.name.clone())
                    .collect(),
            })
            .collect();
        let untaken = sources.iter().filter(|source| source.destinations.is_empty());
        let unreachable = config.sources.values().filter_map(|source| {
            let takes_all = source
                .rules
                .iter()
                .position(|rule| rule.filter.fields().next().is_none() && rule.filter.events.is_none())?;
            Some(format!(
                "{}: this rule never applies, since an earlier one takes every event",
                source.rules.get(takes_all + 1)?.place
            ))
        });
        let warnings = (untaken
            .map(|source| format!("no destination takes the events of `{}`", source.name)))
        .chain(unreachable)
        .chain(config.destinations.values().filter_map(|destination| missing_program(destination)))
        .collect();
        Self {
            file: config.place.to_string(),
            listen: config.listen.to_string(),
            store: config.store.to_string(),
            sources,
            warnings,
        }
    }
}

/// Not an error, since a file is often checked away from the machine that runs it.
fn missing_program(destination: &DestinationConfig) -> Option<String> {
    use rustix::fs::{Access, access};
    let Target::Command(command) = &destination.target else { return None };
    let program = command.argv.first()?.as_literal().filter(|program| program.contains('/'))?;
    let cause = access(command.cwd.join(program), Access::EXEC_OK).err()?;
    Some(format!("{}: {program} cannot be run in {}: {cause}", destination.place, command.cwd.display()))
}

impl std::fmt::Display for Summary {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} is valid. Its store is {}", self.file, self.store)?;
        for SourceSummary { name, provider, window, max_wait, rules, destinations } in &self.sources {
            let rules = match rules {
                0 => String::new(),
                1 => ", 1 rule".to_owned(),
                many => format!(", {many} rules"),
            };
            write!(
                out,
                "\n  http://{}/hooks/{name} ({provider}, window {window}, max_wait {max_wait}{rules})",
                self.listen
            )?;
            if !destinations.is_empty() {
                write!(out, " -> {}", destinations.join(", "))?;
            }
        }
        self.warnings.iter().try_for_each(|warning| write!(out, "\nwarning: {warning}"))
    }
}
