//! Dead letters, replay, flush and purge.

use axum::extract::State;
use http::StatusCode;
use utoipa_axum::routes;

use super::{ApiError, Json, Query, Result, Routes};
use crate::operator::view::{
    DeadPage, DeadQuery, DeadSelection, Discarded, FlushRequest, Flushed, PurgeRequest, Purged, Replay,
    ReplayRequest, Retried,
};
use crate::operator::{self, Operator};

pub(super) fn routes() -> Routes {
    [routes!(dead), routes!(retry), routes!(discard), routes!(replay), routes!(flush), routes!(purge)]
        .into_iter()
        .fold(Routes::new(), Routes::routes)
}

/// Runs a long change to its end, even if the client hangs up.
async fn to_the_end<T: Send + 'static>(
    change: impl Future<Output = operator::Result<T>> + Send + 'static,
) -> Result<Json<T>> {
    let ended = tokio::spawn(change).await;
    Ok(Json(ended.map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))??))
}

/// Dead letters
#[utoipa::path(get, path = "/api/dead", params(DeadQuery),
    responses((status = OK, description = "One page", body = DeadPage)))]
async fn dead(State(operator): State<Operator>, Query(query): Query<DeadQuery>) -> Result<Json<DeadPage>> {
    Ok(Json(operator.dead(&query).await?))
}

/// Give dead letters a fresh set of attempts
#[utoipa::path(post, path = "/api/dead/retry", request_body = DeadSelection,
    responses((status = OK, description = "How many were queued, and how many need force", body = Retried)))]
async fn retry(State(operator): State<Operator>, Json(which): Json<DeadSelection>) -> Result<Json<Retried>> {
    to_the_end(async move { operator.retry_dead(&which).await }).await
}

/// Drop dead letters for good
#[utoipa::path(post, path = "/api/dead/discard", request_body = DeadSelection,
    responses((status = OK, description = "How many were dropped", body = Discarded)))]
async fn discard(
    State(operator): State<Operator>,
    Json(which): Json<DeadSelection>,
) -> Result<Json<Discarded>> {
    to_the_end(async move { operator.discard_dead(&which).await }).await
}

/// Run an event again, under the current transform
#[utoipa::path(post, path = "/api/replay", request_body = ReplayRequest,
    responses((status = OK, description = "It is queued, or was pending already", body = Replay)))]
async fn replay(
    State(operator): State<Operator>,
    Json(request): Json<ReplayRequest>,
) -> Result<Json<Replay>> {
    Ok(Json(operator.replay(&request).await?))
}

/// Make what is waiting due now, retries included
#[utoipa::path(post, path = "/api/flush", request_body = FlushRequest,
    responses((status = OK, description = "How much was made due", body = Flushed)))]
async fn flush(State(operator): State<Operator>, Json(request): Json<FlushRequest>) -> Result<Json<Flushed>> {
    to_the_end(async move { operator.flush(&request).await }).await
}

/// Erase a tenant's or an object's data, history included
#[utoipa::path(post, path = "/api/purge", request_body = PurgeRequest,
    responses((status = OK, description = "What was erased", body = Purged)))]
async fn purge(State(operator): State<Operator>, Json(request): Json<PurgeRequest>) -> Result<Json<Purged>> {
    to_the_end(async move { operator.purge(&request).await }).await
}
