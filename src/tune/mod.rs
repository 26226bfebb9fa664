//! Choosing a window from real traffic.
//!
//! [`scan`] reads the arrivals in history into a compact [`traffic`], of which [`sample`] picks as much
//! as there is time for. [`replay`] runs that through the debounce rules under each candidate, [`advice`]
//! finds the knee, and [`snippet`] writes it as TOML.

mod advice;
mod courtesy;
mod replay;
mod report;
mod sample;
mod scan;
mod snippet;
#[cfg(test)]
mod tests;
mod traffic;

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Mutex, oneshot, watch};

use self::courtesy::Courtesy;
use self::replay::Waiting;
pub(crate) use self::report::{Advice, Point, Report, Scope, Series, Update};
use self::traffic::Traffic;
use crate::engine::Engine;
use crate::operator::view::Time;
use crate::store::{Result, StoreError};

const WINDOWS_MS: [u64; 12] =
    [100, 250, 500, 1_000, 2_000, 3_000, 5_000, 10_000, 20_000, 30_000, 60_000, 120_000];
/// In windows.
const USUAL_MAX_WAIT: u32 = crate::config::Rule::WINDOWS_IN_MAX_WAIT;
const MAX_WAITS: [u32; 2] = [4, USUAL_MAX_WAIT];
/// How much of the progress is reading. The rest is replaying.
const READING: f64 = 0.5;

/// Told how much is done, from 0 to 1. It fails once nobody is waiting.
type Progress<'a> = &'a dyn Fn(f64) -> Result<()>;

/// Replays history on a thread of its own. Dropping the future stops it.
pub(crate) async fn run(engine: Engine, scope: Scope, progress: watch::Sender<f64>) -> Result<Report> {
    /// Each holds tens of megabytes and a core.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());
    let turn = ONE_AT_A_TIME.lock().await;
    let (runtime, (reply, report)) = (Handle::current(), oneshot::channel());
    let work = move || {
        let _turn = turn;
        let courtesy = Courtesy::toward(&engine.stats().acknowledgement);
        let tell = |done| {
            progress.send_replace(done);
            courtesy.give_way();
            if reply.is_closed() { Err(StoreError::unavailable("nobody is waiting")) } else { Ok(()) }
        };
        let mut traffic = Traffic::new(engine.config(), scope);
        let read =
            runtime.block_on(scan::read(&**engine.store(), &mut traffic, &|done| tell(done * READING)));
        let report = read.and_then(|()| study(traffic, &|done| tell(READING + done * (1.0 - READING))));
        let _ = reply.send(report);
    };
    std::thread::Builder::new().name("tune".into()).spawn(work).map_err(StoreError::unavailable)?;
    report.await.map_err(StoreError::unavailable)?
}

fn candidates() -> impl Iterator<Item = Waiting> {
    let windows = WINDOWS_MS.into_iter().map(Duration::from_millis);
    windows.flat_map(|window| MAX_WAITS.map(|windows| Waiting { window, max_wait: window * windows }))
}

fn study(mut traffic: Traffic, progress: Progress) -> Result<Report> {
    let sample = sample::draw(&mut traffic);
    let (settings, flows) = (&traffic.settings, &traffic.flows);
    let replay = |chosen: &dyn Fn(usize) -> Option<Waiting>| {
        let waiting = |flow: &traffic::Flow| flow.setting.and_then(chosen).unwrap_or(flow.current);
        replay::points(&traffic, &sample.tracks, &flows.iter().map(waiting).collect::<Vec<_>>())
    };
    let collapses: Vec<bool> =
        (0..settings.len()).map(|at| traffic.collapsing(at).next().is_some()).collect();

    let current = replay(&|_| None);
    let mut curves = vec![Vec::new(); flows.len()];
    for (done, candidate) in candidates().enumerate() {
        progress(done as f64 / candidates().count() as f64)?;
        let points = replay(&|setting| collapses[setting].then_some(candidate));
        curves.iter_mut().zip(points).for_each(|(curve, point)| curve.push(point));
    }
    let verdicts: Vec<_> =
        (0..settings.len()).map(|at| advice::judge(&traffic, at, &current, &curves)).collect();
    let recommended = replay(&|setting| verdicts[setting].change());

    let series = flows.iter().zip(curves).enumerate().map(|(at, (flow, curve))| {
        let verdict = flow.setting.filter(|_| flow.collapses()).map(|setting| verdicts[setting]);
        let verdict = verdict.unwrap_or(advice::Verdict::NeverCollapses);
        Series {
            source: flow.source.name.to_string(),
            types: flow.types.iter().map(ToString::to_string).collect(),
            rule: flow.rule().map(|rule| rule.place.to_string()),
            events: flow.events,
            undebounced: flow.undebounced,
            advice: verdict.advice(),
            summary: verdict.summary(&current[at], &recommended[at]),
            current: current[at],
            recommended: verdict.change().map(|_| recommended[at]),
            curve: if flow.collapses() { curve } else { Vec::new() },
        }
    });
    let mut series: Vec<Series> = series.collect();
    series.sort_by(|a, b| (b.events, &a.source, &a.types).cmp(&(a.events, &b.source, &b.types)));
    let arrivals = || traffic.arrivals.iter().map(|arrival| Time(arrival.arrived));
    Ok(Report {
        events: traffic.arrivals.len() as u64,
        replayed: sample.events as u64,
        from: arrivals().min(),
        to: arrivals().max(),
        truncated: traffic.truncated,
        series,
        toml: snippet::write(&traffic, &verdicts),
    })
}
