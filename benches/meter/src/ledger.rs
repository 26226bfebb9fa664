//! What was acknowledged against what was delivered, object by object.

use std::cell::RefCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

#[derive(Default)]
pub struct Ledger(RefCell<Book>);

#[derive(Default)]
struct Book {
    objects: Vec<Object>,
    ack_ms: Vec<f64>,
    resends: u64,
    deliveries: u64,
    repeated: u64,
    stale: u64,
    overlapping: u64,
    unreadable: u64,
    cut_short: u64,
    resumed_ms: Vec<f64>,
}

/// The newest event on each side, as its sequence number and when it was sent or first delivered.
#[derive(Default, Clone)]
struct Object {
    acknowledged: Option<(u32, Instant)>,
    delivered: Option<(u32, Instant)>,
    newest_seen: u32,
    running: u32,
    cut_short: Option<Instant>,
}

impl Object {
    fn is_owed(&self) -> bool {
        self.acknowledged.map(|(seq, _)| seq) > self.delivered.map(|(seq, _)| seq)
    }
}

/// A delivery in progress; if the caller hangs up before the reply, the event is still owed.
pub struct Running<'a> {
    ledger: &'a Ledger,
    index: usize,
    seq: u32,
    arrived: Instant,
    answered: bool,
}

impl Running<'_> {
    pub fn answer(mut self) {
        self.answered = true;
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let book = &mut *self.ledger.0.borrow_mut();
        let object = &mut book.objects[self.index];
        object.running -= 1;
        if !self.answered {
            book.cut_short += 1;
            object.cut_short = Some(Instant::now());
        } else if object.delivered.is_none_or(|(newest, _)| self.seq > newest) {
            object.delivered = Some((self.seq, self.arrived));
        }
    }
}

impl Ledger {
    pub fn open(&self, count: usize) -> Range<usize> {
        let objects = &mut self.0.borrow_mut().objects;
        let first = objects.len();
        objects.resize(first + count, Object::default());
        first..first + count
    }

    pub fn acknowledged(&self, object: usize, seq: u32, sent: Instant) {
        let mut book = self.0.borrow_mut();
        book.objects[object].acknowledged = Some((seq, sent));
        book.ack_ms.push(sent.elapsed().as_secs_f64() * 1e3);
    }

    pub fn events(&self) -> usize {
        self.0.borrow().ack_ms.len()
    }

    pub fn resent(&self) {
        self.0.borrow_mut().resends += 1;
    }

    pub fn delivered(&self, event: Option<(usize, u32)>) -> Option<Running<'_>> {
        let book = &mut *self.0.borrow_mut();
        let Some((index, seq)) = event.filter(|(index, _)| *index < book.objects.len()) else {
            book.unreadable += 1;
            return None;
        };
        let object = &mut book.objects[index];
        book.deliveries += 1;
        book.overlapping += u64::from(object.running > 0);
        object.running += 1;
        book.stale += u64::from(seq < object.newest_seen);
        book.repeated += u64::from(seq == object.newest_seen);
        object.newest_seen = object.newest_seen.max(seq);
        book.resumed_ms.extend(object.cut_short.take().map(|at| at.elapsed().as_secs_f64() * 1e3));
        Some(Running { ledger: self, index, seq, arrived: Instant::now(), answered: false })
    }

    /// Waits until nothing is owed, or until nothing owed has arrived for `patience`.
    pub async fn settle(&self, patience: Duration) {
        let (mut owed, mut progress) = (usize::MAX, Instant::now());
        while owed > 0 && progress.elapsed() < patience {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let now_owed = self.0.borrow().objects.iter().filter(|o| o.is_owed()).count();
            if now_owed < owed {
                (owed, progress) = (now_owed, Instant::now());
            }
        }
    }

    pub fn verdict(&self, start: Instant, sending: Duration, window: Duration, cpu: Duration) -> Value {
        let book = self.0.borrow();
        let events = book.ack_ms.len() as f64;
        let settled = || {
            let paid = book.objects.iter().filter(|o| !o.is_owed());
            paid.filter_map(|o| Some((o.acknowledged?.1, o.delivered?.1)))
        };
        let late_ms: Vec<f64> = settled()
            .map(|(sent, delivered)| ((delivered - sent).as_secs_f64() - window.as_secs_f64()) * 1e3)
            .collect();
        // A backlog counts against the rate: the clock stops at the last delivery, less one window.
        let working = settled().map(|(_, at)| (at - start).saturating_sub(window)).max();
        let working = working.unwrap_or_default().max(sending);
        let paid = book.objects.iter().filter(|o| !o.is_owed());
        let settled_events: u32 = paid.filter_map(|o| Some(o.acknowledged?.0)).sum();
        json!({
            "events": events as u64,
            "objects": book.objects.iter().filter(|o| o.acknowledged.is_some()).count(),
            "deliveries": book.deliveries,
            "acked_per_s": (events / sending.as_secs_f64()).round(),
            "settled_per_s": (f64::from(settled_events) / working.as_secs_f64()).round(),
            "cpu_us_per_event": round(cpu.as_secs_f64() * 1e6 / events),
            "ack_p50_ms": quantile(book.ack_ms.clone(), 0.5),
            "ack_p99_ms": quantile(book.ack_ms.clone(), 0.99),
            "late_p50_ms": quantile(late_ms.clone(), 0.5),
            "late_p99_ms": quantile(late_ms.clone(), 0.99),
            "early": late_ms.iter().filter(|ms| **ms < -2.0).count(),
            "lost": book.objects.iter().filter(|o| o.is_owed()).count(),
            "stale": book.stale,
            "overlapping": book.overlapping,
            "repeated": book.repeated,
            "cut_short": book.cut_short,
            "resumed_max_ms": book.resumed_ms.iter().copied().reduce(f64::max).map(round),
            "unreadable": book.unreadable,
            "resends": book.resends,
        })
    }
}

fn quantile(mut values: Vec<f64>, q: f64) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * q) as usize).copied().map(round)
}

fn round(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}
