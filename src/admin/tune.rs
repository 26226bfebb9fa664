//! Replaying recorded traffic under other windows. The JSON is defined in `tune/report.rs`.

use axum::extract::State;
use axum::response::IntoResponse;
use tokio::sync::watch;
use utoipa_axum::routes;

use super::{ApiError, Json, Query, Result, Routes, progress};
use crate::Trailhook;
use crate::tune::{self, Report, Scope, Update};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(report)).routes(routes!(updates))
}

/// What other windows would have made of the recorded traffic
#[utoipa::path(get, path = "/api/tune", params(Scope),
    responses((status = OK, description = "The curves and the advice", body = Report)))]
async fn report(State(trailhook): State<Trailhook>, Query(scope): Query<Scope>) -> Result<Json<Report>> {
    check(&trailhook, &scope)?;
    Ok(Json(tune::run(trailhook.engine().clone(), scope, watch::Sender::new(0.0)).await?))
}

/// The same, after lines that tell of its progress
#[utoipa::path(get, path = "/api/tune/stream", params(Scope), responses(
    (status = OK, description = "One update a line", body = Update, content_type = "application/x-ndjson")))]
async fn updates(
    State(trailhook): State<Trailhook>,
    Query(scope): Query<Scope>,
) -> Result<impl IntoResponse> {
    check(&trailhook, &scope)?;
    let (tell, done) = watch::channel(0.0);
    let work = tune::run(trailhook.engine().clone(), scope, tell);
    Ok(progress::follow(move || Update::Progress(*done.borrow()), async {
        work.await.map_or_else(|error| Update::Error(crate::cause::chain(&error)), Update::Report)
    }))
}

fn check(trailhook: &Trailhook, scope: &Scope) -> Result<()> {
    let config = trailhook.engine().config();
    let Some(name) = scope.source.as_deref().filter(|&name| !config.sources.contains_key(name)) else {
        return Ok(());
    };
    let known: Vec<&str> = config.sources.keys().map(|name| name.as_str()).collect();
    Err(ApiError::bad_request(format!("there is no source {name:?}; the sources are {}", known.join(", "))))
}
