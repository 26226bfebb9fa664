//! Rows from a query on a SQLite file that is opened read-only.

use std::mem::DropGuard;
use std::path::Path;
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use super::side::off_thread;
use crate::reconcile::error::{Error, Result};
use crate::reconcile::read::column_in;
use crate::reconcile::table::{Repeats, Table};
use crate::reconcile::value::{Kind, Value};

pub(super) async fn read(path: &Path, query: &str, columns: Vec<String>, timeout: Duration) -> Result<Table> {
    let read = async {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags).map_err(Error::new)?;
        // Stops the query when its run is given up.
        let _interrupt = DropGuard::new(connection.get_interrupt_handle(), |query| query.interrupt());
        let query = query.to_owned();
        let reading = off_thread(move || select(&connection, &query, &columns));
        tokio::time::timeout(timeout, reading).await.map_err(|_| super::too_slow(timeout))?
    };
    read.await.map_err(|error| error.within(path.display()))
}

fn select(connection: &Connection, query: &str, columns: &[String]) -> Result<Table> {
    let mut statement = connection.prepare(query).map_err(Error::new)?;
    if !statement.readonly() {
        return Err(Error::new("the query must only read"));
    }
    let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
    let places = columns.iter().map(|column| column_in(&names, column)).collect::<Result<Vec<_>>>()?;
    let mut table = Table::new(columns);
    let mut rows = statement.query([]).map_err(Error::new)?;
    while let Some(row) = rows.next().map_err(Error::new)? {
        table.push(places.iter().map(|place| row.get_ref(*place).map_or(Value::NULL, value_of)))?;
    }
    table.finish(Repeats::Refuse)
}

fn value_of(value: ValueRef<'_>) -> Value<'_> {
    match value {
        ValueRef::Null => Value::NULL,
        ValueRef::Integer(number) => Value::new(Kind::Number, number.to_string()),
        ValueRef::Real(number) => {
            Value::new(if number.is_finite() { Kind::Number } else { Kind::Text }, number.to_string())
        }
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => match str::from_utf8(bytes) {
            Ok(text) => Value::new(Kind::Text, text),
            Err(_) => Value::new(Kind::Text, const_hex::encode(bytes)),
        },
    }
}
