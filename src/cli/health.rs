//! `trailhook health`: a probe for images that have no HTTP client.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::ExitCode;
use std::time::Duration;

use http_body_util::Empty;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::json;

use super::{Global, output};
use crate::config::Config;

const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address that the server listens on [default: `listen` in the configuration]
    #[arg(long, value_name = "ADDRESS", env = "TRAILHOOK_LISTEN")]
    listen: Option<SocketAddr>,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let listen =
        args.listen.map_or_else(|| Config::load(global.config_path()).map(|config| config.listen), Ok)?;
    let problem = probe(reachable(listen)).await.err().map(|error| output::describe(&error));
    match &problem {
        _ if global.json => output::json(&json!({"ready": problem.is_none(), "problem": problem}))?,
        Some(problem) => output::line(format_args!("not ready: {problem}"))?,
        None => output::line("ready")?,
    }
    Ok(if problem.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Where a client on this machine finds a server that listens on `address`.
pub(super) fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}

async fn probe(address: SocketAddr) -> anyhow::Result<()> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<&[u8]>>();
    let reply =
        tokio::time::timeout(TIMEOUT, client.get(format!("http://{address}/readyz").parse()?)).await??;
    anyhow::ensure!(reply.status().is_success(), "/readyz answered {}", reply.status());
    Ok(())
}
