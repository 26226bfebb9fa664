//! Status, and pausing.

use axum::extract::State;
use utoipa_axum::routes;

use super::{Json, Path, Result, Routes};
use crate::operator::Operator;
use crate::operator::view::{Pause, Status};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(status)).routes(routes!(pause)).routes(routes!(resume))
}

/// Counters, and the state of each source and destination
#[utoipa::path(get, path = "/api/status", responses((status = OK, description = "The status", body = Status)))]
async fn status(State(operator): State<Operator>) -> Result<Json<Status>> {
    Ok(Json(operator.status().await?))
}

/// Hold a destination on every node, while intake goes on
#[utoipa::path(post, path = "/api/destinations/{name}/pause", params(("name" = String, Path)),
    responses((status = OK, description = "It is paused", body = Pause)))]
async fn pause(State(operator): State<Operator>, Path(name): Path<String>) -> Result<Json<Pause>> {
    Ok(Json(operator.set_paused(&name, true).await?))
}

/// Release a paused destination
#[utoipa::path(post, path = "/api/destinations/{name}/resume", params(("name" = String, Path)),
    responses((status = OK, description = "It is not paused", body = Pause)))]
async fn resume(State(operator): State<Operator>, Path(name): Path<String>) -> Result<Json<Pause>> {
    Ok(Json(operator.set_paused(&name, false).await?))
}
