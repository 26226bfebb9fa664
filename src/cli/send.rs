//! `trailhook send`: signed test events, posted as their sender would.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use serde::Serialize;

use super::sample::{self, Sample};
use super::{Global, output};
use crate::config::{Config, SourceConfig};
use crate::event::{Payload, Text};
use crate::provider::Message;
use crate::route;
use crate::time::Timestamp;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Of a reply, which may be a whole error page.
const SHOWN_CHARACTERS: usize = 200;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file with the body to send, or - for stdin [default: a built-in event of the source's provider]
    payload: Option<PathBuf>,
    #[command(flatten)]
    sample: sample::Args,
    /// Where to post [default: the source's URL on the `listen` address]
    #[arg(long, value_name = "URL")]
    to: Option<url::Url>,
    /// How many events to send for each object
    #[arg(short = 'n', long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// The id of the built-in event's object
    #[arg(long, value_name = "ID", conflicts_with = "payload")]
    object: Option<String>,
    /// How many objects to send built-in events for
    #[arg(long, default_value_t = 1, conflicts_with = "payload", value_parser = clap::value_parser!(u64).range(1..))]
    objects: u64,
    /// The wait between an object's events
    #[arg(long, default_value = "50ms", value_name = "DURATION", value_parser = crate::time::parse_duration)]
    interval: Duration,
}

/// One request and its answer.
#[derive(Serialize)]
struct Sent {
    #[serde(rename = "type")]
    event_type: Text,
    object: Option<String>,
    event_id: Option<Text>,
    status: u16,
    reply: String,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let secret = || {
        std::env::var("TRAILHOOK_SECRET")
            .map_err(|_| anyhow!("set TRAILHOOK_SECRET to the secret to sign with"))
    };
    let config = args.sample.config(global, secret)?;
    let source = args.sample.source(&config)?;
    let poster = Poster::new(&config, source, args.to.as_ref())?;
    let body = args.payload.as_deref().map(sample::read).transpose()?;

    let (mut all, mut refused) = (Vec::new(), false);
    for version in 1..=args.count {
        if version > 1 {
            tokio::time::sleep(args.interval).await;
        }
        for number in 0..args.objects {
            let sample = match &body {
                Some(body) => args.sample.around(source, body.clone())?,
                None => args.sample.built_in(source, args.object.as_deref(), number, version)?,
            };
            if let Some(header) = sample::Args::missing_type_header(source, &sample) {
                bail!(
                    "{} states an event's type in the header {header}: give it with --type",
                    source.provider
                );
            }
            let sent = poster.post(sample).await?;
            refused |= !(200..300).contains(&sent.status);
            if global.json {
                all.push(sent);
            } else {
                let key =
                    sent.object.map_or(sent.event_type.to_string(), |id| format!("{}:{id}", sent.event_type));
                output::line(format_args!(
                    "{} {} {}",
                    sent.status,
                    output::printable(&key),
                    output::printable(&sent.reply)
                ))?;
            }
        }
    }
    if global.json {
        output::json(&all)?;
    }
    Ok(if refused { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

struct Poster<'a> {
    config: &'a Config,
    source: &'a SourceConfig,
    url: String,
    /// Not `url` when that is our own listener, which expects a signature for the public URL.
    signed_url: String,
    client: reqwest::Client,
}

impl<'a> Poster<'a> {
    fn new(config: &'a Config, source: &'a SourceConfig, to: Option<&url::Url>) -> anyhow::Result<Self> {
        let listen = super::health::reachable(config.listen);
        let url = to.map_or_else(|| format!("http://{listen}/hooks/{}", source.name), url::Url::to_string);
        let signed_url = source.public_url.clone().filter(|_| to.is_none()).unwrap_or_else(|| url.clone());
        let client = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(TIMEOUT);
        Ok(Self {
            config,
            source,
            url,
            signed_url,
            client: client.build().context("cannot make an HTTP client")?,
        })
    }

    async fn post(&self, Sample { mut headers, body }: Sample) -> anyhow::Result<Sent> {
        let (source, now) = (self.source, Timestamp::now());
        let payload = Payload { headers: route::kept_headers(source, &headers), body };
        let payload = source.scheme.restamped(&payload, now).unwrap_or(payload);
        let id = format!("msg_{:032x}", fastrand::u128(..));
        for (name, value) in source
            .scheme
            .sign(&source.secrets[..1], &Message { payload: &payload, url: &self.signed_url, id: &id, now })
        {
            headers.insert(name, value);
        }
        let arrival = route::identify(
            self.config,
            source,
            Payload { headers: route::kept_headers(source, &headers), ..payload },
        );
        let reply = self.client.post(&self.url).headers(headers).body(arrival.payload.body).send().await;
        let reply = reply.context("no answer. Is `trailhook serve` running?")?;
        Ok(Sent {
            event_type: arrival.identity.event_type,
            object: arrival.object.has_object().then(|| arrival.object.id().into_owned()),
            event_id: arrival.identity.id,
            status: reply.status().as_u16(),
            reply: reply.text().await.unwrap_or_default().trim().chars().take(SHOWN_CHARACTERS).collect(),
        })
    }
}
