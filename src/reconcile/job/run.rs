//! One run of a job, from reading to the report.

use std::sync::Arc;

use super::Server;
use super::findings::Findings;
use super::progress::{Counter, Meter};
use super::side::{Reading, off_thread};
use crate::api::Window;
use crate::config::{Config, JobConfig, Side};
use crate::reconcile::Comparison;
use crate::reconcile::diff::Diff;
use crate::reconcile::error::{Error, Result, quoted};
use crate::reconcile::report::Report;
use crate::reconcile::table::{Row, Table};
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    pub(crate) repair: bool,
}

pub(crate) struct Run<'a> {
    pub(super) config: &'a Config,
    pub(super) server: Option<&'a Server>,
    pub(super) meter: &'a Meter,
    pub(super) plan: Arc<Plan>,
    repair: bool,
}

/// The columns that a run reads. Each list starts with the key and the compared fields.
pub(super) struct Plan {
    pub(super) job: Arc<JobConfig>,
    comparison: Comparison,
    pub(super) window: Option<Window>,
    pub(super) their_columns: Vec<String>,
    pub(super) our_columns: Vec<String>,
}

impl<'a> Run<'a> {
    /// Refuses options that the job cannot meet.
    pub(crate) fn check(job: &JobConfig, options: Options) -> Result<Option<Window>> {
        match job.repair_obstacle().filter(|_| options.repair) {
            Some(obstacle) => Err(Error::new(obstacle)),
            None => window(job, options),
        }
    }

    pub(crate) fn new(
        job: &Arc<JobConfig>,
        options: Options,
        config: &'a Config,
        server: Option<&'a Server>,
        meter: &'a Meter,
    ) -> Result<Self> {
        let plan = Arc::new(Plan::new(job, Self::check(job, options)?));
        Ok(Self { config, server, meter, plan, repair: options.repair })
    }

    pub(crate) async fn finish(self) -> Result<Report> {
        let (plan, job) = (Arc::clone(&self.plan), &self.plan.job);
        let (theirs, ours) = tokio::try_join!(self.read_theirs(plan.window), self.read_ours())?;
        let (mut report, mut findings, suspects) = off_thread(move || {
            let (report, findings) = plan.compare(&theirs, &ours)?;
            let suspects = plan.suspects(&report, &theirs);
            Ok((report, findings, suspects))
        })
        .await?;
        if !report.correct {
            let rechecked = self.recheck(suspects, &mut report, &mut findings).await?;
            if let Some(server) = self.server.filter(|_| self.repair) {
                self.repair(server, &rechecked, &mut findings).await;
            }
            if self.server.is_some() && job.source.is_none() {
                findings.notes.push("the job has no `source`, so differences are not traced, and pending deliveries are not set aside".to_owned());
            }
        }
        findings.repaired = findings.repaired.or(self.repair.then_some(0));
        report.run = Some(findings);
        Ok(report)
    }

    pub(super) async fn read_theirs(&self, window: Option<Window>) -> Result<Table> {
        let read = self.read(&self.plan.job.theirs, &self.plan.their_columns, window, &self.meter.theirs);
        read.await.map_err(|error| error.within("theirs"))
    }

    pub(super) async fn read_ours(&self) -> Result<Table> {
        let read = self.read(&self.plan.job.ours, &self.plan.our_columns, None, &self.meter.ours);
        read.await.map_err(|error| error.within("ours"))
    }

    async fn read(
        &self,
        side: &Side,
        columns: &[String],
        window: Option<Window>,
        counter: &Counter,
    ) -> Result<Table> {
        let (timeout, private) = (self.plan.job.timeout, &self.config.private);
        side.read(&Reading { columns, window, timeout, private, counter }).await
    }
}

fn window(job: &JobConfig, options: Options) -> Result<Option<Window>> {
    if options.since.is_none() && options.until.is_none() {
        return Ok(None);
    }
    let now = Timestamp::now();
    let window =
        Window { since: options.since.unwrap_or(Timestamp::ZERO), until: options.until.unwrap_or(now) };
    let refusal = if window.until > now {
        format!("the window must be closed, and `until` ({}) is in the future", window.until)
    } else if window.since >= window.until {
        format!("`since` ({}) is not before `until` ({})", window.since, window.until)
    } else if job.their_time.is_none() {
        "a window needs `theirs.time`: the field that says when a record was made or changed".to_owned()
    } else if job.our_time.is_none() {
        let theirs = quoted(job.their_time.as_deref().unwrap_or_default());
        format!(
            "a window needs `ours.time`: the column that holds their {theirs}, to tell which rows belong in it"
        )
    } else {
        return Ok(Some(window));
    };
    Err(Error::new(refusal))
}

