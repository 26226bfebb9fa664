//! The rules one by one, the seeded simulation of them all, and damaged records.

mod bursts;
mod failures;
pub(crate) mod fuzz;
mod operator;
mod ordering;
mod paging;
mod rig;
mod scene;
mod simulation;
mod ties;

/// The seeds of a seeded test. `TRAILHOOK_SEEDS=100` runs a hundred times as many, and
/// `TRAILHOOK_SEED=7` runs only that one.
pub(crate) fn seeds(quick: u64) -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a whole number"));
    match number("TRAILHOOK_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..quick * number("TRAILHOOK_SEEDS").unwrap_or(1),
    }
}
