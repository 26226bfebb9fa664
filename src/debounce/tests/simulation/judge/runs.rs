//! What may run, in what order and with what in it; and what its end must lead to.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::ledger::{Delivered, Kind, Ledger, Owed, Running};
use super::outcomes::{name_each, settles};
use super::truth::{Events, Known};
use super::{Broken, Verdict};
use crate::debounce::tests::rig::Rig;
use crate::debounce::{Claim, Ending, Finished, Lease, Note, Outcome};
use crate::event::{Origin, Tie};
use crate::time::Timestamp;

/// More tied events than this need not be put in order.
const LONGEST_CHAIN: usize = 16;

/// Whether a chain can still be read from this event.
fn is_legible((event, body): &Delivered, rig: &Rig) -> bool {
    event.sent.identity.tie != Tie::Bodies || rig.body(*body).is_some()
}

impl Ledger {
    pub(super) fn claimed(
        &mut self,
        claim: Option<&Claim>,
        lease: Lease,
        notes: &[&Note],
        rig: &Rig,
    ) -> Verdict {
        if self.run.is_some() {
            promise!(4, claim.is_none() && notes.is_empty(), "two runs overlap");
            return Ok(());
        }
        let is_claimed = |owed: &Owed| {
            claim.is_some_and(|claim| {
                owed.holds(claim.event.arrived)
                    && owed.is_rerun() == claim.rerun
                    && owed.delivery.unwrap_or(claim.sequence) == claim.delivery
            })
        };
        let candidates = self.waiting.iter().find(|owed| is_claimed(owed)).map(|owed| owed.live.clone());
        self.settle_unrun(notes, true)?;
        let Some(claim) = claim else {
            promise!(3, self.deadline().is_none_or(|by| by > self.now), "what is due did not run");
            return Ok(());
        };
        let index = self.waiting.iter().rposition(is_claimed);
        let mut owed =
            self.waiting.remove(index.ok_or(Broken { promise: 2, how: "that was not owed".into() })?);
        let event = owed.live.iter().find(|event| event.stamp == claim.event.arrived).unwrap().clone();
        let last = (event, claim.event.body);

        self.is_its_turn(&owed, &last.0)?;
        self.is_the_newest(&owed, &last.0, &candidates.unwrap_or_default(), rig)?;
        holds_the_burst(claim, &owed, &last.0, rig)?;
        promise!(
            2,
            claim.attempt == owed.failures + 1,
            "attempt {} after {} failed",
            claim.attempt,
            owed.failures
        );
        let behind =
            self.is_behind(&last, owed.delivery.is_some() || claim.event.origin == Origin::Replay, rig);
        let older_than = |other: &Known| owed.live.iter().any(|event| event.is_older(other));
        let late = behind || self.newest.as_ref().is_some_and(|(newest, _)| older_than(newest));
        let surely_late = self.delivered.iter().any(|delivered| self.is_surely_older(&last.0, delivered));
        promise!(6, claim.late == late && (late || !surely_late), "late is wrongly {}", claim.late);

        owed.delivery = Some(claim.delivery);
        if owed.kind == Kind::Burst && last.0.is_batched() {
            owed.kind = Kind::Fixed;
        }
        self.run = Some(Running { owed, last, sequence: claim.sequence, until: lease.until, behind });
        Ok(())
    }

    fn is_its_turn(&self, owed: &Owed, event: &Known) -> Verdict {
        let is_chainable =
            |owed: &Owed| owed.delivery.is_none() && !owed.is_rerun() && !owed.live[0].is_batched();
        let tied = self.waiting.iter().flat_map(|other| &other.live).filter(|other| other.time == event.time);
        let follows_chains = is_chainable(owed) && tied.count() < LONGEST_CHAIN;
        let links: Events =
            self.waiting.iter().filter(|o| is_chainable(o)).flat_map(|o| o.live.clone()).collect();
        for other in self.waiting.iter().filter(|other| !other.is_optional()) {
            let is_first = |theirs: &Rc<Known>| {
                theirs.is_older(event)
                    || (follows_chains && is_chainable(other) && theirs.leads_to(event, &links))
            };
            let may_wait = other.may_be_passed() && (other.due > self.now || owed.may_be_passed());
            promise!(
                6,
                may_wait || !other.live.iter().all(is_first),
                "{} passed an older event",
                event.label()
            );
            let is_tried = other.delivery.is_some() && !other.may_be_passed();
            let holds_it =
                is_tried && owed.delivery.is_none() && other.live.iter().all(|e| e.ties_with(event));
            promise!(
                6,
                !(holds_it && self.uniform),
                "{} passed a failing event that it ties with",
                event.label()
            );
        }
        let hurries_it = |other: &Owed| other.due <= self.now && other.time() >= Some(event.time);
        let is_hurried = owed.delivery.is_none() && self.waiting.iter().any(hurries_it);
        promise!(3, owed.due <= self.now || is_hurried, "{} ran before {:?}", event.label(), owed.due);
        Ok(())
    }

