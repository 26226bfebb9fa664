//! A reply of JSON lines that follows long work.

use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::header::CONTENT_TYPE;
use serde::Serialize;

const EVERY: Duration = Duration::from_millis(250);

/// A line of `progress` at once and then at intervals, which also keeps the connection alive, and last
/// the line that `work` gives.
pub(super) fn follow<L: Serialize + Send + 'static>(
    progress: impl Fn() -> L + Send + 'static,
    work: impl Future<Output = L> + Send + 'static,
) -> Response {
    let first = stream::iter([progress()]);
    let rest = stream::unfold(Some((progress, Box::pin(work))), |state| async move {
        let (progress, mut work) = state?;
        Some(match tokio::time::timeout(EVERY, &mut work).await {
            Ok(last) => (last, None),
            Err(_) => (progress(), Some((progress, work))),
        })
    });
    let text = |line| Ok::<_, !>(serde_json::to_string(&line).unwrap_or_default() + "\n");
    ([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(first.chain(rest).map(text))).into_response()
}
