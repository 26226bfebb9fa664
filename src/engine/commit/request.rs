//! One change to one object, and who to tell when it is committed.

use crate::debounce::{Blocked, Change};
use crate::engine::EngineError;
use crate::event::ObjectName;
use crate::history::BodyWriter;

pub(in crate::engine) struct Request {
    pub(super) object: ObjectName,
    pub(super) bytes: usize,
    pub(super) input: Box<dyn Input>,
}

pub(super) trait Input: Send {
    /// Called again whenever the record has to be changed afresh.
    fn apply(&mut self, change: &mut Change, bodies: &mut BodyWriter) -> Result<(), Blocked>;

    fn complete(self: Box<Self>, committed: Result<(), EngineError>);
}

struct Callbacks<T, A, D> {
    apply: A,
    done: D,
    latest: Option<T>,
}

impl<T, A, D> Input for Callbacks<T, A, D>
where
    T: Send,
    A: FnMut(&mut Change, &mut BodyWriter) -> Result<T, Blocked> + Send,
    D: FnOnce(Result<T, EngineError>) + Send,
{
    fn apply(&mut self, change: &mut Change, bodies: &mut BodyWriter) -> Result<(), Blocked> {
        self.latest = Some((self.apply)(change, bodies)?);
        Ok(())
    }

    fn complete(self: Box<Self>, committed: Result<(), EngineError>) {
        let Self { done, latest, .. } = *self;
        done(committed.and(latest.ok_or(EngineError::Stopped)));
    }
}

impl Request {
    /// Both callbacks run on the committer's thread, and must be quick.
    pub(in crate::engine) fn new<T: Send + 'static>(
        object: ObjectName,
        bytes: usize,
        apply: impl FnMut(&mut Change, &mut BodyWriter) -> Result<T, Blocked> + Send + 'static,
        done: impl FnOnce(Result<T, EngineError>) + Send + 'static,
    ) -> Self {
        Self { object, bytes, input: Box::new(Callbacks { apply, done, latest: None }) }
    }
}
