//! Integration tests. They are one binary, so that the crate is linked once.

mod command_line;
mod support;
