//! When a burst is due, and what it collapses into.

use std::time::Duration;

use super::scene::*;
use crate::debounce::{Accepted, Ending, Lease};
use crate::event::{Collapse, Timing};

#[test]
fn a_burst_is_one_delivery_a_window_after_its_last_event() {
    let mut scene = Scene::with([update("a", 1)]);
    scene.at(300).send(update("b", 2));
    assert_eq!(scene.at(1299).claim(), None);
    let claim = scene.at(1300).claim().unwrap();
    assert_eq!((name(&claim.event), claim.collapsed), ("b".into(), 2));
    assert_eq!(scene.outcome("a"), "Superseded by b (Time)");
}

#[test]
fn max_wait_bounds_a_burst_and_the_next_event_begins_a_new_one() {
    let mut scene = Scene::new();
    (0..10).for_each(|n| _ = scene.at(n * 500).send(update(&n.to_string(), n)));
    assert_eq!(scene.due(), Some(5000));
    scene.run(Ending::Delivered);
    scene.send(update("next", 10));
    assert_eq!(scene.due(), Some(6000));
}

#[test]
fn duplicates_and_stale_events_do_not_move_the_due_time() {
    let mut scene = Scene::after([update("b", 2)]);
    scene.at(2000).send(update("c", 3));
    assert_eq!(scene.at(2500).send(update("c", 3)), Accepted::Duplicate);
    assert_eq!(scene.send(update("a", 1)), Accepted::Stale);
    assert_eq!(scene.due(), Some(3000));
}

#[test]
fn events_during_a_run_cause_one_follow_up() {
    let mut scene = Scene::with([update("a", 1)]);
    let running = scene.next().unwrap();
    scene.send(update("b", 2));
    scene.send(update("c", 3));
    assert_eq!(scene.at(9000).claim(), None);
    scene.finish(&running, Ending::Delivered);
    assert_eq!(scene.drain(), "c");
}

#[test]
fn facts_are_each_delivered_a_window_after_they_arrive() {
    let mut scene = Scene::with([fact("a", 1)]);
    scene.at(600).send(fact("b", 2));
    assert_eq!(scene.due(), Some(1000));
    scene.run(Ending::Delivered);
    assert_eq!(scene.due(), Some(1600));
}

#[test]
fn an_event_that_goes_at_once_takes_older_ones_with_it() {
    let mut scene = Scene::with([update("a", 1), Sent { timing: Timing::AT_ONCE, ..fact("b", 2) }]);
    assert_eq!(scene.drain(), "a b");
    assert_eq!(scene.rig.now, ms(0));
}

#[test]
fn types_collapse_apart_unless_the_object_is_the_key() {
    let events = [update("a", 1), update("b", 2).of_type("moved")];
    assert_eq!(Scene::with(events.clone()).drain(), "a b");
    let claim = Scene::with(events.map(|sent| sent.collapsing(Collapse::Object))).next().unwrap();
    assert_eq!((name(&claim.event), claim.types), ("b".into(), vec!["updated".into(), "moved".into()]));
}

#[test]
fn filters_apply_before_collapsing() {
    let both = Sent { destinations: vec![APP.into(), "audit".into()], ..update("a", 1) };
    let mut scene = Scene::with([both, update("b", 2)]);
    assert_eq!(scene.send(Sent { destinations: Vec::new(), ..update("c", 3) }), Accepted::Filtered);
    assert_eq!(name(&scene.next().unwrap().event), "b");
    let lease = Lease { holder: 1, until: ms(9000) };
    assert_eq!(name(&scene.change(|change| change.claim("audit", lease)).unwrap().event), "a");
}

#[test]
fn a_batch_is_in_the_senders_order_and_goes_early_when_full() {
    let batched = |name, time| fact(name, time).collapsing(Collapse::Batch { max: 3 });
    let mut scene = Scene::with([batched("b", 2), batched("c", 3), batched("a", 1), batched("d", 4)]);
    assert_eq!(scene.due(), Some(0));
    let claim = scene.run(Ending::Delivered);
    assert_eq!(claim.older.iter().chain([&claim.event]).map(name).collect::<String>(), "abc");
    assert_eq!((scene.due(), scene.outcome("a")), (Some(1000), "Delivered".into()));
}

#[test]
fn a_batch_goes_early_before_it_outgrows_memory() {
    let mut scene = Scene::new();
    for (name, due) in [("a", 1000), ("b", 0)] {
        let sent = fact(name, 1).collapsing(Collapse::Batch { max: 100 });
        let body = crate::debounce::BodyRef { size: 20 << 20, ..scene.rig.keep(sent.body) };
        scene.change(|change| change.arrive(&sent.identity, sent.timing, &sent.destinations, body));
        assert_eq!(scene.due(), Some(due));
    }
}

#[test]
fn only_the_oldest_value_of_each_field_is_carried() {
    let changing = |n: i64, field| update(&n.to_string(), n).with(|identity| identity.changed = vec![field]);
    let arrivals = [(3, 0), (1, 0), (9, 0), (4, 1), (2, 0), (5, 1)];
    let claim = Scene::with(arrivals.map(|(n, field)| changing(n, field))).next().unwrap();
    assert_eq!(claim.older.iter().map(name).collect::<String>(), "14");
}

#[test]
fn a_long_burst_behind_a_paused_destination_stays_small() {
    for spread in [0, 1] {
        let scene = Scene::with((0..200).map(|n| update(&n.to_string(), n * spread).moving(0, 1)));
        assert!(scene.rig.pins.len() <= 24, "{} bodies are pinned", scene.rig.pins.len());
    }
}

#[test]
fn a_window_of_hours_is_kept_to_the_millisecond() {
    let mut sent = update("a", 1);
    (sent.timing.window, sent.timing.max_wait) =
        (Duration::from_millis(7_200_001), Duration::from_secs(86_400));
    assert_eq!(Scene::with([sent]).due(), Some(7_200_001));
}
