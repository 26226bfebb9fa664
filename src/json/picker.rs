//! Finds many paths in one pass over a document.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use smol_str::ToSmolStr;

use super::Path;
use crate::event::Text;

/// A trie of paths. Nodes are in depth-first order, so a node's descendants directly follow it.
#[derive(Clone, Debug)]
pub(crate) struct Picker {
    nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    /// Sorted by length and then by name, so that most comparisons end at the length.
    children: Vec<(Text, usize)>,
    /// A bit for the length of each child's name, which turns away most other names at once.
    lengths: u64,
    /// The index after its last descendant.
    end: usize,
    wanted: bool,
}

impl Node {
    fn child(&self, name: &[u8]) -> Option<usize> {
        if self.lengths & length_bit(name) == 0 {
            return None;
        }
        let found =
            self.children.binary_search_by(|(own, _)| (own.len(), own.as_bytes()).cmp(&(name.len(), name)));
        found.ok().map(|position| self.children[position].1)
    }
}

fn length_bit(name: &[u8]) -> u64 {
    1 << (name.len() % 64)
}

/// The JSON text at each path of a picker.
pub(crate) struct Picked<'a> {
    picker: &'a Picker,
    values: Vec<Option<&'a str>>,
}

impl<'a> Picked<'a> {
    pub(crate) fn get(&self, path: &Path) -> Option<&'a str> {
        let nodes = &self.picker.nodes;
        let node = path.0.iter().try_fold(0, |node, step| nodes[node].child(step.as_bytes()));
        debug_assert!(node.is_some_and(|node| nodes[node].wanted), "{path:?} was not given to the picker");
        self.values[node?]
    }
}

impl Picker {
    pub(crate) fn new<'p>(paths: impl IntoIterator<Item = &'p Path>) -> Self {
        let mut paths: Vec<&[Text]> = paths.into_iter().map(|path| path.0.as_slice()).collect();
        paths.sort_unstable();
        let mut picker = Self { nodes: Vec::new() };
        picker.add(&paths, 0);
        picker
    }

    /// Adds the node for sorted paths that share their first `depth` steps.
    fn add(&mut self, paths: &[&[Text]], depth: usize) -> usize {
        let index = self.nodes.len();
        self.nodes.push(Node::default());
        let (ending, longer) = paths.split_at(paths.partition_point(|path| path.len() == depth));
        let mut children: Vec<(Text, usize)> = longer
            .chunk_by(|one, other| one[depth] == other[depth])
            .map(|group| (group[0][depth].clone(), self.add(group, depth + 1)))
            .collect();
        children.sort_by_key(|(name, _)| name.len());
        let lengths = children.iter().fold(0, |bits, (name, _)| bits | length_bit(name.as_bytes()));
        self.nodes[index] = Node { children, lengths, end: self.nodes.len(), wanted: !ending.is_empty() };
        index
    }

    /// `None` if the document is not JSON. Of two members with one name the last counts, as in most parsers.
    pub(super) fn pick<'a>(&'a self, json: &'a [u8]) -> Option<Picked<'a>> {
        let (picked, length) = self.pick_first(json)?;
        json[length..].iter().all(|byte| b" \t\r\n".contains(byte)).then_some(picked)
    }

    /// Picks from the value that `json` starts with, and gives where that value ends.
    pub(crate) fn pick_first<'a>(&'a self, json: &'a [u8]) -> Option<(Picked<'a>, usize)> {
        let mut values = vec![None; self.nodes.len()];
        let mut pass = |careful| {
            let mut reader = serde_json::Deserializer::from_slice(json);
            Seed { nodes: &self.nodes, node: 0, values: &mut values, careful }.deserialize(&mut reader)?;
            serde_json::Result::Ok(reader.into_iter::<IgnoredAny>().byte_offset())
        };
        let length = pass(false).or_else(|_| pass(true)).ok()?;
        Some((Picked { picker: self, values }, length))
    }
}

