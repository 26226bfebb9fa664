//! Runs jobs in the serving process, on `every` or when asked, and never one job twice at once.

mod ledger;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::ledger::{Ledger, Lock};
pub(crate) use self::ledger::{State, Summary, forget};
use super::error::{Error, Result};
use super::job::{Meter, Options, Run, Server};
#[cfg(feature = "admin")]
use super::recover::{Recovered, Recovery};
use super::{Counts, Report};
use crate::alerts::{self, Alert};
use crate::config::JobConfig;
use crate::engine::Engine;
use crate::time::Timestamp;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The lock is renewed this often, which is also how the other nodes see progress.
const RENEW_EVERY: Duration = Duration::from_secs(1);
const LOCK_FOR: Duration = Duration::from_secs(30);

/// A cheap handle.
#[derive(Clone)]
pub(crate) struct Jobs {
    server: Server,
    node: u64,
    stop: CancellationToken,
    tasks: TaskTracker,
}

/// A run that has its job's lock. It goes on if this is dropped.
pub(crate) struct Started {
    pub(crate) run: Summary,
    pub(crate) meter: Arc<Meter>,
    /// The whole report, of which the store keeps a bounded copy.
    pub(crate) report: JoinHandle<Result<Report>>,
}

impl Jobs {
    pub(crate) fn new(engine: Engine) -> Self {
        Self {
            server: Server(engine),
            node: fastrand::u64(..),
            stop: CancellationToken::new(),
            tasks: TaskTracker::new(),
        }
    }

    fn ledger(&self) -> Ledger<'_> {
        Ledger(&**self.server.0.store())
    }

    /// Starts jobs as they come due. At `stop`, it gives up the runs in progress.
    pub(crate) async fn run(&self, stop: &CancellationToken) {
        let schedule = async {
            loop {
                for job in self.server.0.config().jobs.values().filter(|job| job.every.is_some()) {
                    let options = Options { repair: job.repair, ..Options::default() };
                    if let Err(error) = self.start(job, options, true).await {
                        tracing::debug!(job = %job.name, %error, "could not look at a reconcile job's schedule");
                    }
                }
                sleep(LOOK_EVERY).await;
            }
        };
        stop.run_until_cancelled(schedule).await;
        self.stop.cancel();
        self.tasks.close();
        // With the store down, the locks are left to run out.
        let _ = timeout(2 * RENEW_EVERY, self.tasks.wait()).await;
    }

    /// A job's state, without a lock whose holder has gone.
    pub(crate) async fn state(&self, job: &str) -> Result<State> {
        let (mut state, _) = self.ledger().state(job).await?;
        self.clear_lost_lock(&mut state);
        Ok(state)
    }

    pub(crate) async fn report(&self, job: &str, run: &str) -> Result<Option<Bytes>> {
        self.ledger().report(job, run).await
    }

    #[cfg(feature = "admin")]
    pub(crate) async fn recover(&self, recovery: &Recovery, meter: &Meter) -> Result<Recovered> {
        let recovered = self.stop.run_until_cancelled(recovery.run(&self.server, meter)).await;
        recovered.unwrap_or_else(|| {
            Err(Error::new("the server stopped before it finished; it is safe to run again"))
        })
    }

    fn clear_lost_lock(&self, state: &mut State) {
        let store = self.server.0.store();
        let is_lost =
            |lock: &mut Lock| lock.until < store.now() || (store.is_exclusive() && lock.node != self.node);
        if let Some(Lock { run, until, .. }) = state.lock.take_if(is_lost) {
            let error = Some("its process stopped before it finished".to_owned());
            state.record(Summary { finished: Some((until - LOCK_FOR).to_string()), error, ..run });
        }
    }

    /// `None` if the job is running already, or is `scheduled` and not due.
    pub(crate) async fn start(
        &self,
        job: &Arc<JobConfig>,
        options: Options,
        scheduled: bool,
    ) -> Result<Option<Started>> {
        let now = self.server.now();
        let id = format!("{}-{:04x}", now.millis(), fastrand::u16(..));
        let run = Summary { id, started: now.to_string(), scheduled, ..Summary::default() };
        let take_lock = |state: &mut State| {
            self.clear_lost_lock(state);
            if state.lock.is_some() || (scheduled && job.every.is_none_or(|every| state.due(every) > now)) {
                return None;
            }
            let before = state.scheduled;
            // Counted as failed from the start, so that a run which kills its process is not repeated at once.
            state.scheduled = if scheduled { Some((now, false)) } else { before };
            state.lock = Some(Lock {
                node: self.node,
                until: now + LOCK_FOR,
                run: run.clone(),
                progress: Default::default(),
            });
            Some(before)
        };
        let Some(scheduled_before) = self.ledger().update(&job.name, take_lock).await? else {
            return Ok(None);
        };
        let meter = Arc::<Meter>::default();
        let locked = Locked {
            jobs: self.clone(),
            job: Arc::clone(job),
            run: run.clone(),
            meter: Arc::clone(&meter),
            scheduled_before,
        };
        Ok(Some(Started { run, meter, report: self.tasks.spawn(locked.run(options)) }))
    }
}

