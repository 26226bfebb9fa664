//! An axum app that embeds Trailhook. Its handler tells the meter which event it got, in a few bytes
//! over one shared connection, so that the telling costs little.

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use tokio::io::{self, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use trailhook::{CancellationToken, Config, Delivery, HandlerError, Trailhook};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MARKER_LENGTH: usize = 24;

#[tokio::main]
async fn main() -> Result<()> {
    let (seen, markers) = mpsc::unbounded_channel();
    let handler = move |delivery: Delivery| {
        let body = delivery.body();
        let marker = memchr::memmem::find(body, b"mark-").map(|at| body[at..at + MARKER_LENGTH].to_vec());
        std::future::ready(
            marker
                .and_then(|marker| seen.send(marker).ok())
                .ok_or_else(|| HandlerError::from("the meter was not told")),
        )
    };
    let trailhook =
        Trailhook::builder(Config::load("trailhook.toml")?).handler("sink", handler).build().await?;
    let listener = TcpListener::bind(format!("127.0.0.1:{}", std::env::var("PORT")?)).await?;
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::select! {
        () = trailhook.run(CancellationToken::new()) => Ok(()),
        served = axum::serve(listener, trailhook.router()) => Ok(served?),
        told = tell_meter(markers) => told,
    }
}

async fn tell_meter(mut markers: mpsc::UnboundedReceiver<Vec<u8>>) -> Result<()> {
    // The meter listens only once it runs, which is before the first delivery.
    let mut batch = vec![markers.recv().await.context("no deliveries")?];
    let stream = TcpStream::connect(std::env::var("SINK")?).await?;
    stream.set_nodelay(true)?;
    let (mut replies, mut requests) = stream.into_split();
    tokio::spawn(async move { io::copy(&mut replies, &mut io::sink()).await });
    let head = format!("POST / HTTP/1.1\r\nContent-Length: {MARKER_LENGTH}\r\n\r\n");
    while !batch.is_empty() {
        let bytes: Vec<u8> = batch.drain(..).flat_map(|marker| [head.as_bytes(), &marker].concat()).collect();
        requests.write_all(&bytes).await?;
        markers.recv_many(&mut batch, 1024).await;
    }
    Ok(())
}
