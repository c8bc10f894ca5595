//! Waiting for a condition, always with a limit.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::{Instant, sleep};

/// Far longer than anything takes, so that a busy machine is not mistaken for a fault.
pub const PATIENCE: Duration = Duration::from_mins(1);

/// Most conditions hold within a few milliseconds.
const FIRST_PAUSE: Duration = Duration::from_millis(5);

/// Asking more often than this takes processor time from the work that is awaited.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Paces a polling loop.
#[derive(Debug)]
pub struct Patience {
    deadline: Instant,
    pause: Duration,
}

impl Patience {
    pub fn new(limit: Duration) -> Self {
        Self { deadline: Instant::now() + limit, pause: FIRST_PAUSE }
    }

    /// Starts the limit again, at the same pace.
    pub fn renewed(self, limit: Duration) -> Self {
        Self { deadline: Instant::now() + limit, ..self }
    }

    /// Sleeps a little longer each time. False once the limit has passed.
    pub async fn pause(&mut self) -> bool {
        sleep(self.pause).await;
        self.pause = (self.pause * 3 / 2).min(LONGEST_PAUSE);
        Instant::now() < self.deadline
    }
}

/// Asks until `find` has an answer. `what` completes the sentence "gave up waiting for".
pub async fn find<T>(what: &str, mut find: impl AsyncFnMut() -> Option<T>) -> Result<T> {
    let mut patience = Patience::new(PATIENCE);
    loop {
        if let Some(found) = find().await {
            return Ok(found);
        }
        ensure!(patience.pause().await, "gave up waiting for {what} after {PATIENCE:?}");
    }
}

/// Asks until `holds` is true.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) -> Result<()> {
    find(what, async || holds().await.then_some(())).await
}
