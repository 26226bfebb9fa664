//! Whose turn it is within a family.
//!
//! A group is offered no earlier than the present, so one that has just been served goes behind all
//! that are waiting. A tenant with a backlog therefore takes one turn in each round, like any other.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::event::Text;
use crate::time::Timestamp;

#[derive(Default)]
pub(super) struct Turns {
    /// By time, and then by order of offering.
    line: BTreeSet<(Timestamp, u64, Text)>,
    places: HashMap<Text, (Timestamp, u64)>,
    offered: u64,
    /// Groups that are at their own limit of runs. They are looked at again on every wake-up.
    held: Vec<Text>,
}

impl Turns {
    /// Gives the group a turn at `time`, unless it has an earlier one.
    pub(super) fn offer(&mut self, group: &Text, time: Timestamp) {
        if let Some(&(earlier, number)) = self.places.get(group) {
            if earlier <= time {
                return;
            }
            self.line.remove(&(earlier, number, group.clone()));
        }
        self.offered += 1;
        self.places.insert(group.clone(), (time, self.offered));
        self.line.insert((time, self.offered, group.clone()));
    }

    pub(super) fn next(&self) -> Option<Timestamp> {
        self.line.first().map(|(time, ..)| *time)
    }

    pub(super) fn take(&mut self, now: Timestamp) -> Option<Text> {
        self.next().filter(|&next| next <= now)?;
        let (.., group) = self.line.pop_first()?;
        self.places.remove(&group);
        Some(group)
    }

    pub(super) fn hold(&mut self, group: Text) {
        self.held.push(group);
    }

    pub(super) fn release_held(&mut self, now: Timestamp) {
        for group in std::mem::take(&mut self.held) {
            self.offer(&group, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_served_group_goes_behind_those_that_wait() {
        let (mut turns, now) = (Turns::default(), Timestamp::from_seconds(10));
        for group in ["busy", "quiet"] {
            turns.offer(&group.into(), now);
        }
        assert_eq!(turns.take(now).as_deref(), Some("busy"));
        turns.offer(&"busy".into(), now);
        assert_eq!(turns.take(now).as_deref(), Some("quiet"));
    }

    #[test]
    fn a_group_keeps_only_its_earliest_turn() {
        let mut turns = Turns::default();
        for seconds in [5, 3, 9] {
            turns.offer(&"a".into(), Timestamp::from_seconds(seconds));
        }
        assert_eq!(turns.take(Timestamp::from_seconds(2)), None);
        assert_eq!(turns.take(Timestamp::from_seconds(3)).as_deref(), Some("a"));
        assert_eq!(turns.next(), None);
    }
}
