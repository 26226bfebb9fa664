//! Senders' conventions: signatures, ids, order, and which events are snapshots. A sender is an entry
//! in [`presets`], never a code path.

mod handshake;
mod key;
mod preset;
mod presets;
mod reader;
mod scheme;
mod sender_time;
mod verifier;

pub(crate) use self::handshake::{Handshake, Reply};
pub(crate) use self::key::{Algorithm, KeyForm};
pub(crate) use self::preset::Preset;
pub(crate) use self::presets::{GENERIC, PRESETS};
pub(crate) use self::reader::{Overrides, Reader, Reading};
pub(crate) use self::scheme::{Clock, Encoding, Message, Scheme, Signature, SignatureSpec, Stamp};
pub(crate) use self::verifier::{Rejection, Verifier};
