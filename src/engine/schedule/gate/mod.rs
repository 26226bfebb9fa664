//! How many runs a destination may start in this process. Work is claimed only as it can start, or just
//! [`ahead`] of that, so a backlog waits under no lease, and waiting uses no attempt.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::sync::Notify;

use super::ahead::{self, Line, Ticket, Turnover};
use super::breaker::Breaker;
use super::pace::Pace;
use crate::config::{DestinationConfig, Rate};
use crate::event::{ObjectName, Text};
use crate::sync::lock;

pub(in crate::engine) struct Gate {
    family: Text,
    state: Mutex<State>,
    wakers: Arc<[Notify]>,
}

#[derive(Default)]
struct State {
    all: Limited,
    /// Only groups that a limit or a 429 bears on.
    groups: HashMap<Text, Usage>,
    group_limit: Limit,
    /// When `groups` has grown to this, the idle ones are dropped.
    prune_at: usize,
    breaker: Option<Breaker>,
    turnover: Turnover,
    line: Line,
    /// A scheduler is waiting for a run to end.
    contended: bool,
}

#[derive(Default)]
struct Limited {
    limit: Limit,
    usage: Usage,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Limit {
    concurrency: Option<usize>,
    rate: Option<Rate>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    /// With those that were claimed ahead.
    running: usize,
    pace: Pace,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wait {
    /// The committers are woken when a run ends.
    ForSlot,
    Until(Instant),
}

/// One run's place in the gate, given up when dropped.
pub(in crate::engine) struct Slot {
    gate: Arc<Gate>,
    group: Text,
    counted_in_group: bool,
    /// From when its claim is committed, so that a slow commit keeps no other run waiting.
    ticket: Option<Ticket>,
}

impl Usage {
    fn free(&self, limit: Limit, now: Instant) -> Result<usize, Wait> {
        match limit.concurrency.unwrap_or(usize::MAX).saturating_sub(self.running) {
            0 => Err(Wait::ForSlot),
            slots => Ok(slots.min(self.pace.allowed(limit.rate, now).map_err(Wait::Until)?)),
        }
    }

    fn start(&mut self, limit: Limit, now: Instant) {
        self.running += 1;
        self.pace.spend(limit.rate, now);
    }
}

impl State {
    fn free(&mut self, now: Instant) -> Result<usize, Wait> {
        let probes = self.breaker.as_ref().map_or(Ok(usize::MAX), |breaker| breaker.allowed(now));
        let claims = Some(self.concurrency().saturating_add(self.ahead(now)));
        let limit = Limit { concurrency: claims, ..self.all.limit };
        let free = probes.and_then(|probes| Ok(probes.min(self.all.usage.free(limit, now)?)));
        self.note_wait(free)
    }

    fn concurrency(&self) -> usize {
        self.all.limit.concurrency.unwrap_or(usize::MAX)
    }

    /// A rate spaces claims, and a line would bunch their runs again.
    fn ahead(&mut self, now: Instant) -> usize {
        let is_paced = self.all.limit.rate.or(self.group_limit.rate).is_some();
        if is_paced { 0 } else { self.turnover.ahead(self.concurrency(), now) }
    }

    /// Whether an outage or a 429 bears on a group.
    fn holds_back(&self, group: &Text, now: Instant) -> bool {
        self.breaker.as_ref().is_some_and(Breaker::is_down)
            || self.groups.get(group).is_some_and(|usage| usage.pace.allowed(None, now).is_err())
    }

    fn free_for(&mut self, group: &Text, now: Instant) -> Result<usize, Wait> {
        let free = self.groups.get(group).copied().unwrap_or_default().free(self.group_limit, now);
        self.note_wait(free)
    }

    fn note_wait(&mut self, free: Result<usize, Wait>) -> Result<usize, Wait> {
        self.contended |= free == Err(Wait::ForSlot);
        free
    }

    fn group(&mut self, group: &Text, now: Instant) -> &mut Usage {
        if self.groups.len() >= self.prune_at {
            self.groups.retain(|_, usage| usage.running > 0 || !usage.pace.is_idle(now));
            self.prune_at = 64 + 2 * self.groups.len();
        }
        self.groups.entry(group.clone()).or_default()
    }
}

impl Gate {
    pub(in crate::engine) fn new(family: Text, wakers: Arc<[Notify]>) -> Self {
        Self { family, state: Mutex::default(), wakers }
    }

    pub(in crate::engine) fn set_limits(&self, config: &DestinationConfig, probes: bool) {
        let mut state = lock(&self.state);
        let concurrency = Some(if config.exclusive { 1 } else { config.concurrency });
        // A wait that the old rate set, perhaps an hour long, must not outlast it.
        if state.all.limit.rate != config.rate {
            state.all.usage.pace = Pace::default();
        }
        if state.group_limit.rate != config.tenant_rate {
            state.groups.values_mut().for_each(|usage| usage.pace = Pace::default());
        }
        state.all.limit = Limit { concurrency, rate: config.rate };
        state.group_limit = Limit { concurrency: config.tenant_concurrency, rate: config.tenant_rate };
        state.breaker = probes.then(|| state.breaker.take().unwrap_or_default());
    }

    pub(in crate::engine) fn down_for(&self) -> Option<Duration> {
        lock(&self.state).breaker.as_ref()?.down_for()
    }

    /// How many runs may be claimed now, in all.
    pub(super) fn free(&self) -> Result<usize, Wait> {
        lock(&self.state).free(Instant::now())
    }

    /// How many of them a group's own limits allow.
    pub(super) fn free_for(&self, group: &Text) -> Result<usize, Wait> {
        lock(&self.state).free_for(group, Instant::now())
    }

    pub(super) fn enter(self: &Arc<Self>, group: &Text) -> Option<Slot> {
        let (state, now) = (&mut *lock(&self.state), Instant::now());
        state.free(now).and_then(|_| state.free_for(group, now)).ok()?;
        state.all.usage.start(state.all.limit, now);
        state.breaker.iter_mut().for_each(|breaker| breaker.started(now));
        let limit = state.group_limit;
        let counted_in_group = limit != Limit::default();
        if counted_in_group {
            state.group(group, now).start(limit, now);
        }
        Some(Slot { gate: self.clone(), group: group.clone(), counted_in_group, ticket: None })
    }

    fn wake(&self) {
        self.wakers.iter().for_each(Notify::notify_one);
    }
}

impl Slot {
    pub(in crate::engine) fn join_line(&mut self) {
        let state = &mut *lock(&self.gate.state);
        self.ticket = Some(state.line.join(state.concurrency()));
    }

    /// Waits in line, if the run was claimed ahead. False if it is then to be given back instead.
    pub(in crate::engine) async fn wait_in_line(&self, is_still_wanted: impl FnOnce() -> bool) -> bool {
        let Some(call) = self.ticket.as_ref().and_then(Ticket::call) else { return true };
        tokio::time::timeout(ahead::LONGEST_WAIT, call.cancelled()).await.is_ok()
            && !lock(&self.gate.state).holds_back(&self.group, Instant::now())
            && is_still_wanted()
    }

    /// Gives back the turn of a run that never started.
    pub(super) fn refund(self) {
        let state = &mut *lock(&self.gate.state);
        state.all.usage.pace.refund(state.all.limit.rate);
        if let Some(usage) = state.groups.get_mut(&self.group).filter(|_| self.counted_in_group) {
            usage.pace.refund(state.group_limit.rate);
        }
    }

    /// Starts nothing more for this run's group for a while.
    pub(in crate::engine) fn hold_group(&self, wait: Duration) {
        let now = Instant::now();
        lock(&self.gate.state).group(&self.group, now).pace.hold_until(now + wait);
    }

    /// Reports a run that got no answer. True if the destination is down as a whole.
    pub(in crate::engine) fn unreachable(&self, object: &ObjectName, first_attempt: bool) -> bool {
        let mut state = lock(&self.gate.state);
        let Some(breaker) = &mut state.breaker else { return false };
        let was_down = breaker.is_down();
        breaker.unreachable(object, first_attempt, Instant::now());
        if breaker.is_down() && !was_down {
            tracing::warn!(destination = %self.gate.family, "the destination is down; probing it, which uses no attempts");
        }
        breaker.is_down()
    }

    /// Reports a run that got an answer. If that ends an outage, gives the objects to retry at once.
    pub(in crate::engine) fn answered(&self) -> impl Iterator<Item = ObjectName> + use<> {
        let mut state = lock(&self.gate.state);
        state.turnover.answered(Instant::now());
        let failed = state.breaker.as_mut().and_then(Breaker::answered);
        drop(state);
        if failed.is_some() {
            tracing::info!(destination = %self.gate.family, "the destination is back");
            self.gate.wake();
        }
        failed.into_iter().flatten()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = lock(&self.gate.state);
        state.all.usage.running -= 1;
        let concurrency = state.concurrency();
        self.ticket.iter().for_each(|ticket| state.line.leave(ticket, concurrency));
        if let Some(usage) = state.groups.get_mut(&self.group).filter(|_| self.counted_in_group) {
            usage.running -= 1;
        }
        if std::mem::take(&mut state.contended) {
            drop(state);
            self.gate.wake();
        }
    }
}

#[cfg(test)]
mod tests;
