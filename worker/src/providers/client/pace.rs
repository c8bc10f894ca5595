//! One account's rate limit, and the pause that its provider can ask for.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::{Instant, sleep_until};

/// A lookup takes up to this many requests, and must fit even under the slowest limit.
const SMALLEST_BURST: u32 = 4;

pub struct Pace {
    interval: Duration,
    /// How far requests may run ahead of an even pace.
    burst: Duration,
    state: Mutex<State>,
}

struct State {
    /// When the next request would go, if all were evenly spaced.
    next_turn: Instant,
    paused_until: Instant,
}

impl Pace {
    pub fn new(interval: Duration) -> Self {
        let now = Instant::now();
        let burst = Duration::from_secs(1).max(interval * SMALLEST_BURST) - interval;
        Self { interval, burst, state: Mutex::new(State { next_turn: now, paused_until: now }) }
    }

    /// Waits for a turn that comes by `latest`. Otherwise takes none, and says at once how far off it is.
    pub async fn turn(&self, latest: Instant) -> Result<(), Duration> {
        loop {
            let wait = self.reserve(latest)?;
            if !wait.is_zero() {
                sleep_until(Instant::now() + wait).await;
            }
            // The provider may have asked for a pause meanwhile.
            if self.with_state(|state| state.paused_until <= Instant::now()) {
                return Ok(());
            }
        }
    }

    pub fn pause(&self, length: Duration) {
        self.with_state(|state| state.paused_until = state.paused_until.max(Instant::now() + length));
    }

    fn reserve(&self, latest: Instant) -> Result<Duration, Duration> {
        self.with_state(|state| {
            let now = Instant::now();
            let ahead = state.next_turn.duration_since(now).saturating_sub(self.burst);
            let wait = ahead.max(state.paused_until.duration_since(now));
            (wait <= latest.duration_since(now)).ok_or(wait)?;
            state.next_turn = state.next_turn.max(now + wait) + self.interval;
            Ok(wait)
        })
    }

    fn with_state<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        change(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
