//! The sample events that `check` explains and `send` posts.

mod built_in;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};

use self::built_in::{BuiltIn, Values};
use super::Global;
use crate::config::{Config, SourceConfig};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The source that the event is for [default: the only one]
    #[arg(short, long, value_name = "NAME")]
    source: Option<String>,
    /// Use no configuration file, only this sender's preset, such as stripe, shopify or github
    #[arg(long, value_name = "NAME", conflicts_with = "source")]
    provider: Option<String>,
    /// The event's type, for a built-in sample or a sender that states it in a header
    #[arg(short = 't', long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// A header of the event; may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = parse_header)]
    headers: Vec<(HeaderName, HeaderValue)>,
}

fn parse_header(text: &str) -> Result<(HeaderName, HeaderValue), &'static str> {
    let (name, value) = text.split_once([':', '=']).ok_or("write it as 'Name: value'")?;
    Ok((
        name.trim().parse().map_err(|_| "that is not a header name")?,
        HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| "that is not a header value")?,
    ))
}

/// A request without its signature.
pub(super) struct Sample {
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

impl Args {
    pub(super) fn needs_no_file(&self) -> bool {
        self.provider.is_some()
    }

    /// `secret` is asked for only when there is no file.
    pub(super) fn config(
        &self,
        global: &Global,
        secret: impl FnOnce() -> anyhow::Result<String>,
    ) -> anyhow::Result<Config> {
        Ok(match &self.provider {
            Some(_) if global.config.is_some() => {
                bail!("--provider uses no file. With --config, choose a source by --source")
            }
            Some(provider) => Config::forwarding(provider, "http://127.0.0.1:3000/", &secret()?)?,
            None => Config::load(global.config_path())?,
        })
    }

    pub(super) fn source<'c>(&self, config: &'c Config) -> anyhow::Result<&'c SourceConfig> {
        let names = || config.sources.keys().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
        let source = match &self.source {
            Some(name) => config
                .sources
                .get(name.as_str())
                .ok_or_else(|| anyhow!("there is no source `{name}`. Use one of: {}", names())),
            None if config.sources.len() > 1 => Err(anyhow!("choose a source with --source: {}", names())),
            None => config.sources.values().next().ok_or_else(|| anyhow!("the configuration has no source")),
        };
        Ok(source?)
    }

    /// The provider's built-in event, as version `version` of an object.
    pub(super) fn built_in(
        &self,
        source: &SourceConfig,
        object: Option<&str>,
        number: u64,
        version: u64,
    ) -> anyhow::Result<Sample> {
        let built_in = BuiltIn::of(source.provider);
        let values = Values::new(built_in, self.event_type.as_deref(), object, number, version);
        self.sample(built_in.headers(&values), built_in.body(&values).into())
    }

    /// A body of the user's, with the headers that its sender would add. No type is made up for it.
    pub(super) fn around(&self, source: &SourceConfig, body: Bytes) -> anyhow::Result<Sample> {
        let built_in = BuiltIn::of(source.provider);
        if self.event_type.is_some() && built_in.type_header().is_none() {
            bail!("{} states an event's type in its body, so --type cannot apply to a file", source.provider);
        }
        let values = Values::new(built_in, self.event_type.as_deref(), None, 0, 1);
        let untyped = |name: &str| self.event_type.is_none() && built_in.type_header() == Some(name);
        self.sample(built_in.headers(&values).filter(|(name, _)| !untyped(name)), body)
    }

    /// The header that should state this sample's type, if the sample lacks it.
    pub(super) fn missing_type_header(source: &SourceConfig, sample: &Sample) -> Option<&'static str> {
        let name = BuiltIn::of(source.provider).type_header()?;
        let is_given =
            [name, name.trim_start_matches("x-")].iter().any(|name| sample.headers.contains_key(*name));
        (!is_given).then_some(name)
    }

    fn sample(
        &self,
        usual: impl Iterator<Item = (&'static str, String)>,
        body: Bytes,
    ) -> anyhow::Result<Sample> {
        let is_form = body.contains(&b'=') && body.first().is_some_and(u8::is_ascii_alphabetic);
        let content_type = if is_form { "application/x-www-form-urlencoded" } else { "application/json" };
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        for (name, value) in usual {
            headers
                .insert(name, value.parse().with_context(|| format!("the value of {name} cannot be sent"))?);
        }
        headers.extend(HeaderMap::from_iter(self.headers.iter().cloned()));
        Ok(Sample { headers, body })
    }
}

/// A file's bytes, or stdin's for `-`.
pub(super) fn read(path: &Path) -> anyhow::Result<Bytes> {
    let mut body = Vec::new();
    let read = match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut body),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut body)),
    };
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(body.into())
}
