//! The demo's stand-in for the user's application.

use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::routing::post;
use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use serde::Serialize;
use tokio::net::TcpListener;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::records::Records;
use super::scenes;
use crate::config::Config;
use crate::route;
use crate::time::Timestamp;

/// An event with this field set fails until it is a dead letter. A retry by hand then succeeds.
pub(super) const TROUBLE: &str = "demo_trouble";

/// A delivery, as the application saw it.
#[derive(Serialize)]
pub(super) struct Synced {
    pub(super) source: String,
    pub(super) key: String,
    #[serde(rename = "type")]
    pub(super) event_type: String,
    pub(super) state: String,
    pub(super) collapsed: u32,
    #[serde(skip)]
    pub(super) refused: bool,
}

/// Takes deliveries at `/{source}`, and checks their signatures as a real handler would. It lists its own
/// rows at `/ours`, and the sender's at `/theirs`.
pub(super) fn start(listener: TcpListener, config: Config, theirs: Records) -> UnboundedReceiver<Synced> {
    let (synced, seen) = mpsc::unbounded_channel();
    let config = Arc::new(config);
    let ours = Records::default();
    let listings = Router::new().route("/theirs", theirs.listing()).route("/ours", ours.clone().listing());
    let handler = async move |Path(source): Path<String>, request: Parts, body: Bytes| {
        let verify = |source| route::admit(&config, source, &request, body.clone(), Timestamp::now()).ok();
        if config.sources.get(source.as_str()).and_then(|source| verify(source)).is_none() {
            return (StatusCode::UNAUTHORIZED, "invalid signature");
        }
        let header =
            |name: &str| request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let key = header("trailhook-key").to_owned();
        let refused = body[TROUBLE] == true && header("trailhook-origin") != "replay";
        let (event_type, collapsed) =
            (header("trailhook-event").to_owned(), header("trailhook-collapsed").parse().unwrap_or(1));
        let _ = synced.send(Synced {
            state: scenes::state(&source, &body),
            source,
            key,
            event_type,
            collapsed,
            refused,
        });
        if refused {
            (StatusCode::INTERNAL_SERVER_ERROR, "deadlock detected")
        } else {
            ours.write(&body);
            (StatusCode::OK, "synced")
        }
    };
    tokio::spawn(axum::serve(listener, listings.route("/{source}", post(handler))).into_future());
    seen
}
