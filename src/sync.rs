//! Locking that outlasts a panic elsewhere.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// For state that is sound after any single update, so that poisoning means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
