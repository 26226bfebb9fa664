//! Ways to break the rules from outside: by changing what they are told, or what they have stored.

use std::mem;
use std::time::Duration;

use super::input::{Answer, Input};
use crate::debounce::{Blocked, Change, Ending};
use crate::event::{Collapse, Phase, Tie};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    AcknowledgesUnrecorded,
    ForgetsEventIds,
    /// The well-known recipe's fault.
    DropsWhatLandsDuringARun,
    FiresOnTheLeadingEdge,
    IgnoresMaxWait,
    TakesBackLiveLeases,
    AcceptsLateResults,
    OrdersByArrival,
    IgnoresTieRules,
    ForgetsDeliveries,
    IgnoresPhases,
    ForgetsDeletions,
    LetsSnapshotsPassFacts,
    NeverRunsAgain,
    CollapsesFacts,
    LosesOldValues,
    SendsAnotherBody,
}

impl Fault {
    /// Each fault, with the promise that it breaks.
    pub(super) const ALL: [(Self, u8); 17] = [
        (Self::AcknowledgesUnrecorded, 1),
        (Self::ForgetsEventIds, 1),
        (Self::DropsWhatLandsDuringARun, 2),
        (Self::FiresOnTheLeadingEdge, 3),
        (Self::IgnoresMaxWait, 3),
        (Self::TakesBackLiveLeases, 4),
        (Self::AcceptsLateResults, 4),
        (Self::OrdersByArrival, 5),
        (Self::IgnoresTieRules, 5),
        (Self::ForgetsDeliveries, 5),
        (Self::IgnoresPhases, 6),
        (Self::ForgetsDeletions, 6),
        (Self::LetsSnapshotsPassFacts, 6),
        (Self::NeverRunsAgain, 6),
        (Self::CollapsesFacts, 7),
        (Self::LosesOldValues, 8),
        (Self::SendsAnotherBody, 8),
    ];

    pub(super) fn apply(self, mut input: Input, change: &mut Change) -> Result<Answer, Blocked> {
        self.before(&mut input, change);
        let hides_facts = self == Self::LetsSnapshotsPassFacts && matches!(input, Input::Claim(..));
        let lanes = change.record.lanes.iter_mut().filter(|_| hides_facts);
        let hidden: Vec<_> = lanes.map(|lane| mem::take(&mut lane.queued)).collect();
        let mut answer = input.apply(change)?;
        change.record.lanes.iter_mut().zip(hidden).for_each(|(lane, facts)| lane.queued = facts);
        match (self, &mut answer) {
            (Self::AcknowledgesUnrecorded, Answer::Accepted(_)) => change.step.effects.notes.clear(),
            (Self::SendsAnotherBody, Answer::Claimed(Some(claim))) => claim.event.body.index = 0,
            _ => {}
        }
        Ok(answer)
    }

    fn before(self, input: &mut Input, change: &mut Change) {
        let lanes = change.record.lanes.iter_mut();
        match (self, input) {
            (Self::ForgetsEventIds, _) => change.record.seen = Default::default(),
            (Self::DropsWhatLandsDuringARun, Input::Finish(.., Ending::Delivered)) => {
                lanes.filter(|lane| lane.run.is_some()).for_each(|lane| lane.keys.clear());
            }
            (Self::FiresOnTheLeadingEdge, Input::Arrive(sent, _)) => {
                sent.timing.max_wait = sent.timing.window
            }
            (Self::IgnoresMaxWait, Input::Arrive(sent, _)) => sent.timing.max_wait = Duration::MAX,
            (Self::TakesBackLiveLeases, Input::Recover) => change.recover(|_, _| true),
            (Self::AcceptsLateResults, Input::Finish(destination, sequence, _)) => {
                let run = change.record.lane(destination).and_then(|lane| lane.run.as_ref());
                *sequence = run.map_or(*sequence, |run| run.sequence);
            }
            (Self::OrdersByArrival, Input::Arrive(sent, _)) => sent.identity.time = None,
            (Self::IgnoresTieRules, Input::Arrive(sent, _)) => sent.identity.tie = Tie::None,
            (Self::ForgetsDeliveries, _) => lanes.for_each(|lane| lane.marks.clear()),
            (Self::IgnoresPhases, Input::Arrive(sent, _)) => sent.identity.phase = Phase::Change,
            (Self::ForgetsDeletions, _) => lanes.for_each(|lane| lane.deletions.clear()),
            (Self::NeverRunsAgain, _) => {
                lanes.filter_map(|lane| lane.newest.as_mut()).for_each(|mark| mark.event.snapshot = false);
            }
            (Self::CollapsesFacts, Input::Arrive(sent, _)) if sent.timing.collapse == Collapse::Never => {
                sent.timing.collapse = Collapse::Type;
            }
            (Self::LosesOldValues, Input::Arrive(sent, _)) => sent.identity.changed.clear(),
            _ => {}
        }
    }
}
