//! The last day's readings of the totals, from which rates are drawn.
//!
//! The totals are the store's, so they cover every node. The readings are in this process's memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Admin, Json, Query, Result, Routes};
use crate::engine::{Counter, Engine};
use crate::operator::view::Time;
use crate::sync::lock;

const EVERY: Duration = Duration::from_secs(2);
const KEPT: usize = 24 * 3_600 / EVERY.as_secs() as usize;
/// About as many as a reply holds.
const STEPS: i64 = 150;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(readings))
}

/// The totals of `/api/status` at one time.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
struct Reading {
    at: Time,
    received: i64,
    delivered: i64,
    failed: i64,
}

#[derive(Serialize, ToSchema)]
struct Readings {
    /// Oldest first.
    readings: Vec<Reading>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct Span {
    /// How far back to go: 300 by default. Readings go back a day, or to the answering node's start.
    seconds: Option<u32>,
}

pub(super) struct Recorder {
    engine: Engine,
    kept: Mutex<VecDeque<Reading>>,
}

impl Recorder {
    /// It takes readings until it is dropped, if it is made inside a runtime.
    pub(super) fn start(engine: Engine) -> Arc<Self> {
        let recorder = Arc::new(Self { engine, kept: Mutex::default() });
        let weak = Arc::downgrade(&recorder);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                while let Some(recorder) = weak.upgrade() {
                    recorder.read().await;
                    drop(recorder);
                    tokio::time::sleep(EVERY).await;
                }
            });
        }
        recorder
    }

    /// While the store is down there are no readings. The engine reports that.
    async fn read(&self) {
        let Ok(counters) = self.engine.counters().await else { return };
        let total =
            |wanted| counters.iter().filter(|((counter, _), _)| *counter == wanted).map(|it| it.1).sum();
        let mut kept = lock(&self.kept);
        if kept.len() == KEPT {
            kept.pop_front();
        }
        kept.push_back(Reading {
            at: Time(self.engine.store().now()),
            received: total(Counter::Received),
            delivered: total(Counter::Delivered),
            failed: total(Counter::Failed),
        });
    }
}

/// The newest reading of each step of the span. Steps are fixed in time, so a chart does not shimmer.
fn thin(kept: &VecDeque<Reading>, span: Duration) -> Vec<Reading> {
    let (Some(oldest), Some(newest)) = (kept.front(), kept.back()) else { return Vec::new() };
    let from = newest.at.0 - span;
    let covered = newest.at.0.since(oldest.at.0.max(from));
    let step = (covered.as_secs() as i64 / STEPS).max(1);
    let mut thinned: Vec<_> = kept.iter().rev().take_while(|reading| reading.at.0 >= from).copied().collect();
    thinned.dedup_by_key(|reading| reading.at.0.seconds() / step);
    thinned.reverse();
    thinned
}

/// Recent readings of the totals, from which rates follow
#[utoipa::path(get, path = "/api/readings", params(Span),
    responses((status = OK, description = "The readings", body = Readings)))]
async fn readings(State(admin): State<Admin>, Query(span): Query<Span>) -> Result<Json<Readings>> {
    let span = Duration::from_secs(span.seconds.unwrap_or(300).into());
    Ok(Json(Readings { readings: thin(&lock(&admin.recorder.kept), span) }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Timestamp;

    #[test]
    fn any_span_gives_a_bounded_reply_that_ends_on_the_newest_reading() {
        let reading =
            |n| Reading { at: Time(Timestamp::from_seconds(2 * n)), received: n, delivered: 0, failed: 0 };
        let kept: VecDeque<_> = (1..=KEPT as i64).map(reading).collect();
        for seconds in [300, 3_600, 86_400, u32::MAX.into()] {
            let thinned = thin(&kept, Duration::from_secs(seconds));
            assert!((140..=160).contains(&thinned.len()), "{} for {seconds} s", thinned.len());
            assert!(thinned.is_sorted_by_key(|reading| reading.at));
            assert_eq!(thinned.last().unwrap().received, KEPT as i64);
        }
        assert!(thin(&VecDeque::new(), Duration::MAX).is_empty());
    }
}
