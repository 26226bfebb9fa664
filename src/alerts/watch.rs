//! Looking out for dead letters, backlogs and bad signatures. The alerts' own destination is never a
//! subject, so a failing alert causes no other.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Alert, FAMILY, Memory, document_name, raise, send};
use crate::config::AlertsConfig;
use crate::engine::{Backlog, Counter, Engine, EngineError};
use crate::event::Text;
use crate::provider::Rejection;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A notice that is still in its document after this long has lost its node.
const ABANDONED_AFTER: Duration = Duration::from_secs(2);
const DEAD_LETTERS: &str = "dead_letters";

type Memories = BTreeMap<Text, Memory>;

/// Bad signatures on one source since a moment.
struct Run {
    since: Instant,
    /// This process's counts by reason at that moment.
    before: BTreeMap<&'static str, u64>,
}

pub(crate) async fn watch(engine: &Engine) -> ! {
    let mut runs = BTreeMap::new();
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        if let Some(alerts) = &engine.config().alerts
            && let Err(error) = look(engine, alerts, &mut runs).await
        {
            tracing::debug!(%error, "could not look for alerts");
        }
    }
}

async fn look(
    engine: &Engine,
    alerts: &AlertsConfig,
    runs: &mut BTreeMap<Text, Run>,
) -> Result<(), EngineError> {
    let documents = engine.store().documents(FAMILY, "").await?;
    let memories: Memories =
        documents.iter().map(|document| (document.name.clone(), document.into())).collect();
    for (name, memory) in &memories {
        if engine.store().now().since(memory.sent) > ABANDONED_AFTER {
            memory.hand_over(engine, name).await?;
        }
    }
    let counters = engine.counters().await?;
    for ((counter, destination), &total) in counters.iter().filter(|((_, of), _)| of != FAMILY) {
        match counter {
            Counter::Died => {
                let dead = counters.get(&(Counter::Dead, destination.clone())).copied().unwrap_or(0);
                dead_letters(engine, destination, total, dead, &memories).await?;
            }
            Counter::Pending if total > 0 => backlog(engine, destination, total, alerts).await?,
            _ => {}
        }
    }
    bad_signatures(engine, alerts, runs).await
}

/// `died` is committed with each death, so none is missed whatever crashes. Deaths within `every` of a
/// notice are told in the next.
async fn dead_letters(
    engine: &Engine,
    destination: &Text,
    died: i64,
    dead: i64,
    memories: &Memories,
) -> Result<(), EngineError> {
    let (name, never) = (document_name(DEAD_LETTERS, destination), Memory::default());
    let memory = memories.get(name.as_str()).unwrap_or(&never);
    let new = died - memory.seen;
    // Deaths from before alerts were set up, and already dealt with, are no news.
    let is_old = memory.version == 0 && dead == 0;
    if new < 0 || is_old {
        return Memory { seen: died, unsent: memory.unsent.clone(), ..*memory }
            .store(engine, &name)
            .await
            .map(drop);
    }
    if new == 0 {
        return Ok(());
    }
    let text = format!(
        "Trailhook gave up on {new} more event(s) for `{destination}`, which now has {dead} dead letter(s). \
         `trailhook dead` lists them."
    );
    let details = json!({"new": new, "dead": dead});
    send(engine, &Alert { kind: DEAD_LETTERS, subject: destination.clone(), text, details }, memory, died)
        .await?;
    Ok(())
}

async fn backlog(
    engine: &Engine,
    destination: &Text,
    pending: i64,
    alerts: &AlertsConfig,
) -> Result<(), EngineError> {
    let Backlog { age, down, .. } = engine.backlog(destination).await?;
    if age < alerts.backlog_age {
        return Ok(());
    }
    let paused = engine.load_pauses().await?.contains(destination);
    let held = !engine.families().contains(destination);
    let causes =
        [(paused, " It is paused."), (held, " It has left the configuration."), (down, " It is down.")];
    let cause = causes.into_iter().find(|(holds, _)| *holds).map_or("", |(_, cause)| cause);
    let text = format!(
        "Trailhook's deliveries to `{destination}` are {} overdue, with {pending} pending.{cause}",
        humantime::format_duration(Duration::from_secs(age.as_secs()))
    );
    let details = json!({
        "age_ms": age.as_millis() as u64, "pending": pending, "paused": paused, "held": held, "down": down,
    });
    raise(engine, Alert { kind: "backlog", subject: destination.clone(), text, details }).await.map(drop)
}

/// Refusals are not stored, so each node counts its own.
async fn bad_signatures(
    engine: &Engine,
    alerts: &AlertsConfig,
    runs: &mut BTreeMap<Text, Run>,
) -> Result<(), EngineError> {
    let mut totals = BTreeMap::<Text, BTreeMap<_, _>>::new();
    for ((source, reason), count) in engine.stats().rejected() {
        if Rejection::is_bad_signature(reason) {
            totals.entry(source).or_default().insert(reason, count);
        }
    }
    for (source, totals) in totals {
        let run =
            runs.entry(source.clone()).or_insert(Run { since: Instant::now(), before: BTreeMap::new() });
        let new =
            totals.iter().map(|(&reason, count)| (reason, count - run.before.get(reason).unwrap_or(&0)));
        let reasons: BTreeMap<_, _> = new.filter(|&(_, count)| count > 0).collect();
        let count: u64 = reasons.values().sum();
        if count >= alerts.bad_signatures {
            let text = format!("Trailhook refused {count} request(s) to `{source}` for their signature.");
            let details = json!({"count": count, "reasons": reasons});
            raise(engine, Alert { kind: "bad_signatures", subject: source, text, details }).await?;
        }
        if count == 0 || count >= alerts.bad_signatures || run.since.elapsed() >= alerts.every {
            *run = Run { since: Instant::now(), before: totals };
        }
    }
    Ok(())
}
