//! Finding events, and reading their stories.

use axum::extract::State;
use axum::response::IntoResponse;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use utoipa_axum::routes;

use super::{Json, Path, Query, Result, Routes};
use crate::operator::Operator;
use crate::operator::view::{
    EventsPage, EventsQuery, PendingPage, PendingQuery, SearchQuery, SearchResults, Trace, TraceQuery,
};

pub(super) fn routes() -> Routes {
    [routes!(pending), routes!(events), routes!(search), routes!(trace), routes!(payload)]
        .into_iter()
        .fold(Routes::new(), Routes::routes)
}

/// Deliveries that are running or waiting
#[utoipa::path(get, path = "/api/pending", params(PendingQuery),
    responses((status = OK, description = "One page", body = PendingPage)))]
async fn pending(
    State(operator): State<Operator>,
    Query(query): Query<PendingQuery>,
) -> Result<Json<PendingPage>> {
    Ok(Json(operator.pending(&query).await?))
}

/// Recent events, and where each stands
#[utoipa::path(get, path = "/api/events", params(EventsQuery),
    responses((status = OK, description = "One page", body = EventsPage)))]
async fn events(
    State(operator): State<Operator>,
    Query(query): Query<EventsQuery>,
) -> Result<Json<EventsPage>> {
    Ok(Json(operator.events(&query).await?))
}

/// Objects by the start of their id, or else an event by its whole id
#[utoipa::path(get, path = "/api/search", params(SearchQuery),
    responses((status = OK, description = "The matches, which may be none", body = SearchResults)))]
async fn search(
    State(operator): State<Operator>,
    Query(query): Query<SearchQuery>,
) -> Result<Json<SearchResults>> {
    Ok(Json(operator.search(&query).await?))
}

/// An object's or an event's payloads, outcomes and attempts
#[utoipa::path(get, path = "/api/trace", params(TraceQuery),
    responses((status = OK, description = "The story", body = Trace)))]
async fn trace(State(operator): State<Operator>, Query(query): Query<TraceQuery>) -> Result<Json<Trace>> {
    Ok(Json(operator.trace(&query).await?))
}

/// A stored body, byte for byte
#[utoipa::path(get, path = "/api/payloads/{ref}", params(("ref" = String, Path)),
    responses((status = OK, description = "The bytes", content_type = "application/octet-stream")))]
async fn payload(
    State(operator): State<Operator>,
    Path(reference): Path<String>,
) -> Result<impl IntoResponse> {
    // Never the sender's own type, which could make a browser run it.
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")];
    Ok((headers, operator.payload(&reference).await?.body))
}
