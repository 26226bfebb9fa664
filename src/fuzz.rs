//! Seeded mutation fuzzing for the parsers. `TRAILHOOK_FUZZ_ROUNDS` makes a run longer.

use fastrand::Rng;

const QUICK_ROUNDS: u64 = 2_000;

/// Calls `check` with damaged copies of `samples`. `words` are spliced in, since random bytes would
/// seldom get past a parser's first steps.
pub(crate) fn mutations(samples: &[&str], words: &[&str], mut check: impl FnMut(&[u8])) {
    let rounds =
        std::env::var("TRAILHOOK_FUZZ_ROUNDS").map_or(QUICK_ROUNDS, |rounds| rounds.parse().unwrap());
    for round in 0..rounds {
        let mut rng = Rng::with_seed(round);
        let mut input = rng.choice(samples).unwrap().as_bytes().to_vec();
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..=input.len());
            let end = input.len().min(start + rng.usize(..8) * rng.usize(..3));
            let other = rng.choice(samples).unwrap().as_bytes();
            let replacement = match rng.u8(..6) {
                0 => Vec::new(),
                1 => vec![rng.u8(..)],
                2 => input[start..end].repeat(2),
                3 => other.iter().skip(rng.usize(..=other.len())).take(rng.usize(..24)).copied().collect(),
                _ => rng.choice(words).unwrap().as_bytes().to_vec(),
            };
            input.splice(start..end, replacement);
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&input)));
        assert!(outcome.is_ok(), "round {round} failed on b\"{}\"", input.escape_ascii());
    }
}
