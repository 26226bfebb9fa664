//! The client of the admin API, for every command that asks a running server.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Global, admin_token, health, output};
use crate::admin::ErrorBody;
use crate::config::AdminAccess;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A change may scan the whole store, and has no limit.
const READ_TIMEOUT: Duration = Duration::from_mins(2);

/// The server understood, and the answer is no. That is exit 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Refused(pub(super) String);

pub(super) struct Client {
    http: reqwest::Client,
    /// Without a final slash.
    base: String,
    token: SecretString,
}

impl Client {
    /// Finds the server and its token. It opens no connection yet.
    pub(super) fn new(global: &Global) -> anyhow::Result<Self> {
        let path = global.config_path();
        let access = AdminAccess::load(Some(path).filter(|path| global.config.is_some() || path.exists()))?;
        let base = match &global.admin_url {
            Some(url) => base_of(url)?,
            None => local(access.listen, path)?,
        };
        let token = match access.token {
            Some(token) => token,
            None => admin_token::read(&access.token_file)?.ok_or_else(|| {
                anyhow!(
                    "no admin token: {} does not exist. Start the server, run this where it runs, or set \
                     TRAILHOOK_ADMIN_TOKEN",
                    access.token_file.display()
                )
            })?,
        };
        // Neither a proxy nor a redirect may be handed the token.
        let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let http = if base.starts_with("http:") { http.tls_certs_only([]) } else { http };
        Ok(Self { http: http.connect_timeout(CONNECT_TIMEOUT).build()?, base, token })
    }

    /// `path` starts with `/api`, and `query` is `&()` for none.
    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.json(self.request(Method::GET, path).query(query).timeout(READ_TIMEOUT)).await
    }

    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.json(self.request(Method::POST, path).json(body)).await
    }

    pub(super) async fn bytes(&self, path: &str) -> anyhow::Result<Bytes> {
        Ok(self.send(self.request(Method::GET, path).timeout(READ_TIMEOUT)).await?.bytes().await?)
    }

    /// Any other request, to be given to [`Self::send`] or [`Self::json`].
    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.base)).bearer_auth(self.token.expose_secret())
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let reply = self.send(request).await?.json().await;
        reply.with_context(|| {
            format!("cannot read the answer of {}; is it this version of Trailhook?", self.base)
        })
    }

    /// Gives a successful reply, and turns any other into an error with the server's words.
    pub(super) async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let base = &self.base;
        let reply = request.send().await.map_err(|error| {
            let hint = if error.is_connect() { "; is `trailhook serve` running?" } else { "" };
            anyhow!(
                "no answer from the admin API at {base}: {}{hint}",
                crate::cause::chain(&error.without_url())
            )
        })?;
        let status = reply.status();
        if status.is_success() {
            return Ok(reply);
        }
        let Ok(ErrorBody { error, .. }) = reply.json().await else {
            bail!("{base} answered {status}, and is not an admin API; is that `admin_listen`?");
        };
        let error = output::printable(&error);
        match status {
            StatusCode::UNAUTHORIZED => {
                bail!("{base} refused the admin token; set TRAILHOOK_ADMIN_TOKEN to its own")
            }
            StatusCode::NOT_FOUND | StatusCode::CONFLICT => Err(Refused(error).into()),
            _ => bail!("{error}"),
        }
    }
}

/// Text as one segment of a path.
pub(super) fn segment(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn local(listen: SocketAddr, config: &Path) -> anyhow::Result<String> {
    ensure!(listen.port() != 0, "`admin_listen` in {} has port 0: give --admin-url", config.display());
    Ok(format!("http://{}", health::reachable(listen)))
}

fn base_of(url: &str) -> anyhow::Result<String> {
    let whole = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
    let is_plain = |url: &url::Url| {
        matches!(url.scheme(), "http" | "https") && !url.authority().contains('@') && url.query().is_none()
    };
    let url = url::Url::parse(&whole).ok().filter(is_plain);
    let url =
        url.context("--admin-url must be a URL such as http://127.0.0.1:8081, with no password or query")?;
    Ok(url[..url::Position::AfterPath].trim_end_matches('/').to_owned())
}
