//! A seeded simulation of one object's life.
//!
//! The `sender` makes a true history, the `world` feeds it to the rules along with everything that can
//! go wrong, and the `judge` holds the answers to the eight promises. The judge never reads a record.

mod faults;
mod input;
mod judge;
mod sender;
mod world;

use std::collections::BTreeSet;

use self::faults::Fault;
pub(super) use self::world::World;
use super::seeds;

const WORLDS: u64 = 400;

#[test]
fn every_promise_holds_in_every_world() {
    let mut witnessed = BTreeSet::new();
    for seed in seeds(WORLDS) {
        let mut world = World::new(seed, None);
        if let Err(broken) = world.live() {
            panic!("{}\nseed {seed} broke promise {}: {}", world.story(), broken.promise, broken.how);
        }
        witnessed.append(&mut world.witnessed);
    }
    // A simulation that never reaches a rule says nothing about it.
    let missed: Vec<_> = input::LANDMARKS.iter().filter(|&landmark| !witnessed.contains(landmark)).collect();
    assert!(missed.is_empty() || seeds(WORLDS).count() == 1, "no world reached {missed:?}");
}

#[test]
fn each_broken_rule_is_caught_under_its_own_promise() {
    for (fault, promise) in Fault::ALL {
        let is_caught = |seed| World::new(seed, Some(fault)).live().is_err_and(|b| b.promise == promise);
        assert!((0..300).any(is_caught), "{fault:?} went unnoticed");
    }
}
