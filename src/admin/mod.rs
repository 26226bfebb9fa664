//! The admin API: thin handlers over [`crate::operator`], and its OpenAPI description.
//!
//! A module gives a `routes()` and is named in [`api`], which puts it behind the token. Its handlers
//! take `State<Operator>`, or `State<Trailhook>`, and this module's [`Json`], [`Query`] and [`Path`].

mod actions;
mod auth;
#[cfg(feature = "dashboard")]
mod dashboard;
pub(crate) mod endpoints;
mod error;
mod events;
mod extract;
#[cfg(feature = "cli")]
mod listener;
mod metrics;
mod progress;
mod readings;
pub(crate) mod reconcile;
mod status;
mod tune;

use std::sync::Arc;

use axum::Router;
use axum::extract::FromRef;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::get;
use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, StatusCode};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};
use utoipa_axum::router::OpenApiRouter;

use self::auth::Token;
pub(crate) use self::error::{ApiError, ErrorBody, Result};
pub(crate) use self::extract::{Json, Path, Query};
#[cfg(feature = "cli")]
pub(crate) use self::listener::serve;
use crate::Trailhook;
use crate::operator::Operator;

/// What handlers draw their state from.
#[derive(Clone)]
pub(crate) struct Admin {
    trailhook: Trailhook,
    operator: Operator,
    recorder: Arc<readings::Recorder>,
}

impl FromRef<Admin> for Operator {
    fn from_ref(admin: &Admin) -> Self {
        admin.operator.clone()
    }
}

impl FromRef<Admin> for Trailhook {
    fn from_ref(admin: &Admin) -> Self {
        admin.trailhook.clone()
    }
}

/// Routes with their description. Paths are written in full, from `/api`.
pub(crate) type Routes = OpenApiRouter<Admin>;

/// Everything that needs the token.
fn api() -> Routes {
    [
        // One line for each module.
        reconcile::routes(),
        readings::routes(),
        status::routes(),
        events::routes(),
        actions::routes(),
        endpoints::routes(),
        tune::routes(),
    ]
    .into_iter()
    .fold(Routes::new(), Routes::merge)
}

/// What needs no token, and so must hold no data: the dashboard's own files.
fn pages() -> Router<Admin> {
    #[cfg(feature = "dashboard")]
    return dashboard::routes();
    #[cfg(not(feature = "dashboard"))]
    Router::new()
}

/// Who may read `/metrics`, which holds only counts and configured names.
pub(crate) enum Scraping {
    /// A host program's listener may be public.
    NeedsToken,
    /// Whoever reaches the admin listener, so that Prometheus need not hold a token that can erase events.
    #[cfg(feature = "cli")]
    Open,
}

impl Trailhook {
    /// The admin API under `/api`, `/metrics`, and the dashboard if that feature is on. Every request for data needs
    /// `Authorization: Bearer {token}`, and an empty token admits nobody. The token lets its holder read
    /// and erase every event, so serve this apart from the webhooks, on a private address.
    pub fn admin_router<S: Clone + Send + Sync + 'static>(&self, token: &str) -> Router<S> {
        self.admin_routes(token, Scraping::NeedsToken)
    }

    pub(crate) fn admin_routes<S: Clone + Send + Sync + 'static>(
        &self,
        token: &str,
        scraping: Scraping,
    ) -> Router<S> {
        let (api, description) = api().split_for_parts();
        let description = Bytes::from(describe(description).to_json().unwrap_or_default());
        let no_route = async || ApiError::not_found("there is no such route: /api/openapi.json lists them");
        let wrong_method =
            async || ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "the method is not allowed");
        let metrics = get(metrics::metrics);
        let (api, pages) = match scraping {
            Scraping::NeedsToken => (api.route("/metrics", metrics), pages()),
            #[cfg(feature = "cli")]
            Scraping::Open => (api, pages().route("/metrics", metrics)),
        };
        api.route("/api/openapi.json", get(([(CONTENT_TYPE, "application/json")], description)))
            .method_not_allowed_fallback(wrong_method)
            .route("/api/{*rest}", axum::routing::any(no_route))
            .layer(from_fn_with_state(Token::new(token), auth::require_token))
            .layer(map_response(keep_private))
            .reset_fallback()
            .merge(pages)
            .with_state(Admin {
                trailhook: self.clone(),
                operator: Operator::new(self.engine().clone()),
                recorder: readings::Recorder::start(self.engine().clone()),
            })
    }
}

/// Replies quote senders' payloads, which must be neither cached nor taken for a page.
async fn keep_private(mut response: Response) -> Response {
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// Adds what all routes share: the token, and the shape of an error.
fn describe(mut api: OpenApi) -> OpenApi {
    api.info = Info::new("Trailhook admin API", env!("CARGO_PKG_VERSION"));
    api.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    let components = api.components.get_or_insert_default();
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.schemas.insert(ErrorBody::name().into(), ErrorBody::schema());
    let error = ResponseBuilder::new()
        .description("The request was not met")
        .content("application/json", Content::new(Some(Ref::from_schema_name(ErrorBody::name()))))
        .build();
    for path in api.paths.paths.values_mut() {
        let operations = [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".into(), error.clone().into());
            operation.tags = None;
        }
    }
    api
}
