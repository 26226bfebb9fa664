//! From a claim to the delivery that a destination sees.

use std::sync::Arc;

use smol_str::format_smolstr;

use super::Job;
use crate::api::{SenderApiError, Wanted};
use crate::config::SourceConfig;
use crate::debounce::BodyRef;
use crate::destination::Delivery;
use crate::engine::Engine;
use crate::event::{Collapse, ObjectName, Origin, Payload, Text, stable_hash};
use crate::json;
use crate::store::StoreError;

/// How many attempts a tie may spend waiting for the sender's API to settle it.
const WAITS_FOR_A_TIE: usize = 2;

pub(super) struct Prepared {
    pub(super) delivery: Delivery,
    /// Its body is not the event's own, so history keeps it too.
    pub(super) rewritten: bool,
}

pub(super) enum Unprepared {
    /// The event's body has left history.
    Gone,
    StoreDown(StoreError),
    /// Trying again cannot help. The text starts with the stage.
    Failed(String),
    /// The sender's API did not give the object. This is a failed attempt.
    Unrefreshed(SenderApiError),
}

/// The same on every attempt of a delivery. `first_sequence` is that of its first run.
pub(crate) fn delivery_id(object: &ObjectName, first_sequence: u64) -> Text {
    format_smolstr!("dlv_{first_sequence:x}{:016x}", stable_hash(object.as_str().as_bytes()))
}

pub(super) async fn prepare(
    engine: &Engine,
    job: &Job,
    source: Option<&SourceConfig>,
) -> Result<Prepared, Unprepared> {
    let claim = &job.claim;
    let raw = load(engine, &job.object, claim.event.body).await?;
    let mut older = Vec::with_capacity(claim.older.len());
    for event in &claim.older {
        older.push(load(engine, &job.object, event.body).await?);
    }
    let mut payload = match (claim.collapse, source) {
        (Collapse::Batch { .. }, _) => {
            older.push(raw.clone());
            json::join_batch(&older)
        }
        (_, Some(source)) if !older.is_empty() => source.merge_changes(&raw, &older),
        _ => raw.clone(),
    };
    if let Some(api) = source.and_then(|source| source.api.as_ref())
        && !matches!(claim.collapse, Collapse::Batch { .. })
    {
        let may_wait =
            claim.attempt as usize <= job.outlet.target.config().retries.len().min(WAITS_FOR_A_TIE);
        // An event that runs again may once have won a tie, which is no longer known.
        let undecided = claim.undecided || claim.rerun || claim.event.origin == Origin::Replay;
        let wanted = Wanted { snapshot: claim.event.snapshot, undecided, may_wait };
        let refreshed = Box::pin(api.refreshed(&payload, wanted)).await;
        payload = refreshed.map_err(Unprepared::Unrefreshed)?.unwrap_or(payload);
    }
    if job.outlet.target.config().transform.is_some() {
        payload = transform(job, payload).await?;
    }
    let rewritten = payload.body.as_ptr() != raw.body.as_ptr() && payload.body != raw.body;
    let delivery = Delivery {
        id: delivery_id(&job.object, claim.delivery),
        object: job.object.clone(),
        destination: job.lane.clone(),
        event_type: claim.event.event_type.clone(),
        event_id: claim.event.id.clone(),
        event_types: claim.types.clone(),
        sequence: claim.sequence,
        attempt: claim.attempt,
        collapsed: claim.collapsed,
        late: claim.late,
        origin: claim.event.origin,
        payload,
    };
    Ok(Prepared { delivery, rewritten })
}

async fn load(engine: &Engine, object: &ObjectName, body: BodyRef) -> Result<Payload, Unprepared> {
    match engine.payload(object, body).await {
        Ok(payload) => payload.ok_or(Unprepared::Gone),
        Err(error @ StoreError::Damaged(_)) => Err(Unprepared::Failed(format!("load: {error}"))),
        Err(error) => Err(Unprepared::StoreDown(error)),
    }
}

async fn transform(job: &Job, payload: Payload) -> Result<Payload, Unprepared> {
    let target = Arc::clone(&job.outlet.target);
    let failed = |cause: &dyn std::fmt::Display| Unprepared::Failed(format!("transform: {cause}"));
    let output = tokio::task::spawn_blocking(move || target.transform(&payload).unwrap_or(Ok(payload)));
    output.await.map_err(|error| failed(&error))?.map_err(|error| failed(&error))
}
