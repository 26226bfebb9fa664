//! Ordering events that share a time by the states that they move between.

use super::order::Precedence;
use super::step::Step;
use super::{Blocked, Event};
use crate::event::Tie;

/// The most deliveries, or events of one delivery, that are ordered together.
pub(super) const LONGEST: usize = 16;
/// The most events in one [`Chain`]. Each takes one bit.
pub(super) const MOST_EVENTS: usize = u32::BITS as usize;

/// What is proved about the order of a few tied events.
pub(super) struct Chain {
    /// For each event, a bit for every event that it follows, directly or through others.
    follows: Vec<u32>,
}

impl Chain {
    /// The events must all be [`Precedence::Chained`] to each other.
    pub(super) fn of(events: &[&Event], step: &mut Step) -> Result<Self, Blocked> {
        if events.len() > MOST_EVENTS {
            return Err(Blocked::Damaged);
        }
        let mut follows = match events.first().map(|event| event.tie) {
            Some(Tie::Bodies) => step.lookup.follows(events)?,
            _ => events.iter().map(|event| links(event, events)).collect(),
        };
        follows.resize(events.len(), 0);
        for via in 0..follows.len() {
            let reached = follows[via];
            follows.iter_mut().filter(|links| **links & 1 << via != 0).for_each(|links| *links |= reached);
        }
        Ok(Self { follows })
    }

    /// Events in a loop (x to y, then y to x) follow each other, so neither is proved earlier.
    pub(super) fn proves_before(&self, earlier: usize, later: usize) -> bool {
        self.follows[later] & 1 << earlier != 0 && self.follows[earlier] & 1 << later == 0
    }

    /// These indexes, oldest first. Where nothing is proved, the later arrival is the newer.
    pub(super) fn sort(&self, mut indexes: Vec<usize>, events: &[&Event]) -> Vec<usize> {
        let mut sorted = Vec::with_capacity(indexes.len());
        while let Some(newest) = (0..indexes.len())
            .filter(|&at| !indexes.iter().any(|&other| self.proves_before(indexes[at], other)))
            .max_by_key(|&at| events[indexes[at]].arrived)
        {
            sorted.push(indexes.swap_remove(newest));
        }
        sorted.reverse();
        sorted
    }
}

fn links(event: &Event, events: &[&Event]) -> u32 {
    let leads_here = |other: &Event| match (other.tie, event.tie) {
        (Tie::Chain { after, .. }, Tie::Chain { before, .. }) => after == before,
        _ => false,
    };
    events.iter().enumerate().filter(|(_, other)| leads_here(other)).map(|(index, _)| 1 << index).sum()
}

/// Whether `event` is older than `other`. With `by_arrival`, a tie goes to the later arrival.
pub(super) fn is_before(
    event: &Event,
    other: &Event,
    by_arrival: bool,
    step: &mut Step,
) -> Result<bool, Blocked> {
    let arrived_first = by_arrival && event.arrived < other.arrived;
    Ok(match event.precedence(other) {
        Precedence::Before(_) => true,
        Precedence::After(_) => false,
        Precedence::Undecided => arrived_first,
        Precedence::Chained => {
            let chain = Chain::of(&[event, other], step)?;
            chain.proves_before(0, 1) || (arrived_first && !chain.proves_before(1, 0))
        }
    })
}

/// Sorts events oldest first, following chains among those that tie.
pub(super) fn sort_events(events: &mut [Event], step: &mut Step) -> Result<(), Blocked> {
    events.sort_by_key(|event| event.position(true));
    for tied in events.chunk_by_mut(|a, b| a.position(true).ties_with(&b.position(true))) {
        if tied.len() == 1 {
            continue;
        }
        // Events about other subjects may lie between a chain's, and keep their places.
        let mut places: Vec<usize> = (0..tied.len()).filter(|&at| tied[at].chain_name().is_some()).collect();
        places.sort_by_key(|&at| tied[at].chain_name());
        let chains: Vec<&[usize]> =
            places.chunk_by(|&a, &b| tied[a].chain_name() == tied[b].chain_name()).collect();
        for places in chains.into_iter().flat_map(|places| places.chunks(LONGEST)).filter(|p| p.len() > 1) {
            let chained: Vec<&Event> = places.iter().map(|&at| &tied[at]).collect();
            let order = Chain::of(&chained, step)?.sort((0..chained.len()).collect(), &chained);
            let sorted: Vec<Event> = order.into_iter().map(|index| chained[index].clone()).collect();
            places.iter().zip(sorted).for_each(|(&at, event)| tied[at] = event);
        }
    }
    Ok(())
}
