//! axum's extractors, failing with an [`ApiError`].

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ApiError, Result};

/// A request's body, or a reply's. A request is read as JSON whatever its `Content-Type`, and an empty
/// one as `{}`.
pub(crate) struct Json<T>(pub(crate) T);

pub(crate) struct Query<T>(pub(crate) T);

pub(crate) struct Path<T>(pub(crate) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let body = Bytes::from_request(request, state).await;
        let body = body.map_err(|refusal| ApiError::new(refusal.status(), refusal.body_text()))?;
        let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        let parsed = axum::Json::from_bytes(if json.is_empty() { b"{}" } else { json });
        parsed
            .map(|axum::Json(value)| Self(value))
            .map_err(|refusal| ApiError::bad_request(refusal.body_text()))
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|refusal| ApiError::bad_request(refusal.body_text()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|refusal| ApiError::new(refusal.status(), refusal.body_text()))
    }
}
