//! Tells which merchants are sending a flood. Their work takes a queue of its own, so that no other waits behind it.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

/// Per process. One worker keeps up with many merchants that stay under this.
const CALM_PER_SECOND: f64 = 200.0;
/// A burst of this many is over before anyone could notice.
const CALM_BURST: f64 = 1000.0;

/// A leaky bucket per merchant.
#[derive(Default)]
pub struct Surges(HashMap<String, (f64, Instant)>);

impl Surges {
    /// Counts the callbacks, and gives the merchants among them that are over the calm rate.
    pub fn count<'a>(&mut self, merchants: impl Iterator<Item = &'a str>, now: Instant) -> Vec<&'a str> {
        let mut arrived: HashMap<&str, f64> = HashMap::new();
        merchants.for_each(|merchant| *arrived.entry(merchant).or_default() += 1.0);
        let surging = arrived.into_iter().filter(|(merchant, callbacks)| {
            let (level, at) = self.0.entry((*merchant).into()).or_insert((0.0, now));
            let since: Duration = now.saturating_duration_since(std::mem::replace(at, now));
            *level = ((*level - CALM_PER_SECOND * since.as_secs_f64()).max(0.0) + callbacks).min(2.0 * CALM_BURST);
            *level > CALM_BURST
        });
        surging.map(|(merchant, _)| merchant).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::iter::repeat_n;

    use super::*;

    #[test]
    fn only_the_merchant_that_floods_is_set_apart_and_only_until_it_calms_down() {
        let (mut surges, start) = (Surges::default(), Instant::now());
        assert!(surges.count(repeat_n("loud", 1000), start).is_empty());
        assert_eq!(surges.count(repeat_n("loud", 50_000).chain(["quiet"]), start), ["loud"]);
        assert!(surges.count(repeat_n("loud", 1), start + Duration::from_secs(6)).is_empty());
    }
}
