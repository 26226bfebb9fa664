//! Managed endpoints. No reply has a field for a secret.

use std::time::Duration;

use axum::extract::State;
use http::StatusCode;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{ApiError, Json, Path, Query, Result, Routes};
use crate::Trailhook;
use crate::endpoints::manage::{Fields, Holder, ManageError, Refusal, Tried};
use crate::operator::view::{Attempt, Object, Time};
use crate::operator::{attempt_of, limit};

const DEFAULT_OVERLAP: Duration = Duration::from_hours(24);

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_accounts))
        .routes(routes!(list_endpoints, create_endpoint))
        .routes(routes!(read_endpoint, update_endpoint, delete_endpoint))
        .routes(routes!(rotate_secret))
        .routes(routes!(send_test_event))
        .routes(routes!(list_attempts))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Accounts {
    /// In order of name.
    pub(crate) accounts: Vec<Account>,
    /// The `cursor` for those that follow.
    pub(crate) next: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Account {
    pub(crate) account: String,
    /// How many it has, and how many of them are active.
    pub(crate) endpoints: usize,
    pub(crate) active: usize,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct AccountsQuery {
    /// Only accounts whose names start so.
    pub(crate) prefix: Option<String>,
    pub(crate) cursor: Option<String>,
    /// 50 by default, and at most 1,000.
    pub(crate) limit: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Endpoints {
    /// Oldest first.
    pub(crate) endpoints: Vec<Endpoint>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Endpoint {
    pub(crate) id: String,
    pub(crate) account: String,
    pub(crate) url: String,
    /// Patterns of event types. With none, it takes every type.
    pub(crate) events: Vec<String>,
    pub(crate) description: String,
    pub(crate) active: bool,
    /// Its name in traces and dead letters.
    pub(crate) destination: String,
    pub(crate) created: Time,
    pub(crate) updated: Time,
    /// Until when an earlier secret signs too.
    pub(crate) overlap_until: Option<Time>,
}

/// A new endpoint needs `url` and `secret`. An update changes only the fields that it has.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EndpointFields {
    /// An HTTPS URL.
    pub(crate) url: Option<String>,
    /// At least 16 characters. In an update it replaces every earlier secret at once.
    pub(crate) secret: Option<Secret>,
    /// Patterns of event types, with `*` for any text. `[]` takes every type.
    pub(crate) events: Option<Vec<String>>,
    pub(crate) description: Option<String>,
    /// `false` disables the endpoint.
    pub(crate) active: Option<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rotation {
    pub(crate) secret: Secret,
    /// How long earlier secrets sign too, such as `1h`. 24 hours by default, and at most 30 days.
    pub(crate) overlap: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(value_type = String, format = Password)]
pub(crate) struct Secret(pub(crate) String);

/// serde's own error would quote a secret that was sent as a number.
impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
        String::deserialize(input).map(Self).map_err(|_| serde::de::Error::custom("expected a string"))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct TestEvent {
    /// It is the `object.id` of its attempt, and can be traced.
    pub(crate) event_id: String,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(crate) struct AttemptsQuery {
    /// 50 by default, and at most 1,000.
    pub(crate) limit: Option<usize>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct EndpointAttempts {
    /// Newest first.
    pub(crate) attempts: Vec<EndpointAttempt>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct EndpointAttempt {
    /// Its `name` gives the trace, with the event and its body.
    pub(crate) object: Object,
    /// Its `delivery_id` is the `webhook-id` header.
    #[serde(flatten)]
    pub(crate) attempt: Attempt,
}

impl From<ManageError> for ApiError {
    fn from(error: ManageError) -> Self {
        let refusal = match error {
            ManageError::Refused(refusal) => refusal,
            ManageError::Engine(error) => return error.into(),
        };
        let status = match refusal {
            Refusal::Invalid(_) => StatusCode::BAD_REQUEST,
            Refusal::NotFound => StatusCode::NOT_FOUND,
            Refusal::Disabled => StatusCode::CONFLICT,
            Refusal::TooManyActive | Refusal::TooMany => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self::new(status, refusal.to_string())
    }
}

impl From<EndpointFields> for Fields {
    fn from(EndpointFields { url, secret, events, description, active }: EndpointFields) -> Self {
        Self { url, secret: secret.map(|Secret(secret)| secret), events, description, active }
    }
}

impl From<Tried> for EndpointAttempt {
    fn from(Tried { object, attempt }: Tried) -> Self {
        Self { attempt: attempt_of(&object, &attempt, None), object: (&object).into() }
    }
}

fn show(app: &Trailhook, account: &str, endpoint: crate::endpoints::Endpoint) -> Endpoint {
    Endpoint {
        destination: endpoint.lane().into(),
        overlap_until: endpoint.overlap_until(app.engine().store().now()).map(Time),
        id: endpoint.id.into(),
        account: account.into(),
        url: endpoint.url,
        events: endpoint.events,
        description: endpoint.description,
        active: endpoint.active,
        created: Time(endpoint.created),
        updated: Time(endpoint.updated),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Named {
    account: String,
    id: String,
}

/// Accounts that have endpoints
#[utoipa::path(get, path = "/api/accounts", params(AccountsQuery),
    responses((status = OK, description = "A page of accounts", body = Accounts)))]
async fn list_accounts(
    State(app): State<Trailhook>,
    Query(query): Query<AccountsQuery>,
) -> Result<Json<Accounts>> {
    let (prefix, limit) = (query.prefix.unwrap_or_default(), limit(query.limit)?);
    let holders = app.endpoints().accounts(&prefix, query.cursor.as_deref(), limit + 1).await?;
    let next = (holders.len() > limit).then(|| holders[limit - 1].account.to_string());
    let account =
        |Holder { account, endpoints, active }| Account { account: account.into(), endpoints, active };
    Ok(Json(Accounts { accounts: holders.into_iter().take(limit).map(account).collect(), next }))
}

/// An account's endpoints
#[utoipa::path(get, path = "/api/accounts/{account}/endpoints", params(("account" = String, Path)),
    responses((status = OK, description = "All of them", body = Endpoints)))]
async fn list_endpoints(
    State(app): State<Trailhook>,
    Path(account): Path<String>,
) -> Result<Json<Endpoints>> {
    let endpoints = app.endpoints().list(&account).await?.into_iter();
    Ok(Json(Endpoints { endpoints: endpoints.map(|endpoint| show(&app, &account, endpoint)).collect() }))
}

/// Register an endpoint. It gets every event that any node takes after the reply
#[utoipa::path(post, path = "/api/accounts/{account}/endpoints", params(("account" = String, Path)),
    request_body = EndpointFields, responses((status = CREATED, description = "The endpoint", body = Endpoint)))]
async fn create_endpoint(
    State(app): State<Trailhook>,
    Path(account): Path<String>,
    Json(fields): Json<EndpointFields>,
) -> Result<(StatusCode, Json<Endpoint>)> {
    let created = app.endpoints().create(&account, fields.into()).await?;
    Ok((StatusCode::CREATED, Json(show(&app, &account, created))))
}

/// One endpoint
#[utoipa::path(get, path = "/api/accounts/{account}/endpoints/{id}", params(Named),
    responses((status = OK, description = "The endpoint", body = Endpoint)))]
async fn read_endpoint(State(app): State<Trailhook>, Path(at): Path<Named>) -> Result<Json<Endpoint>> {
    Ok(Json(show(&app, &at.account, app.endpoints().read(&at.account, &at.id).await?)))
}

/// Change, disable or enable an endpoint
#[utoipa::path(method(patch, put), path = "/api/accounts/{account}/endpoints/{id}", params(Named),
    request_body = EndpointFields, responses((status = OK, description = "The endpoint", body = Endpoint)))]
