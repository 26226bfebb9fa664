//! A webhook receiver with trailing-edge debounce.
//!
//! It verifies events from Stripe, Shopify, GitHub and others, stores them durably, and calls your
//! handler once for each burst, with the newest state, never twice at once for an object. Start at
//! [`Trailhook`]. [`reconcile`] compares your rows with the sender's records.
#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "the operator's side is reached only through the binary")
)]

#[cfg(feature = "admin")]
mod admin;
mod alerts;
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
mod secrets;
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
pub use crate::store::StoreError;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryGuide;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
