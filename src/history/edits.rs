//! A body as edits to an earlier one. The events of a burst repeat one object with a few fields changed.
//!
//! Walking both bodies side by side finds those fields at the speed of a comparison. zstd and LZ4, given the
//! earlier body as a dictionary, index all of it first, which costs a third as much as compressing afresh.
//!
//! Each edit is three little-endian `u32`s and some bytes: how many bytes it inserts, how many of the base it
//! then skips, how many it copies, and the inserted bytes.

use memchr::memmem;

/// This many equal bytes show that both bodies are in step again. Fewer would match in the wrong one of a
/// list's items.
const ANCHOR: usize = 64;
/// The start of an anchor that is looked for. A search for all of it takes longer to prepare than to run.
const SEARCHED: usize = 16;
const FIRST_PROBE: usize = 8;
/// With an edit more often than this, in bytes, plain compression does as well for less.
const DENSEST: usize = 128;

/// Appends the edits that make `body` of `base`. Gives up, with `false`, unless they save half.
pub(super) fn write(base: &[u8], body: &[u8], out: &mut Vec<u8>) -> bool {
    let limit = out.len() + body.len() / 2;
    let (mut old, mut new) = (base, body);
    for _ in 0..body.len() / DENSEST {
        let room = limit.saturating_sub(out.len());
        let (skipped, inserted) = next_in_step(old, new, room).unwrap_or((0, new.len()));
        if size_of::<[u32; 3]>() + inserted > room {
            break;
        }
        let copied = common_prefix(&old[skipped..], &new[inserted..]);
        out.extend([inserted, skipped, copied].map(|count| (count as u32).to_le_bytes()).as_flattened());
        out.extend_from_slice(&new[..inserted]);
        (old, new) = (&old[skipped + copied..], &new[inserted + copied..]);
        if new.is_empty() {
            return true;
        }
    }
    false
}

/// `None` if the edits do not fit the base. The result is never longer than both together.
pub(super) fn apply(mut base: &[u8], mut edits: &[u8]) -> Option<Vec<u8>> {
    let mut pieces = Vec::new();
    while !edits.is_empty() {
        let mut count = || Some(u32::from_le_bytes(*edits.split_off(..4)?.first_chunk()?) as usize);
        let (inserted, skipped, copied) = (count()?, count()?, count()?);
        pieces.push(edits.split_off(..inserted)?);
        base.split_off(..skipped)?;
        pieces.push(base.split_off(..copied)?);
    }
    Some(pieces.concat())
}

/// Where the next long stretch that both have begins, in each. Probes lie further and further apart, so
/// the search takes time in proportion to the distance.
fn next_in_step(old: &[u8], new: &[u8], farthest: usize) -> Option<(usize, usize)> {
    let probes = std::iter::successors(Some(FIRST_PROBE), |probe| Some(2 * probe));
    probes.take_while(|&probe| probe <= farthest).find_map(|probe| {
        let near = &old[..old.len().min(4 * (probe + ANCHOR))];
        let anchor = new.get(probe..probe + ANCHOR)?;
        let found =
            memmem::find_iter(near, &anchor[..SEARCHED]).find(|&at| near[at..].starts_with(anchor))?;
        let before = old[..found].iter().rev().zip(new[..probe].iter().rev());
        let equal = before.take_while(|(old, new)| old == new).count();
        Some((found - equal, probe - equal))
    })
}

fn common_prefix(old: &[u8], new: &[u8]) -> usize {
    let chunks = old.as_chunks::<32>().0.iter().zip(new.as_chunks::<32>().0);
    let whole = 32 * chunks.take_while(|(old, new)| old == new).count();
    whole + old[whole..].iter().zip(&new[whole..]).take_while(|(old, new)| old == new).count()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::debounce::tests::fuzz::mutate;
    use crate::debounce::tests::seeds;

    /// The size of the edits, if there are any, once they are shown to give the body back.
    fn round_trip(base: &[u8], body: &[u8]) -> Option<usize> {
        let mut edits = Vec::new();
        write(base, body, &mut edits).then(|| {
            assert_eq!(apply(base, &edits).as_deref(), Some(body));
            edits.len()
        })
    }

    fn items(count: usize, rng: &mut Rng) -> Vec<String> {
        let item = |id: u64| format!(r#"{{"id":"li_{id:x}","currency":"usd","amount":{}}}"#, id % 9_999);
        (0..count).map(|_| item(rng.u64(..))).collect()
    }

    #[test]
    fn changed_added_and_removed_fields_cost_little_more_than_their_own_bytes() {
        let mut rng = Rng::with_seed(1);
        let (old, added) = (items(400, &mut rng), items(20, &mut rng));
        let base = format!(r#"{{"id":"evt_1","status":"open","lines":[{}],"request":"a"}}"#, old.join(","));
        let lines = [&old[..50], &added, &old[50..200], &old[260..]].concat().join(",");
        let body = format!(r#"{{"id":"evt_22","status":"paid","lines":[{lines}],"request":null}}"#);
        let size = round_trip(base.as_bytes(), body.as_bytes()).unwrap();
        assert!(size < added.concat().len() + 200, "{size} bytes");
        assert_eq!(round_trip(base.as_bytes(), base.as_bytes()), Some(12));
    }

    #[test]
    fn unlike_and_tiny_bodies_get_no_edits() {
        let mut rng = Rng::with_seed(2);
        let [one, other] = [(); 2].map(|()| items(400, &mut rng).join(","));
        for (base, body) in [(&*one, &*other), ("", &one), (&one, ""), ("{}", "{}")] {
            assert_eq!(round_trip(base.as_bytes(), body.as_bytes()), None);
        }
    }

    #[test]
    fn any_edits_that_are_written_give_the_body_back() {
        let mut written = 0;
        for seed in seeds(300) {
            let mut rng = Rng::with_seed(seed);
            // With few letters, stretches also match in the wrong places.
            let letters = rng.choice([1, 2, 255]).unwrap();
            let base: Vec<u8> = (0..rng.usize(1..4_000)).map(|_| rng.u8(..letters)).collect();
            let body = (0..rng.usize(..6)).fold(base.clone(), |body, _| mutate(&body, &mut rng));
            written += usize::from(round_trip(&base, &body).is_some());
        }
        assert!(written > 50, "only {written} were written");
    }

    #[test]
    fn edits_that_reach_past_their_end_or_the_base_are_refused() {
        let edit = |counts: [u32; 3]| counts.map(u32::to_le_bytes).concat();
        assert_eq!(apply(b"abcd", &edit([0, 1, 3])).unwrap(), b"bcd");
        for edits in [edit([1, 0, 0]), edit([0, 5, 0]), edit([0, 1, 4]), vec![0; 11]] {
            assert_eq!(apply(b"abcd", &edits), None);
        }
    }
}
