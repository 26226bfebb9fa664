//! Comparing the sender's records with the user's.
