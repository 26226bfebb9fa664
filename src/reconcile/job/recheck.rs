//! The second look that every difference gets before it is reported.
//!
//! The order matters. Their record is fetched; events for what it shows get `settle` to arrive; our row
//! is read; and only then are the object's deliveries looked at. An object that has been quiet since
//! before the fetch, with nothing pending, has no excuse for differing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::findings::{Detail, Findings};
use super::progress::Stage;
use super::run::{Plan, Run};
use super::server::Past;
use super::side::off_thread;
use crate::api::{Listing, Lookup, Window, shopify};
use crate::event::ObjectName;
use crate::reconcile::diff::values_of;
use crate::reconcile::error::{Error, Result};
use crate::reconcile::read::Records;
use crate::reconcile::report::Report;
use crate::reconcile::table::{Repeats, Row, Table};

/// Well within every sender's rate limit, which the user's own code shares.
pub(super) const FETCHES_AT_ONCE: usize = 4;
const LOOKUPS_AT_ONCE: usize = 32;
/// With more differences than this, and than the list has pages, listing again is the cheaper way.
const MOST_FETCHED_SINGLY: usize = 200;
const MOST_DETAILS: usize = 10_000;

/// A difference that is yet to be confirmed.
pub(super) struct Suspect {
    pub(super) id: String,
    /// What the sender's API knows it by.
    pub(super) locator: Option<String>,
    /// What its events know it by.
    pub(super) object_id: Option<String>,
    /// Set if the source names objects by a template of its own.
    object: Option<ObjectName>,
    /// Whether their list had it.
    listed: bool,
}

pub(super) struct Suspects {
    all: Vec<Suspect>,
    /// The lowest id that was listed, if ids are numbers.
    lowest_listed: Option<u64>,
}

/// The differences that a repair could mend.
pub(super) struct Rechecked {
    pub(super) began: Instant,
    pub(super) repairable: Vec<(Suspect, Option<Past>)>,
}

impl Plan {
    pub(super) fn suspects(&self, report: &Report, theirs: &Table) -> Suspects {
        let by = self.job.theirs.listing().and_then(|listing| Some(listing.lookup.as_ref()?.by.as_str()));
        let suspect = |id: &str| {
            let field = |path: &str| match theirs.get(id) {
                Some(record) => self.field(record, path),
                None => (path == self.their_columns[0]).then(|| id.to_owned()),
            };
            Suspect {
                id: id.to_owned(),
                locator: by.and_then(field),
                object_id: field(&self.job.object_id),
                object: None,
                listed: theirs.get(id).is_some(),
            }
        };
        Suspects { all: report.ids().map(suspect).collect(), lowest_listed: lowest_id(theirs) }
    }
}

/// A numeric id, alone or at the end of a GraphQL id.
fn serial_number(id: &str) -> Option<u64> {
    id.rsplit('/').next()?.parse().ok()
}

fn lowest_id(table: &Table) -> Option<u64> {
    table.rows().filter_map(|record| serial_number(record.id())).min()
}

