//! Sends the sender's current state through the ordered path that its own events take.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::Server;
use super::event::{Surroundings, stamp};
use super::findings::{Findings, RepairOutcome};
use super::progress::Stage;
use super::recheck::{FETCHES_AT_ONCE, Rechecked, Suspect};
use super::run::Run;
use super::server::Past;
use crate::api::{Fetched, Request};
use crate::config::Shape;
use crate::debounce::{Accepted, CLOCK_TOLERANCE, Event};
use crate::event::{Arrival, ObjectName, Origin};
use crate::provider::Reading;
use crate::reconcile::error::{Error, Result, quoted};
use crate::route;
use crate::time::Timestamp;

/// A repair is stamped up to three seconds before its fetch, and must still be newer than the last event.
const QUIET_BEFORE_FETCH: Duration = Duration::from_millis(3_200);
const SECOND: Duration = Duration::from_secs(1);
/// An event whose time is further than this from its arrival may be ordered by a counter, not a clock.
const CLOCK_LIKE: Duration = Duration::from_secs(7 * 86_400);
/// After this many failures in a row, the rest would fail too.
const MOST_FAILURES: usize = 10;

impl Run<'_> {
    /// A failure here is reported beside the differences, which still stand.
    pub(super) async fn repair(&self, server: &Server, rechecked: &Rechecked, findings: &mut Findings) {
        let repairable = &rechecked.repairable;
        if repairable.is_empty() {
            return;
        }
        self.meter.begin(Stage::Repairing, repairable.len());
        tokio::time::sleep(QUIET_BEFORE_FETCH.saturating_sub(rechecked.began.elapsed())).await;
        let repository = match self.repository().await {
            Ok(repository) => repository,
            Err(error) => return findings.notes.push(format!("nothing was repaired: {error}")),
        };
        let repair = |index: usize| self.repair_one(server, &repairable[index], repository.as_ref());
        let mut repairs = stream::iter(0..repairable.len()).map(repair).buffered(FETCHES_AT_ONCE);
        let (mut queued, mut failures, mut first_failure) = (0, 0, None);
        for (suspect, _) in repairable {
            let outcome = match repairs.next().await {
                Some(Ok(outcome)) => outcome,
                Some(Err(error)) => {
                    first_failure
                        .get_or_insert(format!("the repair of {} failed: {error}", quoted(&suspect.id)));
                    RepairOutcome::Failed
                }
                None => break,
            };
            queued += usize::from(outcome == RepairOutcome::Queued);
            failures = if outcome == RepairOutcome::Failed { failures + 1 } else { 0 };
            findings.details.entry(suspect.id.clone()).and_modify(|detail| detail.repair = Some(outcome));
            self.meter.done.add(1);
            if failures == MOST_FAILURES {
                findings.notes.push(format!("repairs were given up after {MOST_FAILURES} failures in a row"));
                break;
            }
        }
        findings.notes.extend(first_failure);
        findings.repaired = Some(queued);
    }

    pub(super) async fn repository(&self) -> Result<Option<Bytes>> {
        let job = &self.plan.job;
        let (Some(Shape::GitHub { repository, .. }), Some(listing)) = (&job.shape, job.theirs.listing())
        else {
            return Ok(None);
        };
        let reply =
            listing.client.send(Request::get(listing.client.url(repository))).await.map_err(Error::new)?;
        Ok(Some(reply.body))
    }

    async fn repair_one(
        &self,
        server: &Server,
        (suspect, past): &(Suspect, Option<Past>),
        repository: Option<&Bytes>,
    ) -> Result<RepairOutcome> {
        let job = &self.plan.job;
        let lookup = job.theirs.listing().and_then(|listing| Some((listing, listing.lookup.as_ref()?)));
        let Some(((listing, lookup), locator)) = lookup.zip(suspect.locator.as_ref()) else {
            return Ok(RepairOutcome::Changing);
        };
        let Some(fetched) = lookup.fetch(&listing.client, locator).await.map_err(Error::new)? else {
            return Ok(RepairOutcome::Changing);
        };
        let tenant = past.as_ref().and_then(|past| past.object.as_ref()).map(ObjectName::tenant);
        let test_mode = listing.client.has_test_key().await.map_err(Error::new)?;
        let around = Surroundings { tenant: tenant.as_deref(), test_mode, repository };
        let mut arrival = self.placed(&fetched, &around, past.as_ref())?;

        let newest = past.as_ref().and_then(|past| Some(&past.newest.as_ref()?.1));
        let is_generic = matches!(job.shape, Some(Shape::Generic { .. }));
        let Some(time) = repair_time(arrival.identity.time, &fetched, newest, is_generic) else {
            return Ok(RepairOutcome::Changing);
        };
        arrival.identity.time = Some(time);
        arrival.identity.origin = Origin::Repair;
        arrival.destinations.retain(|name| job.destination.as_ref().is_none_or(|only| only == name));
        Ok(match server.accept(arrival).await? {
            Accepted::Queued => RepairOutcome::Queued,
            Accepted::Stale | Accepted::Duplicate => RepairOutcome::Stale,
            Accepted::Filtered => RepairOutcome::Filtered,
        })
    }

    /// The repair's event, under the object and the account of that object's own events.
    fn placed(&self, fetched: &Fetched, around: &Surroundings<'_>, past: Option<&Past>) -> Result<Arrival> {
        let mut lacks_account = false;
        let arrival = self.arrival(fetched, around, |reading| lacks_account = reading.lacks_account);
        let arrival = arrival.filter(|arrival| arrival.object.has_object());
        let arrival =
            arrival.ok_or_else(|| Error::new("the source finds no object id in the repair's event"))?;
        if !lacks_account {
            return Ok(arrival);
        }
        // Under another tenant it would share neither lock nor order with the object's own events.
        let known = past.and_then(|past| past.only_namesake_of(&arrival.object)).ok_or_else(|| {
            Error::new("the source's `tenant` is not in the record, and no earlier event tells whose it is")
        })?;
        let routed = self.arrival(fetched, around, |reading| {
            reading.tenant = known.object.tenant().into_owned().into();
            reading.lacks_account = !known.has_account;
        });
        Ok(Arrival { object: known.object.clone(), ..routed.unwrap_or(arrival) })
    }

    fn arrival(
        &self,
        fetched: &Fetched,
        around: &Surroundings<'_>,
        correct: impl FnOnce(&mut Reading<'_>),
    ) -> Option<Arrival> {
        let job = &self.plan.job;
        let payload = job.shape.as_ref()?.payload(fetched, around);
        Some(route::identify_with(self.config, job.source.as_ref()?, payload, correct))
    }

    /// The record's object, if the source's rules file it under something other than its own kind and id.
    pub(super) fn templated_object(
        &self,
        fetched: &Fetched,
        repository: Option<&Bytes>,
    ) -> Option<ObjectName> {
        let job = &self.plan.job;
        let object =
            self.arrival(fetched, &Surroundings { repository, ..Surroundings::default() }, |_| {})?.object;
        let own_id = crate::api::text_at(&fetched.record, &job.object_id)?;
        let is_own =
            object.id() == own_id && job.shape.as_ref()?.kind().is_none_or(|kind| object.kind() == kind);
        (object.has_object() && !is_own).then_some(object)
    }
}

/// Where a repair stands among its object's events: after all that the record reflects, and before any
/// that it does not. `None` if the record changed so lately that the two cannot be told apart.
fn repair_time(
    read: Option<Timestamp>,
    fetched: &Fetched,
    newest: Option<&Event>,
    is_generic: bool,
) -> Option<Timestamp> {
    let stamp = stamp(fetched);
    let by_clock = |event: &Event| event.arrived.since(event.time) < CLOCK_LIKE;
    let own = match read.filter(|time| *time < stamp + CLOCK_TOLERANCE).unwrap_or(stamp) {
        // Were a generic sender's order a counter, a clock's time would make all its later events stale.
        time if time == stamp && is_generic && !newest.is_some_and(by_clock) => Timestamp::ZERO,
        time if time + SECOND > fetched.as_of => return None,
        time => time,
    };
    Some(newest.map(|event| event.time).filter(|time| *time <= stamp).map_or(own, |time| time.max(own)))
}
