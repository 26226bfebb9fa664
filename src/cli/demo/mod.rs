//! `trailhook demo`: the real server on a temporary store, with senders in front and an app behind.

mod app;
mod customer;
mod records;
mod scenes;

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use secrecy::ExposeSecret;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::app::Synced;
use self::records::Records;
use self::scenes::{SCENES, Scene, Webhook};
use super::serve::{Server, StopSignals};
use super::{Global, output};
use crate::config::Config;
use crate::event::{Headers, Payload};
use crate::provider::Message;
use crate::time::Timestamp;

const CONFIG: &str = r#"
listen = "127.0.0.1:0"
admin_listen = "127.0.0.1:0"
store = "${STORE}"

[sources]
stripe = { provider = "stripe", secret = "whsec_${SECRET}", window = "1s" }
shopify = { provider = "shopify", secret = "${SECRET}", window = "1s" }
github = { provider = "github", secret = "${SECRET}", window = "1s", rules = [{ events = ["push"], collapse = "type" }] }

[destinations]
billing = { url = "${APP}/stripe", sources = ["stripe"], retries = ["1s", "2s"] }
orders = { url = "${APP}/shopify", sources = ["shopify"], retries = ["1s", "2s"] }
deploy = { url = "${APP}/github", sources = ["github"], retries = ["1s", "2s"] }

[endpoints]
sources = ["shopify"]
allow_networks = ["127.0.0.1/32"]
ca_file = "${CA_FILE}"
retries = ["5s", "10s", "20s", "40s"]

