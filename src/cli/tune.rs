//! `trailhook tune`.

use std::cmp::Reverse;
use std::fmt::Write;
use std::ops::ControlFlow::{Break, Continue};
use std::process::ExitCode;
use std::time::Duration;

use reqwest::Method;

use super::client::Client;
use super::output::{self, printable};
use super::table::{Table, counted, span};
use super::{Global, progress};
use crate::operator::view::Time;
use crate::time::Timestamp;
use crate::tune::{Advice, Point, Report, Scope, Series, Update};

/// The table leaves out a candidate unless it saves this much more than every quicker one.
const WORTH_SHOWING: f64 = 0.01;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only this source
    #[arg(long)]
    source: Option<String>,
    /// Only events from this time on: 24h, 2027-01-31 or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = crate::reconcile::moment)]
    since: Option<Timestamp>,
    /// Show every window that was tried
    #[arg(long)]
    all: bool,
    /// Print only the TOML, to add at the end of the configuration file
    #[arg(long, conflicts_with_all = ["all", "json"])]
    toml: bool,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let mut report =
        fetch(&Client::new(global)?, &Scope { source: args.source.clone(), since: args.since.map(Time) })
            .await?;
    if let Ok(file) = std::fs::read_to_string(global.config_path()) {
        report.toml = fitted(report.toml, &file);
    }
    if args.toml {
        return output::line(format!("\n{}", report.toml.trim_end())).map(|()| ExitCode::SUCCESS);
    }
    output::report(global, &report, || describe(&report, args.all))
}

async fn fetch(client: &Client, scope: &Scope) -> anyhow::Result<Report> {
    let reply = client.send(client.request(Method::GET, "/api/tune/stream").query(scope)).await?;
    let interpret = |update| match update {
        Update::Progress(done) => Continue(format!("replaying history: {:.0}%", done * 100.0)),
        Update::Report(report) => Break(Ok(report)),
        Update::Error(error) => Break(Err(error)),
    };
    progress::watch(reply, interpret).await
}

/// TOML cannot add to a table or list that was written inline. Then the rules become comments, in the
/// form that such a list takes.
fn fitted(toml: String, file: &str) -> String {
    let parse = |text: &str| text.parse::<toml::Table>();
    if parse(file).is_err() || parse(&format!("{file}\n{toml}")).is_ok() {
        return toml;
    }
    let fit = |change: &str| {
        let parsed = parse(change).ok()?;
        let (name, source) = parsed.get("sources")?.as_table()?.iter().next()?;
        Some(format!(
            "# At the end of `rules` in the source {name}, add:\n# {}",
            source.get("rules")?.get(0)?
        ))
    };
    let changes =
        toml.trim_end().split("\n\n").map(|change| fit(change).unwrap_or_else(|| change.to_owned()));
    changes.collect::<Vec<_>>().join("\n\n") + "\n"
}

fn describe(report: &Report, all: bool) -> String {
    let Some((from, to)) = report.from.zip(report.to) else {
        return "Too little traffic to judge: history holds no event that a window could hold back."
            .to_owned();
    };
    let newest = if report.truncated { "the newest " } else { "" };
    let mut text = format!("Read {newest}{}, from {from} to {to}", counted(report.events, "event"));
    if report.replayed < report.events {
        let _ = write!(text, ", and replayed a sample of {}", report.replayed);
    }
    text += ".";
    for series in &report.series {
        let (types, events) = (printable(&series.types.join(", ")), counted(series.events, "event"));
        let rule =
            series.rule.as_ref().map(|place| format!(", rule at {}", printable(place))).unwrap_or_default();
        let _ =
            write!(text, "\n\n{} {types} ({events}{rule})\n{}", printable(&series.source), series.summary);
        if matches!(series.advice, Advice::Change | Advice::Keep) || (all && !series.curve.is_empty()) {
            let _ = write!(text, "\n{}", curve(series, all));
        }
    }
    if !report.toml.is_empty() {
        let _ = write!(
            text,
            "\n\nAdd this at the end of the configuration, and reload:\n\n{}",
            report.toml.trim_end()
        );
    }
    text
}

fn curve(series: &Series, all: bool) -> Table {
    let setting = |point: &Point| (point.window_ms, point.max_wait_ms);
    let mut rows = vec![(series.current, "now")];
    rows.extend(series.recommended.map(|point| (point, "recommended")));
    let mut others = series.curve.clone();
    // Of equals, the recommendation has the longer max wait.
    others.sort_by_key(|point| (point.delay_p99_ms, Reverse(point.max_wait_ms)));
    let mut most_saved = f64::MIN;
    for point in others {
        if all || point.saved >= most_saved + WORTH_SHOWING {
            most_saved = point.saved;
            rows.push((point, ""));
        }
    }
    rows.sort_by_key(|(point, _)| setting(point));
    rows.dedup_by_key(|(point, _)| setting(point));

    let mut table = Table::new(&["window", "max wait", "syncs", "saved", "p50 delay", "p99 delay", ""]);
    for (point, remark) in rows {
        let [window, max_wait, p50, p99] =
            [point.window_ms, point.max_wait_ms, point.delay_p50_ms, point.delay_p99_ms]
                .map(|millis| span(Duration::from_millis(millis)));
        table.row(&[
            &window,
            &max_wait,
            &point.syncs,
            &format!("{:.1}%", point.saved * 100.0),
            &p50,
            &p99,
            &remark,
        ]);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::fitted;

    #[test]
    fn a_rule_for_a_source_that_was_written_inline_is_offered_inline() {
        let toml = "# In the rule at x, set:\n\n[[sources.shop.rules]]\nevents = [\"a\"]\nwindow = \"1s\"\n";
        assert_eq!(fitted(toml.to_owned(), "[sources.shop]\nsecret = 'x'"), toml);
        for inline in ["sources.shop = { secret = 'x' }", "[sources.shop]\nrules = [{ window = '2s' }]"] {
            let fitted = fitted(toml.to_owned(), inline);
            assert!(fitted.ends_with("shop, add:\n# { events = [\"a\"], window = \"1s\" }\n"), "{fitted}");
            assert!(format!("{inline}\n{fitted}").parse::<toml::Table>().is_ok());
        }
    }
}
