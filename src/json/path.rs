//! The address of one value in a JSON document.

use crate::event::Text;

/// Member names and array positions, as in `commits.0.id`, `commits[0].id` or `metadata["a.b"]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Path(pub(super) Vec<Text>);

impl Path {
    /// A leading `.` or `$.` is allowed, as other tools write it.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut rest = text.strip_prefix("$.").or_else(|| text.strip_prefix('.')).unwrap_or(text);
        let mut steps = Vec::new();
        loop {
            let (step, after) = if let Some(quoted) = rest.strip_prefix("[\"") {
                quoted.split_once("\"]")?
            } else if let Some(position) = rest.strip_prefix('[') {
                position.split_once(']').filter(|(digits, _)| digits.parse::<usize>().is_ok())?
            } else {
                let end = rest.find(|c: char| !c.is_alphanumeric() && !"_-@$".contains(c));
                Some(rest.split_at(end.unwrap_or(rest.len()))).filter(|(name, _)| !name.is_empty())?
            };
            steps.push(Text::new(step));
            rest = match after.bytes().next() {
                None => return Some(Self(steps)),
                Some(b'.') => &after[1..],
                Some(b'[') => after,
                Some(_) => return None,
            };
        }
    }

    /// The path of the enclosing value, which may be the whole document, and the last step.
    pub(super) fn split_last(&self) -> Option<(Self, &str)> {
        let (last, parents) = self.0.split_last()?;
        Some((Self(parents.to_vec()), last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_path_gives_the_same_steps() {
        for text in ["a.0.b", ".a.0.b", "$.a[0].b", r#"["a"][0]["b"]"#] {
            assert_eq!(Path::parse(text).unwrap().0, ["a", "0", "b"], "{text}");
        }
        assert_eq!(Path::parse(r#"m["a.b c"]"#).unwrap().0, ["m", "a.b c"]);
    }

    #[test]
    fn text_that_is_no_path_is_refused() {
        for text in ["", ".", "a.", "a..b", "a b", "a[", "a[x]", "a[0]b", "a.*", "\"a\":1"] {
            assert_eq!(Path::parse(text), None, "{text}");
        }
    }
}
