//! `trailhook serve`: intake and workers, until a signal ends them.

use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Global, admin_token, output, runtime};
use crate::config::Config;
use crate::{Trailhook, ingest};

const SECRET_VARIABLE: &str = "TRAILHOOK_SECRET";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Run without a file, and deliver to this URL. The secret is read from TRAILHOOK_SECRET
    #[arg(long, value_name = "URL")]
    forward: Option<String>,
    /// With --forward: the sender, such as stripe, shopify or github [default: generic]
    #[arg(long, value_name = "NAME", requires = "forward")]
    provider: Option<String>,
    /// Take webhooks on this address, whatever the configuration says
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Serve the admin API and the dashboard on this address, whatever the configuration says
    #[arg(long, value_name = "ADDRESS")]
    admin_listen: Option<SocketAddr>,
}

impl Args {
    fn config(&self, global: &Global) -> anyhow::Result<Config> {
        let mut config = match &self.forward {
            Some(_) if global.config.is_some() => {
                bail!("--forward runs without a file: leave out it or --config")
            }
            Some(url) => {
                let secret = std::env::var(SECRET_VARIABLE)
                    .map_err(|_| anyhow!("set {SECRET_VARIABLE} to the secret that the sender signs with"))?;
                Config::forwarding(self.provider.as_deref().unwrap_or("generic"), url, &secret)?
            }
            None => Config::load(global.config_path())?,
        };
        config.require_targets()?;
        config.listen = self.listen.unwrap_or(config.listen);
        config.admin_listen = self.admin_listen.unwrap_or(config.admin_listen);
        Ok(config)
    }
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let mut hangups = signal(SignalKind::hangup())?;
    let mut stops = StopSignals::new()?;
    let config = args.config(global)?;
    let server = tokio::select! {
        server = Server::start(config) => server?,
        () = stops.next() => return Ok(ExitCode::SUCCESS),
    };
    let (trailhook, stop) = (server.trailhook.clone(), CancellationToken::new());
    let signals = async {
        loop {
            tokio::select! {
                _ = hangups.recv() => reload(&trailhook, args.config(global)),
                () = stops.next() => break,
            }
        }
        tracing::info!("stopping: runs in progress may finish; a second signal ends them now");
        stop.cancel();
        stops.next().await;
    };
    tokio::select! {
        result = server.run(&stop) => result?,
        () = signals => bail!("stopped before the drain was done; interrupted runs will run again"),
    }
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

fn reload(trailhook: &Trailhook, config: anyhow::Result<Config>) {
    let reloaded = config.and_then(|config| {
        let old = trailhook.engine().config();
        let [token, old_token] =
            [&config, &*old].map(|it| it.admin_token.as_ref().map(SecretString::expose_secret));
        anyhow::ensure!(config.listen == old.listen, "a change of `listen` needs a restart");
        anyhow::ensure!(
            config.admin_listen == old.admin_listen,
            "a change of `admin_listen` needs a restart"
        );
        anyhow::ensure!(token == old_token, "a change of `admin_token` needs a restart");
        Ok(trailhook.reload(config)?)
    });
    match reloaded {
        Ok(()) => tracing::info!("reloaded the configuration"),
        Err(error) => tracing::error!("kept the old configuration: {}", output::describe(&error)),
    }
}

/// A Trailhook with its listeners bound and its store open, as `serve` and `demo` run it.
pub(super) struct Server {
    pub(super) trailhook: Trailhook,
    pub(super) address: SocketAddr,
    pub(super) admin_address: SocketAddr,
    pub(super) admin_token: SecretString,
    listener: TcpListener,
    admin_listener: TcpListener,
}

impl Server {
    pub(super) async fn start(config: Config) -> anyhow::Result<Self> {
        raise_open_file_limit();
        let listener = bind(config.listen, "listen")?;
        let address = listener.local_addr()?;
        let admin = config.admin_access();
        let admin_listener = bind(admin.listen, "admin_listen")?;
        let admin_address = admin_listener.local_addr()?;
        let store = config.store.to_string();
        let sources: Vec<_> = config.sources.values().cloned().collect();
        let trailhook = Trailhook::builder(config).build().await?;
        let token_file = admin.token.is_none().then(|| admin.token_file.display().to_string());
        let admin_token = admin.token.map_or_else(|| admin_token::read_or_generate(&admin.token_file), Ok)?;
        tracing::info!(address = %admin_address, token_file, "admin listening");
        for source in sources {
            tracing::info!(
                provider = source.provider,
                "taking webhooks at http://{address}/hooks/{}",
                source.name
            );
        }
        tracing::info!(%address, store, version = env!("CARGO_PKG_VERSION"), "listening");
        Ok(Self { trailhook, address, admin_address, admin_token, listener, admin_listener })
    }

    /// Serves until `stop`, and then drains.
    pub(super) async fn run(self, stop: &CancellationToken) -> anyhow::Result<()> {
        // On threads of their own, deliveries do not queue behind requests, and both cost less.
        let deliveries = runtime::start("deliveries")?;
        let stop_workers = CancellationToken::new();
        let admin =
            self.trailhook.admin_routes(self.admin_token.expose_secret(), crate::admin::Scraping::Open);
        // It answers through the drain, and ends with it.
        let _admin = AbortOnDropHandle::new(tokio::spawn(crate::admin::serve(self.admin_listener, admin)));
        let intake = tokio::spawn(ingest::serve(self.listener, self.trailhook.intake(), stop.clone()));
        // The engine outlasts intake, whose last requests still need their commits.
        let intake = async {
            let ended = intake.await.context("intake failed");
            stop_workers.cancel();
            ended
        };
        let (trailhook, stop) = (self.trailhook.clone(), stop_workers.clone());
        let workers = async {
            deliveries.spawn(async move { trailhook.run(stop).await }).await.context("the workers failed")?;
            anyhow::ensure!(stop_workers.is_cancelled(), "the workers ended unasked");
            Ok(())
        };
        tokio::try_join!(intake, workers).map(drop)
    }
}

/// Binds the address that `setting` gave, or says what to change.
pub(super) fn bind(address: SocketAddr, setting: &str) -> anyhow::Result<TcpListener> {
    ingest::bind(address).map_err(|error| {
        let fix = match error.kind() {
            io::ErrorKind::AddrInUse => "stop the program that is using it, or set another port in",
            io::ErrorKind::PermissionDenied => "set a port above 1023 in",
            _ => "set an address of this machine, or 0.0.0.0 for all of them, in",
        };
        anyhow!("cannot listen on {address}: {error}; {fix} `{setting}`")
    })
}

/// The usual soft limit of 1,024 is far below `max_connections`.
fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // Commands inherit the limit, and some close every possible descriptor, so it is not raised for ever.
    let raised = [65_536, 10_240].map(|wanted| maximum.map_or(wanted, |maximum| maximum.min(wanted)));
    let mut higher = raised.into_iter().filter(|&files| current.is_some_and(|current| files > current));
    higher.any(|files| setrlimit(Resource::Nofile, Rlimit { current: Some(files), maximum }).is_ok());
}

/// SIGTERM and SIGINT.
pub(super) struct StopSignals([Signal; 2]);

impl StopSignals {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    pub(super) async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
