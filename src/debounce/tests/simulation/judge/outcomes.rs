//! Every outcome needs a cause: a newer event, a run's result, or an operator's word.

use std::rc::Rc;

use super::ledger::{Kind, Ledger, Owed};
use super::truth::Known;
use super::{Broken, Verdict, about};
use crate::debounce::{Note, Outcome, Reason, Replayed};

/// Whether the notes are exactly one for each of the events, all of a kind.
pub(super) fn name_each(notes: &[&Note], events: &[Rc<Known>], is_right: impl Fn(&Note) -> bool) -> bool {
    let names =
        |event: &Rc<Known>| notes.iter().any(|note| about(note).is_some_and(|(_, at)| at == event.stamp));
    notes.len() == events.len() && notes.iter().all(|note| is_right(note)) && events.iter().all(names)
}

pub(super) fn settles(outcome: Outcome) -> impl Fn(&Note) -> bool {
    move |note| matches!(note, Note::Settled { outcome: settled, .. } if *settled == outcome)
}

/// Whether `reason` is a true account of why `event` gave way to `newer`, its rival among `burst`.
fn explains(reason: Reason, event: &Known, newer: &Known, burst: &Owed, at_claim: bool) -> bool {
    let by_phase = event.sent.identity.phase != newer.sent.identity.phase;
    let truly_before = |other: &Known| event.may_chain_with(other) && event.label() < other.label();
    match reason {
        Reason::Time => event.time < newer.time,
        Reason::Phase | Reason::Rank => {
            event.time == newer.time && event.is_older(newer) && by_phase == (reason == Reason::Phase)
        }
        Reason::Chain => truly_before(newer),
        Reason::Arrival if event.may_chain_with(newer) && at_claim => {
            !event.leads_to(newer, &burst.live)
                && (event.stamp < newer.stamp || burst.live.iter().any(|other| truly_before(other)))
        }
        Reason::Arrival => {
            let must_stay_a_candidate = event.may_chain_with(newer) && burst.live.len() <= 8;
            event.ties_with(newer) && event.stamp < newer.stamp && !must_stay_a_candidate
        }
        Reason::Deleted => event.is_undone_by(newer),
    }
}

impl Ledger {
    /// Takes in notes that may only make waiting events superseded or stale.
    pub(super) fn settle_unrun(&mut self, notes: &[&Note], at_claim: bool) -> Verdict {
        let before = if notes.is_empty() { Vec::new() } else { self.waiting.clone() };
        for note in notes {
            let unexplained = || Broken { promise: 2, how: format!("nothing explains {note:?}") };
            let &&Note::Settled { event: stamp, outcome, .. } = note else { return Err(unexplained()) };
            let holds = |owed: &Owed| !owed.is_rerun() && owed.holds(stamp);
            let index = self.waiting.iter().position(holds).ok_or_else(unexplained)?;
            let burst = before.iter().find(|owed| holds(owed)).ok_or_else(unexplained)?;
            let event = self.waiting[index].live.extract_if(.., |event| event.stamp == stamp).next().unwrap();
            let (newer, reason) = match outcome {
                Outcome::Superseded { by, reason } => {
                    (self.unsettled().flat_map(|owed| &owed.live).find(|event| event.stamp == by), reason)
                }
                Outcome::Stale { behind, reason } => {
                    (self.delivered.iter().find(|e| e.stamp == behind), reason)
                }
                _ => return Err(unexplained()),
            };
            let newer = newer.ok_or_else(unexplained)?.clone();
            promise!(2, burst.kind != Kind::Forced, "a forced replay was dropped");
            promise!(7, reason == Reason::Deleted || event.shares_key(&newer), "{} collapsed", event.label());
            let is_true = explains(reason, &event, &newer, burst, at_claim);
            promise!(5, is_true, "{} is not older than {} by {reason:?}", event.label(), newer.label());
            if at_claim && matches!(reason, Reason::Chain | Reason::Arrival) {
                self.tie_losers.push(event.clone());
            }
            if self.waiting[index].holds(newer.stamp) && matches!(outcome, Outcome::Superseded { .. }) {
                self.waiting[index].merged.push(event);
            }
            self.waiting.retain(|owed| !owed.live.is_empty());
        }
        Ok(())
    }

