//! What a scenario measured, and how it reads.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::load::Latencies;

/// A scenario returns these only after it has checked its records, so a wrong run has none.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Figures(pub Vec<Figure>);

#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    pub name: String,
    pub value: f64,
    pub unit: Unit,
    /// The value over the peer's, when the peer was measured in the same run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times_the_peer: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    PerSecond,
    Milliseconds,
    Microseconds,
    Mebibytes,
    Bytes,
    Percent,
    Count,
}

impl Figures {
    pub fn add(&mut self, name: impl Into<String>, value: f64, unit: Unit) -> &mut Figure {
        self.0.push_mut(Figure { name: name.into(), value, unit, times_the_peer: None })
    }

    pub fn rate(&mut self, name: impl Into<String>, count: usize, took: Duration) -> &mut Figure {
        self.add(name, count as f64 / took.as_secs_f64(), Unit::PerSecond)
    }

    pub fn time(&mut self, name: impl Into<String>, took: Duration) -> &mut Figure {
        self.add(name, took.as_secs_f64() * 1e3, Unit::Milliseconds)
    }

    /// Adds the median and the 99th percentile, and returns the latter.
    pub fn latencies(&mut self, name: &str, latencies: &Latencies) -> &mut Figure {
        self.time(format!("{name}, p50"), latencies.percentile(50));
        self.time(format!("{name}, p99"), latencies.percentile(99))
    }

    /// Adds nothing on a system that does not tell.
    pub fn memory(&mut self, name: impl Into<String>, bytes: Option<u64>) {
        if let Some(bytes) = bytes {
            self.add(name, bytes as f64 / f64::from(1 << 20), Unit::Mebibytes);
        }
    }
}

impl Figure {
    pub fn against_the_peer(&mut self, peer: Option<f64>) {
        self.times_the_peer = peer.map(|peer| self.value / peer);
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (decimals, unit) = match self.unit {
            Unit::PerSecond => (0, " /s"),
            Unit::Milliseconds => (1, " ms"),
            Unit::Microseconds => (1, " µs"),
            Unit::Mebibytes => (1, " MiB"),
            Unit::Bytes => (0, " bytes"),
            Unit::Percent => (1, " %"),
            Unit::Count => (0, ""),
        };
        write!(f, "{:<56}{:>10.decimals$}{unit}", self.name, self.value)?;
        self.times_the_peer.map_or(Ok(()), |times| write!(f, "   {times:.2}× the peer"))
    }
}
