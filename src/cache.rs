//! Caches that are bounded in bytes.

use quick_cache::{Options, OptionsBuilder};

/// What we cache is wanted again within a window and then never, so most of the room goes to what is
/// recent rather than to what was popular.
pub(crate) fn favouring_recent(bytes: u64, typical_item: u64) -> Options {
    OptionsBuilder::new()
        .weight_capacity(bytes)
        .estimated_items_capacity((bytes / typical_item) as usize)
        .shards(1)
        .hot_allocation(0.5)
        .ghost_allocation(0.0)
        .build()
        .expect("constant, valid options")
}
