//! What the store keeps about each job: one document that is its lock, its schedule and its list of
//! runs, and one for each kept report. Every change is a version-checked write.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::reconcile::error::{Error, Result};
use crate::reconcile::job::Progress;
use crate::reconcile::{Counts, Report};
use crate::store::{Document, Store};
use crate::time::Timestamp;

const JOBS: &str = "reconcile";
const REPORTS: &str = "reconcile-reports";
const RUNS_KEPT: usize = 20;
const IDS_KEPT: usize = 1_000;
const LARGEST_REPORT: usize = 1 << 20;
/// A scheduled run that fails is tried again after this long at most.
const RETRY: Duration = Duration::from_secs(3_600);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) lock: Option<Lock>,
    /// The start of the last scheduled run, and whether it has ended in a report.
    pub(super) scheduled: Option<(Timestamp, bool)>,
    /// Newest first.
    pub(crate) runs: Vec<Summary>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lock {
    pub(super) node: u64,
    pub(super) until: Timestamp,
    pub(crate) run: Summary,
    pub(crate) progress: Progress,
}

/// One run of a job. Times are RFC 3339.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema), schema(as = ReconcileRun))]
pub(crate) struct Summary {
    /// Names its report.
    pub(crate) id: String,
    pub(crate) started: String,
    /// Absent while it runs.
    pub(crate) finished: Option<String>,
    /// Whether `every` started it, and not an operator.
    pub(crate) scheduled: bool,
    /// Absent unless it ended in a report.
    pub(crate) correct: Option<bool>,
    pub(crate) counts: Option<Counts>,
    pub(crate) set_aside: usize,
    pub(crate) repaired: Option<usize>,
    /// Why it could not run. It then has no report.
    pub(crate) error: Option<String>,
}

impl State {
    /// When `every` next runs the job. However many turns were missed, one run makes up for them.
    pub(crate) fn due(&self, every: Duration) -> Timestamp {
        self.scheduled.map_or(Timestamp::ZERO, |(started, reported)| {
            started + if reported { every } else { every.min(RETRY) }
        })
    }

    pub(super) fn holds(&self, run: &str) -> bool {
        self.lock.as_ref().is_some_and(|lock| lock.run.id == run)
    }

    pub(super) fn record(&mut self, run: Summary) {
        self.runs.insert(0, run);
        self.runs.truncate(RUNS_KEPT);
    }
}

pub(super) struct Ledger<'a>(pub(super) &'a dyn Store);

impl Ledger<'_> {
    async fn document(&self, collection: &str, name: &str) -> Result<Option<Document>> {
        let documents = self.0.documents(collection, name).await.map_err(Error::caused)?;
        Ok(documents.into_iter().find(|document| document.name == name))
    }

    /// A job's state and its version.
    pub(super) async fn state(&self, job: &str) -> Result<(State, u64)> {
        let Some(document) = self.document(JOBS, job).await? else { return Ok(Default::default()) };
        Ok((serde_json::from_slice(&document.value).map_err(Error::caused)?, document.version))
    }

    /// Changes a job's state, unless `change` gives `None`. It may be called more than once.
    pub(super) async fn update<T>(
        &self,
        job: &str,
        mut change: impl FnMut(&mut State) -> Option<T>,
    ) -> Result<Option<T>> {
        loop {
            let (mut state, version) = self.state(job).await?;
            let Some(outcome) = change(&mut state) else { return Ok(None) };
            let value = serde_json::to_vec(&state).map_err(Error::caused)?;
            if self.0.write_document(JOBS, job, version, Some(&value)).await.map_err(Error::caused)?.is_some()
            {
                return Ok(Some(outcome));
            }
        }
    }

    /// A kept report's JSON.
    pub(super) async fn report(&self, job: &str, run: &str) -> Result<Option<bytes::Bytes>> {
        Ok(self.document(REPORTS, &format!("{job}/{run}")).await?.map(|document| document.value))
    }

    pub(super) async fn keep_report(&self, job: &str, run: &str, report: &Report) -> Result<()> {
        let value = bounded(report).map_err(Error::caused)?;
        self.0
            .write_document(REPORTS, &format!("{job}/{run}"), 0, Some(&value))
            .await
            .map_err(Error::caused)?;
        Ok(())
    }

    /// Deletes the reports whose names start with `prefix` and that `is_unwanted` picks.
    pub(super) async fn delete_reports(
        &self,
        prefix: &str,
        is_unwanted: impl Fn(&Document) -> bool,
    ) -> Result<()> {
        for document in self.0.documents(REPORTS, prefix).await.map_err(Error::caused)? {
            if is_unwanted(&document) {
                self.0
                    .write_document(REPORTS, &document.name, document.version, None)
                    .await
                    .map_err(Error::caused)?;
            }
        }
        Ok(())
    }
}

