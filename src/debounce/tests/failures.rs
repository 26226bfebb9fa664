//! Retries, leases and dead letters.

use super::scene::*;
use crate::debounce::{Ending, Finished, Report};

fn retry_at(millis: i64) -> Ending {
    Ending::Retry { at: ms(millis) }
}

#[test]
fn a_failing_delivery_holds_back_newer_ones_for_three_attempts() {
    let mut scene = Scene::with([fact("a", 1), fact("b", 2)]);
    let tries = [10_000, 20_000, 30_000].map(|at| scene.run(retry_at(at)));
    assert_eq!(
        tries.each_ref().map(|claim| (name(&claim.event), claim.attempt)),
        [1, 2, 3].map(|n| ("a".into(), n))
    );
    assert!(tries.iter().all(|claim| claim.delivery == tries[0].delivery));
    assert_eq!((scene.drain(), scene.rig.now), ("b a!".into(), ms(30_000)));
}

#[test]
fn a_newer_snapshot_replaces_a_failing_one_and_starts_afresh() {
    let mut scene = Scene::with([update("b", 2)]);
    let failed = scene.run(retry_at(60_000));
    scene.at(8000).send(update("a", 1));
    assert_eq!((scene.due(), scene.outcome("a")), (Some(60_000), "Superseded by b (Time)".into()));
    scene.send(update("c", 3));
    assert_eq!(scene.due(), Some(9000));
    let claim = scene.next().unwrap();
    assert!(claim.attempt == 1 && claim.delivery != failed.delivery);
}

#[test]
fn a_last_attempt_that_fails_yields_to_a_newer_snapshot() {
    let mut scene = Scene::with([update("a", 1)]);
    let running = scene.next().unwrap();
    scene.send(update("b", 2));
    assert_eq!(scene.finish(&running, Ending::Dead), Finished::Recorded);
    assert_eq!((scene.outcome("a"), scene.drain()), ("Superseded by b (Time)".into(), "b".into()));
}

#[test]
fn a_dead_letter_stands_in_for_older_snapshots_and_does_not_block_newer_ones() {
    let mut scene = Scene::with([update("b", 2)]);
    scene.run(Ending::Dead);
    scene.send(update("a", 1));
    scene.send(update("c", 3));
    assert_eq!((scene.outcome("a"), scene.drain()), ("Superseded by b (Time)".into(), "c".into()));
    assert_eq!(scene.outcome("b"), "Dead");
}

#[test]
fn a_postponement_or_a_lost_lease_costs_no_attempt() {
    let mut scene = Scene::with([fact("a", 1)]);
    scene.run(Ending::Postponed { until: ms(5000) });
    assert_eq!(scene.due(), Some(5000));
    scene.next();
    scene.apply(|change| change.recover(|_, _| true));
    assert_eq!(scene.next().unwrap().attempt, 1);
}

#[test]
fn an_earlier_holder_can_neither_renew_nor_finish() {
    let mut scene = Scene::with([update("a", 1)]);
    let frozen = scene.next().unwrap();
    assert!(scene.apply(|change| change.renew(APP, frozen.sequence, ms(20_000))));
    assert_eq!(scene.rig.lease_end, Some(ms(20_000)));
    scene.at(20_000).apply(|change| change.recover(|_, _| true));
    scene.next().unwrap();
    let before = scene.rig.stored.clone();
    assert!(!scene.apply(|change| change.renew(APP, frozen.sequence, ms(90_000))));
    assert_eq!(scene.finish(&frozen, Ending::Delivered), Finished::Ignored);
    assert_eq!(scene.rig.stored, before);
}

#[test]
fn only_a_rerun_can_be_skipped() {
    let mut scene = Scene::with([fact("a", 1)]);
    scene.run(Ending::Skipped);
    assert_eq!(scene.outcome("a"), "Dead");
}

#[test]
fn a_failing_rerun_is_dropped_once_something_newer_is_delivered() {
    let mut scene = Scene::after([update("b", 2)]);
    scene.send(fact("a", 1));
    scene.run(Ending::Delivered);
    assert!([10_000, 20_000, 30_000].iter().all(|&at| scene.run(retry_at(at)).rerun));
    scene.send(update("c", 3));
    assert_eq!(scene.drain(), "c");
}

#[test]
fn a_rerun_that_dies_is_a_dead_letter() {
    let mut scene = Scene::after([update("b", 2)]);
    scene.send(fact("a", 1));
    scene.run(Ending::Delivered);
    scene.run(Ending::Dead);
    let letters = scene.letters();
    scene.change(|change| change.revive(APP, &letters, false));
    assert_eq!((scene.drain(), scene.outcome("b")), ("b".into(), "Delivered".into()));
}

#[test]
fn a_dead_letter_keeps_the_start_of_its_last_failure() {
    let mut scene = Scene::with([fact("a", 1)]);
    let sequence = scene.next().unwrap().sequence;
    let failed =
        Report { status: Some(500), detail: "€".repeat(500).into(), ..report(sequence, Ending::Dead) };
    scene.apply(|change| change.finish(APP, &failed, None));
    let failure = scene.rig.dead_letters(APP)[0].failure().cloned().unwrap();
    assert_eq!((failure.status, failure.detail), (Some(500), "€".repeat(66).into()));
}

#[test]
fn a_run_that_is_given_back_keeps_its_place_and_yields_to_a_newer_snapshot() {
    let mut scene = Scene::with([update("a", 1)]);
    let first = scene.at(5000).claim().unwrap();
    scene.apply(|change| change.give_back(APP, first.sequence));
    assert_eq!(scene.due(), Some(1000));

    let second = scene.claim().unwrap();
    assert_eq!((second.attempt, second.delivery), (1, first.delivery));
    scene.apply(|change| change.give_back(APP, first.sequence));
    assert_eq!(scene.due(), None, "an earlier holder gave back a later run");
    scene.send(update("b", 2));
    scene.apply(|change| change.give_back(APP, second.sequence));
    assert_eq!((scene.outcome("a"), scene.drain()), ("Superseded by b (Time)".into(), "b".into()));
}
