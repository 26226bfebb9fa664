//! Reading the long lists that overflow a record, one page at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Result;
use crate::debounce::{Page, Position};
use crate::event::ObjectName;
use crate::store::{PageId, Partition, StoreError};

/// The pages below a list, by their oldest entry. Pages may overlap.
pub(super) struct Pages<'a> {
    partition: &'a dyn Partition,
    object: &'a ObjectName,
    unread: BinaryHeap<Reverse<(Position, Position, PageId)>>,
    /// A page was gone, since the record has changed.
    pub(super) outdated: bool,
}

impl<'a> Pages<'a> {
    pub(super) fn below(list: &Page, partition: &'a dyn Partition, object: &'a ObjectName) -> Self {
        Self { partition, object, unread: list.child_spans().map(Reverse).collect(), outdated: false }
    }

    /// The next page whose first and last positions are `wanted`.
    pub(super) async fn next(&mut self, wanted: impl Fn(Position, Position) -> bool) -> Result<Option<Page>> {
        while let Some(Reverse((first, last, id))) = self.unread.pop() {
            if !wanted(first, last) {
                continue;
            }
            let Some(bytes) = self.partition.pages(&[(self.object.clone(), id)]).await?.pop().flatten()
            else {
                self.outdated = true;
                continue;
            };
            let page = Page::decode(&bytes)
                .map_err(|_| StoreError::Damaged(format!("a page of {}", self.object)))?;
            self.unread.extend(page.child_spans().map(Reverse));
            return Ok(Some(page));
        }
        Ok(None)
    }
}
