//! Damaged blocks are refused or put up with. They never panic or swallow memory.

use fastrand::Rng;

use super::writer::unpack;
use super::{BlockWriter, Bodies, BodyWriter, ObjectNotes, decode_notes};
use crate::debounce::tests::fuzz::{mutate, notes_of_a_life};
use crate::debounce::tests::seeds;
use crate::debounce::{BodyRef, Place};
use crate::event::{Headers, ObjectName, Payload};
use crate::store::{Block, CommitId};

fn block(seed: u64, body: Vec<u8>) -> Block {
    let mut writer = BlockWriter::default();
    writer.begin(CommitId(1));
    let headers = Headers::from_pairs([("content-type", b"application/json".as_slice())]);
    writer.bodies.put(&Payload { headers, body: body.into() });
    writer.bodies.copy(&Bodies::default(), None);
    writer.bodies.put(&Payload::default());
    let object = ObjectName::new("shop", "a b", "order", "é/1");
    writer.add(&ObjectNotes { object, previous: CommitId::ABSENT, notes: notes_of_a_life(seed) });
    writer.end().unwrap().unwrap()
}

#[test]
fn a_damaged_part_never_passes_for_other_bytes() {
    for seed in seeds(10) {
        let (block, mut rng) = (block(seed, b"{\"id\":1}".repeat(20)), Rng::with_seed(seed));
        for part in [block.notes, block.bodies] {
            let sound = unpack(&part).unwrap();
            for _ in 0..200 {
                let raw = unpack(&mutate(&part, &mut rng));
                assert!(raw.is_err() || raw.is_ok_and(|raw| raw == sound || raw.is_empty()), "seed {seed}");
            }
        }
    }
}

#[test]
fn nonsense_behind_a_good_checksum_is_refused_or_survived() {
    let (mut refused, mut survived) = (0, 0);
    for seed in seeds(10) {
        let (block, mut rng) = (block(seed, b"{}".to_vec()), Rng::with_seed(seed));
        let [notes, bodies] = [block.notes, block.bodies].map(|part| unpack(&part).unwrap());
        let mut damaged = |raw| zstd::bulk::compress(&mutate(raw, &mut rng), 1).unwrap();
        for _ in 0..100 {
            let (objects, bodies) = (decode_notes(&damaged(&notes)), Bodies::decode(&damaged(&bodies)));
            refused += usize::from(objects.is_err()) + usize::from(bodies.is_err());
            let (Ok(objects), Ok(bodies)) = (objects, bodies) else { continue };
            for ObjectNotes { object, notes, .. } in objects {
                let _ = (object.id(), object.kind(), object.tenant(), object.source());
                let payloads =
                    notes.iter().filter_map(|note| bodies.payload(note.body()?.index, Some(&bodies)).ok()?);
                survived += payloads.map(|payload| payload.headers.iter().count()).sum::<usize>();
            }
        }
    }
    assert!(refused > 0 && survived > 0, "{refused} refused and {survived} survived");
}

#[test]
fn edits_never_give_other_bytes_than_were_stored() {
    let text = |name: &str| Payload {
        body: format!("{name}{}", "0123456789".repeat(50)).into(),
        ..Payload::default()
    };
    let written = |id, write: &dyn Fn(&mut BodyWriter) -> BodyRef| {
        let mut writer = BodyWriter::default();
        writer.begin(CommitId(id));
        (write(&mut writer), Bodies::from_raw(writer.bytes().to_vec().into()).unwrap())
    };
    let (_, bases) = written(1, &|writer| writer.put(&text("first")));
    let place = Place { block: CommitId(1), index: 0 };
    let (at, edited) = written(2, &|writer| writer.put_after(bases.base(place), &text("second")));
    assert_eq!((at.base, edited.base_block(0)), (Some(place), Some(place.block)));
    assert_eq!(edited.payload(0, Some(&bases)).unwrap().unwrap().body, text("second").body);

    assert!(edited.payload(0, Some(&Bodies::default())).unwrap().is_none(), "its base is gone");
    let (_, others) = written(1, &|writer| writer.put(&text("a longer one")));
    assert!(edited.payload(0, Some(&others)).unwrap_err().to_string().contains("do not fit its base"));
}

#[test]
fn a_small_frame_that_claims_a_gigabyte_is_refused_before_room_is_made() {
    let frame = [0x28, 0xb5, 0x2f, 0xfd, 0xa0, 0, 0, 0, 0x40, 1, 0, 0];
    assert!(unpack(&frame).unwrap_err().to_string().contains("its size is wrong"));
    let packs_best = block(0, vec![0; 26 << 20]).bodies;
    assert_eq!(Bodies::decode(&packs_best).unwrap().payload(0, None).unwrap().unwrap().body.len(), 26 << 20);
}
