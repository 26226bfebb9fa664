//! A webhook receiver with trailing-edge debounce.
#![allow(dead_code, unused_imports)]

#[cfg(feature = "admin")]
mod admin;
mod alerts;
#[cfg_attr(not(feature = "admin"), allow(dead_code, reason = "recovery is asked for through the admin API"))]
mod api;
mod app;
mod cache;
mod cause;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod config;
mod debounce;
mod destination;
mod endpoints;
mod engine;
mod event;
#[cfg(test)]
mod fuzz;
mod history;
mod ingest;
mod json;
#[cfg(feature = "nats")]
mod nats;
#[cfg(feature = "admin")]
mod operator;
mod provider;
pub mod reconcile;
mod route;
mod store;
mod sync;
mod time;
mod tls;
#[cfg(feature = "admin")]
mod tune;

pub use tokio_util::sync::CancellationToken;

pub use crate::app::{Builder, Error, Trailhook};
pub use crate::config::{Config, ConfigError};
pub use crate::destination::{Delivery, Handler, HandlerError};
pub use crate::event::{Headers, Origin};
pub use crate::store::{Durability, StoreError};
pub use crate::time::Timestamp;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryGuide;
