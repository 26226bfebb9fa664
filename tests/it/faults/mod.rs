//! Real processes under real faults, with a ledger of what was acknowledged against what was delivered.
//! The seed fixes the faults, their order and the events, but not how the processes interleave.

mod inject;
mod ledger;
mod outages;
mod rig;
mod traffic;
mod upkeep;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use self::inject::Fault;
use self::ledger::Counts;
use self::rig::{Form, LEASE, Rig};
use crate::support::{PATIENCE, block_on};

#[derive(Clone, Copy)]
struct Plan {
    seed: u64,
    /// Events a second.
    rate: u32,
    /// At least so many are acknowledged.
    events: u64,
    /// At least so many are injected, and at least one of each kind.
    faults: usize,
}

struct Outcome {
    form: Form,
    counts: Counts,
    lost: Vec<u64>,
    recoveries: BTreeMap<Fault, Vec<Duration>>,
}

async fn endure(form: Form, plan: Plan) -> Outcome {
    let mut rig = Rig::start(form, plan.seed).await;
    let senders = rig.traffic.start(plan.seed, plan.rate);
    let mut kinds = Fault::all_for(form);
    rig.random.shuffle(&mut kinds);
    let mut recoveries = BTreeMap::<_, Vec<_>>::new();
    for fault in kinds.iter().cycle().take(plan.faults.max(kinds.len())) {
        eprintln!("{form:?}: {fault:?}, after {} events", rig.traffic.ledger().counts.acknowledged);
        recoveries.entry(*fault).or_default().push(rig.inject(*fault).await);
        rig.backend.settle();
    }
    while rig.traffic.ledger().counts.acknowledged < plan.events {
        recoveries.entry(Fault::Kill).or_default().push(rig.inject(Fault::Kill).await);
        std::thread::sleep(2 * LEASE);
    }
    rig.traffic.stop();
    senders.into_iter().for_each(|sender| sender.join().unwrap());

    let (mut lost, mut progressed) = (rig.traffic.ledger().undelivered(), Instant::now());
    while !lost.is_empty() && progressed.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(200));
        let before = std::mem::replace(&mut lost, rig.traffic.ledger().undelivered());
        if lost.len() < before.len() {
            progressed = Instant::now();
        }
    }
    let counts = rig.traffic.ledger().counts;
    Outcome { form, counts, lost, recoveries }
}

impl Outcome {
    fn faults(&self) -> usize {
        self.recoveries.values().map(Vec::len).sum()
    }

    fn print(&self) {
        let Counts { acknowledged, deliveries, repeats, fenced, rolled_back, overlapping } = self.counts;
        let (form, faults, lost) = (self.form, self.faults(), self.lost.len());
        println!("\n{form:?}: {acknowledged} acknowledged, {deliveries} deliveries, {faults} faults");
        println!(
            "  {lost} lost, {rolled_back} rolled back, {overlapping} overlapping; {repeats} repeats, {fenced} fenced"
        );
        for (fault, mut times) in self.recoveries.clone() {
            times.sort();
            let (median, worst) =
                (times[times.len() / 2].as_secs_f64(), times[times.len() - 1].as_secs_f64());
            let fault = format!("{fault:?}");
            println!(
                "  {fault:<15} {:>3} times, recovery: median {median:.2} s, worst {worst:.2} s",
                times.len()
            );
        }
    }

    fn assert_promises_kept(&self) {
        assert!(
            self.lost.is_empty(),
            "{:?} lost events, such as {:?}",
            self.form,
            &self.lost[..self.lost.len().min(20)]
        );
        assert_eq!((self.counts.rolled_back, self.counts.overlapping), (0, 0), "{:?}", self.form);
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn quick_run(form: Form) {
    block_on(async {
        let outcome =
            endure(form, Plan { seed: setting("FAULT_SEED", 1), rate: 100, events: 500, faults: 0 }).await;
        outcome.print();
        outcome.assert_promises_kept();
    });
}

#[test]
fn the_embedded_store_loses_nothing_under_faults() {
    quick_run(Form::Embedded);
}

#[test]
fn one_redis_loses_nothing_under_faults() {
    quick_run(Form::Standalone);
}

#[test]
fn redis_with_sentinels_loses_nothing_under_faults() {
    quick_run(Form::Sentinel);
}

#[test]
fn a_redis_cluster_loses_nothing_under_faults() {
    quick_run(Form::Cluster);
}

/// All four forms side by side, each with a quarter of the events and faults.
#[test]
#[ignore = "takes minutes: scripts/faults runs it"]
fn long_run() {
    let (seed, began) = (setting("FAULT_SEED", fastrand::u64(..1_000_000)), Instant::now());
    let (events, faults) =
        (setting("FAULT_EVENTS", 1_000_000).div_ceil(4), setting("FAULT_COUNT", 100).div_ceil(4));
    let plan = Plan { seed, rate: setting("FAULT_RATE", 1_500) as u32, events, faults: faults as usize };
    println!("seed {seed}, lease {LEASE:?}");
    let runs = [Form::Embedded, Form::Standalone, Form::Sentinel, Form::Cluster].map(|form| {
        std::thread::spawn(move || {
            let mut outcome = None;
            block_on(async { outcome = Some(endure(form, plan).await) });
            outcome.unwrap()
        })
    });
    // All must end, and stop their servers, before one's failure ends the test.
    let outcomes = runs.map(std::thread::JoinHandle::join);
    outcomes.iter().flatten().for_each(Outcome::print);
    let outcomes = outcomes.map(|outcome| outcome.expect("a form did not recover"));
    let events: u64 = outcomes.iter().map(|outcome| outcome.counts.acknowledged).sum();
    let faults: usize = outcomes.iter().map(Outcome::faults).sum();
    println!("\nIn all: {events} acknowledged events and {faults} faults in {} s", began.elapsed().as_secs());
    outcomes.iter().for_each(Outcome::assert_promises_kept);
}
