//! The order of an object's deliveries, and what is remembered after them.

use super::scene::*;
use crate::debounce::{Accepted, Ending};
use crate::event::Collapse;
use crate::time::Timestamp;

#[test]
fn the_senders_clock_picks_the_newest() {
    let mut scene = Scene::with([update("new", 2), update("old", 1)]);
    assert_eq!((scene.drain(), scene.outcome("old")), ("new".into(), "Superseded by new (Time)".into()));
    assert_eq!(scene.send(update("older", 0)), Accepted::Stale);
    assert_eq!(scene.outcome("older"), "Stale behind new (Time)");
}

#[test]
fn a_keys_memory_outlasts_deliveries_under_other_keys() {
    let mut scene = Scene::after([update("b", 2), fact("c", 3), update("d", 4).of_type("moved")]);
    assert_eq!(scene.send(update("a", 1)), Accepted::Stale);
}

#[test]
fn a_time_far_in_the_future_counts_as_the_arrival() {
    let now = ms(0).seconds();
    for (ahead, second) in [(301, "b"), (300, "")] {
        let mut scene = Scene::after([update("a", now + ahead)]);
        scene.send(update("b", now + 1));
        assert_eq!(scene.drain(), second);
    }
}

#[test]
fn events_without_a_time_keep_their_order_when_the_clock_steps_back() {
    let untimed = |name| update(name, 0).with(|identity| identity.time = None);
    let mut scene = Scene::new();
    scene.at(5000).send(untimed("a"));
    scene.at(0).send(untimed("b"));
    assert_eq!(scene.drain(), "b");
}

#[test]
fn older_events_run_first_even_before_they_are_due() {
    let mut scene = Scene::with([update("updated", 101)]);
    scene.at(900).send(creation("created", 100));
    assert_eq!((scene.drain(), scene.rig.now), ("created updated".into(), ms(1000)));
}

#[test]
fn at_equal_times_a_creation_is_first_and_a_deletion_last() {
    assert_eq!(Scene::with([deletion("c", 1), update("b", 1), creation("a", 1)]).drain(), "a b c");
}

#[test]
fn the_newest_snapshot_runs_again_once_after_late_events() {
    let mut scene = Scene::after([update("new", 101)]);
    scene.send(creation("created", 99));
    scene.send(fact("paid", 100));
    assert_eq!(scene.drain(), "created! paid! new*");
    scene.send(fact("refunded", 100));
    assert_eq!(scene.drain(), "refunded! new*");
}

#[test]
fn a_rerun_does_not_roll_back_a_newer_snapshot_whose_result_was_lost() {
    let mut scene = Scene::after([update("old", 3)]);
    scene.send(update("new", 5));
    scene.next().unwrap();
    scene.apply(|change| change.recover(|_, _| true));
    scene.send(fact("paid", 2));
    assert_eq!(scene.drain(), "paid! new");
    scene.send(fact("refunded", 4));
    assert_eq!(scene.drain(), "refunded! new*");
}

#[test]
fn a_fact_never_runs_again_for_a_late_event() {
    let mut scene = Scene::after([update("old", 1), fact("second", 3)]);
    scene.send(fact("first", 2));
    assert_eq!(scene.drain(), "first!");
}

#[test]
fn a_rerun_whose_body_has_left_history_is_skipped() {
    let mut scene = Scene::after([update("new", 2)]);
    scene.rig.trim();
    scene.send(fact("old", 1));
    scene.run(Ending::Delivered);
    assert!(scene.run(Ending::Skipped).rerun);
    assert_eq!((scene.due(), scene.outcome("new"), scene.letters()), (None, "Delivered".into(), vec![]));
}

#[test]
fn a_delivered_deletion_makes_what_would_restore_the_object_stale() {
    let mut scene = Scene::after([deletion("gone", 200)]);
    assert_eq!(scene.send(update("a", 200)), Accepted::Stale);
    assert_eq!(scene.send(creation("b", 100)), Accepted::Stale);
    assert_eq!(scene.outcome("b"), "Stale behind gone (Deleted)");
    scene.send(fact("paid", 150));
    scene.send(creation("again", 201));
    assert_eq!(scene.drain(), "paid! again");
}

#[test]
fn a_snapshot_that_lands_while_the_deletion_runs_is_stale_at_its_claim() {
    let mut scene = Scene::with([deletion("gone", 2)]);
    let running = scene.next().unwrap();
    scene.send(update("a", 1));
    scene.finish(&running, Ending::Delivered);
    assert_eq!((scene.drain(), scene.outcome("a")), (String::new(), "Stale behind gone (Deleted)".into()));
}

#[test]
fn one_resources_deletion_does_not_silence_an_object_that_gathers_several() {
    let about = |subject, sent: Sent| sent.with(|identity| identity.subject = subject);
    let mut scene = Scene::after([about(1, deletion("gone", 5))]);
    assert_eq!(scene.send(about(1, update("a", 4))), Accepted::Stale);
    assert_eq!(scene.send(about(2, update("b", 4))), Accepted::Queued);
    assert_eq!(scene.send(about(1, update("c", 4)).collapsing(Collapse::Object)), Accepted::Queued);
}

#[test]
fn the_sequence_rises_after_the_record_has_expired() {
    let mut scene = Scene::with([fact("a", 1), fact("b", 2)]);
    let sequences = [scene.run(Ending::Delivered).sequence, scene.run(Ending::Delivered).sequence];
    scene.change(|change| change.expire(Timestamp::NEVER));
    scene.send(fact("c", 3));
    assert!(sequences[0] < sequences[1] && sequences[1] < scene.run(Ending::Delivered).sequence);
}
