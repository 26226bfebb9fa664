//! The count of request bytes in memory, from their arrival to their commit.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::sync::lock;

#[derive(Default)]
pub(super) struct Buffers {
    used: AtomicUsize,
    /// Bodies that are not yet verified. One that arrives whole never enters, and takes no lock.
    uploads: Mutex<Uploads>,
    next_id: AtomicU64,
}

type Uploads = BTreeMap<u64, Entry>;

struct Entry {
    bytes: usize,
    started: Instant,
    proven: bool,
    evicted: Arc<Notify>,
}

/// There is no room, and none could be made.
#[derive(Debug, PartialEq)]
pub(super) struct Full;

impl Buffers {
    /// Counts a verified request, at the expense of unverified ones if need be.
    pub(super) fn hold(&self, bytes: usize, limit: usize) -> Result<Held<'_>, Full> {
        let before = self.used.fetch_add(bytes, Relaxed);
        let held = Held { buffers: self, bytes };
        if before + bytes > limit {
            self.make_room(&mut self.uploads(), limit)?;
        }
        Ok(held)
    }

    /// Starts to count a body that is not yet verified. `proven` is its connection's record.
    pub(super) fn upload(&self, proven: bool, limit: usize) -> Upload<'_> {
        let (id, evicted) = (self.next_id.fetch_add(1, Relaxed), Arc::new(Notify::new()));
        let entry = Entry { bytes: 0, started: Instant::now(), proven, evicted: Arc::clone(&evicted) };
        self.uploads().insert(id, entry);
        Upload { buffers: self, id, limit, evicted }
    }

    /// Evicts those that have held the most for the longest, and on proven connections last.
    fn make_room(&self, uploads: &mut Uploads, limit: usize) -> Result<(), Full> {
        let now = Instant::now();
        while self.used.load(Relaxed) > limit {
            let cost = |entry: &Entry| entry.bytes as u128 * ((now - entry.started).as_micros() + 1);
            let holding = uploads.iter().filter(|(_, entry)| entry.bytes > 0);
            let (&id, entry) = holding.max_by_key(|(_, entry)| (!entry.proven, cost(entry))).ok_or(Full)?;
            entry.evicted.notify_one();
            self.forget(uploads, id);
        }
        Ok(())
    }

    fn forget(&self, uploads: &mut Uploads, id: u64) {
        self.used.fetch_sub(uploads.remove(&id).map_or(0, |entry| entry.bytes), Relaxed);
    }

    fn uploads(&self) -> MutexGuard<'_, Uploads> {
        lock(&self.uploads)
    }
}

/// A verified request's bytes, which nothing evicts.
pub(super) struct Held<'a> {
    buffers: &'a Buffers,
    bytes: usize,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.buffers.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// An unverified body's bytes.
pub(super) struct Upload<'a> {
    buffers: &'a Buffers,
    id: u64,
    limit: usize,
    evicted: Arc<Notify>,
}

impl Upload<'_> {
    pub(super) fn grow(&self, bytes: usize) -> Result<(), Full> {
        let mut uploads = self.buffers.uploads();
        uploads.get_mut(&self.id).ok_or(Full)?.bytes += bytes;
        if self.buffers.used.fetch_add(bytes, Relaxed) + bytes > self.limit {
            self.buffers.make_room(&mut uploads, self.limit)?;
        }
        if uploads.contains_key(&self.id) { Ok(()) } else { Err(Full) }
    }

    /// Its bytes have gone to another request, and must be dropped.
    pub(super) async fn evicted(&self) {
        self.evicted.notified().await;
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        self.buffers.forget(&mut self.buffers.uploads(), self.id);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;

    const LIMIT: usize = 100;

    fn upload(buffers: &Buffers, proven: bool, bytes: usize) -> Upload<'_> {
        let upload = buffers.upload(proven, LIMIT);
        upload.grow(bytes).unwrap();
        upload
    }

    fn is_evicted(upload: &Upload<'_>) -> bool {
        upload.evicted().now_or_never().is_some()
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_upload_gives_way_to_a_fresh_one() {
        let buffers = Buffers::default();
        let (proven, stalled) = (upload(&buffers, true, 30), upload(&buffers, false, 20));
        tokio::time::advance(Duration::from_secs(1)).await;
        let fresh = upload(&buffers, false, 70);
        assert_eq!([&proven, &stalled, &fresh].map(is_evicted), [false, true, false]);
        assert_eq!(stalled.grow(1), Err(Full));
        drop((proven, stalled, fresh));
        assert_eq!(buffers.used.load(Relaxed), 0);
    }

    #[test]
    fn only_verified_bytes_can_refuse_a_verified_request() {
        let buffers = Buffers::default();
        let unsigned = upload(&buffers, false, LIMIT);
        let signed = buffers.hold(60, LIMIT).unwrap();
        assert!(is_evicted(&unsigned));
        assert!(buffers.hold(60, LIMIT).is_err());
        assert_eq!(buffers.upload(true, LIMIT).grow(60), Err(Full));
        drop(signed);
        assert!(buffers.hold(LIMIT, LIMIT).is_ok());
    }
}
