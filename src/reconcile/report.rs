//! What a comparison found.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::job::Findings;

/// The differences between the sender's records (theirs) and the user's rows (ours). Ids are exact text,
/// and each list is in byte order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema), schema(as = ReconcileReport))]
#[non_exhaustive]
pub struct Report {
    /// Ids that only theirs has.
    pub missing: Vec<String>,
    /// Ids that only ours has.
    pub extra: Vec<String>,
    /// Ids that both have, with values that differ.
    pub mismatched: Vec<Mismatch>,
    /// Whether there is no difference of any kind.
    pub correct: bool,
    /// The fields that were compared, by our names.
    pub compared: Vec<String>,
    /// How many rows there were of each kind.
    pub counts: Counts,
    /// What a configured job adds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<Findings>,
}

/// A row whose values differ from the sender's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Mismatch {
    /// The row's id.
    pub id: String,
    /// The fields that differ, by our names.
    #[cfg_attr(feature = "admin", schema(value_type = Vec<String>))]
    pub fields: Vec<Arc<str>>,
    /// A JSON object with their value for each of `fields`. Numbers keep every digit.
    #[cfg_attr(feature = "admin", schema(value_type = Object))]
    pub theirs: Box<RawValue>,
    /// The same for our values.
    #[cfg_attr(feature = "admin", schema(value_type = Object))]
    pub ours: Box<RawValue>,
}

/// The sizes of a comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema), schema(as = ReconcileCounts))]
#[non_exhaustive]
pub struct Counts {
    /// Records read from theirs.
    pub theirs: usize,
    /// Rows read from ours.
    pub ours: usize,
    /// Ids that only theirs has.
    pub missing: usize,
    /// Ids that only ours has.
    pub extra: usize,
    /// Ids whose values differ.
    pub mismatched: usize,
}

impl Report {
    /// Sorts the lists, and sets what follows from them.
    pub(super) fn conclude(&mut self) {
        self.missing.sort_unstable();
        self.extra.sort_unstable();
        self.mismatched.sort_unstable_by(|first, second| first.id.cmp(&second.id));
        self.counts.missing = self.missing.len();
        self.counts.extra = self.extra.len();
        self.counts.mismatched = self.mismatched.len();
        self.correct = self.counts.differences() == 0;
    }

    /// The id of every difference.
    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        let mismatched = self.mismatched.iter().map(|mismatch| &mismatch.id);
        self.missing.iter().chain(&self.extra).chain(mismatched).map(String::as_str)
    }

    /// Keeps the differences whose id passes. The counts stay as they were.
    pub(super) fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.missing.retain(|id| keep(id));
        self.extra.retain(|id| keep(id));
        self.mismatched.retain(|mismatch| keep(&mismatch.id));
    }
}

impl Counts {
    /// The three kinds of difference together.
    pub fn differences(&self) -> usize {
        self.missing + self.extra + self.mismatched
    }
}
