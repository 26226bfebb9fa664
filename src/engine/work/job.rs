//! One run: prepare it, attempt it under its lease, and record how it went.

use std::mem::DropGuard;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::exclusive;
use super::lease::Held;
use super::prepare::{Unprepared, prepare};
use crate::debounce::{Claim, Ending, Finished, Report};
use crate::destination::{Attempt, Verdict};
use crate::engine::schedule::Slot;
use crate::engine::shared::{GatedOutlet, Shared};
use crate::engine::{Death, Engine, EngineError, queues};
use crate::event::{ObjectName, Origin, Payload, Text};
use crate::sync::lock;
use crate::time::Timestamp;

/// Retry delays are lengthened by up to this share, so that failures do not come back in step.
const JITTER: f64 = 0.1;
/// How long work waits when the store could not give its body, or take its result.
const STORE_RETRY: Duration = Duration::from_millis(250);
/// A `Retry-After` of zero must not make a busy loop.
const SHORTEST_THROTTLE: Duration = Duration::from_millis(100);

pub(in crate::engine) struct Job {
    pub(in crate::engine) object: ObjectName,
    pub(in crate::engine) lane: Text,
    pub(in crate::engine) claim: Claim,
    pub(in crate::engine) outlet: Arc<GatedOutlet>,
    pub(in crate::engine) lease: Duration,
    /// From before the lease was granted.
    pub(in crate::engine) leased: Instant,
    pub(in crate::engine) slot: Slot,
    /// Holds up the drain.
    pub(in crate::engine) tracked: TaskTrackerToken,
}

/// What a run came to, before it is judged against the retry schedule.
enum Ran {
    Attempted { attempt: Attempt, sent: Option<Payload> },
    Unprepared(Unprepared),
}

/// A lane, and the type and payload to queue in it if the delivery does become a dead letter.
type Notice = (Text, (Text, Payload));

impl Job {
    /// Passes a committed claim to the workers.
    pub(in crate::engine) fn hand_over(mut self, shared: &Shared) {
        self.slot.join_line();
        lock(&shared.running).insert((self.object.clone(), self.claim.sequence));
        let _ = shared.jobs.send(self);
    }

    pub(super) async fn run(self: Box<Self>, engine: Engine, interrupt: CancellationToken) {
        let cancel = interrupt.child_token();
        // However the run ends, its lease can then be recovered.
        let _running = DropGuard::new((self.object.clone(), self.claim.sequence), |run| {
            lock(&engine.shared().running).remove(&run);
        });
        let held = Held { since: self.leased.into(), length: self.lease };
        let turn = held.around(self.in_turn(&engine, &cancel), || self.renew(&engine), &cancel).await;
        let Some((started, ran)) = turn else { return self.give_back(&engine).await };
        let took = started.elapsed();
        let now = engine.store().now();
        engine.stats().run.observe(took);
        engine.stats().delay.observe((now - took).since(self.claim.due));
        let (ending, attempt, sent) = match ran {
            Ran::Attempted { attempt, sent } => (self.judge(&engine, attempt.verdict, now), attempt, sent),
            Ran::Unprepared(cause) => {
                let (ending, detail) = self.judge_unprepared(cause, now);
                (ending, Attempt::new(Verdict::GiveUp, detail), None)
            }
        };
        let Attempt { verdict, status, detail } = attempt;
        let is_unanswered = status.is_none() && matches!(verdict, Verdict::Unreachable { .. });
        let report = Report { sequence: self.claim.sequence, ending, took, status, detail: detail.into() };
        self.log(&report, is_unanswered.then_some(&report.detail));
        let notices = if ending == Ending::Dead { self.notices(&engine, &report, now) } else { Vec::new() };
        let Self { object, lane, slot, tracked, .. } = *self;
        // The object stays locked until the result is stored, but the destination is free.
        let recording = record(&engine, &object, &lane, &report, &sent, &notices);
        drop(slot);
        let mut recorded = recording.await;
        while recorded.is_err_and(|error| error.is_outage()) && !interrupt.is_cancelled() {
            tokio::time::sleep(STORE_RETRY).await;
            recorded = record(&engine, &object, &lane, &report, &sent, &notices).await;
        }
        drop(tracked);
    }

    /// Also gives when it started. `None` if it was claimed ahead, and is not to start after all.
    async fn in_turn(&self, engine: &Engine, cancel: &CancellationToken) -> Option<(Instant, Ran)> {
        let (shared, family) = (engine.shared(), queues::family_of(&self.lane));
        let is_current =
            || shared.live.load().outlets.get(family).is_some_and(|it| Arc::ptr_eq(it, &self.outlet));
        let is_wanted = || shared.is_open(family) && is_current();
        self.slot.wait_in_line(is_wanted).await.then_some(())?;
        Some((Instant::now(), self.try_once(engine, cancel).await))
    }

    /// If the store cannot take this, the end of the lease does the same.
    async fn give_back(self, engine: &Engine) {
        let (lane, sequence) = (self.lane, self.claim.sequence);
        let given = engine.change(self.object, 0, move |change, _| {
            change.give_back(&lane, sequence);
            Ok(())
        });
        drop(self.slot);
        let _ = given.await;
    }