struct Seed<'s, 'de> {
    nodes: &'s [Node],
    node: usize,
    values: &'s mut [Option<&'de str>],
    /// Looks at a value before descending into it. The quick pass fails where it expects an object and
    /// meets valid JSON that Rust cannot hold, such as `1e999`.
    careful: bool,
}

impl<'de> Seed<'_, 'de> {
    fn at(&mut self, node: usize) -> Seed<'_, 'de> {
        Seed { nodes: self.nodes, node, values: self.values, careful: self.careful }
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        let node = &self.nodes[self.node];
        self.values[self.node..node.end].fill(None);
        if !node.wanted && !self.careful {
            return reader.deserialize_any(self);
        }
        let raw = <&RawValue as serde::Deserialize>::deserialize(reader)?.get();
        self.values[self.node] = Some(raw);
        if node.children.is_empty() || !raw.starts_with(['{', '[']) {
            return Ok(());
        }
        serde_json::Deserializer::from_slice(raw.as_bytes()).deserialize_any(self).map_err(D::Error::custom)
    }
}

impl<'de> Visitor<'de> for Seed<'_, 'de> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(child) = map.next_key_seed(Name(&self.nodes[self.node]))? {
            match child {
                Some(child) => map.next_value_seed(self.at(child))?,
                None => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<(), A::Error> {
        for position in 0_usize.. {
            let more = match self.nodes[self.node].child(position.to_smolstr().as_bytes()) {
                Some(child) => array.next_element_seed(self.at(child))?.is_some(),
                None => array.next_element::<IgnoredAny>()?.is_some(),
            };
            if !more {
                break;
            }
        }
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }
}

/// Looks a member's name up among a node's children, without copying it.
struct Name<'s>(&'s Node);

impl<'de> DeserializeSeed<'de> for Name<'_> {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        reader.deserialize_bytes(self)
    }
}

impl Visitor<'_> for Name<'_> {
    type Value = Option<usize>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a name")
    }

    fn visit_bytes<E>(self, name: &[u8]) -> Result<Self::Value, E> {
        Ok(self.0.child(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(json: &str, paths: &[&str]) -> Option<Vec<Option<String>>> {
        let paths: Vec<Path> = paths.iter().map(|path| Path::parse(path).unwrap()).collect();
        let picker = Picker::new(&paths);
        let picked = picker.pick(json.as_bytes())?;
        Some(paths.iter().map(|path| picked.get(path).map(str::to_owned)).collect())
    }

    #[test]
    fn a_value_and_the_values_inside_it_are_picked_as_written() {
        let json = r#"{"a": {"b": [1, 123456789012345678901234567890]}, "\u0063": "x"}"#;
        let found = pick(json, &["a.b", "a.b.1", "c", "a.z", "c.d"]).unwrap();
        let found: Vec<_> = found.iter().map(Option::as_deref).collect();
        let long = "123456789012345678901234567890";
        assert_eq!(found, [Some(&*format!("[1, {long}]")), Some(long), Some("\"x\""), None, None]);
    }

    #[test]
    fn a_repeated_member_hides_everything_in_the_earlier_one() {
        assert_eq!(pick(r#"{"a":{"b":1},"a":{"c":2}}"#, &["a.b", "a.c"]).unwrap(), [None, Some("2".into())]);
    }

    #[test]
    fn valid_json_that_rust_cannot_hold_hides_no_other_field() {
        for odd in ["1e999", "1.5", r#""\ud800""#, r#"{"\ud800":1}"#] {
            let found = pick(&format!(r#"{{"a":{odd},"id":7}}"#), &["a.b", "id"]);
            assert_eq!(found.unwrap(), [None, Some("7".into())], "{odd}");
        }
    }

    #[test]
    fn a_broken_document_gives_nothing() {
        for json in ["", r#"{"id":7"#, r#"{"id":7} x"#, r#"{"id":7,"a":[}"#] {
            assert_eq!(pick(json, &["id"]), None, "{json}");
        }
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let json = format!(r#"{{"a":{}{},"id":7}}"#, "[".repeat(200_000), "]".repeat(200_000));
        assert_eq!(pick(&json, &["id", "a.0.x"]).unwrap(), [Some("7".into()), None]);
    }
}
