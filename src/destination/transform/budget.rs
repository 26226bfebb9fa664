//! Limits on a filter's steps, stack, time and memory, none of which jaq bounds.
//!
//! jaq asks its context for the table of terms before it evaluates each one. That call is metered
//! here, and unwinds out of the interpreter when a limit is passed, so `try` cannot catch it.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::time::{Duration, Instant};

use jaq_core::data::HasLut;
use jaq_core::{DataT, Lut};
use jaq_json::Val;

/// Address space, not memory: pages are touched only as they are used. Most of it is for dropping
/// or printing a value that a filter has nested millions deep, which no meter sees.
pub(super) const FULL_STACK: usize = 384 << 20;
const LONGEST_RUN: Duration = Duration::from_secs(30);
/// How often the process's memory is read. Most runs end before the first reading.
const MEMORY_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Exceeded {
    #[error("the filter took too many steps; it may loop without end")]
    Steps,
    #[error("the filter recursed too deeply")]
    Stack,
    #[error("the filter ran for over {} seconds", LONGEST_RUN.as_secs())]
    Time,
    #[error("the filter used too much memory")]
    Memory,
    #[error("the filter crashed")]
    Crashed,
}

#[derive(Clone, Copy)]
pub(super) struct Allowance {
    steps: usize,
    stack: usize,
    memory: usize,
}

impl Allowance {
    /// Safe on any thread's stack.
    pub(super) const BRIEF: Self = Self { steps: 2_000, stack: 256 << 10, memory: 64 << 20 };

    pub(super) fn full(input_bytes: usize) -> Self {
        Self { steps: 2_000_000 + 20 * input_bytes, stack: 32 << 20, memory: (256 << 20) + 32 * input_bytes }
    }
}

/// The types that a metered filter runs on.
pub(super) struct Metered;

impl DataT for Metered {
    type V<'a> = Val;
    type Data<'a> = &'a Budget<'a>;
}

pub(super) struct Budget<'a> {
    terms: &'a Lut<Metered>,
    allowance: Allowance,
    steps: Cell<usize>,
    stack_base: usize,
    started: Instant,
    next_reading: Cell<Duration>,
    first_reading: Cell<Option<usize>>,
}

impl<'a> Budget<'a> {
    pub(super) fn new(terms: &'a Lut<Metered>, allowance: Allowance) -> Self {
        Self {
            terms,
            allowance,
            steps: Cell::new(0),
            stack_base: stack_position(),
            started: Instant::now(),
            next_reading: Cell::new(MEMORY_INTERVAL),
            first_reading: Cell::new(None),
        }
    }

    fn step(&self) -> Result<(), Exceeded> {
        self.steps.update(|steps| steps + 1);
        if self.steps.get() > self.allowance.steps {
            return Err(Exceeded::Steps);
        }
        if self.stack_base.abs_diff(stack_position()) > self.allowance.stack {
            return Err(Exceeded::Stack);
        }
        // Every step reads the clock, as one step can double a value.
        let elapsed = self.started.elapsed();
        if elapsed < self.next_reading.get() {
            return Ok(());
        }
        self.next_reading.set(elapsed + MEMORY_INTERVAL);
        let resident = resident_bytes().unwrap_or(0);
        let first = self.first_reading.get().unwrap_or(resident);
        self.first_reading.set(Some(first));
        if resident.saturating_sub(first) > self.allowance.memory {
            return Err(Exceeded::Memory);
        }
        if elapsed > LONGEST_RUN { Err(Exceeded::Time) } else { Ok(()) }
    }
}

impl<'a> HasLut<'a, Metered> for &'a Budget<'a> {
    fn lut(&self) -> &'a Lut<Metered> {
        self.step().unwrap_or_else(|exceeded| resume_unwind(Box::new(exceeded)));
        self.terms
    }
}

fn stack_position() -> usize {
    let local = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&local)).addr()
}

/// The whole process's, where the system has `/proc`.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<usize>().ok()? * 1024)
}
