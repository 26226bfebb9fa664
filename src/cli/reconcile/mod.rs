//! `trailhook reconcile`.

mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use http::Method;

use super::client::{Client, segment};
use super::{Global, output, progress};
use crate::admin::reconcile::{Jobs, Line, Start};
use crate::cli::health;
use crate::config::{AdminAccess, Config, JobConfig};
use crate::reconcile::job::{Meter, Options, Run};
use crate::reconcile::schedule::Summary;
use crate::reconcile::{Comparison, Report, moment};
use crate::time::Timestamp;

const JOBS: &str = "/api/reconcile";

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if there is no difference, 1 if there is one, and 2 if it could not compare."
)]
pub(super) struct Args {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    job: JobArgs,
}

#[derive(clap::Args)]
#[group(conflicts_with = "JobArgs", requires_all = ["theirs", "ours"])]
#[command(next_help_heading = "Two files, with no configuration")]
struct Files {
    /// The sender's records, as JSON, JSON Lines or CSV
    #[arg(long, value_name = "FILE")]
    theirs: Option<PathBuf>,
    /// Your rows, in any of those formats
    #[arg(long, value_name = "FILE")]
    ours: Option<PathBuf>,
    /// What pairs the rows: NAME, or OURS=THEIRS [default: id]
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// What to compare, with commas between: NAME, or OURS=THEIRS [default: only the ids]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    fields: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "A job in the configuration")]
struct JobArgs {
    /// The name in [reconcile.NAME], if there are several
    job: Option<String>,
    /// Only records from this time on: 24h, 2027-01-31 or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only records from before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
    /// Send the sender's current state for each missing or mismatched row
    #[arg(long)]
    repair: bool,
    /// Show the report of the job's last run, and start none
    #[arg(long, conflicts_with_all = ["since", "until", "repair"])]
    last: bool,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let report = match (&args.files.theirs, &args.files.ours) {
        (Some(theirs), Some(ours)) => compare_files(&args.files, theirs, ours).await?,
        _ => run_job(&args.job, global).await?,
    };
    let printed = if global.json { output::json(&report) } else { output::line(text::Text(&report)) };
    printed.map(|()| if report.correct { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn compare_files(files: &Files, theirs: &Path, ours: &Path) -> anyhow::Result<Report> {
    fn names(text: &str) -> (&str, &str) {
        let (ours, theirs) = text.split_once('=').unwrap_or((text, text));
        (ours.trim(), theirs.trim())
    }
    let (our_key, their_key) = names(files.key.as_deref().unwrap_or("id"));
    let fields = files.fields.iter().filter(|field| !field.trim().is_empty()).map(|field| names(field));
    let comparison = fields.fold(Comparison::by_mapped(our_key, their_key), |all, (ours, theirs)| {
        all.mapped_field(ours, theirs)
    });
    let (theirs, ours, started) = (theirs.to_owned(), ours.to_owned(), Instant::now());
    let comparing = tokio::task::spawn_blocking(move || comparison.files(theirs, ours));
    Ok(progress::during(comparing, || format!("comparing, for {} s", started.elapsed().as_secs())).await??)
}

async fn run_job(args: &JobArgs, global: &Global) -> anyhow::Result<Report> {
    if let Some(client) = server(global).await? {
        return run_there(&client, args).await;
    }
    if global.config.is_none() && !global.config_path().exists() {
        bail!("give --theirs FILE and --ours FILE, or a configuration with a [reconcile.NAME] table");
    }
    ensure!(!args.last, "no server answers, and reports are kept in its store; start `trailhook serve`");
    let config = Config::load(global.config_path())?;
    let jobs: Vec<_> = config.jobs.values().collect();
    let job = choose(&jobs, |job| &job.name, args.job.as_deref())?;
    run_here(job, Options { since: args.since, until: args.until, repair: args.repair }, &config).await
}

/// `None` if no server was named, and none listens where the configuration says.
async fn server(global: &Global) -> anyhow::Result<Option<Client>> {
    let client = match Client::new(global) {
        client if global.admin_url.is_some() => return client.map(Some),
        Ok(client) => client,
        Err(error) => return if is_listening(global).await { Err(error) } else { Ok(None) },
    };
    let knock = client.request(Method::GET, JOBS).timeout(Duration::from_secs(10)).send().await;
    Ok((!knock.is_err_and(|error| error.is_connect())).then_some(client))
}

async fn is_listening(global: &Global) -> bool {
    let Ok(access) = AdminAccess::load(Some(global.config_path())) else { return false };
    access.listen.port() != 0
        && tokio::net::TcpStream::connect(health::reachable(access.listen)).await.is_ok()
}

fn choose<'a, J>(jobs: &'a [J], name_of: impl Fn(&J) -> &str, name: Option<&str>) -> anyhow::Result<&'a J> {
    let names = jobs.iter().map(&name_of).collect::<Vec<_>>().join(", ");
    match (name, jobs) {
        (_, []) => bail!(
            "the configuration in force has no [reconcile.NAME] table; for two files, give --theirs and --ours"
        ),
        (Some(name), _) => {
            let job = jobs.iter().find(|job| name_of(job) == name);
            job.with_context(|| format!("the configuration in force has no job {name:?}; it has: {names}"))
        }
        (None, [only]) => Ok(only),
        (None, _) => bail!("name the job: {names}"),
    }
}

async fn run_there(client: &Client, args: &JobArgs) -> anyhow::Result<Report> {
    let Jobs { jobs } = client.get(JOBS, &()).await.map_err(progress::could_not_run)?;
    let job = choose(&jobs, |job| &job.name, args.job.as_deref())?;
    let runs = format!("{JOBS}/{}/runs", segment(&job.name));
    if args.last {
        let Summary { id, started, error, .. } =
            job.runs.first().context("the job has not finished a run yet")?;
        if let Some(error) = error {
            bail!("the run of {started} failed: {}", output::printable(error));
        }
        let mut report: Report =
            client.get(&format!("{runs}/{id}"), &()).await.map_err(progress::could_not_run)?;
        report.run.get_or_insert_default().notes.push(format!("this is the run of {started}"));
        return Ok(report);
    }
    let text = |time: Option<Timestamp>| time.map(|time| time.to_string());
    let start = Start { since: text(args.since), until: text(args.until), repair: args.repair, follow: true };
    match progress::follow(client, &runs, &start).await? {
        Line::Report(report) => Ok(*report),
        _ => bail!("the server's answer is not a report"),
    }
}

/// Without the store, which belongs to the serving process.
async fn run_here(job: &Arc<JobConfig>, options: Options, config: &Config) -> anyhow::Result<Report> {
    let meter = Meter::default();
    let run = Run::new(job, options, config, None, &meter)?;
    if options.repair {
        bail!(
            "no server answers, and a repair goes through it; start `trailhook serve`, or leave out --repair"
        );
    }
    let mut report = progress::during(run.finish(), || meter.read()).await?;
    let note = "no server answers, so pending deliveries were not set aside, differences were not traced, \
                and this report is not kept";
    report.run.get_or_insert_default().notes.push(note.to_owned());
    Ok(report)
}
