//! Timeouts and ladders. The defaults suit production.

use std::time::Duration;

use anyhow::ensure;
use serde::{Deserialize, Deserializer};

/// Keeps every deadline within what a clock and a timestamp can hold.
const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timing {
    #[serde(deserialize_with = "duration")]
    pub provider_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub delivery_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub republish_after: Duration,
    pub retry_after: Ladder,
    pub lookup_after: Ladder,
    #[serde(deserialize_with = "duration")]
    pub escalate_after: Duration,
    #[serde(deserialize_with = "duration")]
    pub sweep_every: Duration,
    /// Providers list payments by when they began, so a sweep goes back this far before the last one ended.
    #[serde(deserialize_with = "duration")]
    pub sweep_overlap: Duration,
    /// How often settlements are fetched, and overdue payments looked for.
    #[serde(deserialize_with = "duration")]
    pub settle_every: Duration,
    #[serde(deserialize_with = "duration")]
    pub keep_events: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        let ladder = |seconds: &[u64]| Ladder(seconds.iter().copied().map(Duration::from_secs).collect());
        Self {
            provider_timeout: Duration::from_secs(20),
            delivery_timeout: Duration::from_secs(15),
            republish_after: Duration::from_secs(15),
            retry_after: ladder(&[5, 30, 120, 600, 1800, 7200, 21_600, 43_200]),
            lookup_after: ladder(&[60, 120, 300, 900, 3600, 21_600, 64_800]),
            escalate_after: Duration::from_hours(1),
            sweep_every: Duration::from_hours(3),
            sweep_overlap: Duration::from_hours(24),
            settle_every: Duration::from_hours(6),
            keep_events: Duration::from_hours(45 * 24),
        }
    }
}

impl Timing {
    /// How long a pod owns a call that it may make for up to `timeout`.
    pub fn lease(&self, timeout: Duration) -> Duration {
        timeout + self.republish_after
    }

    /// How often a pod asks the database for work that has fallen due.
    pub fn poll_interval(&self) -> Duration {
        (self.republish_after / 10).clamp(Duration::from_millis(20), Duration::from_millis(500))
    }

    /// Lets a call under way finish and be recorded. At the defaults it fits Kubernetes' 30 seconds.
    pub fn shutdown_grace(&self) -> Duration {
        self.provider_timeout.max(self.delivery_timeout) + Duration::from_secs(5)
    }

    pub(super) fn validate(&self) -> anyhow::Result<()> {
        ensure!(!self.lookup_after.0.is_empty(), "timing.lookup_after needs at least one wait");
        Ok(())
    }
}

/// The waits between tries.
#[derive(Clone, Debug)]
pub struct Ladder(Vec<Duration>);

impl Ladder {
    /// The wait that follows `waited` earlier ones, or `None` past the end.
    pub fn wait(&self, waited: i32) -> Option<Duration> {
        self.0.get(usize::try_from(waited).ok()?).copied()
    }

    /// As [`Self::wait`], up to a fifth longer, so that what failed together does not return together.
    pub fn jittered(&self, waited: i32) -> Option<Duration> {
        self.wait(waited).map(jitter)
    }

    /// The wait until the next rung for something of this age, or `None` past the last.
    pub fn next_rung(&self, age: Duration) -> Option<Duration> {
        let rungs = self.0.iter().scan(Duration::ZERO, |total, wait| {
            *total += *wait;
            Some(*total)
        });
        rungs.filter_map(|rung| rung.checked_sub(age)).find(|wait| !wait.is_zero())
    }

    /// For work that never gives up: as long again as it has waited, within the ladder's shortest and longest waits.
    pub fn endless(&self, waited: Duration) -> Duration {
        let (shortest, longest) = (self.0.iter().min(), self.0.iter().max());
        jitter(shortest.zip(longest).map_or(waited, |(shortest, longest)| waited.clamp(*shortest, *longest)))
    }
}

fn jitter(wait: Duration) -> Duration {
    wait + wait * fastrand::u32(0..=200) / 1000
}

impl<'de> Deserialize<'de> for Ladder {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Wait(#[serde(deserialize_with = "duration")] Duration);
        Ok(Self(Vec::<Wait>::deserialize(deserializer)?.into_iter().map(|wait| wait.0).collect()))
    }
}

pub(super) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let duration: Duration = humantime_serde::deserialize(deserializer)?;
    let allowed = (Duration::from_millis(1)..=LONGEST).contains(&duration);
    allowed.then_some(duration).ok_or_else(|| serde::de::Error::custom("must be between 1ms and 100 years"))
}
