//! Managed endpoints: URLs that accounts register at run time.
//!
//! Each is a lane named `@endpoints/<id>`. The [`Directory`] says at intake which lanes take an event,
//! and one outlet runs them all, so windows, order, retries and traces are those of any destination.

mod account;
mod directory;
mod dispatch;
mod freshness;
mod guard;
#[cfg(feature = "admin")]
pub(crate) mod manage;

#[cfg(feature = "admin")]
pub(crate) use self::account::Endpoint;
pub(crate) use self::directory::Directory;
pub(crate) use self::dispatch::outlet;
#[cfg(feature = "cli")]
pub(crate) use self::dispatch::poster;
