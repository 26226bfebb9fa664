//! Figures about this process that are not in the store.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::event::Text;
use crate::sync::lock;

#[derive(Debug, Default)]
pub(crate) struct Stats {
    rejected: Mutex<BTreeMap<(Text, &'static str), u64>>,
}

impl Stats {
    /// Counts a refused request. `source` must be a configured one, or empty, so that labels stay bounded.
    pub(crate) fn reject(&self, source: &str, reason: &'static str) {
        *lock(&self.rejected).entry((source.into(), reason)).or_default() += 1;
    }

    /// Refused requests since the start, by source and reason.
    pub(crate) fn rejected(&self) -> BTreeMap<(Text, &'static str), u64> {
        lock(&self.rejected).clone()
    }
}