impl Run<'_> {
    /// Replaces the report's differences with those that are confirmed.
    pub(super) async fn recheck(
        &self,
        suspects: Suspects,
        report: &mut Report,
        findings: &mut Findings,
    ) -> Result<Rechecked> {
        let Suspects { all: mut suspects, lowest_listed } = suspects;
        let (began, quiet_from) = (Instant::now(), self.server.map(|server| server.now()));
        self.meter.begin(Stage::Rechecking, suspects.len());
        let theirs = self.fetch_again(&mut suspects, report.counts.theirs, findings).await?;
        tokio::time::sleep(self.plan.job.settle).await;
        let ours = self.read_ours().await?;

        let (plan, counts) = (Arc::clone(&self.plan), report.counts);
        let (mut confirmed, suspects, theirs, ours) = off_thread(move || {
            let asked: HashSet<&str> = suspects.iter().map(|suspect| suspect.id.as_str()).collect();
            let is_suspect = |row: Row<'_>| asked.contains(row.id());
            let confirmed =
                plan.diff(&theirs, &ours).report(is_suspect, |record| !plan.excludes(record), is_suspect)?;
            let ids: HashSet<&str> = confirmed.ids().collect();
            suspects.retain(|suspect| ids.contains(suspect.id.as_str()));
            Ok((Report { counts, ..confirmed }, suspects, theirs, ours))
        })
        .await?;
        findings.cleared = counts.differences() - suspects.len();

        let hidden_below = self.hidden_below(&confirmed, lowest_listed).await?;
        let mut repairable = Vec::new();
        let mut pasts =
            stream::iter(suspects).map(|suspect| self.with_past(suspect)).buffered(LOOKUPS_AT_ONCE);
        while let Some((suspect, past)) = pasts.try_next().await? {
            let (record, row) = (theirs.get(&suspect.id), ours.get(&suspect.id));
            let is_hidden =
                record.is_none() && serial_number(&suspect.id).is_some_and(|number| number < hidden_below);
            let excuse = past.as_ref().zip(quiet_from).and_then(|(past, quiet_from)| past.excuse(quiet_from));
            let excuse = excuse
                .or(is_hidden.then_some("it may be over 60 days old, and the token lacks read_all_orders"));
            if findings.details.len() < MOST_DETAILS {
                let mut detail =
                    past.as_ref().map_or_else(Detail::default, |past| past.detail(self.config.retention));
                detail.values = record.xor(row).map(|row| values_of(row, &confirmed.compared)).transpose()?;
                detail.story = excuse.map(str::to_owned).or(detail.story);
                findings.details.insert(suspect.id.clone(), detail);
            }
            match excuse {
                Some(_) => findings.set_aside.push(suspect.id),
                None if record.is_some() => repairable.push((suspect, past)),
                None => {}
            }
        }
        findings.set_aside.sort_unstable();
        findings.set_aside_count = findings.set_aside.len();
        confirmed.retain(|id| findings.set_aside.binary_search_by(|aside| aside.as_str().cmp(id)).is_err());
        confirmed.conclude();
        *report = confirmed;
        Ok(Rechecked { began, repairable })
    }

    /// Their current records for at least these ids, as far as they have any.
    async fn fetch_again(
        &self,
        suspects: &mut [Suspect],
        listed: usize,
        findings: &mut Findings,
    ) -> Result<Table> {
        let Some(listing @ Listing { lookup: Some(lookup), .. }) = self.plan.job.theirs.listing() else {
            return self.read_theirs(None).await;
        };
        let mut table = Table::new(&self.plan.their_columns);
        let all_located = suspects.iter().all(|suspect| suspect.locator.is_some());
        let few = suspects.len() <= MOST_FETCHED_SINGLY.max(listed / 100);
        let mut left: Vec<_> = suspects.iter_mut().collect();
        // Only a whole record shows which object a template files it under.
        if !(all_located && (few || self.has_object_template())) {
            // For an id that cannot be looked up, only the whole list shows that it is not there.
            self.list_again(self.plan.window.filter(|_| all_located), &mut left, &mut table).await?;
        }
        let lookup = lookup.expanded_like(listing);
        let fetched = self.fetch_each(listing, &lookup, left, &mut table).await;
        // A 404 may mean a wrong URL rather than a deletion, and must not clear a difference by itself.
        let mut vanished = fetched.map_err(|error| error.within("theirs"))?;
        vanished.retain(|suspect| suspect.listed);
        if !vanished.is_empty() && self.list_again(self.plan.window, &mut vanished, &mut table).await? > 0 {
            let note = "some records are listed but are not found by id, so they cannot be repaired: check `record_url` or `list`";
            findings.notes.push(note.to_owned());
        }
        table.finish(Repeats::KeepLast)
    }

    fn has_object_template(&self) -> bool {
        let mut rules =
            self.plan.job.source.iter().flat_map(|source| source.rules.iter().chain([&source.defaults]));
        rules.any(|rule| rule.object.is_some())
    }

    /// Moves the suspects that are listed now into `table`, and gives their number.
    async fn list_again(
        &self,
        window: Option<Window>,
        suspects: &mut Vec<&mut Suspect>,
        table: &mut Table,
    ) -> Result<usize> {
        let (relisted, before) = (self.read_theirs(window).await?, suspects.len());
        for suspect in std::mem::take(suspects) {
            match relisted.get(&suspect.id) {
                Some(record) => table.push(record.values()).map(|()| self.meter.done.add(1))?,
                None => {
                    suspect.listed = false;
                    suspects.push(suspect);
                }
            }
        }
        Ok(before - suspects.len())
    }

    /// Gives the suspects that were not found.
    async fn fetch_each<'s>(
        &self,
        listing: &Listing,
        lookup: &Lookup,
        suspects: Vec<&'s mut Suspect>,
        table: &mut Table,
    ) -> Result<Vec<&'s mut Suspect>> {
        let records = Records::new(table.columns())?;
        let repository = if self.has_object_template() { self.repository().await? } else { None };
        let locators: Vec<Option<String>> = suspects.iter().map(|suspect| suspect.locator.clone()).collect();
        let fetch = |locator: Option<String>| async move {
            match locator {
                Some(locator) => lookup.fetch(&listing.client, &locator).await.map_err(Error::new),
                None => Ok(None),
            }
        };
        let mut fetches = stream::iter(locators).map(fetch).buffered(FETCHES_AT_ONCE);
        let mut not_found = Vec::new();
        for suspect in suspects {
            match fetches.try_next().await?.flatten() {
                Some(fetched) => {
                    records.add(&fetched.record, table)?;
                    suspect.object = self.templated_object(&fetched, repository.as_ref());
                }
                None => not_found.push(suspect),
            }
            self.meter.done.add(1);
        }
        Ok(not_found)
    }

    async fn with_past(&self, suspect: Suspect) -> Result<(Suspect, Option<Past>)> {
        let past = match (self.server, &suspect.object_id) {
            (Some(server), Some(id)) => server.past(&self.plan.job, id, suspect.object.as_ref()).await?,
            _ => None,
        };
        Ok((suspect, past))
    }

    /// Shopify hides old orders from most tokens, and says of each that it does not exist.
    async fn hidden_below(&self, report: &Report, lowest_listed: Option<u64>) -> Result<u64> {
        let job = &self.plan.job;
        let Some(listing) =
            job.theirs.listing().filter(|listing| listing.hides_old && !report.extra.is_empty())
        else {
            return Ok(0);
        };
        if !shopify::sees_only_recent_orders(&listing.client).await.map_err(Error::new)? {
            return Ok(0);
        }
        // A window's oldest order says nothing of how far back the token sees.
        let lowest = if self.plan.window.is_some() {
            lowest_id(&self.read_theirs(None).await?)
        } else {
            lowest_listed
        };
        Ok(lowest.unwrap_or(u64::MAX))
    }
}
