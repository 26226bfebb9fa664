//! Reading one side's rows.

use std::time::Duration;

use super::progress::Counter;
use crate::api::{Listing, Window};
use crate::config::Side;
use crate::reconcile::error::{Error, Result};
use crate::reconcile::read::{self, Hint};
use crate::reconcile::table::{Repeats, Table};
use crate::secrets::Private;

/// What reading a side needs to know.
pub(super) struct Reading<'a> {
    pub(super) columns: &'a [String],
    pub(super) window: Option<Window>,
    /// For a query or a command.
    pub(super) timeout: Duration,
    pub(super) private: &'a Private,
    pub(super) counter: &'a Counter,
}

impl Side {
    /// All of the side's rows, or an error. Never some of them.
    pub(super) async fn read(&self, reading: &Reading<'_>) -> Result<Table> {
        let (columns, timeout) = (reading.columns.to_vec(), reading.timeout);
        let table = match self {
            Self::List { listing, may_shift } => list(listing, *may_shift, reading).await,
            Self::File(path) => {
                let path = path.clone();
                off_thread(move || read::file(&path, &columns)).await
            }
            Self::Command(program) => {
                let read =
                    move |output: &mut dyn std::io::Read| read::stream(output, Hint::MayBeEmpty, &columns);
                program.output(Some(reading.private), timeout, read).await.map_err(Error::new)?
            }
            Self::Sqlite { path, query } => super::sqlite::read(path, query, columns, timeout).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(postgres) => super::postgres::read(postgres, reading).await,
            #[cfg(not(feature = "postgres"))]
            Self::Postgres(_) => Err(Error::new("this build lacks the `postgres` feature")),
        }?;
        reading.counter.set(table.len());
        Ok(table)
    }
}

async fn list(listing: &Listing, may_shift: bool, reading: &Reading<'_>) -> Result<Table> {
    let mut table = Table::new(reading.columns);
    let mut pages = listing.pages(reading.window);
    let mut number = 0;
    while let Some(page) = pages.next().await.map_err(Error::new)? {
        number += 1;
        table = off_thread(move || read::append(&mut &page[..], Hint::Page, &mut table).map(|()| table))
            .await
            .map_err(|error| error.within(format_args!("page {number}")))?;
        reading.counter.set(table.pushed());
    }
    off_thread(move || table.finish(if may_shift { Repeats::KeepLast } else { Repeats::Refuse })).await
}

/// Keeps long work off the threads that answer webhooks.
pub(super) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::caused)?
}
