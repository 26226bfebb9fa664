//! A destination's jq filter: one JSON value in, and one out.

mod budget;
mod compile;

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::RwLock;

use jaq_core::{Ctx, Vars};
use jaq_json::Val;
use serde::de::IgnoredAny;

use self::budget::{Allowance, Budget, Exceeded, Metered};
use crate::event::{Headers, Payload};
use crate::json::json_of;

/// jaq's parser recurses, so deeper input is refused before it is parsed.
const DEEPEST: usize = 128;
/// The most that a filter may give, unless its input was larger.
const LARGEST_OUTPUT: usize = 64 << 20;
/// Errors quote values, which may be as long as the body.
const LONGEST_ERROR: usize = 300;

/// Held for writing by a run that must be alone.
static LONG_RUNS: RwLock<()> = RwLock::new(());

/// Why a filter gave no body. Trying again would give the same.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct TransformError(String);

pub(crate) struct Jq(jaq_core::Filter<Metered>);

impl Jq {
    /// The error names the line and column within `text`.
    pub(crate) fn compile(text: &str) -> Result<Self, String> {
        compile::compile(text).map(Self)
    }

    pub(crate) fn apply(&self, payload: &Payload) -> Result<Payload, TransformError> {
        let body = self.run_within_limits(&json_of(payload)).map_err(TransformError)?;
        let kept = payload.headers.iter().filter(|(name, _)| *name != "content-type");
        let headers = Headers::from_pairs(kept.chain([("content-type", &b"application/json"[..])]));
        Ok(Payload { headers, body: body.into() })
    }

    /// Most runs are short, and end on this thread. The others start again on a stack of their own.
    fn run_within_limits(&self, json: &[u8]) -> Result<Vec<u8>, String> {
        require_shallow(json)?;
        if let Ok(result) = self.run(json, Allowance::BRIEF) {
            return result;
        }
        let mut ended = self.run_on_own_stack(json, LONG_RUNS.read());
        if matches!(ended, Err(Exceeded::Memory)) {
            // Memory is measured for the whole process, so another filter may have been to blame.
            ended = self.run_on_own_stack(json, LONG_RUNS.write());
        }
        ended.map_err(|exceeded| exceeded.to_string())?
    }

    fn run_on_own_stack<Turn>(&self, json: &[u8], _: Turn) -> Result<Result<Vec<u8>, String>, Exceeded> {
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().name("transform".to_owned()).stack_size(budget::FULL_STACK);
            match thread.spawn_scoped(scope, || self.run(json, Allowance::full(json.len()))) {
                Ok(run) => run.join().unwrap_or(Err(Exceeded::Crashed)),
                Err(error) => Ok(Err(format!("cannot start a thread: {error}"))),
            }
        })
    }

    fn run(&self, json: &[u8], allowance: Allowance) -> Result<Result<Vec<u8>, String>, Exceeded> {
        let budget = Budget::new(&self.0.lut, allowance);
        catch_unwind(AssertUnwindSafe(|| self.evaluate(json, &budget)))
            .map_err(|reason| reason.downcast().map_or(Exceeded::Crashed, |exceeded| *exceeded))
    }

    fn evaluate<'a>(&'a self, json: &[u8], budget: &'a Budget<'a>) -> Result<Vec<u8>, String> {
        let input =
            jaq_json::read::parse_single(json).map_err(|error| format!("the body is not JSON: {error}"))?;
        let mut outputs = self.0.id.run::<Metered>((Ctx::new(budget, Vars::new([])), input)).map(|output| {
            output.map_err(|thrown| {
                let mut text = Bounded::new(LONGEST_ERROR);
                let _ = match thrown.get_err() {
                    Ok(error) => write!(text, "{error}"),
                    Err(_) => write!(text, "the filter halted"),
                };
                String::from_utf8_lossy(&text.bytes).into_owned()
            })
        });
        let output =
            outputs.next().ok_or("the filter gave no value; to skip events, use `events` or `when`")??;
        if outputs.next().transpose()?.is_some() {
            return Err("the filter gave more than one value; put [ ] around it to send an array".to_owned());
        }
        serialize(&output, LARGEST_OUTPUT.max(json.len() * 2))
    }
}

fn serialize(value: &Val, limit: usize) -> Result<Vec<u8>, String> {
    let mut json = Bounded::new(limit);
    jaq_json::write::write(&mut json, &jaq_json::write::Pp::default(), 0, value)
        .map_err(|_| format!("the output is over {}", bytesize::ByteSize(limit as u64)))?;
    match str::from_utf8(&json.bytes).map(serde_json::from_str::<IgnoredAny>) {
        Ok(Ok(_)) => Ok(json.bytes),
        _ => Err("the output is not JSON: it holds NaN, an infinity, raw bytes or a key that is not text"
            .to_owned()),
    }
}

fn require_shallow(json: &[u8]) -> Result<(), String> {
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, json.iter());
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'[' | b'{', false) if depth == DEEPEST => {
                return Err(format!("the JSON is nested over {DEEPEST} deep"));
            }
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            // jaq would read a comment, in which a quote or a bracket could mislead this count.
            (b'#', false) => return Err("the text is not JSON".to_owned()),
            _ => {}
        }
    }
    Ok(())
}

/// Takes bytes up to a limit, and then fails.
struct Bounded {
    bytes: Vec<u8>,
    limit: usize,
}

impl Bounded {
    fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), limit }
    }
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(&bytes[..bytes.len().min(self.limit - self.bytes.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests;
