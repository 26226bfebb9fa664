//! The promises, as pure functions: a record, an input and the time go in; a record and effects come out.
//!
//! Each object has one [`Record`], and in it one [`Lane`] for each destination. A [`Change`] applies
//! inputs to a record. There is no I/O here: what a record keeps outside itself is asked of a
//! [`Lookup`], and a change that is [`Blocked`] is thrown away and made again once that is at hand.

mod arrive;
mod body;
mod chain;
mod change;
mod claim;
mod entry;
mod finish;
mod lane;
mod note;
mod operate;
mod order;
mod paged;
mod record;
mod seen;
mod step;
#[cfg(test)]
pub(crate) mod tests;
mod tie;

pub(crate) use self::arrive::Accepted;
pub(crate) use self::body::{Base, BodyRef, Place};
pub(crate) use self::change::{Change, Effects};
pub(crate) use self::claim::{Claim, Lease};
pub(crate) use self::entry::{Entry, Failure};
pub(crate) use self::finish::{Ending, Finished, Report};
pub(crate) use self::lane::{Lane, Run};
pub(crate) use self::note::{AttemptNote, Note, Outcome, Reason};
pub(crate) use self::operate::Replayed;
pub(crate) use self::order::{CLOCK_TOLERANCE, Event, Position};
pub(crate) use self::paged::Page;
pub(crate) use self::record::Record;
pub(crate) use self::step::{Blocked, Lookup};
