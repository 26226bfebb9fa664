//! From a request to an arrival: verification, rules and destination filters.
