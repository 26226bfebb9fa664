//! The old values that an event carries, such as Stripe's `previous_attributes`. An object among them
//! lists only the members that changed, and an array is whole.

use std::borrow::Cow;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::raw;

/// Each level is scanned again, so values deeper than this count as whole.
const DEEPEST: usize = 16;
/// Leaves past this many share one hash, which bounds an object's record.
const MOST_LEAVES: usize = 64;

/// A hash of the path of each old value.
pub(crate) fn changed_leaves(changes: &str) -> Vec<u32> {
    let mut leaves = Vec::new();
    push_leaves(changes, 0, 0, &mut leaves);
    leaves.sort_unstable();
    leaves.dedup();
    if leaves.len() > MOST_LEAVES {
        let rest: Vec<u8> = leaves.drain(MOST_LEAVES..).flat_map(u32::to_le_bytes).collect();
        leaves.push(xxh3_64_with_seed(&rest, 0) as u32);
    }
    leaves
}

fn push_leaves(value: &str, path_hash: u64, depth: usize, leaves: &mut Vec<u32>) {
    let members = (depth < DEEPEST).then(|| raw::members(value)).flatten().unwrap_or_default();
    if members.is_empty() && depth > 0 {
        leaves.push(path_hash as u32);
    }
    for (name, value) in members {
        push_leaves(value, xxh3_64_with_seed(raw::text(name).as_bytes(), path_hash), depth + 1, leaves);
    }
}

/// For each event's state and old values, a bit for every other event whose state has all of those old
/// values. An event without old values follows nothing. Each text is read once, not once a pair.
pub(crate) fn links(events: &[(&str, &str)]) -> Vec<u32> {
    let states: Vec<_> = events.iter().map(|(state, _)| by_name(state)).collect();
    let links_of = |(later, (_, changes)): (usize, &(&str, &str))| {
        let old = raw::members(changes).unwrap_or_default();
        let follows = |&earlier: &usize| {
            earlier != later
                && !old.is_empty()
                && states[earlier].as_ref().is_some_and(|it| holds_all(it, &old, 0))
        };
        (0..events.len()).filter(follows).map(|earlier| 1 << earlier).sum::<u32>()
    };
    events.iter().enumerate().map(links_of).collect()
}

type Members<'a> = HashMap<Cow<'a, str>, &'a str>;

fn by_name(object: &str) -> Option<Members<'_>> {
    Some(raw::members(object)?.into_iter().map(|(name, value)| (raw::text(name), value)).collect())
}

/// A member that did not exist has the old value `null`.
fn holds_all(state: &Members, old: &[(&str, &str)], depth: usize) -> bool {
    old.iter().all(|(name, old)| holds(state.get(&raw::text(name)).unwrap_or(&"null"), old, depth + 1))
}

fn holds(state: &str, old: &str, depth: usize) -> bool {
    if state == old || depth == DEEPEST {
        return state == old;
    }
    if let (Some(old), Some(state)) = (raw::members(old), by_name(state)) {
        return holds_all(&state, &old, depth);
    }
    if let (Some(old), Some(state)) = (raw::elements(old), raw::elements(state)) {
        return old.len() == state.len()
            && state.iter().zip(old).all(|(state, old)| holds(state, old, depth + 1));
    }
    old.starts_with('"') && state.starts_with('"') && raw::text(old) == raw::text(state)
}

/// One object with the oldest value of each field.
pub(crate) fn merge_old_values(oldest_first: &[&str]) -> String {
    let mut merged = String::new();
    push_merged(oldest_first, 0, &mut merged);
    merged
}

fn push_merged(oldest_first: &[&str], depth: usize, merged: &mut String) {
    // After a value that is no object, later changes describe its replacement.
    let objects: Vec<_> = oldest_first.iter().map_while(|value| raw::members(value)).collect();
    if objects.len() < 2 || depth == DEEPEST {
        return merged.push_str(oldest_first.first().unwrap_or(&"{}"));
    }
    let mut fields: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut positions = HashMap::default();
    for (name, value) in objects.into_iter().flatten() {
        match positions.entry(raw::text(name)) {
            Entry::Vacant(position) => {
                position.insert(fields.len());
                fields.push((name, vec![value]));
            }
            Entry::Occupied(position) => fields[*position.get()].1.push(value),
        }
    }
    merged.push('{');
    for (index, (name, values)) in fields.iter().enumerate() {
        merged.extend([if index > 0 { "," } else { "" }, name, ":"]);
        push_merged(values, depth + 1, merged);
    }
    merged.push('}');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_value_wins_with_objects_merged_and_arrays_whole() {
        let merged = merge_old_values(&[
            r#"{"status":"trialing","metadata":{"a":null},"items":[1],"discount":null}"#,
            r#"{"status":"active","metadata":{"a":"1","b":9007199254740993},"items":[2,3],"discount":{"x":1}}"#,
        ]);
        let expected =
            r#"{"status":"trialing","metadata":{"a":null,"b":9007199254740993},"items":[1],"discount":null}"#;
        assert_eq!(merged, expected);
    }

    #[test]
    fn a_repeated_member_is_merged_as_its_last_value() {
        assert_eq!(merge_old_values(&[r#"{"a":1,"\u0061":2}"#, r#"{"a":3}"#]), r#"{"\u0061":2}"#);
    }

    #[test]
    fn old_values_match_by_meaning_and_never_through_a_float() {
        let state = r#"{"s":"é","m":{"a":1,"b":2},"list":[{"x":1, "y":2}],"n":9007199254740993}"#;
        for old in [r#"{"s":"\u00e9"}"#, r#"{"m":{"a":1,"new":null}}"#, r#"{"list":[ {"y":2,"x":1} ]}"#] {
            assert_eq!(links(&[(state, ""), ("", old)]), [0, 1], "{old}");
        }
        for old in ["{}", "null", r#"{"n":9007199254740992}"#, r#"{"list":[]}"#, r#"{"m":{"a":"1"}}"#] {
            assert_eq!(links(&[(state, ""), ("", old)]), [0, 0], "{old}");
        }
    }

    #[test]
    fn leaves_tell_fields_apart_and_stay_few() {
        assert_eq!(changed_leaves(r#"{"a":{"b":1}}"#), changed_leaves(r#"{"a": {"b": [2]}}"#));
        assert_ne!(changed_leaves(r#"{"a":{"b":1}}"#), changed_leaves(r#"{"b":{"a":1}}"#));
        assert!(changed_leaves("{}").is_empty());
        let wide =
            |count| format!("{{{}}}", (0..count).map(|n| format!("\"{n}\":0")).collect::<Vec<_>>().join(","));
        assert_eq!(changed_leaves(&wide(5_000)).len(), MOST_LEAVES + 1);
        assert_ne!(changed_leaves(&wide(5_000)), changed_leaves(&wide(5_001)));
    }
}
