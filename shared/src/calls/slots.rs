//! How many calls a process is making in each lane.

use std::{collections::HashMap, time::Duration};

use tokio::{sync::mpsc, time::timeout};

use super::Lane;

/// Calls that start together tend to end together. Waiting this long for the rest lets one lease fill all their slots.
const GATHER: Duration = Duration::from_millis(2);

pub(super) struct Slots {
    /// Only lanes with a slot in use.
    in_use: HashMap<Lane, usize>,
    give_back: mpsc::UnboundedSender<Lane>,
    given_back: mpsc::UnboundedReceiver<Lane>,
}

/// One call's share of its lane's concurrency. Dropping it makes room for another.
pub struct Slot {
    lane: Lane,
    give_back: mpsc::UnboundedSender<Lane>,
}

impl Slots {
    pub fn new() -> Self {
        let (give_back, given_back) = mpsc::unbounded_channel();
        Self { in_use: HashMap::new(), give_back, given_back }
    }

    pub fn in_use(&self, lane: &Lane) -> usize {
        self.in_use.get(lane).copied().unwrap_or(0)
    }

    pub fn take(&mut self, lane: Lane) -> Slot {
        *self.in_use.entry(lane.clone()).or_default() += 1;
        Slot { lane, give_back: self.give_back.clone() }
    }

    /// Waits until some have come free.
    pub async fn freed(&mut self) {
        self.one_freed().await;
        let the_rest = async {
            while !self.in_use.is_empty() {
                self.one_freed().await;
            }
        };
        _ = timeout(GATHER, the_rest).await;
    }

    async fn one_freed(&mut self) {
        let lane = self.given_back.recv().await.expect("we hold a sender");
        match self.in_use.get_mut(&lane) {
            Some(calls @ 2..) => *calls -= 1,
            _ => _ = self.in_use.remove(&lane),
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        _ = self.give_back.send(self.lane.clone());
    }
}
