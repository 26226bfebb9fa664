//! Finding the knee: where more delay stops paying for itself.

use std::time::Duration;

use humantime::format_duration;

use super::replay::Waiting;
use super::traffic::Traffic;
use super::{Advice, Point, USUAL_MAX_WAIT};

const FEWEST_EVENTS: u64 = 100;
/// If no candidate saves this share of the syncs, the events do not come in bursts.
const LEAST_SAVING: f64 = 0.05;
/// One more second of p99 delay must buy this share of the most that any candidate saves.
const PRICE_OF_A_SECOND: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Change(Waiting),
    Keep,
    TooLittleTraffic(u64),
    NoBursts,
    NeverCollapses,
}

/// Judges all the flows that share a setting together. `current` and `curves` are indexed by flow.
pub(super) fn judge(traffic: &Traffic, setting: usize, current: &[Point], curves: &[Vec<Point>]) -> Verdict {
    let flows = || traffic.collapsing(setting);
    let Some((first, _)) = flows().next() else { return Verdict::NeverCollapses };
    let events = flows().map(|(_, flow)| flow.events).sum();
    if events < FEWEST_EVENTS {
        return Verdict::TooLittleTraffic(events);
    }
    let undebounced: f64 = flows().map(|(_, flow)| flow.undebounced as f64).sum();
    let saving_and_delay = |point_of: &dyn Fn(usize) -> Point| {
        flows().fold((0.0, 0.0), |(saving, delay), (at, flow)| {
            let (point, share) = (point_of(at), flow.undebounced as f64 / undebounced);
            (saving + share * point.saved, delay + share * point.delay_p99_ms as f64 / 1e3)
        })
    };
    let curve: Vec<_> =
        (0..curves[first].len()).map(|step| saving_and_delay(&|at| curves[at][step])).collect();
    let most = curve.iter().map(|&(saving, _)| saving).fold(0.0, f64::max);
    if most < LEAST_SAVING {
        return Verdict::NoBursts;
    }
    let worth = |(saving, delay): (f64, f64)| saving / most - delay * PRICE_OF_A_SECOND;
    // A shorter max wait would split a burst a little longer than those seen, so it has to gain something.
    let is_tight = |point: &Point| point.max_wait_ms < point.window_ms * u64::from(USUAL_MAX_WAIT);
    let worths = curve.iter().zip(&curves[first]).map(|(&result, point)| {
        (point, worth(result) - if is_tight(point) { PRICE_OF_A_SECOND } else { 0.0 })
    });
    let knee = worths.max_by(|a, b| a.1.total_cmp(&b.1));
    let worth_a_change = worth(saving_and_delay(&|at| current[at])) + PRICE_OF_A_SECOND;
    match knee.filter(|&(_, worth)| worth > worth_a_change).map(|(point, _)| *point) {
        Some(Point { window_ms, max_wait_ms, .. }) => Verdict::Change(Waiting {
            window: Duration::from_millis(window_ms),
            max_wait: Duration::from_millis(max_wait_ms),
        }),
        None => Verdict::Keep,
    }
}

impl Verdict {
    pub(super) fn change(self) -> Option<Waiting> {
        if let Self::Change(waiting) = self { Some(waiting) } else { None }
    }

    pub(super) fn advice(self) -> Advice {
        match self {
            Self::Change(_) => Advice::Change,
            Self::Keep => Advice::Keep,
            Self::TooLittleTraffic(_) => Advice::TooLittleTraffic,
            Self::NoBursts => Advice::NoBursts,
            Self::NeverCollapses => Advice::NeverCollapses,
        }
    }

    pub(super) fn summary(self, current: &Point, recommended: &Point) -> String {
        let result = |point: &Point| {
            let (saved, delay) = (point.saved * 100.0, point.delay_p99_ms as f64 / 1e3);
            format!("{saved:.0}% of syncs saved at a p99 delay of {delay:.1}s")
        };
        match self {
            Self::Change(Waiting { window, max_wait }) => format!(
                "Set the window to {} and the max wait to {}: {}, against {} now.",
                format_duration(window),
                format_duration(max_wait),
                result(recommended),
                result(current),
            ),
            Self::Keep => format!("Keep the window: {}.", result(current)),
            Self::TooLittleTraffic(events) => {
                format!("Too little traffic to judge: {events} of the {FEWEST_EVENTS} events needed.")
            }
            Self::NoBursts => {
                format!(
                    "No bursts: no window saves {:.0}% of syncs, so it only orders events.",
                    LEAST_SAVING * 100.0
                )
            }
            Self::NeverCollapses => "Each event is delivered, so no window saves a sync.".to_owned(),
        }
    }
}
