//! The one shape of a failed request.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::engine::EngineError;
use crate::operator;
use crate::store::StoreError;

pub(crate) type Result<T> = std::result::Result<T, ApiError>;

#[derive(Debug)]
pub(crate) struct ApiError {
    status: StatusCode,
    body: ErrorBody,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct ErrorBody {
    /// The cause, for a person.
    pub(crate) error: String,
    /// For a program: `ambiguous`, `outdated`, or the status's name, such as `not_found`.
    pub(crate) code: String,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = status.canonical_reason().unwrap_or("error").to_ascii_lowercase().replace(' ', "_");
        Self { status, body: ErrorBody { error: message.into(), code } }
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn conflict(code: &str, message: impl Into<String>) -> Self {
        Self { status: StatusCode::CONFLICT, body: ErrorBody { error: message.into(), code: code.into() } }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, axum::Json(self.body)).into_response()
    }
}

impl From<operator::Error> for ApiError {
    fn from(error: operator::Error) -> Self {
        match error {
            operator::Error::Invalid(message) => Self::bad_request(message),
            operator::Error::NotFound(message) => Self::not_found(message),
            operator::Error::Ambiguous(message) => Self::conflict("ambiguous", message),
            operator::Error::Outdated(message) => Self::conflict("outdated", message),
            operator::Error::Engine(error) => error.into(),
        }
    }
}

impl From<EngineError> for ApiError {
    fn from(error: EngineError) -> Self {
        let is_damage =
            matches!(&error, EngineError::Store(cause) if matches!(**cause, StoreError::Damaged(_)));
        let status =
            if is_damage { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::SERVICE_UNAVAILABLE };
        Self::new(status, crate::cause::chain(&error))
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        EngineError::from(error).into()
    }
}