    fn is_the_newest(&self, owed: &Owed, event: &Known, candidates: &Events, rig: &Rig) -> Verdict {
        if owed.is_rerun() {
            let is_newest = self.newest.as_ref().is_some_and(|(newest, _)| newest.stamp == event.stamp);
            promise!(
                6,
                is_newest && !self.newest_is_in_doubt,
                "{} ran again after something newer",
                event.label()
            );
            return Ok(());
        }
        if owed.kind == Kind::Forced {
            return Ok(());
        }
        owed.live.iter().try_for_each(|event| self.must_be_fresh(event))?;
        if event.key().is_none() {
            return Ok(());
        }
        promise!(2, owed.live.len() == 1, "a candidate that lost has no outcome");
        let is_beaten = owed.merged.iter().any(|other| self.is_surely_older(event, other))
            || candidates.iter().any(|other| event.leads_to(other, candidates));
        promise!(5, !is_beaten, "{} is not the newest of its burst", event.label());
        let previous = self.deliveries.iter().rev().find(|(other, _)| event.shares_key(other));
        if let Some(previous) =
            previous.filter(|previous| is_legible(previous, rig) && owed.delivery.is_none())
        {
            let links = [&candidates[..], &self.remembered_links(event, rig)].concat();
            let rolls_back = self.uniform && event.leads_to(&previous.0, &links);
            promise!(5, !rolls_back, "{} provably came before a delivered event", event.label());
        }
        Ok(())
    }

    /// The events that lost a tie under this one's key, as long as there have been few enough ties for
    /// all of them to be remembered.
    fn remembered_links(&self, event: &Known, rig: &Rig) -> Events {
        let rivals =
            |of: &Known| self.admitted.iter().filter(|e| of.shares_key(e) && of.may_chain_with(e)).count();
        let few_tied = || self.admitted.iter().filter(|event| rivals(event) > 1).nth(8).is_none();
        let is_link = |loser: &&Rc<Known>| event.shares_key(loser) && rig.body(loser.body).is_some();
        let links: Events = self.tie_losers.iter().filter(is_link).cloned().collect();
        if !links.is_empty() && few_tied() { links } else { Events::new() }
    }

    /// Whether a newer event has been delivered. `by_arrival` counts one that only arrived later.
    fn is_behind(&self, ours: &Delivered, by_arrival: bool, rig: &Rig) -> bool {
        let Some(theirs @ (newest, _)) = &self.newest else { return false };
        let (event, legible) = (&ours.0, is_legible(ours, rig) && is_legible(theirs, rig));
        let overtaken = by_arrival && event.ties_with(newest) && event.stamp < newest.stamp;
        event.is_older(newest)
            || (legible && newest.directly_follows(event))
            || (overtaken && !(legible && event.directly_follows(newest)))
    }

    pub(super) fn renewed(&mut self, sequence: u64, until: Timestamp, renewed: bool) -> Verdict {
        let run = self.run.as_mut().filter(|run| run.sequence == sequence);
        promise!(4, renewed == run.is_some(), "a renewal was wrongly answered {renewed}");
        run.into_iter().for_each(|run| run.until = until);
        Ok(())
    }

    pub(super) fn recovered(&mut self, notes: &[&Note]) -> Verdict {
        let now = self.now;
        let lost = self.run.take_if(|run| run.until <= now);
        let is_noted = matches!(notes, [Note::LeaseLost { .. }, ..]);
        promise!(4, is_noted == lost.is_some(), "a lease was taken back, or kept, out of its time");
        let Some(run) = lost else { return Ok(()) };
        self.cut_off(&run.owed, &run.last, run.behind);
        self.put_back(run.owed, now, &notes[1..])
    }

    pub(super) fn finished(
        &mut self,
        sequence: u64,
        ending: Ending,
        answer: Finished,
        notes: &[&Note],
    ) -> Verdict {
        let Some(Running { mut owed, last, behind, .. }) = self.run.take_if(|run| run.sequence == sequence)
        else {
            promise!(4, answer == Finished::Ignored && notes.is_empty(), "a late result counted");
            return Ok(());
        };
        let is_noted = matches!(notes, [Note::Attempted(attempt), ..]
            if (attempt.event, Some(attempt.delivery), attempt.attempt) == (last.0.stamp, owed.delivery, owed.failures + 1));
        promise!(2, is_noted, "an attempt was not noted");
        let notes = &notes[1..];
        match ending {
            Ending::Delivered => {
                let events = if owed.is_rerun() { &[][..] } else { &owed.live };
                promise!(2, name_each(notes, events, settles(Outcome::Delivered)), "a delivery went unnoted");
                self.delivered.extend(owed.live);
                self.succeeded(last, behind);
                Ok(())
            }
            Ending::Discarded => {
                let events = if owed.is_rerun() { &[][..] } else { &owed.live };
                promise!(2, name_each(notes, events, settles(Outcome::Discarded)), "a discard went unnoted");
                Ok(())
            }
            Ending::Skipped => self.settle_unrun(notes, false),
            Ending::Postponed { until } => {
                self.cut_off(&owed, &last, behind);
                self.put_back(owed, until, notes)
            }
            Ending::Retry { at } => {
                owed.failures += 1;
                self.put_back(owed, at, notes)
            }
            Ending::Dead => {
                let letter = self.hand_over(owed);
                promise!(2, letter.is_some() == (answer == Finished::DeadLetter), "answered {answer:?}");
                let Some(letter) = letter else { return self.settle_unrun(notes, false) };
                promise!(2, name_each(notes, &letter.live, settles(Outcome::Dead)), "a death went unnoted");
                self.dead.push(letter);
                Ok(())
            }
        }
    }

