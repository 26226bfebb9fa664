//! What a claim makes of events and deliveries that tie in time.

use std::mem;

use super::chain::{self, Chain};
use super::entry::MOST_TIED;
use super::lane::Mark;
use super::step::Step;
use super::{Blocked, Entry, Event, Lane, Position, Reason};

impl Lane {
    /// The position of `front`, or of the delivery tied with it that a chain shows to be older.
    pub(super) fn oldest_tied_with(&self, front: &Entry, step: &mut Step) -> Result<Position, Blocked> {
        let is_rival = |entry: &&Entry| {
            front.tries.is_none() && entry.tries.is_none() && entry.event.is_chained_to(&front.event)
        };
        let mut rivals = self.keys.iter().chain(self.queued.loose()).filter(is_rival).peekable();
        if rivals.peek().is_none() {
            return Ok(front.position());
        }
        let tied: Vec<&Entry> = [front].into_iter().chain(rivals).take(chain::LONGEST).collect();
        // A key's other candidates may be the missing links, or its winner.
        let latest = tied.iter().enumerate().map(|(owner, entry)| (owner, &entry.event));
        let others =
            tied.iter().enumerate().flat_map(|(owner, entry)| entry.tied.iter().map(move |e| (owner, e)));
        let (owners, events): (Vec<usize>, Vec<&Event>) =
            latest.chain(others).take(chain::MOST_EVENTS).unzip();
        let order = Chain::of(&events, step)?.sort((0..events.len()).collect(), &events);
        let place_of_winner = |owner: &usize| order.iter().rposition(|&index| owners[index] == *owner);
        Ok(tied[(0..tied.len()).min_by_key(place_of_winner).unwrap_or(0)].position())
    }

    /// Follows the chain through a key's candidates and whatever they tie with under that key. Gives
    /// whether only arrival picked the winner, or `None` if every candidate is outdated.
    pub(super) fn break_tie(&mut self, entry: &mut Entry, step: &mut Step) -> Result<Option<bool>, Blocked> {
        let marks: Vec<Mark> =
            self.marks_for(entry).filter(|mark| mark.event.is_chained_to(&entry.event)).cloned().collect();
        if entry.tied.is_empty() && marks.is_empty() {
            return Ok(Some(false));
        }
        let carries_ties = entry.carried.iter().any(|event| event.is_chained_to(&entry.event));
        let mut candidates = mem::take(&mut entry.tied);
        candidates.push(entry.event.clone());
        let mut events: Vec<&Event> = candidates.iter().chain(marks.iter().map(|mark| &mark.event)).collect();
        let rivals = events.len();
        events.extend(self.links.iter().filter(|link| link.is_chained_to(&entry.event)));
        let chain = Chain::of(&events, step)?;

        let mut live = Vec::new();
        for (index, event) in candidates.iter().enumerate() {
            match (0..marks.len()).find(|mark| chain.proves_before(index, candidates.len() + mark)) {
                Some(mark) => {
                    step.settle(&self.destination, event, marks[mark].outcome_of_older(Reason::Chain));
                    entry.collapsed = entry.collapsed.saturating_sub(1);
                }
                None => live.push(index),
            }
        }
        let mut losers = chain.sort(live, &events);
        let winner = losers.pop();
        let links = (0..rivals).filter(|&index| Some(index) != winner);
        let links = links.map(|index| events[index].without_changes()).collect();
        self.remember_links(links);
        let Some(winner) = winner else { return Ok(None) };

        entry.event = candidates[winner].clone();
        for &loser in &losers {
            let reason = if chain.proves_before(loser, winner) { Reason::Chain } else { Reason::Arrival };
            entry.supersede(candidates[loser].clone(), reason, &self.destination, step);
        }
        if carries_ties {
            chain::sort_events(&mut entry.carried, step)?;
        }
        let mut others = losers.into_iter().chain(candidates.len()..rivals);
        Ok(Some(others.any(|other| !chain.proves_before(other, winner))))
    }

    fn remember_links(&mut self, events: Vec<Event>) {
        self.links.retain(|link| events.iter().all(|event| event.arrived != link.arrived));
        self.links.extend(events);
        self.links.drain(..self.links.len().saturating_sub(MOST_TIED));
    }
}
