//! The promises, as pure functions.
