//! Flush, replay, dead letters, expiry and purge.

use super::rig::Body;
use super::scene::*;
use crate::debounce::operate::Revived;
use crate::debounce::{Accepted, Ending, Lease, Replayed};
use crate::event::{Collapse, Origin};
use crate::time::Timestamp;

#[test]
fn a_flush_makes_bursts_and_retries_due_now() {
    let mut scene = Scene::with([fact("a", 1)]);
    scene.run(Ending::Retry { at: ms(60_000) });
    scene.send(update("b", 2));
    scene.apply(|change| change.flush(Some("another")));
    assert_eq!(scene.due(), Some(60_000));
    scene.apply(|change| change.flush(Some(APP)));
    assert_eq!((scene.drain(), scene.rig.now), ("a b".into(), ms(1000)));
}

#[test]
fn replaying_an_older_event_needs_force_and_is_then_put_right() {
    let mut scene = Scene::after([update("a", 1), update("b", 2)]);
    std::assert_matches!(scene.replay("a", false), Replayed::Outdated { .. });
    assert_eq!(scene.replay("a", true), Replayed::Queued);
    assert_eq!(scene.replay("a", true), Replayed::AlreadyPending);
    assert_eq!(scene.drain(), "a! b*");
    assert_eq!(scene.replay("b", false), Replayed::Queued);
    assert_eq!(scene.next().unwrap().event.origin, Origin::Replay);
}

#[test]
fn a_forced_snapshot_is_remembered_like_any_other() {
    let mut scene = Scene::with([update("b", 2), fact("c", 3)]);
    scene.run(Ending::Dead);
    scene.drain();
    scene.replay("b", true);
    assert_eq!(scene.drain(), "b!");
    assert_eq!(scene.send(update("a", 1)), Accepted::Stale);
}

#[test]
fn replaying_a_dead_letter_resolves_it() {
    let mut scene = Scene::with([update("a", 1)]);
    scene.run(Ending::Dead);
    scene.replay("a", false);
    assert_eq!((scene.letters(), scene.drain()), (vec![], "a".into()));
}

#[test]
fn replaying_any_event_of_a_dead_batch_resolves_it() {
    let mut scene = Scene::new();
    for number in 0..40 {
        scene.send(fact(&format!("e{number}"), number).collapsing(Collapse::Batch { max: 2 }));
    }
    (0..20).for_each(|_| _ = scene.run(Ending::Dead));
    assert_eq!(scene.replay("e10", false), Replayed::Queued);
    assert_eq!(scene.replay("e11", false), Replayed::AlreadyPending);
    assert_eq!(
        (scene.letters().len(), scene.drain(), scene.outcome("e10")),
        (19, "e11".into(), "Delivered".into())
    );
}

#[test]
fn a_claim_pins_no_block_so_a_full_store_takes_it() {
    let mut scene =
        Scene::with((0..8).map(|number| update(&format!("e{number}"), 1).of_type(&format!("t{number}"))));
    let lease = Lease { holder: 1, until: ms(10_000) };
    let (claim, effects) = scene.at(1_000).rig.commit(|change| change.claim(APP, lease));
    assert_eq!((claim.is_some(), effects.pins), (true, vec![]));
}

#[test]
fn a_dead_letter_that_would_undo_newer_state_is_retried_only_by_force() {
    for newer in [update("c", 3), deletion("c", 3), fact("c", 3)] {
        let mut scene = Scene::with([update("a", 1), fact("b", 2)]);
        (0..2).for_each(|_| _ = scene.run(Ending::Dead));
        scene.send(newer);
        scene.drain();
        let letters = scene.letters();
        let mut revive = |force| scene.change(|change| change.revive(APP, &letters, force));
        assert_eq!(revive(false), Revived { queued: 1, outdated: 1 });
        assert_eq!(revive(true), Revived { queued: 1, outdated: 0 });
        assert!(scene.drain().starts_with("a! b!"));
    }
}

#[test]
fn a_discarded_letter_no_longer_stands_in_for_older_events() {
    let mut scene = Scene::with([update("b", 2)]);
    scene.run(Ending::Dead);
    let letters = scene.letters();
    assert_eq!(scene.change(|change| change.discard(APP, &letters)), 1);
    scene.send(update("a", 1));
    assert_eq!((scene.outcome("b"), scene.drain()), ("Discarded".into(), "a".into()));
}

#[test]
fn nothing_pending_or_dead_expires() {
    let mut scene = Scene::with([fact("a", 1)]);
    scene.change(|change| change.expire(Timestamp::NEVER));
    scene.run(Ending::Dead);
    scene.change(|change| change.expire(Timestamp::NEVER));
    assert_eq!(scene.letters().len(), 1);
}

#[test]
fn memory_lasts_for_retention_after_the_last_activity() {
    let mut scene = Scene::after([update("b", 2)]);
    assert!(!scene.rig.record().has_expired_parts(ms(1000)));
    scene.change(|change| change.expire(ms(1000)));
    assert_eq!(scene.clone().send(update("b", 2)), Accepted::Duplicate);
    assert!(scene.rig.record().has_expired_parts(ms(1001)));
    scene.change(|change| change.expire(ms(1001)));
    assert_eq!(scene.rig.stored, None);
}

#[test]
fn a_busy_object_forgets_old_ids_and_keeps_new_ones() {
    let mut scene = Scene::with((0..8).map(|n| update(&format!("old{n}"), n)));
    (0..4).for_each(|n| _ = scene.at(5000).send(update(&format!("new{n}"), 10 + n)));
    assert!(scene.rig.record().has_expired_parts(ms(1000)));
    scene.change(|change| change.expire(ms(1000)));
    assert_eq!(scene.send(update("new0", 10)), Accepted::Duplicate);
    assert_eq!(scene.send(update("old0", 0)), Accepted::Queued);
}

#[test]
fn a_notice_goes_at_once() {
    let mut scene = Scene::new();
    let body = scene.rig.keep(Body::default());
    scene.apply(|change| change.notify(&APP.into(), "dead_letter".into(), body));
    assert_eq!(scene.claim().unwrap().event.origin, Origin::Trailhook);
}
