//! Every raw payload, outcome and attempt.
//!
//! Each commit writes one block, in two parts that are compressed apart: the notes, which traces and
//! tuning read, and the bodies, which deliveries read. Pending and dead events pin their block, and the
//! one with the earlier body that theirs is stored as edits to.

mod bodies;
mod edits;
#[cfg(test)]
mod fuzz;
mod notes;
mod reader;
mod rewrite;
mod trim;
mod writer;

pub(crate) use self::bodies::{Bodies, BodyWriter};
pub(crate) use self::notes::{ObjectNotes, decode_notes, id_hash};
pub(crate) use self::reader::BodyReader;
pub(crate) use self::rewrite::{Keep, rewrite};
pub(crate) use self::trim::{Allowance, base_reach, shrink_kept, trim};
pub(crate) use self::writer::BlockWriter;
