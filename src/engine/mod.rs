//! Group commits, scheduling and workers.