async fn update_endpoint(
    State(app): State<Trailhook>,
    Path(at): Path<Named>,
    Json(fields): Json<EndpointFields>,
) -> Result<Json<Endpoint>> {
    Ok(Json(show(&app, &at.account, app.endpoints().update(&at.account, &at.id, fields.into()).await?)))
}

/// Delete an endpoint, and discard what is pending or dead for it
#[utoipa::path(delete, path = "/api/accounts/{account}/endpoints/{id}", params(Named),
    responses((status = NO_CONTENT, description = "It is gone")))]
async fn delete_endpoint(State(app): State<Trailhook>, Path(at): Path<Named>) -> Result<StatusCode> {
    app.endpoints().delete(&at.account, &at.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Give an endpoint a new secret, while the earlier one signs too
#[utoipa::path(post, path = "/api/accounts/{account}/endpoints/{id}/rotate", params(Named),
    request_body = Rotation, responses((status = OK, description = "The endpoint", body = Endpoint)))]
async fn rotate_secret(
    State(app): State<Trailhook>,
    Path(at): Path<Named>,
    Json(Rotation { secret, overlap }): Json<Rotation>,
) -> Result<Json<Endpoint>> {
    let overlap = overlap.map_or(Some(DEFAULT_OVERLAP), |text| crate::config::parse_duration(&text));
    let overlap =
        overlap.ok_or_else(|| ApiError::bad_request("`overlap` must be a duration, such as \"1h\""))?;
    Ok(Json(show(&app, &at.account, app.endpoints().rotate(&at.account, &at.id, &secret.0, overlap).await?)))
}

/// Send an endpoint an `endpoint.test` event, which is tried once
#[utoipa::path(post, path = "/api/accounts/{account}/endpoints/{id}/test", params(Named),
    responses((status = ACCEPTED, description = "It is queued", body = TestEvent)))]
async fn send_test_event(
    State(app): State<Trailhook>,
    Path(at): Path<Named>,
) -> Result<(StatusCode, Json<TestEvent>)> {
    let event_id = app.endpoints().send_test(&at.account, &at.id).await?.into();
    Ok((StatusCode::ACCEPTED, Json(TestEvent { event_id })))
}

/// An endpoint's latest attempts
#[utoipa::path(get, path = "/api/accounts/{account}/endpoints/{id}/attempts", params(Named, AttemptsQuery),
    responses((status = OK, description = "The attempts", body = EndpointAttempts)))]
async fn list_attempts(
    State(app): State<Trailhook>,
    Path(at): Path<Named>,
    Query(query): Query<AttemptsQuery>,
) -> Result<Json<EndpointAttempts>> {
    let attempts = app.endpoints().attempts(&at.account, &at.id, limit(query.limit)?).await?;
    Ok(Json(EndpointAttempts { attempts: attempts.into_iter().map(Into::into).collect() }))
}