struct Locked {
    jobs: Jobs,
    job: Arc<JobConfig>,
    run: Summary,
    meter: Arc<Meter>,
    scheduled_before: Option<(Timestamp, bool)>,
}

impl Locked {
    async fn run(self, options: Options) -> Result<Report> {
        let (server, name) = (&self.jobs.server, &self.job.name);
        let config = server.0.config();
        let work = async { Run::new(&self.job, options, &config, Some(server), &self.meter)?.finish().await };
        let result = tokio::select! {
            result = work => result,
            () = self.keep_lock() => Err(Error::new("the job's lock could not be renewed")),
            () = self.jobs.stop.cancelled() => {
                let give_back = |state: &mut State| state.holds(&self.run.id).then(|| (state.lock, state.scheduled) = (None, self.scheduled_before));
                self.jobs.ledger().update(name, give_back).await?;
                return Err(Error::new("the server stopped before the run finished"));
            }
        };
        match &result {
            Ok(report) if report.correct => {
                tracing::info!(job = %name, rows = report.counts.ours, "reconciled: no difference")
            }
            Ok(Report { counts, .. }) => {
                tracing::warn!(job = %name, counts.missing, counts.extra, counts.mismatched, "reconciled: there are differences");
            }
            Err(error) => tracing::warn!(job = %name, %error, "could not reconcile"),
        }
        // Before the run is recorded, so that a crash in between repeats the run and loses no alert.
        if let Some(alert) = self.alert(&result).filter(|_| self.run.scheduled)
            && let Err(error) = alerts::raise(&server.0, alert).await
        {
            tracing::warn!(job = %name, %error, "could not raise an alert");
        }
        if let Err(error) = self.record(&result).await {
            tracing::warn!(job = %name, %error, "could not keep a reconcile report");
        }
        result
    }

    /// It holds counts alone: ids and values, and errors that quote them, stay in the store.
    fn alert(&self, result: &Result<Report>) -> Option<Alert> {
        let name = &self.job.name;
        let (kind, what, counts) = match result {
            Ok(report) if report.correct => return None,
            Ok(Report { counts, .. }) => {
                let Counts { missing, extra, mismatched, .. } = counts;
                (
                    "reconcile_differences",
                    format!("found {missing} missing, {extra} extra and {mismatched} mismatched"),
                    Some(counts),
                )
            }
            Err(_) => ("reconcile_failed", "could not run".to_owned(), None),
        };
        let text = format!("The reconcile job {name} {what}. See: trailhook reconcile {name} --last");
        Some(Alert {
            kind,
            subject: name.clone(),
            text,
            details: json!({"run": self.run.id, "counts": counts}),
        })
    }

    /// Ends once the lock is lost, or before it could be.
    async fn keep_lock(&self) {
        let renew = |state: &mut State| {
            let lock = state.lock.as_mut().filter(|lock| lock.run.id == self.run.id)?;
            (lock.until, lock.progress) = (self.jobs.server.now() + LOCK_FOR, self.meter.read());
            Some(())
        };
        let renew_once = || async {
            loop {
                sleep(RENEW_EVERY).await;
                if let Ok(renewed) = self.jobs.ledger().update(&self.job.name, renew).await {
                    return renewed;
                }
            }
        };
        while let Ok(Some(())) = timeout(LOCK_FOR / 2, renew_once()).await {}
    }

    async fn record(&self, result: &Result<Report>) -> Result<()> {
        let (ledger, name, report) = (self.jobs.ledger(), &self.job.name, result.as_ref().ok());
        let findings = report.and_then(|report| report.run.as_ref());
        let summary = Summary {
            finished: Some(self.jobs.server.now().to_string()),
            correct: report.map(|report| report.correct),
            counts: report.map(|report| report.counts),
            set_aside: findings.map_or(0, |findings| findings.set_aside_count),
            repaired: findings.and_then(|findings| findings.repaired),
            error: result.as_ref().err().map(Error::to_string),
            ..self.run.clone()
        };
        if let Some(report) = report {
            ledger.keep_report(name, &summary.id, report).await?;
        }
        let release = |state: &mut State| {
            state.lock.take_if(|lock| lock.run.id == summary.id)?;
            if let Some((_, reported)) = state.scheduled.as_mut().filter(|_| summary.scheduled) {
                *reported = report.is_some();
            }
            state.record(summary.clone());
            state.runs.last().map(|oldest| format!("{name}/{}", oldest.id))
        };
        let Some(oldest) = ledger.update(name, release).await? else { return Ok(()) };
        ledger.delete_reports(&format!("{name}/"), |report| report.name.as_str() < oldest.as_str()).await
    }
}
