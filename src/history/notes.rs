//! The notes of a block: one [`ObjectNotes`] after another, in postcard's encoding.

use serde::{Deserialize, Serialize};

use super::writer::{damaged, unpack};
use crate::debounce::Note;
use crate::event::{ObjectName, stable_hash};
use crate::store::{BlockId, Result};

/// What one commit did to one object. The block's id gives the time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ObjectNotes {
    pub(crate) object: ObjectName,
    /// The block with the object's notes before these, which may have been trimmed.
    pub(crate) previous: BlockId,
    pub(crate) notes: Vec<Note>,
}

/// What a store looks an event id up by.
pub(crate) fn id_hash(event_id: &str) -> u32 {
    stable_hash(event_id.as_bytes()) as u32
}

pub(super) fn append(object: &ObjectNotes, raw: &mut Vec<u8>) {
    postcard::serialize_with_flavor(object, raw).expect("plain data always fits in a growing buffer");
}

/// Reads the notes part of a block.
pub(crate) fn decode_notes(packed: &[u8]) -> Result<Vec<ObjectNotes>> {
    let raw = unpack(packed)?;
    let (mut rest, mut objects) = (&raw[..], Vec::new());
    while !rest.is_empty() {
        let (object, after) = postcard::take_from_bytes(rest).map_err(damaged)?;
        objects.push(object);
        rest = after;
    }
    Ok(objects)
}