[reconcile.subscriptions]
source = "stripe"
theirs = { url = "${APP}/theirs" }
ours = { url = "${APP}/ours" }
fields = ["status", "quantity"]
every = "20s"
"#;
const FIRST_NUMBER: u32 = 1_001;
/// One burst in this many ends as a dead letter.
const TROUBLE_EVERY: u32 = 20;
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(super) struct Args {
    /// End after the three bursts, as it does when stdout is not a terminal
    #[arg(long)]
    once: bool,
    /// Keep sending traffic until interrupted, as it does in a terminal
    #[arg(long, conflicts_with = "once")]
    keep_running: bool,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let (mut stops, mut terminal_closed) = (StopSignals::new()?, signal(SignalKind::hangup())?);
    let folder = tempfile::Builder::new()
        .prefix("trailhook-demo-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let app = TcpListener::bind("127.0.0.1:0").await?;
    let (app_url, mut secret) = (format!("http://{}", app.local_addr()?), [0; 16]);
    getrandom::fill(&mut secret).map_err(|error| anyhow::anyhow!("cannot make a secret: {error}"))?;
    let ca_file = folder.path().join("customer.pem");
    let customer = customer::start(&ca_file).await?;
    // Not the process's environment, in which TRAILHOOK_STORE may name a real store.
    let config = Config::from_toml_in(CONFIG, &|name| match name {
        "STORE" => Some(folder.path().join("store").display().to_string()),
        "CA_FILE" => Some(ca_file.display().to_string()),
        "APP" => Some(app_url.clone()),
        "SECRET" => Some(const_hex::encode(secret)),
        _ => None,
    })?;
    let server = Server::start(config.clone()).await?;
    customer::register(&server.trailhook, customer).await?;
    let link = format!("http://{}/#token={}", server.admin_address, server.admin_token.expose_secret());
    let client = Client::builder(TokioExecutor::new()).build_http();
    let senders =
        Senders { config: config.clone(), address: server.address, client, records: Records::default() };
    let synced = app::start(app, config, senders.records.clone());
    let mut demo = Demo { senders, synced, json: global.json };
    let keeps_running = args.keep_running || (!args.once && !global.json && io::stdout().is_terminal());

    let stop = CancellationToken::new();
    let show = async {
        let _stop_afterwards = stop.drop_guard_ref();
        let script = async {
            demo.tour().await?;
            if keeps_running { demo.feed(&link).await } else { Ok(()) }
        };
        tokio::select! {
            result = script => result,
            () = stops.next() => Ok(()),
            _ = terminal_closed.recv() => Ok(()),
        }
    };
    let (served, shown) = tokio::join!(server.run(&stop), show);
    served.and(shown).map(|()| ExitCode::SUCCESS)
}

struct Demo {
    senders: Senders,
    synced: UnboundedReceiver<Synced>,
    json: bool,
}

impl Demo {
    fn say(&self, line: impl std::fmt::Display) -> anyhow::Result<()> {
        if self.json { Ok(()) } else { output::line(line) }
    }

    async fn tour(&mut self) -> anyhow::Result<()> {
        self.say(format_args!(
            "Trailhook is at http://{}, with a 1 s window and a temporary store.",
            self.senders.address
        ))?;
        let (mut sent, mut deliveries) = (0, Vec::new());
        for scene in SCENES.map(|scene| scene(FIRST_NUMBER)) {
            sent += scene.arrivals.len();
            deliveries.extend(self.play(&scene).await?);
        }
        if self.json {
            return output::json(&json!({"sent": sent, "deliveries": deliveries}));
        }
        self.say(format_args!(
            "\n{sent} webhooks in, {} syncs out, each with a valid signature, and each object ended on its newest state.\n\
             To put Trailhook in front of your own handler:\n\n  \
             TRAILHOOK_SECRET=whsec_... trailhook serve --provider stripe --forward http://127.0.0.1:3000/webhooks\n",
            deliveries.len()
        ))
    }

    /// Sends a burst, and shows deliveries until the one with its final state.
    async fn play(&mut self, scene: &Scene) -> anyhow::Result<Vec<Synced>> {
        self.say(format_args!("\n{}", scene.story))?;
        scene.webhooks.iter().for_each(|webhook| self.senders.records.write(&webhook.body));
        let started = Instant::now();
        let row = |what: &str, event_type: &str, state: &str, remark: &str| {
            let row = format!(
                "  {:4.2}s  {what:<9}  {event_type:<29}  {state:<21}  {remark}",
                started.elapsed().as_secs_f64()
            );
            row.trim_end().to_owned()
        };
        for (turn, index) in scene.arrivals.iter().enumerate() {
            let (webhook, earlier) = (&scene.webhooks[*index], &scene.arrivals[..turn]);
            self.senders.send(scene.source, webhook).await?;
            let remark = match earlier.iter().max() {
                _ if earlier.contains(index) => "a duplicate",
                Some(newest) if newest > index => "out of order",
                _ => "",
            };
            self.say(row("sent", &webhook.event_type, &scenes::state(scene.source, &webhook.body), remark))?;
            sleep(Duration::from_millis(60)).await;
        }
        let last = scene.webhooks.last().context("the scene is empty")?;
        let mut deliveries = Vec::new();
        loop {
            let synced = timeout(PATIENCE, self.synced.recv()).await.ok().flatten();
            let synced = synced.context("the newest state was not delivered")?;
            self.say(row("DELIVERED", &synced.event_type, &synced.state, &standing(&synced)))?;
            let is_last = synced.event_type == last.event_type
                && synced.state == scenes::state(scene.source, &last.body);
            deliveries.push(synced);
            if is_last {
                return Ok(deliveries);
            }
        }
    }

    async fn feed(&mut self, link: &str) -> anyhow::Result<()> {
        self.say(format_args!("More traffic follows, with a dead letter now and then. Watch it in the dashboard:\n\n  {link}\n\nCtrl-C ends it.\n"))?;
        let (mut bursts, mut number) = (JoinSet::new(), FIRST_NUMBER);
        let mut pace = tokio::time::interval(Duration::from_millis(1_500));
        loop {
            tokio::select! {
                _ = pace.tick() => {
                    number += 1;
                    bursts.spawn(self.senders.clone().send_burst(number));
                }
                Some(sent) = bursts.join_next() => sent??,
                // Only failures, so that the link stays on the screen.
                Some(synced) = self.synced.recv() => if synced.refused {
                    self.say(format_args!("  FAILED  {}", synced.key))?;
                }
            }
        }
    }
}

fn standing(synced: &Synced) -> String {
    if synced.collapsed > 1 { format!("stands for {} events", synced.collapsed) } else { String::new() }
}

/// Plays Stripe, Shopify and GitHub.
#[derive(Clone)]
struct Senders {
    config: Config,
    address: SocketAddr,
    client: Client<HttpConnector, Full<Bytes>>,
    records: Records,
}

impl Senders {
    async fn send(&self, source: &str, webhook: &Webhook) -> anyhow::Result<()> {
        let own = webhook.headers.iter().map(|(name, value)| (*name, value.as_bytes()));
        let headers = Headers::from_pairs(own.chain([("content-type", &b"application/json"[..])]));
        let payload = Payload { headers, body: webhook.body.to_string().into() };
        let url = format!("http://{}/hooks/{source}", self.address);
        let source = self.config.sources.get(source).context("the scene's source is not configured")?;
        let message = Message { payload: &payload, url: &url, id: "", now: Timestamp::now() };
        let mut request = Request::post(&url);
        for (name, value) in payload.headers.iter() {
            request = request.header(name, value);
        }
        for (name, value) in source.scheme.sign(&source.secrets, &message) {
            request = request.header(name, value);
        }
        let reply = self.client.request(request.body(Full::new(payload.body))?).await?;
        ensure!(reply.status().is_success(), "a webhook was answered with {}", reply.status());
        reply.into_body().collect().await?;
        Ok(())
    }

    /// Gaps vary, and some are longer than the window, so that `tune` has a choice to make.
    async fn send_burst(self, number: u32) -> anyhow::Result<()> {
        let mut scene = SCENES[number as usize % SCENES.len()](number);
        if let Some(last) =
            scene.webhooks.last_mut().filter(|_| number % TROUBLE_EVERY == (FIRST_NUMBER + 1) % TROUBLE_EVERY)
        {
            last.body[app::TROUBLE] = true.into();
        }
        scene.webhooks.iter().for_each(|webhook| self.records.write(&webhook.body));
        for &index in scene.arrivals {
            self.send(scene.source, &scene.webhooks[index]).await?;
            sleep(Duration::from_secs_f64(0.02 + 1.5 * fastrand::f64().powi(4))).await;
        }
        Ok(())
    }
}
