//! Objects with more waiting than a record holds.

use super::rig::Body;
use super::scene::*;
use crate::debounce::{Accepted, Ending, Lease};

fn facts(times: impl IntoIterator<Item = i64>) -> impl Iterator<Item = Sent> {
    times.into_iter().map(|time| fact(&time.to_string(), time))
}

#[test]
fn paged_facts_run_in_order_however_they_arrived() {
    let mut times: Vec<i64> = (0..120).collect();
    let expected = times.iter().map(i64::to_string).collect::<Vec<_>>().join(" ");
    fastrand::Rng::with_seed(1).shuffle(&mut times);
    let mut scene = Scene::with(facts(times));
    scene.apply(|change| change.flush(None));
    assert_eq!((scene.drain(), scene.rig.now), (expected, ms(0)));
}

#[test]
fn a_hundred_thousand_waiting_facts_leave_the_record_and_the_next_change_small() {
    let mut rig = Scene::new().rig;
    rig.cold = false;
    for thousand in 0..100 {
        let body = rig.keep(Body::default());
        let events: Vec<_> = facts(thousand * 1000..(thousand + 1) * 1000).collect();
        rig.commit(|change| {
            events
                .iter()
                .try_for_each(|e| change.arrive(&e.identity, e.timing, &e.destinations, body).map(drop))
        });
    }
    rig.audit();
    assert_eq!(rig.lane(APP).pending, 100_000);

    rig.now = ms(1000);
    for (n, sent) in facts([7, 99_999].into_iter().chain(100_000..100_100)).enumerate() {
        let body = rig.keep(Body::default());
        let ((accepted, first), effects) = rig.commit(|change| {
            let accepted = change.arrive(&sent.identity, sent.timing, &sent.destinations, body)?;
            let claim = change.claim(APP, Lease { holder: 1, until: ms(2000) })?.unwrap();
            change.finish(APP, &report(claim.sequence, Ending::Delivered), None);
            Ok((accepted, name(&claim.event)))
        });
        assert_eq!((accepted == Accepted::Duplicate, first), (n < 2, n.to_string()));
        let written = effects.new_pages.iter().map(|(_, page)| page.len()).sum::<usize>();
        let size = rig.stored.as_ref().unwrap().len();
        assert!(size < 6000 && written < 6000, "a record of {size} bytes, and pages of {written}");
    }
    rig.commit(|change| change.erase());
    assert!(rig.stored.is_none() && rig.pages.is_empty() && rig.pins.is_empty());
}

#[test]
fn a_paged_dead_letter_is_found_again() {
    let mut scene = Scene::with(facts(0..40));
    (0..40).for_each(|_| _ = scene.run(Ending::Dead));
    assert!(scene.rig.record().lanes[0].dead.loose().len() < 10);
    scene.replay("31", false);
    assert_eq!((scene.letters().len(), scene.drain()), (39, "31".into()));
}

#[test]
fn a_paged_retry_that_is_due_does_not_hurry_a_newer_event() {
    let mut scene = Scene::with(facts((0..20).map(|n| n * 2)));
    for n in 0..20 {
        let last = ms(if n == 4 { 5000 } else { 60_000 });
        [ms(0), ms(0), last].into_iter().for_each(|at| _ = scene.run(Ending::Retry { at }));
    }
    scene.at(4900).send(fact("9", 9));
    assert_eq!(name(&scene.run(Ending::Delivered).event), "8");
    assert_eq!(scene.due(), Some(5900));
}
