//! Reading and editing JSON bodies without building a tree. Values stay the text that the sender
//! wrote, so a long id never passes through a float.

mod body;
mod changes;
mod fields;
mod filter;
#[cfg(test)]
mod fuzz;
mod path;
mod picker;
mod raw;
mod template;

pub(crate) use self::body::{join_batch, json_of, split_array, with_member};
pub(crate) use self::changes::{changed_leaves, links, merge_old_values};
pub(crate) use self::fields::{Field, Fields};
pub(crate) use self::filter::{Condition, Filter, Globs};
pub(crate) use self::path::Path;
pub(crate) use self::picker::Picker;
pub(crate) use self::template::{Piece, Template};
