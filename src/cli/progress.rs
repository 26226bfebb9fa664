//! Progress of a long command, on stderr.

use std::convert::Infallible;
use std::fmt::Display;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

const REDRAW: Duration = Duration::from_millis(120);
/// Where stderr is no terminal, progress is a log line this often.
const LOG_EVERY: Duration = Duration::from_secs(10);

/// It clears itself when dropped.
pub(super) struct Spinner {
    bar: ProgressBar,
    logged: Instant,
}

impl Spinner {
    pub(super) fn new() -> Self {
        Self {
            bar: ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear),
            logged: Instant::now(),
        }
    }

    pub(super) fn show(&mut self, progress: impl Display) {
        self.bar.set_message(progress.to_string());
        self.bar.tick();
        if self.bar.is_hidden() && self.logged.elapsed() >= LOG_EVERY {
            self.logged = Instant::now();
            tracing::info!("{progress}");
        }
    }
}

/// Shows `progress` until `work` ends.
pub(super) async fn during<T, P: Display>(work: impl Future<Output = T>, progress: impl Fn() -> P) -> T {
    let mut spinner = Spinner::new();
    let redraw = async {
        loop {
            tokio::time::sleep(REDRAW).await;
            spinner.show(progress());
        }
    };
    tokio::select! {
        result = work => result,
        never = redraw => match never as Infallible {},
    }
}
