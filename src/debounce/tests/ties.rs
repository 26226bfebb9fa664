//! Events that share a time.

use super::rig::Body;
use super::scene::*;
use crate::debounce::Ending;
use crate::event::{Collapse, Tie};

/// Calls `check` with every order of the numbers below `count`.
fn every_order(count: u32, check: &mut impl FnMut(&[u32])) {
    fn extend(order: &mut Vec<u32>, from: usize, check: &mut impl FnMut(&[u32])) {
        if from == order.len() {
            return check(order);
        }
        for pick in from..order.len() {
            order.swap(from, pick);
            extend(order, from + 1, check);
            order.swap(from, pick);
        }
    }
    extend(&mut (0..count).collect(), 0, check);
}

/// The `n`th of a chain of changes to one field, all in one second.
fn link(n: u32) -> Sent {
    update(&n.to_string(), 1).moving(n, n + 1)
}

fn push(n: u32) -> Sent {
    let tie = Tie::Chain { before: n.into(), after: u64::from(n) + 1 };
    fact(&n.to_string(), 1).with(|identity| identity.tie = tie)
}

#[test]
fn eight_tied_updates_end_on_the_last_in_every_order() {
    let mut rig = Scene::new().rig;
    rig.cold = false;
    let links: Vec<_> = (0..8).map(|n| link(n).with(|identity| identity.id = None)).collect();
    let bodies: Vec<_> = links.iter().map(|sent| rig.keep(sent.body.clone())).collect();
    every_order(8, &mut |order| {
        let claim = rig.attempt(|change| {
            for &n in order {
                let sent = &links[n as usize];
                change.arrive(&sent.identity, sent.timing, &sent.destinations, bodies[n as usize])?;
            }
            change.flush(None);
            change.claim(APP, crate::debounce::Lease { holder: 1, until: ms(1) })
        });
        let claim = claim.unwrap().0.unwrap();
        let sent = claim.older.iter().chain([&claim.event]).map(|event| event.body.index);
        assert!(sent.eq(0..8) && !claim.undecided, "{order:?}");
    });
}

#[test]
fn a_straggler_is_stale_if_the_chain_to_it_leads_through_settled_events() {
    for together in [true, false] {
        let mut scene = Scene::new();
        for n in 2..5 {
            scene.send(link(n));
            (!together).then(|| scene.drain());
        }
        scene.drain();
        for n in [1, 0] {
            scene.send(link(n));
            assert_eq!(
                (scene.drain(), scene.outcome(&n.to_string())),
                (String::new(), "Stale behind 4 (Chain)".into())
            );
        }
    }
}

#[test]
fn a_newer_second_ends_the_memory_of_a_tie() {
    let mut scene = Scene::after((0..3).map(link));
    scene.send(update("next", 2).moving(3, 4));
    scene.drain();
    assert_eq!(scene.rig.record().lanes[0].links, []);
}

#[test]
fn after_a_delivery_a_tied_event_goes_unless_it_provably_came_earlier() {
    let mut scene = Scene::after([link(5)]);
    scene.send(link(1));
    let claim = scene.run(Ending::Delivered);
    assert!(claim.undecided && !claim.late);

    let mut scene = Scene::after([link(5)]);
    scene.rig.trim();
    scene.send(link(4));
    assert_eq!(scene.drain(), "4");
}

#[test]
fn a_loop_proves_nothing_so_the_later_arrival_wins() {
    let mut scene = Scene::with([update("back", 1).moving(1, 0), update("forth", 1).moving(0, 1)]);
    assert!(scene.run(Ending::Delivered).undecided);
    assert_eq!(scene.outcome("back"), "Superseded by forth (Arrival)");
}

#[test]
fn with_no_tie_rule_the_later_arrival_wins_and_the_trace_says_so() {
    let scene = Scene::after([update("a", 1), update("b", 1)]);
    assert_eq!(scene.outcome("a"), "Superseded by b (Arrival)");
}

#[test]
fn the_higher_rank_is_the_newer() {
    let ranked = |n: u32| update(&n.to_string(), 1).with(|identity| identity.tie = Tie::Rank(n.into()));
    every_order(3, &mut |order| assert_eq!(Scene::with(order.iter().map(|&n| ranked(n))).drain(), "2"));
    let mut scene = Scene::after([ranked(2)]);
    scene.send(ranked(1));
    assert_eq!(scene.outcome("1"), "Stale behind 2 (Rank)");
}

#[test]
fn tied_pushes_run_along_their_chain() {
    every_order(4, &mut |order| assert_eq!(Scene::with(order.iter().map(|&n| push(n))).drain(), "0 1 2 3"));
}

#[test]
fn a_chain_is_followed_into_pages_while_newer_facts_fill_the_record() {
    let mut scene = Scene::with((0..10).rev().map(push));
    (0..3).for_each(|n| _ = scene.send(fact(&format!("n{n}"), 2)));
    assert_eq!(scene.drain(), "0 1 2 3 4 5 6 7 8 9 n0 n1 n2");
}

#[test]
fn a_batch_follows_each_subjects_chain_across_the_others_events() {
    let about = |subject, n| {
        push(n).collapsing(Collapse::Batch { max: 9 }).with(|identity| identity.subject = subject)
    };
    let claim = Scene::with([about(1, 1), about(2, 6), about(1, 0), about(2, 5)]).next().unwrap();
    assert_eq!(claim.older.iter().chain([&claim.event]).map(name).collect::<String>(), "0516");
}

#[test]
fn old_values_stay_in_chain_order_when_a_failed_delivery_is_replaced() {
    let mut scene = Scene::with([link(1), link(2)]);
    scene.run(Ending::Retry { at: ms(60_000) });
    scene.send(link(0));
    let claim = scene.next().unwrap();
    assert_eq!(claim.older.iter().chain([&claim.event]).map(name).collect::<String>(), "012");
}

#[test]
fn a_lost_run_does_not_beat_a_later_arrival_that_it_ties_with() {
    let unlinked = |name| Sent { body: Body::default(), ..update(name, 1).moving(0, 0) };
    let mut scene = Scene::with([unlinked("first")]);
    scene.next();
    (0..8).for_each(|n| _ = scene.send(unlinked(["a", "b", "c", "d", "e", "f", "g", "h"][n])));
    scene.apply(|change| change.recover(|_, _| true));
    assert_eq!((scene.outcome("first"), scene.drain()), ("Superseded by h (Arrival)".into(), "h".into()));
}
