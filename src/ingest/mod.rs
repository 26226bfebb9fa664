//! The public HTTP edge: `/hooks/{source}`, `/healthz` and `/readyz`.
//!
//! [`Intake`] answers requests. [`router`] offers it to a host program's axum app, and [`serve`] runs it
//! on a listener of its own, where it also bounds connections and headers.
//!
//! No request can be told from an unsigned one until its last byte. So when connections or buffers run
//! out, room is made by dropping whatever has waited longest without proving itself, and a newcomer is
//! refused only when signed requests hold everything.

mod body;
mod buffers;
#[cfg(feature = "cli")]
mod connection;
mod intake;
mod peer;
mod refusal;
#[cfg(feature = "cli")]
mod server;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::IntoResponse;
use axum::routing::any;
use http::StatusCode;

pub(crate) use self::intake::Intake;
use self::peer::Peer;
#[cfg(feature = "cli")]
pub(crate) use self::server::{bind, serve};

pub(crate) fn router<S: Clone + Send + Sync + 'static>(intake: Arc<Intake>) -> Router<S> {
    let answer = any(async move |request: Request| {
        // A task of its own, so that a sender that hangs up does not end the count of its bytes.
        let answer = tokio::spawn(async move { intake.answer(request, &Peer::default()).await });
        answer.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
    });
    ["/hooks/{source}", "/hooks/{source}/", "/healthz", "/readyz"]
        .into_iter()
        .fold(Router::new(), |router, path| router.route(path, answer.clone()))
}
