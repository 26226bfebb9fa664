//! Choosing which objects to replay.
//!
//! Objects are sorted into strata by their rarest series and by how busy they are, and the strata share
//! the budget evenly. So a rare type is replayed whole, and one hot object cannot swing the result by
//! falling in or out of the sample.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::traffic::{Arrival, Traffic};

/// The arrivals that are replayed under each candidate.
pub(super) const BUDGET: usize = if cfg!(test) { 3_000 } else { 30_000 };
/// However many strata there are, each replays enough to see a burst.
const SMALLEST_SHARE: usize = 16;

/// One object's arrivals, as one or more of its destinations get them.
pub(super) struct Track {
    pub(super) arrivals: Vec<Arrival>,
    pub(super) run_time: Duration,
    /// How many such objects and destinations it stands for.
    pub(super) weight: f64,
}

#[derive(Default)]
pub(super) struct Sample {
    pub(super) tracks: Vec<Track>,
    pub(super) events: usize,
}

#[derive(Default)]
struct Stratum<'a> {
    events: usize,
    /// As many as it could come to replay.
    objects: Vec<&'a [Arrival]>,
}

pub(super) fn draw(traffic: &mut Traffic) -> Sample {
    // Objects are hashes, so their order is as good as random, and the same each time.
    traffic.arrivals.sort_unstable_by_key(|arrival| (arrival.object, arrival.arrived));
    let strata = strata(traffic);
    let (mut sample, mut spent) = (Sample::default(), 0);
    for (index, stratum) in strata.iter().enumerate() {
        let share = (BUDGET.saturating_sub(spent) / (strata.len() - index)).max(SMALLEST_SHARE);
        let (mut tracks, mut events, mut cost) = (Vec::new(), 0, 0);
        for &object in &stratum.objects {
            if events > 0 && cost + object.len() > share {
                break;
            }
            let newest = &object[object.len().saturating_sub(share)..];
            events += newest.len();
            tracks.extend(tracks_of(newest, traffic).inspect(|track| cost += track.arrivals.len()));
        }
        let scale = stratum.events as f64 / events as f64;
        sample.tracks.extend(tracks.into_iter().map(|track| Track { weight: track.weight * scale, ..track }));
        sample.events += events;
        spent += cost;
    }
    sample
}

/// Smallest first, so that what they leave of their shares goes to the larger.
fn strata(traffic: &Traffic) -> Vec<Stratum<'_>> {
    let mut strata = BTreeMap::<_, Stratum>::new();
    for object in traffic.arrivals.chunk_by(|a, b| a.object == b.object) {
        let flows = object.iter().map(|arrival| traffic.flow_of(arrival));
        let rarest = flows.min_by_key(|&flow| (!traffic.flows[flow].collapses(), traffic.flows[flow].events));
        let stratum = strata.entry((rarest, object.len().ilog(4))).or_default();
        if stratum.events < BUDGET {
            stratum.objects.push(object);
        }
        stratum.events += object.len();
    }
    let mut strata: Vec<_> = strata.into_values().collect();
    strata.sort_by_key(|stratum| stratum.events);
    strata
}

/// Destinations that get the same events and take as long are replayed once.
fn tracks_of(object: &[Arrival], traffic: &Traffic) -> impl Iterator<Item = Track> {
    let audiences: BTreeSet<u32> = object.iter().map(|arrival| arrival.audience).collect();
    let mut audiences_of = BTreeMap::<&str, Vec<u32>>::new();
    for &audience in &audiences {
        for destination in &traffic.audiences[audience as usize] {
            audiences_of.entry(destination).or_default().push(audience);
        }
    }
    let mut alike = BTreeMap::<_, f64>::new();
    for (destination, audiences) in audiences_of {
        *alike.entry((audiences, traffic.run_time(destination))).or_default() += 1.0;
    }
    alike.into_iter().map(|((audiences, run_time), weight)| {
        let arrivals =
            object.iter().filter(|arrival| audiences.contains(&arrival.audience)).copied().collect();
        Track { arrivals, run_time, weight }
    })
}