    fn cut_off(&mut self, owed: &Owed, (event, _): &Delivered, behind: bool) {
        if event.sent.identity.snapshot && !behind && !owed.is_rerun() {
            self.newest_is_in_doubt = true;
            self.waiting
                .iter_mut()
                .filter(|owed| owed.is_rerun())
                .for_each(|owed| owed.kind = Kind::NeedlessRerun);
        }
    }

    fn put_back(&mut self, mut owed: Owed, due: Timestamp, notes: &[&Note]) -> Verdict {
        owed.due = due;
        let unreplaced = self.hand_over(owed);
        self.waiting.extend(unreplaced);
        self.settle_unrun(notes, false)
    }

    fn succeeded(&mut self, last: Delivered, behind: bool) {
        self.deliveries.push(last.clone());
        if !behind {
            let needless =
                self.waiting.iter_mut().filter(|owed| owed.is_rerun() && !owed.holds(last.0.stamp));
            needless.for_each(|owed| owed.kind = Kind::NeedlessRerun);
            (self.newest, self.newest_is_in_doubt) = (Some(last), false);
        } else if let Some((newest, _)) =
            self.newest.as_ref().filter(|(newest, _)| newest.sent.identity.snapshot)
        {
            let is_queued = |kind| {
                self.waiting
                    .iter()
                    .any(|owed| owed.kind == kind && owed.delivery.is_none() && owed.holds(newest.stamp))
            };
            if !is_queued(Kind::Rerun) {
                let is_needless = self.newest_is_in_doubt || is_queued(Kind::NeedlessRerun);
                let kind = if is_needless { Kind::NeedlessRerun } else { Kind::Rerun };
                self.waiting.push(Owed::new(kind, newest, self.now));
            }
        }
    }
}

/// Whether the claim carries the right bodies: a whole batch in order, or each field's oldest value.
fn holds_the_burst(claim: &Claim, owed: &Owed, event: &Rc<Known>, rig: &Rig) -> Verdict {
    let burst: Events = owed.live.iter().chain(&owed.merged).cloned().collect();
    promise!(
        7,
        claim.collapsed as usize == burst.len(),
        "it stands for {}, not {}",
        burst.len(),
        claim.collapsed
    );
    let types: BTreeSet<_> = claim.types.iter().cloned().collect();
    let lists_types = event.is_batched() || event.key() == Some("*");
    promise!(7, if lists_types { types == owed.types } else { types.is_empty() }, "the types are wrong");

    let mut sent = Events::new();
    for carried in claim.older.iter().chain([&claim.event]) {
        let known = burst.iter().find(|known| known.stamp == carried.arrived);
        let is_intact = |known: &&Rc<Known>| {
            carried.id == known.sent.identity.id
                && rig.body(carried.body).map_or(claim.rerun, |b| *b == known.sent.body)
        };
        sent.push(
            known
                .filter(is_intact)
                .ok_or(Broken { promise: 8, how: "a body is wrong or gone".into() })?
                .clone(),
        );
    }
    let is_crowded =
        |event: &Known| burst.iter().filter(|other| other.time == event.time).count() > LONGEST_CHAIN;
    let precedes =
        |a: &Known, b: &Known, links: &[Rc<Known>]| a.is_older(b) || (!is_crowded(a) && a.leads_to(b, links));
    if event.is_batched() {
        promise!(7, sent.len() == burst.len(), "a batch lacks an event");
        let is_inverted = |at: usize| sent[..at].iter().any(|earlier| precedes(&sent[at], earlier, &sent));
        promise!(6, !(0..sent.len()).any(is_inverted), "a batch is out of order");
        return Ok(());
    }
    promise!(
        8,
        sent.iter().all(|other| other.subject() == event.subject()),
        "another subject's values were merged"
    );
    for merged in owed.merged.iter().filter(|merged| merged.subject() == event.subject()) {
        for field in &merged.sent.identity.changed {
            let source =
                sent[..sent.len() - 1].iter().find(|other| other.sent.identity.changed.contains(field));
            let is_oldest = source.is_some_and(|source| !precedes(merged, source, &[]));
            promise!(8, is_oldest, "the old value of field {field} in {} is lost", merged.label());
        }
    }
    Ok(())
}
