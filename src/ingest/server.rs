//! The binary's listener: accepts connections, bounds their number, and ends the slow ones.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use rustix::process::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Intake;
use super::connection::{self, Connection, Ending};
use super::peer::{Progress, Stage};
use crate::event::Text;

const BACKLOG: u32 = 4_096;
const SWEEP_INTERVAL: Duration = Duration::from_millis(250);
/// Longer than load balancers keep theirs: closing first would race with their next request.
const IDLE_TIMEOUT: Duration = Duration::from_mins(15);
/// How long requests that have begun may go on after a stop.
const LONGEST_DRAIN: Duration = Duration::from_secs(5);

pub(crate) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stop`, then answers the requests that have begun.
pub(crate) async fn serve(listener: TcpListener, intake: Arc<Intake>, stop: CancellationToken) {
    let (closed, mut closings) = mpsc::unbounded_channel();
    // The store, deliveries and lingering connections need the other half.
    let files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |files| files as usize / 2);
    let mut server =
        Server { intake, files, open: BTreeMap::new(), next_id: 0, closed, tasks: TaskTracker::new() };
    let mut sweeps = tokio::time::interval(SWEEP_INTERVAL);
    sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            () = stop.cancelled() => break,
            Some(id) = closings.recv() => drop(server.open.remove(&id)),
            _ = sweeps.tick(), if !server.open.is_empty() => server.sweep(),
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => server.admit(stream),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    server.intake.record(&Text::default(), "accept_failed", &error);
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            },
        }
    }
    // The kernel has already accepted these, and would reset them.
    for _ in 0..BACKLOG {
        let Some(Ok((stream, _))) = tokio::task::unconstrained(listener.accept()).now_or_never() else {
            break;
        };
        server.admit(stream);
    }
    drop(listener);
    server.drain().await;
}

struct Server {
    intake: Arc<Intake>,
    /// The most connections that the limit on open files allows.
    files: usize,
    /// Oldest first.
    open: BTreeMap<u64, Open>,
    next_id: u64,
    closed: UnboundedSender<u64>,
    tasks: TaskTracker,
}

struct Open {
    connection: Arc<Connection>,
    /// What the last sweep saw, and when that was first seen.
    seen: Progress,
    since: Instant,
}

/// A connection's place among the open ones, given up however its task ends.
struct Place {
    id: u64,
    closed: UnboundedSender<u64>,
    _running: TaskTrackerToken,
}

impl Drop for Place {
    fn drop(&mut self) {
        let _ = self.closed.send(self.id);
    }
}

impl Server {
    fn admit(&mut self, mut stream: TcpStream) {
        let limit = self.intake.engine.config().limits.max_connections.min(self.files);
        if self.open.len() >= limit {
            let Some(open) = self.least_deserving().and_then(|id| self.open.remove(&id)) else {
                tokio::spawn(connection::close(stream, connection::overloaded(&self.intake)));
                return;
            };
            open.connection.end(Ending::Evicted);
        }
        let _ = stream.set_nodelay(true);
        let (id, connection) = (self.next_id, Arc::new(Connection::default()));
        self.next_id += 1;
        let open =
            Open { connection: Arc::clone(&connection), seen: Progress::default(), since: Instant::now() };
        self.open.insert(id, open);
        let intake = Arc::clone(&self.intake);
        let place = Place { id, closed: self.closed.clone(), _running: self.tasks.token() };
        tokio::spawn(async move {
            let last_words = connection.run(&mut stream, &intake).await;
            drop((place, intake));
            connection::close(stream, last_words).await;
        });
    }

    /// The oldest connection that never carried a signed request. While those have under a quarter of
    /// the places, the longest idle goes instead, so that a new sender has time to prove itself.
    fn least_deserving(&self) -> Option<u64> {
        let mut unproven = self.open.iter().filter(|(_, open)| !open.connection.peer.is_proven());
        let oldest = unproven.next().map(|(id, _)| *id);
        if unproven.nth(self.open.len() / 4).is_some() {
            return oldest;
        }
        let is_idle = |open: &Open| open.connection.peer.progress().stage() == Stage::Idle;
        let idle = self.open.iter().filter(|(_, open)| is_idle(open));
        idle.min_by_key(|(_, open)| (open.connection.peer.is_proven(), open.since))
            .map(|(id, _)| *id)
            .or(oldest)
    }

    fn sweep(&mut self) {
        let (now, header_timeout) = (Instant::now(), self.intake.engine.config().limits.header_timeout);
        for open in self.open.values_mut() {
            let progress = open.connection.peer.progress();
            if progress != open.seen {
                (open.seen, open.since) = (progress, now);
            }
            let allowed = match progress.stage() {
                Stage::Head => header_timeout,
                Stage::Idle => IDLE_TIMEOUT,
                Stage::Body | Stage::Storing => continue,
            };
            if now - open.since > allowed {
                open.connection.end(Ending::TimedOut);
            }
        }
    }

    async fn drain(self) {
        self.open.values().for_each(|open| open.connection.end(Ending::Drain));
        self.tasks.close();
        if tokio::time::timeout(LONGEST_DRAIN, self.tasks.wait()).await.is_err() {
            tracing::warn!(requests = self.tasks.len(), "stopping with requests unanswered");
        }
    }
}
