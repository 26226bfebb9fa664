//! Opens connections: name lookup, the address check, TCP, and TLS where the URL asks for it.

use std::error::Error;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use http::Uri;
use http::uri::Scheme;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tower_service::Service;

use super::stale::Watched;
use super::trust::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Keeps a NAT from forgetting the connection while a slow handler works.
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);

type BoxError = Box<dyn Error + Send + Sync>;

/// Decides where a [`Poster`](super::Poster) may connect.
#[async_trait]
pub(crate) trait Network: Send + Sync {
    /// The addresses of a host name. A connection goes to one of these, with no second lookup.
    async fn lookup(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect())
    }

    /// Asked about an address in a URL, and about every address of a name. One refusal refuses the
    /// name. The error goes to the trace.
    fn check(&self, address: IpAddr) -> Result<(), String>;
}

/// For URLs that the operator wrote.
pub(super) struct Anywhere;

impl Network for Anywhere {
    fn check(&self, _: IpAddr) -> Result<(), String> {
        Ok(())
    }
}

/// The [`Network`] refused an address.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Forbidden(String);

#[derive(Clone)]
struct Resolver(Arc<dyn Network>);

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let network = Arc::clone(&self.0);
        Box::pin(async move {
            let mut allowed = Vec::new();
            for address in network.lookup(name.as_str()).await? {
                network.check(address).map_err(Forbidden)?;
                allowed.push(SocketAddr::new(address, 0));
            }
            Ok(allowed.into_iter())
        })
    }
}

#[derive(Clone)]
pub(super) struct Connector {
    network: Arc<dyn Network>,
    tcp: HttpConnector<Resolver>,
    trust: Arc<Trust>,
}

impl Connector {
    pub(super) fn new(network: Arc<dyn Network>, trust: Trust) -> Self {
        let mut tcp = HttpConnector::new_with_resolver(Resolver(Arc::clone(&network)));
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Self { network, tcp, trust: Arc::new(trust) }
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Watched<TokioIo<MaybeHttpsStream<TokioIo<TcpStream>>>>>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let Self { network, mut tcp, trust } = self.clone();
        Box::pin(async move {
            // An address in the URL never reaches the resolver.
            if let Ok(address) = uri.host().unwrap_or_default().trim_matches(['[', ']']).parse() {
                network.check(address).map_err(Forbidden)?;
            }
            let stream = if uri.scheme() == Some(&Scheme::HTTPS) {
                HttpsConnector::from((tcp, trust.client_config().await?)).call(uri).await?
            } else {
                MaybeHttpsStream::Http(tcp.call(uri).await?)
            };
            Ok(TokioIo::new(Watched::new(TokioIo::new(stream))))
        })
    }
}