    pub(super) fn replayed(
        &mut self,
        event: &Rc<Known>,
        force: bool,
        answer: Replayed,
        notes: &[&Note],
    ) -> Verdict {
        let pending: Vec<_> = self.pending().filter(|owed| owed.holds(event.stamp)).collect();
        if answer == Replayed::AlreadyPending {
            promise!(2, !pending.is_empty() && notes.is_empty(), "a replay was refused as pending");
            return Ok(());
        }
        promise!(2, pending.iter().all(|owed| owed.is_optional()), "a pending event was queued again");
        if let Replayed::Outdated { newer } = answer {
            let is_newer = |other: &Rc<Known>| other.stamp == newer && !other.is_older(event);
            let is_fair = !force && newer != event.stamp && self.delivered.iter().any(is_newer);
            promise!(2, is_fair && notes.is_empty(), "a replay was refused as outdated");
            return Ok(());
        }
        let is_outdated = self.delivered.iter().any(|other| self.is_surely_older(event, other));
        promise!(5, force || !is_outdated, "an outdated event was replayed without force");
        let owed = match self.dead.iter().position(|owed| owed.holds(event.stamp)) {
            Some(index) => self.dead.remove(index),
            None => Owed::new(Kind::Fixed, event, self.now),
        };
        self.requeue(owed, force, notes)
    }

    pub(super) fn revived(&mut self, asked: usize, force: bool, mut notes: &[&Note]) -> Verdict {
        let dead = self.dead.len();
        while let Some((owed, named)) = self.take_dead(&mut notes)? {
            if !force && !owed.live[0].is_batched() {
                self.must_be_fresh(&owed.live[0])?;
            }
            self.requeue(owed, force, named)?;
        }
        let may_be_outdated = |owed: &&Owed| {
            let event = &owed.live[0];
            let is_snapshot = event.sent.identity.snapshot && !event.is_batched();
            let overwrites =
                |d: &Known| event.shares_key(d) || (is_snapshot && event.subject() == d.subject());
            let outdates = |d: &Rc<Known>| event.is_undone_by(d) || (overwrites(d) && !d.is_older(event));
            !force && self.delivered.iter().any(outdates)
        };
        let excused = self.dead.iter().filter(may_be_outdated).count();
        promise!(2, dead - self.dead.len() + excused >= asked, "a dead letter was not retried");
        Ok(())
    }

    pub(super) fn discarded(&mut self, asked: usize, mut notes: &[&Note]) -> Verdict {
        let dead = self.dead.len();
        while let Some((owed, named)) = self.take_dead(&mut notes)? {
            promise!(2, name_each(named, &owed.live, settles(Outcome::Discarded)), "a discard went unnoted");
        }
        promise!(2, dead - self.dead.len() == asked, "a dead letter was not discarded");
        Ok(())
    }

    pub(super) fn abandoned(&mut self, notes: &[&Note]) -> Verdict {
        let dropped = self.waiting.drain(..).chain(self.dead.drain(..)).filter(|owed| !owed.is_rerun());
        let events: Vec<_> = dropped.flat_map(|owed| owed.live).collect();
        promise!(2, name_each(notes, &events, settles(Outcome::Discarded)), "a discard went unnoted");
        Ok(())
    }

    /// Removes the dead letter that the first note is about, and as many notes as it has events.
    fn take_dead<'a, 'n>(&mut self, notes: &mut &'a [&'n Note]) -> Verdict<Option<(Owed, &'a [&'n Note])>> {
        let Some((_, stamp)) = notes.first().and_then(|note| about(note)) else { return Ok(None) };
        let owed = self.dead.extract_if(.., |owed| owed.holds(stamp)).next();
        let owed = owed.ok_or_else(|| Broken { promise: 2, how: "that was no dead letter".into() })?;
        let named = notes.split_off(..owed.live.len()).unwrap_or_default();
        Ok(Some((owed, named)))
    }

    fn requeue(&mut self, mut owed: Owed, force: bool, notes: &[&Note]) -> Verdict {
        let is_noted = name_each(notes, &owed.live, |note| matches!(note, Note::Queued { .. }));
        promise!(2, is_noted, "an event was queued again without a note");
        owed.kind = if force { Kind::Forced } else { Kind::Fixed };
        (owed.due, owed.delivery, owed.failures) = (self.now, None, 0);
        self.waiting.push(owed);
        Ok(())
    }
}
