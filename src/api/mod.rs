//! The one client for the senders' APIs: listings, single records and missed events.
//!
//! A client has one origin. It sends nothing anywhere else, whatever a reply or a payload says.

mod client;
pub(crate) mod github;
mod listing;
mod paging;
mod program;
mod refresh;
pub(crate) mod shopify;
pub(crate) mod stripe;
mod throttle;
mod token;

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use http::StatusCode;

pub(crate) use self::client::{Client, ClientSettings, Reply, Request};
pub(crate) use self::listing::{Fetched, Listing, Lookup, Window};
pub(crate) use self::paging::Paging;
pub(crate) use self::program::Program;
pub(crate) use self::refresh::{Refresh, Wanted};
pub(crate) use self::token::Token;
use crate::event::Headers;
use crate::json::{Field, Fields, Path, Picker};

/// A source's way to its sender's API.
#[derive(Clone, Debug)]
pub(crate) struct SenderApi {
    pub(crate) sender: KnownApi,
    pub(crate) client: Arc<Client>,
    pub(crate) version: Option<String>,
    pub(crate) refresh: Refresh,
    /// The path of GitHub's hook, such as `repos/OWNER/NAME/hooks/ID`.
    pub(crate) hook: Option<String>,
}

/// A sender whose API is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KnownApi {
    Stripe,
    Shopify,
    GitHub,
}

impl KnownApi {
    pub(crate) fn of_provider(provider: &str) -> Option<Self> {
        match provider {
            "stripe" => Some(Self::Stripe),
            "shopify" => Some(Self::Shopify),
            "github" => Some(Self::GitHub),
            _ => None,
        }
    }
}

/// No message holds a token or a query string, which may carry one.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SenderApiError {
    #[error("{request} was answered with {status}: {reply}")]
    Status { request: String, status: StatusCode, reply: String },
    #[error("{request} failed: {cause}")]
    Failed { request: String, cause: String },
    #[error("cannot get the API token: {0}")]
    Token(String),
}

pub(crate) type Result<T> = std::result::Result<T, SenderApiError>;

/// The JSON at a path, unless it is null.
pub(crate) fn json_at(json: &Bytes, path: &str) -> Option<Bytes> {
    read_at(json, path, |fields, path| fields.raw(&path).map(|raw| json.slice_ref(raw.as_bytes())))
}

/// The string, number or boolean at a path, unless it is empty.
pub(crate) fn text_at(json: &[u8], path: &str) -> Option<String> {
    read_at(json, path, |fields, path| fields.name(&Field::Json(path)).map(Cow::into_owned))
}

fn read_at<T>(json: &[u8], path: &str, read: impl FnOnce(&Fields<'_>, Path) -> Option<T>) -> Option<T> {
    let path = Path::parse(path)?;
    read(&Fields::read(&Picker::new([&path]), &Headers::default(), json), path)
}

/// Each of these paths that has a string, number or boolean, with its value, from one pass.
fn texts_at(json: &[u8], paths: &[&'static str]) -> Vec<(&'static str, String)> {
    let parsed: Vec<_> = paths.iter().filter_map(|text| Some((*text, Path::parse(text)?))).collect();
    let (picker, headers) = (Picker::new(parsed.iter().map(|(_, path)| path)), Headers::default());
    let fields = Fields::read(&picker, &headers, json);
    parsed
        .into_iter()
        .filter_map(|(text, path)| Some((text, fields.name(&Field::Json(path))?.into_owned())))
        .collect()
}

/// The items of a JSON array, sharing its bytes.
pub(crate) fn items(array: &Bytes) -> Option<Vec<Bytes>> {
    let items: Vec<&serde_json::value::RawValue> = serde_json::from_slice(array).ok()?;
    Some(items.into_iter().map(|item| array.slice_ref(item.get().as_bytes())).collect())
}
