//! Rows from a query in a read-only Postgres transaction.
//!
//! The server writes each wanted column as JSON, so every type arrives exactly, and nothing else is sent.

use std::pin::pin;

use futures_util::TryStreamExt;
use secrecy::ExposeSecret;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::side::{Reading, off_thread};
use crate::config::Postgres;
use crate::destination::url::Trust;
use crate::reconcile::error::{Error, Result};
use crate::reconcile::read::column_in;
use crate::reconcile::table::{Repeats, Table};
use crate::reconcile::value::Value;

type Connection = AbortOnDropHandle<std::result::Result<(), tokio_postgres::Error>>;

pub(super) async fn read(postgres: &Postgres, reading: &Reading<'_>) -> Result<Table> {
    let read = async {
        let (mut client, _connection) = connect(postgres).await?;
        select(&mut client, &postgres.query, reading).await
    };
    let table = tokio::time::timeout(reading.timeout, read)
        .await
        .unwrap_or_else(|_| Err(super::too_slow(reading.timeout)));
    let table = table.map_err(|error| error.within("Postgres"))?;
    off_thread(move || table.finish(Repeats::Refuse)).await
}

async fn connect(postgres: &Postgres) -> Result<(Client, Connection)> {
    // TLS is always verified here, and the driver knows that only as `require`.
    let url =
        ["verify-full", "verify-ca"].iter().fold(postgres.url.expose_secret().to_owned(), |url, mode| {
            url.replace(&format!("sslmode={mode}"), "sslmode=require")
        });
    // The driver's own message may quote part of a password.
    let mut config: Config = url
        .parse()
        .map_err(|_| Error::new("the address is not of the form postgres://user:password@host/database"))?;
    config.application_name("trailhook reconcile").connect_timeout(std::time::Duration::from_secs(30));
    if config.get_ssl_mode() == SslMode::Disable {
        let (client, connection) = config.connect(NoTls).await.map_err(Error::caused)?;
        return Ok((client, AbortOnDropHandle::new(tokio::spawn(connection))));
    }
    let tls = Trust::new(postgres.ca_file.as_deref())
        .map_err(Error::new)?
        .client_config()
        .await
        .map_err(Error::caused)?;
    let (client, connection) =
        config.connect(MakeRustlsConnect::new((*tls).clone())).await.map_err(|error| {
            let cause = crate::cause::chain(&error);
            let fix = if cause.contains("certificate") {
                "; set `ca_file`, or add sslmode=disable to the address"
            } else {
                ""
            };
            Error::new(format!("{cause}{fix}"))
        })?;
    Ok((client, AbortOnDropHandle::new(tokio::spawn(connection))))
}

async fn select(client: &mut Client, query: &str, reading: &Reading<'_>) -> Result<Table> {
    let transaction = client.build_transaction().read_only(true).start().await.map_err(Error::caused)?;
    let timeout_ms = reading.timeout.as_millis().min(i32::MAX as u128);
    let settings = format!("SET LOCAL statement_timeout = {timeout_ms}; SET LOCAL extra_float_digits = 1");
    transaction.batch_execute(&settings).await.map_err(Error::caused)?;

    let query = query.trim_end().trim_end_matches(';');
    let described = transaction.prepare(query).await.map_err(Error::caused)?;
    let names: Vec<String> = described.columns().iter().map(|column| column.name().to_owned()).collect();
    if names.is_empty() {
        return Err(Error::new("the query must only read, and give columns"));
    }
    let as_json = |column: &String| {
        Ok(format!("to_json(q.\"{}\")::text", names[column_in(&names, column)?].replace('"', "\"\"")))
    };
    let wanted = reading.columns.iter().map(as_json).collect::<Result<Vec<_>>>()?.join(", ");
    let wrapped = format!("SELECT {wanted} FROM ({query}\n) AS q");

    let mut table = Table::new(reading.columns);
    let mut rows = pin!(
        transaction.query_typed_raw(&wrapped, std::iter::empty::<(i32, _)>()).await.map_err(Error::caused)?
    );
    while let Some(row) = rows.try_next().await.map_err(Error::caused)? {
        let values = (0..row.len()).map(|place| row.try_get::<_, Option<&str>>(place).map_err(Error::caused));
        let values = values.collect::<Result<Vec<_>>>()?;
        table.push(values.into_iter().map(|json| json.map_or(Value::NULL, Value::from_json)))?;
        reading.counter.set(table.pushed());
        tokio::task::coop::consume_budget().await;
    }
    Ok(table)
}
