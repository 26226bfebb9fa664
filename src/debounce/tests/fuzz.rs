//! Damaged records and pages are refused or put up with. They never panic, hang or swallow memory.

use std::time::Duration;

use fastrand::Rng;

use super::scene::{fact, report, update};
use super::seeds;
use super::simulation::World;
use crate::debounce::{Blocked, BodyRef, Change, Ending, Lease, Note, Page, Record};
use crate::event::Collapse;
use crate::time::Timestamp;

/// The largest number that a stored integer can hold.
const HUGE: [u8; 10] = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01];

/// A copy of `bytes` with a little damage.
pub(crate) fn mutate(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.u8(1..3) {
        if bytes.is_empty() {
            break;
        }
        let at = rng.usize(..bytes.len());
        let number_end =
            bytes[at..].iter().position(|byte| byte & 0x80 == 0).map_or(bytes.len(), |n| at + n + 1);
        match rng.u8(..16) {
            0 => bytes.truncate(at),
            1 => _ = bytes.remove(at),
            2 => bytes.insert(at, rng.u8(..)),
            3 => bytes[at] = rng.u8(..),
            4..6 => _ = bytes.splice(at..number_end, HUGE),
            6..8 => _ = bytes.splice(at..number_end, [0xff, 0xff, 0xff, 0xff, 0x0f]),
            8..11 => _ = bytes.splice(at..number_end, [rng.u8(..4)]),
            _ => bytes[at] ^= 1 << rng.u8(..7),
        }
    }
    bytes
}

/// The first notes of a simulated object.
pub(crate) fn notes_of_a_life(seed: u64) -> Vec<Note> {
    World::midway(seed).notes().take(40).cloned().collect()
}

/// Asks the record for everything, and does everything to it.
fn exercise(change: &mut Change, rng: &mut Rng) -> Result<(), Blocked> {
    let names: Vec<_> = change.record.lanes.iter().map(|lane| lane.destination.clone()).collect();
    change.record.has_expired_parts(change.step.now);
    for sent in [update("e1", 0), fact("new", 0), update("batched", 0).collapsing(Collapse::Batch { max: 2 })]
    {
        change.arrive(&sent.identity, sent.timing, &names, BodyRef::default())?;
    }
    change.recover(|_, _| true);
    for name in &names {
        let Some(lane) = change.record.lane(name).cloned() else { continue };
        let letters: Vec<_> = lane.dead.loose().iter().map(|letter| letter.position()).collect();
        change.revive(name, &letters[..letters.len() / 2], rng.bool())?;
        change.discard(name, &letters)?;
        if let Some(event) = lane.newest_delivered() {
            change.replay(name, event.clone(), Collapse::Type, rng.bool())?;
        }
        for _ in 0..6 {
            change.flush(None);
            let Some(claim) = change.claim(name, Lease { holder: 1, until: Timestamp::NEVER })? else {
                break;
            };
            let endings = [Ending::Delivered, Ending::Dead, Ending::Retry { at: Timestamp::ZERO }];
            change.finish(name, &report(claim.sequence, endings[rng.usize(..3)]), None);
        }
    }
    names.iter().filter(|_| rng.bool()).try_for_each(|name| change.abandon(name))?;
    if rng.bool() { change.erase() } else { change.expire(change.step.now - Duration::from_secs(1)) }
}

#[test]
fn damaged_records_and_pages_are_refused_or_survived() {
    let (mut refused, mut survived) = (0, 0);
    for seed in seeds(30) {
        let mut rng = Rng::with_seed(seed);
        let mut sound = World::midway(seed).rig;
        sound.cold = false;
        for _ in 0..100 {
            let mut rig = sound.clone();
            match rig.pages.values_mut().nth(rng.usize(..=2 * sound.pages.len())) {
                Some(page) => *page = mutate(page, &mut rng).into(),
                None => rig.stored = rig.stored.map(|record| mutate(&record, &mut rng)),
            }
            match rig.attempt(|change| exercise(change, &mut rng)) {
                Ok(((), record, _)) => {
                    assert!(record.is_none_or(|record| Record::decode(&record.encode()) == Ok(record)));
                    survived += 1;
                }
                Err(blocked) => refused += usize::from(blocked == Blocked::Damaged),
            }
        }
    }
    assert!(refused > 0 && survived > 0, "{refused} refused and {survived} survived");
}

#[test]
fn a_huge_length_is_refused_without_room_being_made_for_it() {
    let lanes = Record::default().encode().len() - 1;
    assert_eq!(Record::decode(&[&vec![0; lanes][..], &HUGE].concat()), Err(Blocked::Damaged));
    assert_eq!(Page::decode(&HUGE), Err(Blocked::Damaged));
}

#[test]
fn a_page_that_leads_back_to_itself_is_damage() {
    let mut rig = super::scene::Scene::with((0..10).map(|n| fact(&n.to_string(), n))).rig;
    let list = rig.record().lanes[0].queued.clone();
    let looped = crate::debounce::record::encode(&list);
    rig.pages.extend(list.children().map(|id| (id, looped.clone().into())));
    assert_eq!(rig.attempt(|change| change.erase()).err(), Some(Blocked::Damaged));
}
