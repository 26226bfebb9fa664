//! One keep-alive connection that resends each event until it is acknowledged, as providers do.

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, sleep_until, timeout};

use crate::Args;
use crate::event::Events;
use crate::ledger::Ledger;

const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
const RESEND_PAUSE: Duration = Duration::from_millis(100);
const RESEND_FOR: Duration = Duration::from_secs(30);

pub async fn run(index: usize, args: Rc<Args>, ledger: Rc<Ledger>, start: Instant) -> Result<()> {
    let mut events = Events::new(&args, index as u64);
    let mut link = Link { node: index, stream: None, reply: Vec::new() };
    let mut request = Vec::new();
    let mut turn = index;
    loop {
        let objects = ledger.open(args.interleave);
        for seq in 1..=args.burst {
            for object in objects.clone() {
                if let Some(rate) = args.rate {
                    sleep_until((start + Duration::from_secs_f64(turn as f64 / rate)).into()).await;
                    turn += args.connections;
                }
                if start.elapsed().as_secs_f64() >= args.seconds || ledger.events() >= args.events {
                    return Ok(());
                }
                events.request(object, seq, &mut request)?;
                let sent = Instant::now();
                link.deliver(&args.to, &request, &ledger).await?;
                ledger.acknowledged(object, seq, sent);
            }
        }
    }
}

struct Link {
    node: usize,
    stream: Option<TcpStream>,
    reply: Vec<u8>,
}

impl Link {
    async fn deliver(&mut self, nodes: &[SocketAddr], request: &[u8], ledger: &Ledger) -> Result<()> {
        let first = Instant::now();
        loop {
            let node = nodes[self.node % nodes.len()];
            let error = match timeout(REPLY_TIMEOUT, self.exchange(node, request)).await {
                Ok(Ok(200..=299)) => return Ok(()),
                Ok(Ok(status @ 300..=428)) => bail!("the receiver refused an event: {status}"),
                Ok(Ok(status)) => format!("status {status}"),
                Ok(Err(error)) => error.to_string(),
                Err(elapsed) => elapsed.to_string(),
            };
            ensure!(first.elapsed() < RESEND_FOR, "an event was never acknowledged: {error}");
            ledger.resent();
            self.stream = None;
            self.node += 1;
            sleep(RESEND_PAUSE).await;
        }
    }

    async fn exchange(&mut self, node: SocketAddr, request: &[u8]) -> Result<u16> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => {
                let stream = TcpStream::connect(node).await?;
                stream.set_nodelay(true)?;
                self.stream.insert(stream)
            }
        };
        stream.write_all(request).await?;
        self.reply.clear();
        loop {
            self.reply.reserve(1024);
            ensure!(stream.read_buf(&mut self.reply).await? > 0, "connection closed");
            if let Some(status) = status_if_complete(&self.reply)? {
                return Ok(status);
            }
        }
    }
}

fn status_if_complete(reply: &[u8]) -> Result<Option<u16>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(head) = response.parse(reply)? else {
        return Ok(None);
    };
    let length = response.headers.iter().find(|h| h.name.eq_ignore_ascii_case("content-length"));
    let length: usize = std::str::from_utf8(length.context("no Content-Length")?.value)?.parse()?;
    Ok(response.code.filter(|_| reply.len() >= head + length))
}
