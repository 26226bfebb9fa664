//! Sends signed bursts to a debouncer, plays its destination, and prints one JSON verdict.
//!
//! Each object belongs to one connection, which sends that object's next event only after the
//! previous one was acknowledged, so "the last event" has one meaning.

mod event;
mod ledger;
mod sender;
mod sink;
mod usage;

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use tokio::task::{LocalSet, spawn_local};

use crate::event::Shape;
use crate::ledger::Ledger;

#[derive(Parser)]
#[command(about)]
struct Args {
    /// Receiver's loopback address; repeat for several nodes.
    #[arg(long, required = true)]
    to: Vec<SocketAddr>,
    #[arg(long, default_value = "/hooks/generic")]
    path: String,
    /// Where the debouncer forwards to.
    #[arg(long)]
    sink: SocketAddr,
    #[arg(long, default_value = "race-secret-0123456789")]
    secret: String,
    #[arg(long, value_enum, default_value_t = Shape::Generic)]
    shape: Shape,
    /// Name one object in every event, as for a hot object or a backlog of facts.
    #[arg(long)]
    one_object: bool,
    /// Stop after about this many events, if that comes before `--seconds`.
    #[arg(long, default_value_t = usize::MAX)]
    events: usize,
    /// How long to send.
    #[arg(long, default_value_t = 5.0)]
    seconds: f64,
    #[arg(long, default_value_t = 128)]
    connections: usize,
    /// Events per object; 1 means that nothing can be collapsed.
    #[arg(long, default_value_t = 8)]
    burst: u32,
    /// Objects whose bursts one connection interleaves.
    #[arg(long, default_value_t = 4)]
    interleave: usize,
    /// Events a second over all connections; without it, as fast as they are acknowledged.
    #[arg(long)]
    rate: Option<f64>,
    #[arg(long, default_value_t = 3000)]
    bytes: usize,
    /// The debounce window that the receiver was given.
    #[arg(long, default_value_t = 1000)]
    window_ms: u64,
    /// How long the sink holds each delivery, which exposes overlapping runs.
    #[arg(long, default_value_t = 0)]
    hold_ms: u64,
    /// Give up on the missing deliveries after this long without one arriving. Zero measures intake alone.
    #[arg(long, default_value_t = 10.0)]
    patience: f64,
    /// Process to charge for CPU and memory; repeat it to include Redis.
    #[arg(long)]
    pid: Vec<u32>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Rc::new(Args::parse());
    let local = args.to.iter().chain([&args.sink]).all(|a| a.ip().is_loopback());
    ensure!(local, "loopback addresses only");
    LocalSet::new().run_until(run(args)).await
}

async fn run(args: Rc<Args>) -> Result<()> {
    let ledger = Rc::new(Ledger::default());
    let window = Duration::from_millis(args.window_ms);
    let hold = Duration::from_millis(args.hold_ms);
    spawn_local(sink::serve(sink::listen(args.sink)?, ledger.clone(), hold));

    let cpu_before = usage::cpu(&args.pid);
    let start = Instant::now();
    let senders: Vec<_> = (0..args.connections)
        .map(|index| spawn_local(sender::run(index, args.clone(), ledger.clone(), start)))
        .collect();
    for sender in senders {
        sender.await??;
    }
    let sending = start.elapsed();

    if args.patience > 0.0 {
        ledger.settle(window + Duration::from_secs_f64(args.patience)).await;
    }
    let cpu = usage::cpu(&args.pid).saturating_sub(cpu_before);
    let mut verdict = ledger.verdict(start, sending, window, cpu);
    verdict["peak_rss_mb"] = usage::peak_rss_mb(&args.pid).into();
    println!("{verdict}");
    Ok(())
}
