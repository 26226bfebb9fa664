//! Claiming ahead of free slots. A claim takes a commit, and a destination that answers sooner than that
//! would stand idle for it. Only such a destination, and only under load, gets a line of claimed runs.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

/// The line holds fewer runs than were answered in this time, so it should move up sooner than that.
const PERIOD: Duration = Duration::from_millis(100);
/// With fewer answers in a period, commits are not what holds a destination back.
const FEWEST_ANSWERS: usize = 100;
/// The longest line, for each slot.
const MOST_PER_SLOT: usize = 3;
/// A run that has waited this long is given back, for another process or a newer event to take its place.
/// It spans two periods, so a destination that has stalled gets no second line.
pub(super) const LONGEST_WAIT: Duration = Duration::from_millis(250);

/// How quickly a destination has been answering.
#[derive(Default)]
pub(super) struct Turnover {
    since: Option<Instant>,
    answers: usize,
    earlier_answers: usize,
}

impl Turnover {
    pub(super) fn answered(&mut self, now: Instant) {
        self.move_on(now);
        self.answers += 1;
    }

    /// How many runs may be claimed beyond `concurrency`.
    pub(super) fn ahead(&mut self, concurrency: usize, now: Instant) -> usize {
        self.move_on(now);
        let spare = self.earlier_answers.saturating_sub(concurrency.max(FEWEST_ANSWERS));
        spare.min(concurrency.saturating_mul(MOST_PER_SLOT))
    }

    fn move_on(&mut self, now: Instant) {
        let since = *self.since.get_or_insert(now);
        *self = match now.saturating_duration_since(since) {
            age if age < PERIOD => return,
            age if age < 2 * PERIOD => {
                Self { since: Some(since + PERIOD), answers: 0, earlier_answers: self.answers }
            }
            _ => Self { since: Some(now), ..Self::default() },
        };
    }
}

/// Lets claimed runs start in their order, no more than `concurrency` at once.
#[derive(Default)]
pub(super) struct Line {
    under_way: usize,
    waiting: VecDeque<CancellationToken>,
}

/// A place in a line. The token fires when its run may start, or has left. A run that need not wait has none.
pub(super) struct Ticket(Option<CancellationToken>);

impl Line {
    pub(super) fn join(&mut self, concurrency: usize) -> Ticket {
        self.move_up(concurrency);
        if self.under_way < concurrency {
            self.under_way += 1;
            return Ticket(None);
        }
        Ticket(Some(self.waiting.push_back_mut(CancellationToken::new()).clone()))
    }

    pub(super) fn leave(&mut self, ticket: &Ticket, concurrency: usize) {
        match ticket.0.as_ref().filter(|token| !token.is_cancelled()) {
            Some(token) => token.cancel(),
            None => self.under_way -= 1,
        }
        self.move_up(concurrency);
    }

    fn move_up(&mut self, concurrency: usize) {
        let under_way = &mut self.under_way;
        while let Some(next) =
            self.waiting.pop_front_if(|next| next.is_cancelled() || *under_way < concurrency)
        {
            *under_way += usize::from(!next.is_cancelled());
            next.cancel();
        }
    }
}

impl Ticket {
    /// What to wait for, if the run was claimed ahead.
    pub(super) fn call(&self) -> Option<&CancellationToken> {
        self.0.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How far ahead 64 slots may claim, `later` milliseconds after a period with these answers began.
    fn ahead_after(answers: usize, later: u64) -> usize {
        let (mut turnover, start) = (Turnover::default(), Instant::now());
        (0..answers).for_each(|_| turnover.answered(start));
        turnover.ahead(64, start + Duration::from_millis(later))
    }

    #[test]
    fn only_a_destination_that_is_answering_quickly_is_claimed_for_ahead() {
        assert_eq!([100, 130, 5_000].map(|answers| ahead_after(answers, 100)), [0, 30, 192]);
        assert_eq!([99, 199, 200].map(|later| ahead_after(130, later)), [0, 30, 0]);
    }

    #[test]
    fn a_line_starts_its_runs_in_order_within_the_limit_and_skips_those_that_left() {
        let mut line = Line::default();
        let tickets = [(); 6].map(|()| line.join(2));
        let may_start = |at: usize| tickets[at].call().is_none_or(CancellationToken::is_cancelled);
        assert_eq!([0, 1, 2].map(may_start), [true, true, false]);

        line.leave(&tickets[2], 2);
        assert!(!may_start(3));
        line.leave(&tickets[0], 2);
        assert_eq!([3, 4].map(may_start), [true, false]);
        // The limit has been lowered.
        line.leave(&tickets[1], 1);
        assert!(!may_start(4));
        line.leave(&tickets[3], 1);
        assert_eq!([4, 5].map(may_start), [true, false]);

        tickets[4..].iter().for_each(|ticket| line.leave(ticket, 1));
        assert_eq!((line.under_way, line.waiting.len()), (0, 0));
    }
}