    async fn try_once(&self, engine: &Engine, cancel: &CancellationToken) -> Ran {
        let interrupted = || Attempt::new(Verdict::Interrupted, "interrupted before it started");
        let config = engine.config();
        let source = config.sources.get(&*self.object.source()).map(|source| &**source);
        let prepared = match cancel.run_until_cancelled(prepare(engine, self, source)).await {
            Some(Ok(prepared)) if !cancel.is_cancelled() => prepared,
            Some(Err(cause)) => return Ran::Unprepared(cause),
            _ => return Ran::Attempted { attempt: interrupted(), sent: None },
        };
        let target = &self.outlet.target;
        let attempt = target.attempt(&prepared.delivery, source, cancel);
        let attempt = if target.config().exclusive && !engine.store().is_exclusive() {
            let alone = Box::pin(exclusive::alone(engine, &self.lane, self.lease, attempt, cancel));
            alone.await.unwrap_or_else(interrupted)
        } else {
            attempt.await
        };
        Ran::Attempted { attempt, sent: prepared.rewritten.then_some(prepared.delivery.payload) }
    }

    async fn renew(&self, engine: &Engine) -> Option<bool> {
        let (lane, sequence, lease) = (self.lane.clone(), self.claim.sequence, self.lease);
        let renewal = engine.change(self.object.clone(), 0, move |change, _| {
            Ok(change.renew(&lane, sequence, change.now() + lease))
        });
        renewal.await.ok()
    }

    fn judge(&self, engine: &Engine, verdict: Verdict, now: Timestamp) -> Ending {
        if matches!(verdict, Verdict::Delivered | Verdict::Failed { .. } | Verdict::Throttled { .. }) {
            for object in self.slot.answered() {
                let lane = self.lane.clone();
                drop(engine.change(object, 0, move |change, _| {
                    change.hurry_retries(&lane);
                    Ok(())
                }));
            }
        }
        match verdict {
            Verdict::Delivered => Ending::Delivered,
            Verdict::GiveUp => Ending::Dead,
            Verdict::Withdrawn => Ending::Discarded,
            Verdict::Interrupted => Ending::Postponed { until: now },
            Verdict::Throttled { retry_after } => {
                let wait = retry_after.max(SHORTEST_THROTTLE);
                self.slot.hold_group(wait);
                Ending::Postponed { until: now + wait }
            }
            Verdict::Unreachable { retry_after }
                if self.slot.unreachable(&self.object, self.claim.attempt == 1) =>
            {
                Ending::Postponed { until: now + retry_after.unwrap_or_default() }
            }
            Verdict::Failed { retry_after } | Verdict::Unreachable { retry_after } => {
                self.after_failure(retry_after, now)
            }
        }
    }

    fn after_failure(&self, retry_after: Option<Duration>, now: Timestamp) -> Ending {
        let delay = self.outlet.target.config().retries.get(self.claim.attempt as usize - 1);
        delay.map_or(Ending::Dead, |delay| {
            let delay = delay.saturating_add(delay.mul_f64(JITTER * fastrand::f64()));
            Ending::Retry { at: now + delay.max(retry_after.unwrap_or_default()) }
        })
    }

    fn judge_unprepared(&self, cause: Unprepared, now: Timestamp) -> (Ending, String) {
        match cause {
            Unprepared::Gone if self.claim.rerun => (Ending::Skipped, "its body has left history".into()),
            Unprepared::Gone => (Ending::Dead, "load: its body is not in the store".into()),
            Unprepared::StoreDown(error) => {
                (Ending::Postponed { until: now + STORE_RETRY }, format!("load: {error}"))
            }
            Unprepared::Failed(detail) => (Ending::Dead, detail),
            Unprepared::Unrefreshed(error) => (self.after_failure(None, now), format!("refresh: {error}")),
        }
    }

    /// Trailhook's own messages get none, so that one failure cannot make an endless run of them.
    fn notices(&self, engine: &Engine, report: &Report, at: Timestamp) -> Vec<Notice> {
        let death = Death { object: &self.object, lane: &self.lane, claim: &self.claim, report, at };
        let live = engine.shared().live.load();
        let is_ours = self.claim.event.origin == Origin::Trailhook;
        let others = live.outlets.iter().filter(|(family, _)| !is_ours && **family != self.lane);
        others.filter_map(|(family, outlet)| Some((family.clone(), outlet.target.notice(&death)?))).collect()
    }

    /// A reply or a command's output may quote the payload, so only the trace has those. `cause` is why
    /// there was neither.
    fn log(&self, report: &Report, cause: Option<&str>) {
        let (destination, object, attempt) = (&*self.lane, self.object.as_str(), self.claim.attempt);
        let (status, took_ms) = (report.status, report.took.as_millis() as u64);
        match report.ending {
            Ending::Delivered => tracing::debug!(destination, object, attempt, took_ms, "delivered"),
            Ending::Retry { at } => {
                tracing::warn!(destination, object, attempt, status, cause, took_ms, retry_at = %at, "attempt failed")
            }
            Ending::Dead => tracing::error!(destination, object, attempt, status, cause, "dead letter"),
            Ending::Postponed { .. } => tracing::debug!(destination, object, status, "postponed"),
            Ending::Skipped | Ending::Discarded => tracing::debug!(destination, object, status, "discarded"),
        }
    }
}

fn record(
    engine: &Engine,
    object: &ObjectName,
    lane: &Text,
    report: &Report,
    sent: &Option<Payload>,
    notices: &[Notice],
) -> impl Future<Output = Result<Finished, EngineError>> + use<> {
    let (lane, report, sent, notices) = (lane.clone(), report.clone(), sent.clone(), notices.to_vec());
    engine.change(object.clone(), sent.as_ref().map_or(0, |sent| sent.body.len()), move |change, bodies| {
        // After a purge, nothing of the object may be stored again.
        let sent = sent.as_ref().filter(|_| change.is_running(&lane, report.sequence));
        let finished = change.finish(&lane, &report, sent.map(|payload| bodies.put(payload)));
        for (lane, (event_type, payload)) in notices.iter().filter(|_| finished == Finished::DeadLetter) {
            change.notify(lane, event_type.clone(), bodies.put(payload));
        }
        Ok(finished)
    })
}
