//! Events in each sender's shape, with a marker that the sink can find in any envelope.

use std::io::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::ValueEnum;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::Args;

const MARKER: &str = "mark-";
const FILLERS: usize = 64;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Shape {
    /// A subscription update, signed in `X-Signature`.
    Generic,
    /// A subscription update whose old values chain to the event before it.
    Stripe,
    /// An order update.
    Shopify,
    /// A pull request's new commit.
    Github,
    /// A GitHub push, which is a fact and never collapses.
    Push,
}

pub struct Events {
    mac: Hmac<Sha256>,
    shape: Shape,
    path: String,
    one_object: bool,
    run: u32,
    fillers: Vec<String>,
    body: Vec<u8>,
}

impl Events {
    pub fn new(args: &Args, mut seed: u64) -> Self {
        Self {
            mac: Hmac::new_from_slice(args.secret.as_bytes()).expect("HMAC takes any key"),
            shape: args.shape,
            path: args.path.clone(),
            one_object: args.one_object,
            run: std::process::id(),
            fillers: (0..FILLERS).map(|_| line_items(args.bytes.saturating_sub(300), &mut seed)).collect(),
            body: Vec::new(),
        }
    }

    /// Replaces `out` with the whole signed HTTP request for event `seq` of `object`.
    pub fn request(&mut self, object: usize, seq: u32, out: &mut Vec<u8>) -> std::io::Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        self.write_body(object, seq, now.as_secs())?;
        let Self { run, path, body, .. } = self;
        let sign =
            |prefix: &str| self.mac.clone().chain_update(prefix).chain_update(&*body).finalize().into_bytes();
        out.clear();
        write!(out, "POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n")?;
        match self.shape {
            Shape::Generic => write!(out, "X-Signature: {}", hex::encode(sign("")))?,
            Shape::Stripe => {
                let time = now.as_secs();
                write!(out, "Stripe-Signature: t={time},v1={}", hex::encode(sign(&format!("{time}."))))?;
            }
            Shape::Shopify => write!(
                out,
                "X-Shopify-Hmac-Sha256: {}\r\nX-Shopify-Topic: orders/updated\r\nX-Shopify-API-Version: 2026-10\r\n\
                 X-Shopify-Shop-Domain: shop-{}.myshopify.com\r\nX-Shopify-Webhook-Id: {run}-{object}-{seq}\r\n\
                 X-Shopify-Triggered-At: 2026-01-01T00:00:00.{seq:09}Z",
                BASE64_STANDARD.encode(sign("")),
                object % 1000,
            )?,
            Shape::Github | Shape::Push => write!(
                out,
                "X-Hub-Signature-256: sha256={}\r\nX-GitHub-Event: {}\r\nX-GitHub-Delivery: {run}-{object}-{seq}",
                hex::encode(sign("")),
                if self.shape == Shape::Push { "push" } else { "pull_request" },
            )?,
        }
        write!(out, "\r\nContent-Length: {}\r\n\r\n", body.len())?;
        out.write_all(body)
    }

    fn write_body(&mut self, object: usize, seq: u32, created: u64) -> std::io::Result<()> {
        let Self { run, body, .. } = self;
        // Two meters, or two runs of one, then name the same object.
        let (space, id) = if self.one_object { (1, 0) } else { (*run, object) };
        let (items, previous) = (&self.fillers[object % FILLERS], seq - 1);
        let contents = format_args!(r#""note":"{MARKER}{object}-{seq}-","items":[{items}]"#);
        body.clear();
        match self.shape {
            Shape::Generic => write!(
                body,
                r#"{{"id":"evt_{run}_{object}_{seq}","object":"event","created":{created},"data":{{"object":{{"id":"sub_{space}_{id}","object":"subscription",{contents},"status":"active"}}}},"livemode":false,"type":"customer.subscription.updated"}}"#
            ),
            Shape::Stripe => write!(
                body,
                r#"{{"id":"evt_{run}_{object}_{seq}","object":"event","created":{created},"data":{{"object":{{"id":"sub_{space}_{id}","object":"subscription",{contents},"quantity":{seq}}},"previous_attributes":{{"quantity":{previous}}}}},"livemode":true,"type":"customer.subscription.updated"}}"#
            ),
            Shape::Shopify => {
                write!(
                    body,
                    r#"{{"id":{space}{id:010},{contents},"updated_at":"2026-01-01T00:00:00-05:00"}}"#
                )
            }
            Shape::Github => write!(
                body,
                r#"{{"action":"synchronize","before":"{previous:040x}","after":"{seq:040x}","pull_request":{{"id":{space}{id:010},{contents},"updated_at":"2026-01-01T00:00:00Z"}},"repository":{{"id":{}}}}}"#,
                id % 100 + 1,
            ),
            Shape::Push => write!(
                body,
                r#"{{"ref":"refs/heads/{space}-{id}","before":"{object:032x}{previous:08x}","after":"{object:032x}{seq:08x}",{contents},"repository":{{"id":1,"pushed_at":{created}}}}}"#
            ),
        }
    }
}

/// The object and sequence number of the event inside a delivered body.
pub fn identify(body: &[u8]) -> Option<(usize, u32)> {
    let at = memchr::memmem::find(body, MARKER.as_bytes())? + MARKER.len();
    let mut fields = body[at..].split(|b| *b == b'-').map(std::str::from_utf8);
    Some((fields.next()?.ok()?.parse().ok()?, fields.next()?.ok()?.parse().ok()?))
}

/// Items with repeated field names and random values, so that they compress as real ones do.
fn line_items(bytes: usize, seed: &mut u64) -> String {
    let mut random = || {
        *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        *seed ^ (*seed >> 29)
    };
    let mut items = Vec::new();
    let mut size = 0;
    while size < bytes {
        let item = format!(
            r#"{{"id":"si_{:x}","object":"subscription_item","metadata":{{"ref":"{:x}"}},"price":{{"id":"price_{:x}","active":true,"currency":"usd","nickname":null,"unit_amount":{}}},"quantity":{},"tax_rates":[]}}"#,
            random(),
            random(),
            random(),
            random() % 100_000,
            random() % 50,
        );
        size += item.len() + 1;
        items.push(item);
    }
    items.join(",")
}
