//! `trailhook reconcile`.

mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, bail};

use super::{Global, output, progress};
use crate::config::Config;
use crate::reconcile::job::{Job, Meter, Options, Run};
use crate::reconcile::{Comparison, Report, moment};
use crate::time::Timestamp;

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
    if global.config.is_none() && !global.config_path().exists() {
        bail!("give --theirs FILE and --ours FILE, or a configuration with a [reconcile.NAME] table");
    }
    let config = Config::load(global.config_path())?;
    let job = choose(&config, args.job.as_deref())?;
    let options = Options { since: args.since, until: args.until, repair: args.repair };
    run_here(job, options, &config).await
}

fn choose<'a>(config: &'a Config, name: Option<&str>) -> anyhow::Result<&'a Arc<Job>> {
    let names = config.jobs.keys().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
    match (name, config.jobs.first_key_value()) {
        (_, None) => {
            bail!("the configuration has no [reconcile.NAME] table; for two files, give --theirs and --ours")
        }
        (Some(name), _) => {
            config.jobs.get(name).with_context(|| format!("there is no job {name:?}; there are: {names}"))
        }
        (None, Some((_, only))) if config.jobs.len() == 1 => Ok(only),
        (None, _) => bail!("name the job: {names}"),
    }
}

/// Without the store, which belongs to the serving process.
async fn run_here(job: &Arc<Job>, options: Options, config: &Config) -> anyhow::Result<Report> {
    let meter = Meter::default();
    let run = Run::new(job, options, config, None, &meter)?;
    if options.repair {
        bail!(
            "no server is running, and a repair goes through it; start `trailhook serve`, or leave out --repair"
        );
    }
    let mut report = progress::during(run.finish(), || meter.read()).await?;
    let note = "no server is running, so pending deliveries were not set aside, differences were not traced, \
                and this report is not kept";
    report.run.get_or_insert_default().notes.push(note.to_owned());
    Ok(report)
}
