//! Where a sync runs: a URL, a command or a Rust handler.

mod attempt;
mod delivery;

pub(crate) use self::attempt::{Attempt, Verdict};
pub use self::delivery::Delivery;
