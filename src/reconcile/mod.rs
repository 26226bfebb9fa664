//! Proves that a copy of a sender's data is right, by comparing it with the sender's own records.
//!
//! ```
//! use trailhook::reconcile::Comparison;
//!
//! let theirs = r#"[{"id": "sub_1", "status": "canceled"}, {"id": "sub_2", "status": "active"}]"#;
//! let ours = "id,status\nsub_1,active\n";
//! let report = Comparison::by("id").field("status").readers(theirs.as_bytes(), ours.as_bytes())?;
//! assert_eq!(report.missing, ["sub_2"]);
//! assert_eq!(report.mismatched[0].id, "sub_1");
//! assert!(!report.correct);
//! # Ok::<(), trailhook::reconcile::Error>(())
//! ```

mod diff;
mod error;
pub(crate) mod job;
#[cfg(feature = "admin")]
mod moment;
mod read;
#[cfg(feature = "admin")]
pub(crate) mod recover;
mod report;
pub(crate) mod schedule;
mod table;
#[cfg(test)]
mod tests;
mod value;

use std::io::Read;
use std::path::Path;

use self::diff::Diff;
pub use self::error::Error;
#[cfg(feature = "cli")]
pub(crate) use self::moment::Moment;
#[cfg(feature = "admin")]
pub(crate) use self::moment::moment;
use self::read::Hint;
pub use self::report::{Counts, Mismatch, Report};
use self::table::Table;

/// Which fields of the sender's records (theirs) are compared with which of the user's rows (ours).
///
/// A name is a column of a CSV file, in any letter case, or a path into a JSON record, such as
/// `items.data.0.price.id`. Ids are exact text. Values compare by meaning: `5` and `5.0` are one number,
/// and epoch seconds and RFC 3339 one instant.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// Our name and theirs, for the key and then each field.
    names: Vec<(String, String)>,
}

impl Comparison {
    /// Pairs rows by a key that has one name on both sides.
    pub fn by(key: &str) -> Self {
        Self::by_mapped(key, key)
    }

    /// Pairs rows by our column `ours` and their field `theirs`.
    pub fn by_mapped(ours: &str, theirs: &str) -> Self {
        Self { names: Vec::new() }.mapped_field(ours, theirs)
    }

    /// Compares a field that has one name on both sides.
    #[must_use]
    pub fn field(self, name: &str) -> Self {
        self.mapped_field(name, name)
    }

    /// Compares our column `ours` with their field `theirs`.
    #[must_use]
    pub fn mapped_field(mut self, ours: &str, theirs: &str) -> Self {
        let pair = (ours.to_owned(), theirs.to_owned());
        if !self.names.contains(&pair) {
            self.names.push(pair);
        }
        self
    }

    /// Compares two files of JSON, JSON Lines or CSV. It blocks, and reads each on a thread of its own.
    ///
    /// # Errors
    ///
    /// If a file cannot be read to its end, an id is repeated or absent, no record has one of the fields,
    /// or the result would depend on a spreadsheet's locale.
    pub fn files(&self, theirs: impl AsRef<Path>, ours: impl AsRef<Path>) -> Result<Report, Error> {
        let (theirs, ours) = (theirs.as_ref(), ours.as_ref());
        self.compare(&mut |columns| read::file(theirs, columns), &mut |columns| read::file(ours, columns))
    }

    /// Compares two streams, as [`Self::files`] does files.
    ///
    /// # Errors
    ///
    /// As for [`Self::files`].
    pub fn readers(&self, mut theirs: impl Read + Send, mut ours: impl Read + Send) -> Result<Report, Error> {
        self.compare(&mut |columns| read::stream(&mut theirs, Hint::None, columns), &mut |columns| {
            read::stream(&mut ours, Hint::None, columns)
        })
    }

    fn compare(&self, read_theirs: &mut ReadSide<'_>, read_ours: &mut ReadSide<'_>) -> Result<Report, Error> {
        let (their_columns, our_columns) = self.columns();
        let (theirs, ours) = both(|| read_theirs(&their_columns), || read_ours(&our_columns));
        let (theirs, ours) =
            (theirs.map_err(|error| error.within("theirs"))?, ours.map_err(|error| error.within("ours"))?);
        let diff = Diff::new(&theirs, &ours, self.field_count());
        diff.check_columns()?;
        diff.report(|_| true, |_| true, |_| true)
    }

    /// Their names and ours, the key's first.
    fn columns(&self) -> (Vec<String>, Vec<String>) {
        self.names.iter().cloned().map(|(ours, theirs)| (theirs, ours)).unzip()
    }

    fn field_count(&self) -> usize {
        self.names.len() - 1
    }
}

/// Does two things at once.
fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

type ReadSide<'a> = dyn FnMut(&[String]) -> Result<Table, Error> + Send + 'a;
