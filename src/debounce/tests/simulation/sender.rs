//! A sender's true history of one object, and the order in which it reaches us.

use std::time::Duration;

use fastrand::Rng;

use crate::debounce::tests::rig::Body;
use crate::debounce::tests::scene::{Sent, ms};
use crate::event::{Collapse, Identity, Phase, Tie, Timing};
use crate::time::Timestamp;

pub(super) const DESTINATIONS: [&str; 3] = ["most", "updates", "half"];
const TYPES: [&str; 5] = ["updated", "moved", "paid", "created", "deleted"];

pub(super) struct Sender {
    /// In order of arrival, repeats included. A body's label is its place in the true order.
    pub(super) arrivals: Vec<Sent>,
    /// One subject and one tie rule, so that any two events can be compared.
    pub(super) uniform: bool,
}

/// One of the sender's resources. No value is ever used twice, so every chain tells the truth.
#[derive(Clone, Default)]
struct Resource {
    exists: bool,
    fields: [u32; 4],
    commit: u64,
}

pub(super) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Sender {
    pub(super) fn new(rng: &mut Rng) -> Self {
        let (gathers, mixes_ties) = (rng.u8(..5) == 0, rng.u8(..6) == 0);
        let history = history(rng, gathers, mixes_ties);
        let disorder = pick(rng, &[1, 3, 8, 40]);
        let mut arrivals = Vec::new();
        for (place, sent) in history.into_iter().enumerate() {
            if rng.u8(..8) == 0 {
                arrivals.push((place + rng.usize(..30), sent.clone()));
            }
            let delay = if rng.u8(..12) == 0 { 30 } else { disorder };
            arrivals.push((place + rng.usize(..delay), sent));
        }
        arrivals.sort_by_key(|(place, _)| *place);
        Self {
            arrivals: arrivals.into_iter().map(|(_, sent)| sent).collect(),
            uniform: !gathers && !mixes_ties,
        }
    }
}

/// How each of [`TYPES`] waits, and whether it is a snapshot.
fn rules(rng: &mut Rng) -> [(Timing, bool); 5] {
    let batch = Collapse::Batch { max: rng.u16(1..7) };
    let style = rng.u8(..8);
    [0, 1, 2, 3, 4].map(|index| {
        let snapshot = index < 2 || style == 0;
        let collapse = match style {
            1 => Collapse::Object,
            2 => batch,
            3 | 4 => pick(rng, &[Collapse::Type, Collapse::Object, batch, Collapse::Never]),
            _ if snapshot => Collapse::Type,
            _ => Collapse::Never,
        };
        let window = Duration::from_millis(pick(rng, &[0, 300, 1000, 1000, 3000]));
        (Timing { collapse, window, max_wait: window * pick(rng, &[1, 2, 12]) }, snapshot)
    })
}

fn history(rng: &mut Rng, gathers: bool, mixes_ties: bool) -> Vec<Sent> {
    let rules = rules(rng);
    let tie_rules = [Tie::None, Tie::Rank(0), Tie::Chain { before: 0, after: 0 }, Tie::Bodies, Tie::Bodies];
    let usual_tie = pick(rng, &tie_rules);
    let per_second = pick(rng, &[1, 3, 8, 20]);
    let types = pick::<&[usize]>(rng, &[&[0], &[0, 0, 1, 2], &[0, 2, 2, 2, 2], &[0, 0, 0, 1, 2, 2, 4]]);
    let mut resources = vec![Resource::default(); 3];
    let mut second = ms(0).seconds() - 10;
    let mut history = Vec::new();
    let longest = pick(rng, &[10, 25, 50]);
    for label in 0..rng.usize(2..=longest) {
        let subject = if gathers { rng.u32(1..3) } else { 0 };
        let resource = &mut resources[subject as usize];
        let (index, phase) = match pick(rng, types) {
            _ if !resource.exists => (3, Phase::Creation),
            4 => (4, Phase::Deletion),
            index => (index, Phase::Change),
        };
        resource.exists = phase != Phase::Deletion;
        second += i64::from(phase == Phase::Creation || rng.u8(..per_second) == 0);
        let time = match rng.u8(..60) {
            0 => None,
            1 => Some(Timestamp::from_seconds(second + 1_000_000)),
            _ => Some(Timestamp::from_seconds(second)),
        };
        let tie = match if mixes_ties { pick(rng, &tie_rules) } else { usual_tie } {
            Tie::Rank(_) => Tie::Rank(label as i64 / 2),
            Tie::Chain { .. } => {
                resource.commit += 1;
                Tie::Chain { before: resource.commit - 1, after: resource.commit }
            }
            tie => tie,
        };
        let mut changed =
            if index < 2 { vec![pick(rng, &[0, 0, 0, 1, 2]), rng.u32(..4)] } else { Vec::new() };
        changed.truncate(rng.usize(1..3));
        changed.dedup();
        let old = changed.iter().map(|&field| (field, resource.fields[field as usize])).collect();
        changed.iter().for_each(|&field| resource.fields[field as usize] += 1);

        let id = (rng.u8(..20) > 0).then(|| format!("e{label}").into());
        let ((timing, snapshot), event_type) = (rules[index], TYPES[index].into());
        let passes = [rng.u8(..20) > 0, index == 0, rng.bool()];
        history.push(Sent {
            identity: Identity {
                id,
                event_type,
                time,
                phase,
                tie,
                snapshot,
                subject,
                changed,
                ..Identity::default()
            },
            timing,
            body: Body { label, fields: resource.fields, old },
            destinations: (0..3).filter(|&at| passes[at]).map(|at| DESTINATIONS[at].into()).collect(),
        });
    }
    history
}
