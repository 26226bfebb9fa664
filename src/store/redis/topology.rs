//! Keeps track of each partition's primary, of its health and of its clock, in a background task.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use redis::aio::MultiplexedConnection;
use redis::{ErrorKind, RedisError, RedisResult};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::discovery::Discovery;
use super::location::{Address, Form, Location};
use super::primary::{PATIENCE, Primary, within};
use crate::store::clock::{Clock, Reading};
use crate::store::{Durability, Result, StoreError};
use crate::time::Timestamp;

const SURVEY_EVERY: Duration = Duration::from_secs(1);
/// Between surveys that failed commands ask for.
const SURVEY_GAP: Duration = Duration::from_millis(50);

/// A partition's primary, or why it has none.
type Route = std::result::Result<Arc<Primary>, String>;

struct Survey {
    began: Instant,
    routes: Vec<Route>,
}

pub(super) struct Topology {
    pub(super) location: Arc<Location>,
    pub(super) durability: Durability,
    pub(super) clock: Arc<Clock>,
    surveys: watch::Receiver<Survey>,
    hurry: Arc<Notify>,
    _surveyor: AbortOnDropHandle<()>,
}

impl Topology {
    /// Refuses a store with a primary that is out of reach or unsafe.
    pub(super) async fn start(location: Location, durability: Durability) -> Result<Self> {
        let location = Arc::new(location);
        let discovery = Discovery::new(&location);
        let mut surveyor = Surveyor {
            location: location.clone(),
            durability,
            discovery,
            addresses: Vec::new(),
            servers: HashMap::new(),
        };
        let first = surveyor.survey().await;
        for route in &first.routes {
            if let Some(reason) = complaint(route) {
                return Err(StoreError::Refused(reason));
            }
        }
        let clock = Arc::new(Clock::new(surveyor.read_clock().await?));
        // The quickest of a few answers is the closest.
        for _ in 0..4 {
            clock.observe(surveyor.read_clock().await?);
        }
        let (publish, surveys) = watch::channel(first);
        let hurry = Arc::new(Notify::new());
        let task = tokio::spawn(surveyor.run(publish, hurry.clone(), clock.clone()));
        Ok(Self { location, durability, clock, surveys, hurry, _surveyor: AbortOnDropHandle::new(task) })
    }

    pub(super) fn primary(&self, partition: usize) -> Result<Arc<Primary>> {
        let routes = &self.surveys.borrow().routes;
        // Outside a Cluster, one server has every partition.
        routes[partition % routes.len()].clone().map_err(StoreError::unavailable)
    }

    /// Asks for a survey now, without waiting for it.
    pub(super) fn hurry(&self) {
        self.hurry.notify_one();
    }

    /// Waits, briefly, for a survey that begins after this call.
    pub(super) async fn refresh(&self) {
        let (asked, mut surveys) = (Instant::now(), self.surveys.clone());
        self.hurry();
        let _ = tokio::time::timeout(PATIENCE / 2, surveys.wait_for(|survey| survey.began >= asked)).await;
    }
}

fn complaint(route: &Route) -> Option<String> {
    route.as_ref().map_or_else(|reason| Some(reason.clone()), |primary| primary.health.load().refusal.clone())
}

/// Names the likely fix.
fn explain(address: &Address, error: &RedisError) -> String {
    let text = error.to_string();
    let fix = if error.kind() == ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
    {
        "check the user and password in `store` (for a Sentinel, its sentinel_user and sentinel_password options)"
    } else if error.code() == Some("NOPERM") {
        "allow this command in the user's ACL"
    } else if text.contains("certificate") {
        "check the host name in `store`, and name the authority that signed the certificate with ?ca_file=PATH"
    } else if text.contains("No such master") {
        "set ?master= to the name in the Sentinels' `sentinel monitor` line"
    } else if error.code() == Some("ERR") {
        "check that the scheme of `store` fits the server: redis://, redis+sentinel:// or redis+cluster://"
    } else {
        "check that it is running, the address in `store`, and whether it needs TLS (rediss://)"
    };
    format!("cannot use Redis at {address}: {text}; {fix}")
}

struct Server {
    primary: Arc<Primary>,
    connection: Option<MultiplexedConnection>,
    /// Whether it was a primary when it last answered.
    confirmed: bool,
}

