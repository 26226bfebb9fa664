//! Integration tests. They are one binary, so that the crate is linked once.

mod batches;
mod bursts;
mod command_destination;
mod command_line;
mod dashboard;
mod demo;
mod deployment;
mod dispatch;
mod edited_bodies;
mod faults;
mod first_steps;
mod identity;
mod intake;
mod library;
mod limits;
mod operator;
mod ordering;
mod recipes;
mod reconcile;
mod retries;
mod serve;
mod stored_formats;
mod support;
mod tune;
mod url_destination;