impl Plan {
    fn new(job: &Arc<JobConfig>, window: Option<Window>) -> Self {
        let by_key = Comparison::by_mapped(&job.key.0, &job.key.1);
        let comparison = job.fields.iter().fold(by_key, |all, (ours, theirs)| all.mapped_field(ours, theirs));
        let (mut their_columns, mut our_columns) = comparison.columns();
        let by = job.theirs.listing().and_then(|listing| Some(&listing.lookup.as_ref()?.by));
        let excluding = job.exclude.iter().flatten().map(|condition| &condition.path);
        let in_window = |_: &&String| window.is_some();
        let their_others = [&job.object_id]
            .into_iter()
            .chain(by)
            .chain(excluding)
            .chain(job.their_time.iter().filter(in_window));
        extend(&mut their_columns, their_others);
        extend(&mut our_columns, job.our_time.iter().filter(in_window));
        Self { job: Arc::clone(job), comparison, window, their_columns, our_columns }
    }

    pub(super) fn diff<'t>(&self, theirs: &'t Table, ours: &'t Table) -> Diff<'t> {
        Diff::new(theirs, ours, self.comparison.field_count())
    }

    fn compare(&self, theirs: &Table, ours: &Table) -> Result<(Report, Findings)> {
        let diff = self.diff(theirs, ours);
        diff.check_columns()?;
        let their_window =
            self.window_on(theirs, self.job.their_time.as_deref()).map_err(|error| error.within("theirs"))?;
        let our_window =
            self.window_on(ours, self.job.our_time.as_deref()).map_err(|error| error.within("ours"))?;
        let mut report = diff.report(&their_window, |row| !self.excludes(row), &our_window)?;
        report.counts.theirs = theirs.rows().filter(|row| their_window(*row)).count();
        report.counts.ours = ours.rows().filter(|row| our_window(*row)).count();
        let left_out =
            |row: &Row<'_>| their_window(*row) && self.excludes(*row) && ours.get(row.id()).is_none();
        let findings = Findings {
            job: self.job.name.to_string(),
            since: self.window.map(|window| window.since.to_string()),
            until: self.window.map(|window| window.until.to_string()),
            excluded: theirs.rows().filter(left_out).count(),
            ..Findings::default()
        };
        Ok((report, findings))
    }

    /// Whether a row is in the window. One without a time is, so that nothing escapes every window.
    fn window_on(&self, table: &Table, time: Option<&str>) -> Result<impl Fn(Row<'_>) -> bool + use<>> {
        let bounds =
            self.window.zip(time.and_then(|time| table.columns().iter().position(|column| column == time)));
        if let Some((_, column)) = bounds
            && table.len() > 0
            && table.rows().all(|row| row.value(column).time().is_none())
        {
            return Err(Error::new(format!("no row has a time in {}", quoted(&table.columns()[column]))));
        }
        Ok(move |row: Row<'_>| {
            bounds
                .is_none_or(|(window, column)| row.value(column).time().is_none_or(|time| window.holds(time)))
        })
    }

    /// The text of one of the fields that were read from their record.
    pub(super) fn field(&self, record: Row<'_>, path: &str) -> Option<String> {
        let value = record.value(self.their_columns.iter().position(|column| column == path)?);
        (!value.is_null()).then(|| value.trimmed().to_owned())
    }

    pub(super) fn excludes(&self, record: Row<'_>) -> bool {
        self.job.exclude.iter().any(|conditions| {
            conditions.iter().all(|condition| {
                let value = self.field(record, &condition.path).filter(|value| !value.is_empty());
                value.is_some_and(|value| condition.globs.matches(&value))
            })
        })
    }
}

fn extend<'a>(columns: &mut Vec<String>, others: impl Iterator<Item = &'a String>) {
    for column in others {
        if !columns.contains(column) {
            columns.push(column.clone());
        }
    }
}
