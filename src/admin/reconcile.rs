//! Reconcile jobs, their reports, and recovery of missed events.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{ApiError, Json, Path, Result, Routes, progress};
use crate::Trailhook;
use crate::config::JobConfig;
use crate::reconcile::job::{Meter, Options, Progress, Run};
use crate::reconcile::recover::{Recovered, Recovery, Wanted};
use crate::reconcile::schedule::Summary;
use crate::reconcile::{self, Report};
use crate::time::Timestamp;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(jobs))
        .routes(routes!(start))
        .routes(routes!(report))
        .routes(routes!(recover))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = ReconcileJobs)]
pub(crate) struct Jobs {
    pub(crate) jobs: Vec<JobView>,
}

/// A `[reconcile.NAME]` job.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = ReconcileJob)]
pub(crate) struct JobView {
    pub(crate) name: String,
    pub(crate) source: Option<String>,
    /// Absent if it runs only when asked.
    pub(crate) every_ms: Option<u64>,
    /// RFC 3339.
    pub(crate) next_run: Option<String>,
    pub(crate) can_repair: bool,
    /// The run in progress on any node, and how far it has got.
    pub(crate) running: Option<Summary>,
    pub(crate) progress: Option<Progress>,
    /// The latest finished runs, newest first.
    pub(crate) runs: Vec<Summary>,
}

/// Times are RFC 3339, or how long ago, such as `24h`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = ReconcileStart)]
pub(crate) struct Start {
    pub(crate) since: Option<String>,
    pub(crate) until: Option<String>,
    pub(crate) repair: bool,
    /// Hold the reply open, and answer with progress and then the whole report.
    pub(crate) follow: bool,
}

/// All but `source` and `since` are for Stripe.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recover {
    /// It may be left out if only one source can recover.
    pub(crate) source: Option<String>,
    /// RFC 3339, or how long ago, such as `24h`.
    pub(crate) since: String,
    /// Globs. With none, the types that the source's endpoint is subscribed to.
    #[serde(default)]
    pub(crate) types: Vec<String>,
    /// A connected account.
    pub(crate) account: Option<String>,
    /// Only events that Stripe could not deliver to some endpoint.
    #[serde(default)]
    pub(crate) undelivered: bool,
    /// Thin events, in place of snapshot events.
    #[serde(default)]
    pub(crate) thin: bool,
}

/// One line of a reply that follows long work. The last is a result or an error.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ReconcileLine)]
pub(crate) enum Line {
    Progress(Progress),
    Report(Box<Report>),
    Recovered(Recovered),
    Error(String),
}

/// The reconcile jobs, with their latest runs
#[utoipa::path(get, path = "/api/reconcile", operation_id = "reconcile_jobs",
    responses((status = OK, description = "The jobs", body = Jobs)))]
async fn jobs(State(trailhook): State<Trailhook>) -> Result<Json<Jobs>> {
    let (mut jobs, now) = (Vec::new(), trailhook.engine().store().now());
    for job in trailhook.engine().config().jobs.values() {
        let state = trailhook.jobs().state(&job.name).await.map_err(unavailable)?;
        let next_run = job.every.map(|every| state.due(every).max(now).to_string());
        let (running, progress) = state.lock.map(|lock| (lock.run, lock.progress)).unzip();
        jobs.push(JobView {
            name: job.name.to_string(),
            source: job.source.as_ref().map(|source| source.name.to_string()),
            every_ms: job.every.map(|every| every.as_millis() as u64),
            next_run,
            can_repair: job.repair_obstacle().is_none(),
            running,
            progress,
            runs: state.runs,
        });
    }
    Ok(Json(Jobs { jobs }))
}

/// Run a job now
#[utoipa::path(post, path = "/api/reconcile/{job}/runs", operation_id = "reconcile_start",
    params(("job" = String, Path)), request_body = Start,
    responses(
        (status = ACCEPTED, description = "The run has started", body = Summary),
        (status = OK, description = "With `follow`", body = Line, content_type = "application/x-ndjson")))]
async fn start(
    State(trailhook): State<Trailhook>,
    Path(name): Path<String>,
    Json(start): Json<Start>,
) -> Result<Response> {
    let job = job_named(&trailhook, &name)?;
    let time = |text: Option<String>| text.as_deref().map(moment).transpose();
    let options = Options { since: time(start.since)?, until: time(start.until)?, repair: start.repair };
    Run::check(&job, options).map_err(|error| ApiError::bad_request(error.to_string()))?;
    let started = trailhook.jobs().start(&job, options, false).await.map_err(unavailable)?;
    let started =
        started.ok_or_else(|| ApiError::conflict("running", format!("the job {name} is running already")))?;
    if !start.follow {
        return Ok((StatusCode::ACCEPTED, Json(started.run)).into_response());
    }
    Ok(follow(started.meter, async move {
        let report = started.report.await.map_err(reconcile::Error::new)??;
        Ok(Line::Report(Box::new(report)))
    }))
}

/// A run's kept report, whose lists hold at most 1,000 ids each
#[utoipa::path(get, path = "/api/reconcile/{job}/runs/{run}", operation_id = "reconcile_report",
    params(("job" = String, Path), ("run" = String, Path)),
    responses((status = OK, description = "The report", body = Report)))]
async fn report(
    State(trailhook): State<Trailhook>,
    Path((job, run)): Path<(String, String)>,
) -> Result<Response> {
    let report = trailhook.jobs().report(&job, &run).await.map_err(unavailable)?;
    let report = report.ok_or_else(|| ApiError::not_found("no report of that run is kept"))?;
    Ok(([(CONTENT_TYPE, "application/json")], report).into_response())
}

/// Bring in events that never arrived
#[utoipa::path(post, path = "/api/recover", request_body = Recover,
    responses((status = OK, description = "Progress, then the result", body = Line, content_type = "application/x-ndjson")))]
async fn recover(State(trailhook): State<Trailhook>, Json(asked): Json<Recover>) -> Result<Response> {
    let Recover { source, since, types, account, undelivered, thin } = asked;
    let wanted = Wanted { since: moment(&since)?, types, account, undelivered, thin };
    let recovery = Recovery::new(trailhook.engine().config(), source.as_deref(), wanted);
    let (recovery, meter) =
        (recovery.map_err(|error| ApiError::bad_request(error.to_string()))?, Arc::<Meter>::default());
    Ok(follow(Arc::clone(&meter), async move {
        trailhook.jobs().recover(&recovery, &meter).await.map(Line::Recovered)
    }))
}

fn job_named(trailhook: &Trailhook, name: &str) -> Result<Arc<JobConfig>> {
    let config = trailhook.engine().config();
    let unknown = || {
        ApiError::not_found(format!(
            "the running server has no job {name:?}; if it is new, reload the server"
        ))
    };
    config.jobs.get(name).cloned().ok_or_else(unknown)
}

fn moment(text: &str) -> Result<Timestamp> {
    reconcile::moment(text).map_err(ApiError::bad_request)
}

fn unavailable(error: reconcile::Error) -> ApiError {
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
}

fn follow(
    meter: Arc<Meter>,
    work: impl Future<Output = std::result::Result<Line, reconcile::Error>> + Send + 'static,
) -> Response {
    progress::follow(move || Line::Progress(meter.read()), async {
        work.await.unwrap_or_else(|error| Line::Error(error.to_string()))
    })
}
