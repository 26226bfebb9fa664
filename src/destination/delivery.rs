//! One sync, as a destination sees it.

use crate::event::{ObjectName, Origin, Payload, Text};

/// One sync of one key to one destination.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub(crate) id: Text,
    pub(crate) object: ObjectName,
    pub(crate) destination: Text,
    pub(crate) event_type: Text,
    pub(crate) event_id: Option<Text>,
    /// With `collapse = "object"` or `"batch"`, the types seen in the burst. Otherwise empty.
    pub(crate) event_types: Vec<Text>,
    pub(crate) sequence: u64,
    pub(crate) attempt: u32,
    pub(crate) collapsed: u32,
    pub(crate) late: bool,
    pub(crate) origin: Origin,
    /// Ready to send: old values merged, batched and transformed.
    pub(crate) payload: Payload,
}
