//! The destination: answers 200 and writes each delivery into the ledger.

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use http_body_util::{BodyExt, Empty};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::spawn_local;

use crate::event;
use crate::ledger::Ledger;

/// Listens with a long backlog, since a dropped SYN would show as a delivery one second late.
pub fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

pub async fn serve(listener: TcpListener, ledger: Rc<Ledger>, hold: Duration) {
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).ok();
        let ledger = ledger.clone();
        let service = service_fn(move |request| receive(request, ledger.clone(), hold));
        spawn_local(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn receive(
    request: Request<Incoming>,
    ledger: Rc<Ledger>,
    hold: Duration,
) -> hyper::Result<Response<Empty<Bytes>>> {
    // With several destinations, the one at the root is judged.
    let judged = request.uri().path() == "/";
    let body = request.into_body().collect().await?.to_bytes();
    let running = judged.then(|| ledger.delivered(event::identify(&body))).flatten();
    if !hold.is_zero() {
        tokio::time::sleep(hold).await;
    }
    if let Some(running) = running {
        running.answer();
    }
    Ok(Response::new(Empty::new()))
}
