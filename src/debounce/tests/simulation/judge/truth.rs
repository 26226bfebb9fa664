//! What the sender knows about its events, and which of two the promises call the older.

use std::rc::Rc;
use std::time::Duration;

use crate::debounce::BodyRef;
use crate::debounce::tests::scene::Sent;
use crate::event::{Collapse, Phase, Tie};
use crate::time::Timestamp;

/// An acknowledged event.
pub(super) struct Known {
    pub(super) sent: Sent,
    /// The name that notes give it.
    pub(super) stamp: Timestamp,
    pub(super) time: Timestamp,
    pub(super) body: BodyRef,
}

pub(super) type Events = Vec<Rc<Known>>;

impl Known {
    pub(super) fn new(sent: &Sent, stamp: Timestamp, body: BodyRef) -> Rc<Self> {
        let believed = sent.identity.time.filter(|time| time.since(stamp) <= Duration::from_secs(300));
        Rc::new(Self { sent: sent.clone(), stamp, time: believed.unwrap_or(stamp), body })
    }

    /// Its place in the sender's true order.
    pub(super) fn label(&self) -> usize {
        self.sent.body.label
    }

    pub(super) fn subject(&self) -> u32 {
        self.sent.identity.subject
    }

    pub(super) fn is_batched(&self) -> bool {
        matches!(self.sent.timing.collapse, Collapse::Batch { .. })
    }

    pub(super) fn key(&self) -> Option<&str> {
        match self.sent.timing.collapse {
            Collapse::Type => Some(&self.sent.identity.event_type),
            Collapse::Object => Some("*"),
            Collapse::Batch { .. } | Collapse::Never => None,
        }
    }

    pub(super) fn shares_key(&self, other: &Self) -> bool {
        self.key().is_some() && self.key() == other.key()
    }

    /// By time, then phase, then rank.
    pub(super) fn is_older(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.sent.identity, &other.sent.identity);
        let outranked =
            matches!((ours.tie, theirs.tie), (Tie::Rank(ours), Tie::Rank(theirs)) if ours < theirs);
        let loses_tie = ours.phase < theirs.phase || (ours.phase == theirs.phase && outranked);
        self.time < other.time || (self.time == other.time && ours.subject == theirs.subject && loses_tie)
    }

    pub(super) fn ties_with(&self, other: &Self) -> bool {
        self.time == other.time && !self.is_older(other) && !other.is_older(self)
    }

    pub(super) fn may_chain_with(&self, other: &Self) -> bool {
        let ties = (self.sent.identity.tie, other.sent.identity.tie);
        self.ties_with(other)
            && self.subject() == other.subject()
            && matches!(ties, (Tie::Bodies, Tie::Bodies) | (Tie::Chain { .. }, Tie::Chain { .. }))
    }

    pub(super) fn directly_follows(&self, earlier: &Self) -> bool {
        self.may_chain_with(earlier)
            && match (self.sent.identity.tie, earlier.sent.identity.tie) {
                (Tie::Chain { before, .. }, Tie::Chain { after, .. }) => before == after,
                _ => self.sent.body.follows(&earlier.sent.body),
            }
    }

    /// Whether a chain leads from this event to `later`, through any of `links`.
    pub(super) fn leads_to(&self, later: &Self, links: &[Rc<Self>]) -> bool {
        let mut links: Vec<&Self> = links.iter().map(Rc::as_ref).collect();
        links.sort_by_key(|link| link.label());
        let mut reached = vec![self];
        for link in links {
            if reached.iter().any(|earlier| link.directly_follows(earlier)) {
                reached.push(link);
            }
        }
        reached.iter().any(|earlier| later.directly_follows(earlier))
    }

    /// Whether delivering it after `deletion` would bring the object back.
    pub(super) fn is_undone_by(&self, deletion: &Self) -> bool {
        let identity = &self.sent.identity;
        let restores =
            identity.phase == Phase::Creation || (identity.snapshot && identity.phase == Phase::Change);
        let only_prompts_a_refetch = self.key() == Some("*") && self.subject() != 0;
        deletion.sent.identity.phase == Phase::Deletion
            && deletion.subject() == self.subject()
            && self.time <= deletion.time
            && restores
            && !only_prompts_a_refetch
    }
}
