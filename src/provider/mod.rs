//! Each sender's conventions: signatures, ids, order and snapshots.
