//! `trailhook init`: a starter configuration.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, bail};

use super::{Global, output};
use crate::config::Config;
use crate::provider::Handshake;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The sender, such as stripe, shopify or github
    #[arg(long, value_name = "NAME", default_value = "generic")]
    provider: String,
    /// Your handler
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:3000/webhooks")]
    forward: String,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let checked = Config::forwarding(&args.provider, &args.forward, "unused")?;
    let source = checked.sources.values().next().context("the provider gave no source")?;
    let provider = source.provider;
    let url = toml::Value::from(args.forward.replace("${", "$${"));
    let extra = if source.preset.handshake == Handshake::Meta {
        "# verify_token = \"${VERIFY_TOKEN}\"  # what you enter as the verify token\n"
    } else if source.scheme.signs_url() {
        "# public_url = \"https://...\"  # the URL that the sender is given, which it signs\n"
    } else {
        ""
    };
    let text = format!(
        r#"listen = "127.0.0.1:8080"
store = "trailhook-data"  # a folder, or a redis:// URL for more than one node

# Point the sender at POST /hooks/{provider}
[sources.{provider}]
provider = "{provider}"
secret = "${{TRAILHOOK_SECRET}}"
{extra}window = "5s"     # deliver when an object has been quiet for this long,
max_wait = "60s"  # or this long after its burst began

[destinations.app]
url = {url}
"#
    );

    let path = global.config_path();
    let file = match if args.force { File::create(path) } else { File::create_new(path) } {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} exists. Pass --force to replace it", path.display())
        }
        opened => opened,
    };
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    if global.json {
        output::json(&serde_json::json!({"file": path.display().to_string(), "source": provider}))?;
    } else {
        let option =
            global.config.as_ref().map(|path| format!(" --config {}", path.display())).unwrap_or_default();
        output::line(format_args!(
            "Wrote {}. Next:\n  export TRAILHOOK_SECRET=...  # the secret that the sender signs with\n  \
             trailhook serve{option}\n  trailhook send{option} --count 5  # from another terminal",
            path.display()
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