impl Server {
    async fn inspect(&mut self, form: &Form, durability: Durability) -> Route {
        let inspecting = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => self.primary.connect().await?,
            };
            let wrong = self.primary.inspect(&mut connection, form, durability).await?;
            self.connection = Some(connection);
            Ok(wrong)
        };
        match within(PATIENCE, inspecting).await {
            Ok(wrong) => {
                self.confirmed = wrong.is_none();
                wrong.map_or_else(|| Ok(self.primary.clone()), Err)
            }
            // It may only be busy. Commands will find out.
            Err(error) if self.confirmed && error.is_timeout() => Ok(self.primary.clone()),
            Err(error) => Err(explain(&self.primary.address, &error)),
        }
    }
}

struct Surveyor {
    location: Arc<Location>,
    durability: Durability,
    discovery: Discovery,
    /// Each partition's primary, as last heard.
    addresses: Vec<Address>,
    servers: HashMap<Address, Server>,
}

impl Surveyor {
    async fn run(mut self, publish: watch::Sender<Survey>, hurry: Arc<Notify>, clock: Arc<Clock>) {
        let mut complained = None;
        loop {
            tokio::time::sleep(SURVEY_GAP).await;
            let _ = tokio::time::timeout(SURVEY_EVERY, hurry.notified()).await;
            let survey = self.survey().await;
            let latest = survey.routes.iter().find_map(complaint);
            match (&complained, &latest) {
                (before, Some(reason)) if *before != latest => tracing::warn!("{reason}"),
                (Some(_), None) => tracing::info!("Redis is usable again"),
                _ => {}
            }
            complained = latest;
            publish.send_replace(survey);
            if let Ok(reading) = self.read_clock().await {
                clock.observe(reading);
            }
        }
    }

    async fn survey(&mut self) -> Survey {
        let began = Instant::now();
        let routes = match self.discover().await {
            Ok(()) => self.inspect().await,
            Err(reason) => vec![Err(reason)],
        };
        Survey { began, routes }
    }

    async fn discover(&mut self) -> std::result::Result<(), String> {
        match self.discovery.primaries(&self.location).await {
            Ok(addresses) => self.addresses = addresses,
            Err((address, error)) if self.addresses.is_empty() => return Err(explain(&address, &error)),
            // The primaries can outlive all who know of them.
            Err(_) => {}
        }
        let is_first = self.servers.is_empty();
        self.servers.retain(|address, _| self.addresses.contains(address));
        for address in &self.addresses {
            if !self.servers.contains_key(address) {
                let primary = Primary::new(&self.location, address.clone())
                    .map_err(|error| explain(address, &error))?;
                self.servers.insert(
                    address.clone(),
                    Server { primary: primary.into(), connection: None, confirmed: false },
                );
                if !is_first {
                    tracing::info!(%address, "Redis has a new primary");
                }
            }
        }
        Ok(())
    }

    async fn inspect(&mut self) -> Vec<Route> {
        let (form, durability) = (&self.location.form, self.durability);
        let inspections = self.servers.iter_mut().map(|(address, server)| async move {
            let had_connection = server.connection.is_some();
            let mut route = server.inspect(form, durability).await;
            if route.is_err() && had_connection && server.connection.is_none() {
                // Only the old connection may have been at fault.
                route = server.inspect(form, durability).await;
            }
            (address, route)
        });
        let routes: HashMap<_, _> = join_all(inspections).await.into_iter().collect();
        self.addresses.iter().map(|address| routes[address].clone()).collect()
    }

    /// The first partition's primary keeps the time for all.
    async fn read_clock(&mut self) -> RedisResult<Reading> {
        let server = self.addresses.first().and_then(|address| self.servers.get_mut(address));
        let connection = server.and_then(|server| server.connection.as_mut());
        let connection = connection.ok_or((ErrorKind::Io, "no connection to read the time on"))?;
        let asked = Instant::now();
        let (seconds, micros): (i64, u64) =
            within(PATIENCE, redis::cmd("TIME").query_async(connection)).await?;
        let time = Timestamp::from_seconds(seconds) + Duration::from_micros(micros);
        Ok(Reading { asked, time, answered: Instant::now() })
    }
}