/// Erases what runs have kept about the object with this id. Reports do not know tenants, so with `None`
/// that is every report that names any row.
pub(crate) async fn forget(store: &dyn Store, id: Option<&str>) -> Result<()> {
    let holds = |bytes: &[u8], text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    let quoted = id.map(|id| serde_json::Value::from(id).to_string());
    // Without its opening quote, it also ends a GraphQL id.
    let is_named = |report: &Document| match &quoted {
        Some(quoted) => holds(&report.value, &quoted[1..]),
        None => !holds(&report.value, r#""details":{},"#),
    };
    let ledger = Ledger(store);
    ledger.delete_reports("", is_named).await?;
    for job in store.documents(JOBS, "").await.map_err(Error::caused)? {
        let erase_errors = |state: &mut State| {
            let errors = state.runs.iter_mut().filter_map(|run| run.error.as_mut());
            let named = errors.filter(|error| error.contains(id.unwrap_or("\"")));
            named.map(|error| "its cause was erased by a purge".clone_into(error)).reduce(|(), ()| ())
        };
        ledger.update(&job.name, erase_errors).await?;
    }
    Ok(())
}

/// The report's JSON, with its lists cut short if they are long. Its counts stay whole.
fn bounded(report: &Report) -> serde_json::Result<Vec<u8>> {
    let mut most = IDS_KEPT;
    loop {
        let json = serde_json::to_vec(&first_of(report, most))?;
        if json.len() <= LARGEST_REPORT || most == 0 {
            return Ok(json);
        }
        most /= 2;
    }
}

fn first_of(report: &Report, most: usize) -> Report {
    fn first<T: Clone>(list: &[T], most: usize) -> Vec<T> {
        list[..list.len().min(most)].to_vec()
    }
    let mut short = Report {
        missing: first(&report.missing, most),
        extra: first(&report.extra, most),
        mismatched: first(&report.mismatched, most),
        compared: report.compared.clone(),
        run: None,
        ..*report
    };
    short.run = report.run.clone().map(|mut findings| {
        findings.set_aside.truncate(most);
        let ids: HashSet<&str> = short.ids().chain(findings.set_aside.iter().map(String::as_str)).collect();
        findings.details.retain(|id, _| ids.contains(id.as_str()));
        if ids.len() < report.counts.differences() + findings.set_aside_count {
            findings.notes.push(format!(
                "only the first {most} of each list were kept: `trailhook reconcile --json` gives all"
            ));
        }
        findings
    });
    short
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reconcile::job::Findings;

    #[test]
    fn a_kept_report_is_bounded_and_keeps_its_counts() {
        let missing = (0..5_000).map(|number| format!("{number:04000}")).collect();
        let mut report = Report { missing, run: Some(Findings::default()), ..Report::default() };
        report.conclude();
        let json = bounded(&report).unwrap();
        let kept: Report = serde_json::from_slice(&json).unwrap();
        assert!(json.len() <= LARGEST_REPORT);
        assert_eq!((kept.missing.len(), kept.counts.missing, kept.correct), (250, 5_000, false));
        assert!(kept.run.unwrap().notes[0].contains("first 250"));
    }

    #[test]
    fn a_failed_run_is_tried_again_sooner_than_a_day() {
        let (day, started) = (Duration::from_secs(86_400), Timestamp::from_seconds(1_000));
        let due = |scheduled| State { scheduled, ..State::default() }.due(day);
        assert_eq!(
            [due(None), due(Some((started, false))), due(Some((started, true)))],
            [Timestamp::ZERO, started + RETRY, started + day]
        );
    }
}
