//! A destination that is an async Rust function.

use std::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::attempt::Bounds;
use super::{Attempt, Delivery, Verdict};
use crate::secrets::Redactor;

type Cause = Box<dyn Error + Send + Sync>;

/// An async function that runs a sync.
///
/// `Ok` ends the delivery. An error or a panic is a failed attempt, which is retried; return a
/// [`HandlerError`] to choose otherwise. The future is dropped when the destination's `timeout`
/// passes or its lease cannot be renewed, so it must not block its thread.
///
/// ```
/// use trailhook::{Delivery, Handler, HandlerError};
///
/// #[derive(serde::Deserialize)]
/// struct Order {
///     id: u64,
/// }
///
/// async fn sync_order(delivery: Delivery) -> Result<(), HandlerError> {
///     // A body that does not parse now never will.
///     let order: Order = delivery.json().map_err(HandlerError::give_up)?;
///     println!("order {} stands for {} events", order.id, delivery.collapsed());
///     Ok(())
/// }
///
/// let handler = Handler::new(sync_order);
/// ```
#[derive(Clone)]
pub struct Handler(Arc<dyn Fn(Delivery) -> BoxFuture<'static, Result<(), HandlerError>> + Send + Sync>);

impl Handler {
    /// Wraps a function or closure. `E` is any error, a string, or a [`HandlerError`].
    pub fn new<F, Fut, E>(run: F) -> Self
    where
        F: Fn(Delivery) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<HandlerError>,
    {
        Self(Arc::new(move |delivery| run(delivery).map(|result| result.map_err(Into::into)).boxed()))
    }

    pub(super) async fn attempt(&self, delivery: &Delivery, bounds: Bounds<'_>) -> Attempt {
        let run = AssertUnwindSafe(async { (self.0)(delivery.clone()).await }).catch_unwind();
        let (verdict, detail) = match bounds.run(run).await {
            Ok(Ok(Ok(()))) => return Attempt::new(Verdict::Delivered, ""),
            Ok(Ok(Err(error))) => (error.verdict, error.to_string()),
            Ok(Err(panic)) => {
                let owned = panic.downcast_ref::<String>().map(String::as_str);
                let message = owned.or_else(|| panic.downcast_ref().copied()).unwrap_or("no message");
                (Verdict::FAILED, format!("the handler panicked: {message}"))
            }
            Err(stopped) => return stopped.attempt(Verdict::FAILED),
        };
        Attempt::new(verdict, Redactor::default().start_of(detail.as_bytes()))
    }
}

/// Lets a function stand wherever a [`Handler`] is asked for.
impl<F, Fut, E> From<F> for Handler
where
    F: Fn(Delivery) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<(), E>> + Send + 'static,
    E: Into<HandlerError>,
{
    fn from(run: F) -> Self {
        Self::new(run)
    }
}

impl fmt::Debug for Handler {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Handler").finish_non_exhaustive()
    }
}

/// Why a handler failed, and what should happen next. Its text goes to the trace.
///
/// `?` turns any error into one that is retried on the destination's schedule.
#[derive(Debug)]
pub struct HandlerError {
    verdict: Verdict,
    cause: Cause,
}

impl HandlerError {
    /// Makes the delivery a dead letter at once.
    pub fn give_up(cause: impl Into<Cause>) -> Self {
        Self { verdict: Verdict::GiveUp, cause: cause.into() }
    }

    /// Fails this attempt, and asks that the next wait for `delay`.
    pub fn retry_after(delay: Duration, cause: impl Into<Cause>) -> Self {
        Self { verdict: Verdict::Failed { retry_after: Some(delay) }, cause: cause.into() }
    }

    /// Runs the delivery again after `delay` without using an attempt, as for a rate limit.
    pub fn throttled(delay: Duration) -> Self {
        Self { verdict: Verdict::Throttled { retry_after: delay }, cause: "the handler asked to wait".into() }
    }
}

impl<E: Into<Cause>> From<E> for HandlerError {
    fn from(cause: E) -> Self {
        Self { verdict: Verdict::FAILED, cause: cause.into() }
    }
}

impl fmt::Display for HandlerError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&crate::cause::chain(&*self.cause))
    }
}

#[cfg(test)]
mod tests {
    use tokio_util::sync::CancellationToken;

    use super::*;

    async fn attempt(handler: impl Into<Handler>, cancel: &CancellationToken) -> (Verdict, String) {
        let bounds = Bounds { timeout: Duration::from_secs(30), cancel };
        let attempt = handler.into().attempt(&Delivery::sample("{}"), bounds).await;
        (attempt.verdict, attempt.detail)
    }

    #[tokio::test(start_paused = true)]
    async fn every_way_that_a_handler_ends_has_a_verdict() {
        type Ending = Result<(), HandlerError>;
        let live = &CancellationToken::new();
        assert_eq!(attempt(async |_| Ending::Ok(()), live).await.0, Verdict::Delivered);
        assert_eq!(attempt(async |_| Err("no row"), live).await, (Verdict::FAILED, "no row".into()));
        assert_eq!(attempt(async |_| Err(HandlerError::give_up("bad")), live).await.0, Verdict::GiveUp);
        assert_eq!(
            attempt(async |_| -> Ending { panic!("oops") }, live).await,
            (Verdict::FAILED, "the handler panicked: oops".into())
        );
        assert_eq!(
            attempt(|_| std::future::pending::<Ending>(), live).await,
            (Verdict::FAILED, "timed out after 30s".into())
        );
        live.cancel();
        assert_eq!(attempt(async |_| Ending::Ok(()), live).await.0, Verdict::Interrupted);
    }
}
