//! The demo's stand-in for a customer of the user's, with managed endpoints on HTTPS.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use axum::Router;
use http::StatusCode;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::scenes::SHOP;
use crate::Trailhook;
use crate::endpoints::manage::Fields;

/// It is busy for about one request in this many.
const BUSY_EVERY: u32 = 6;

/// Listens on loopback, under a new certificate that it writes to `ca_file`.
pub(super) async fn start(ca_file: &Path) -> anyhow::Result<SocketAddr> {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    std::fs::write(ca_file, made.cert.pem())?;
    let tls = ServerConfig::builder_with_provider(crate::tls::provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], made.signing_key.into())?;
    let (tls, listener) = (TlsAcceptor::from(Arc::new(tls)), TcpListener::bind("127.0.0.1:0").await?);
    let address = listener.local_addr()?;
    let answer = Router::new().fallback(async || match fastrand::u32(..BUSY_EVERY) {
        0 => (StatusCode::TOO_MANY_REQUESTS, "busy"),
        _ => (StatusCode::OK, "thanks"),
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(stream) = tls.accept(stream).await else { continue };
            let service = TowerToHyperService::new(answer.clone());
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    Ok(address)
}

pub(super) async fn register(trailhook: &Trailhook, address: SocketAddr) -> anyhow::Result<()> {
    for (name, events) in [("warehouse", "orders/*"), ("accounting", "orders/paid")] {
        let fields = Fields {
            url: Some(format!("https://{address}/{name}")),
            secret: Some(format!("{:032x}", fastrand::u128(..))),
            events: Some(vec![events.to_owned()]),
            description: Some(format!("The shop's {name} system")),
            active: None,
        };
        trailhook.endpoints().create(SHOP, fields).await?;
    }
    Ok(())
}
