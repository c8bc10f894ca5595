//! Pending database work. PostgreSQL's outbox holds it; RabbitMQ only says that it is there,
//! so a message that is lost, repeated or late changes when the work is done and nothing else.

mod consumer;
mod link;
mod outbox;
mod publisher;
mod relay;
mod socket;

use serde::{Deserialize, Serialize};

pub use self::{
    consumer::{Handler, consume, drain_dead_lettered},
    link::Broker,
    outbox::{Ticket, Work, enqueue, enqueue_after, enqueue_events},
    publisher::{Publisher, Publishing},
    relay::relay,
};
use crate::{records::dead_letters::DeadKind, telemetry::trace::TraceParent, words};

/// Bounds the memory and the lock time of one transaction. An item weighs 1, and 1 more per 4 KiB of text.
pub const MAX_WEIGHT: i32 = 1000;

pub fn weight_of(bytes: usize) -> i32 {
    i32::try_from(1 + bytes / 4096).unwrap_or(MAX_WEIGHT)
}

words! {
    /// What the ids in a batch are, and what is to be done with them.
    pub enum WorkKind {
        /// Stored callbacks, to apply.
        Event,
        /// New attempts, whose payments may have come first.
        Attempt,
        /// Payments with an unknown reference, whose attempts may have been saved meanwhile.
        Payment,
        /// Attempts that are due their first lookup.
        Review,
        /// Orders whose state has changed.
        Fulfilment,
    }
}

impl From<WorkKind> for DeadKind {
    fn from(kind: WorkKind) -> Self {
        match kind {
            WorkKind::Event => Self::Event,
            WorkKind::Attempt => Self::Attempt,
            WorkKind::Payment => Self::Payment,
            WorkKind::Review => Self::Review,
            WorkKind::Fulfilment => Self::Fulfilment,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Worker,
    /// The worker's too, for callbacks of a merchant that is sending a flood.
    Surge,
    Fulfilment,
    /// What RabbitMQ itself gave up delivering.
    DeadLettered,
}

impl Queue {
    fn name(self) -> &'static str {
        match self {
            Self::Worker => "paidonce.worker",
            Self::Surge => "paidonce.worker.surge",
            Self::Fulfilment => "paidonce.fulfilment",
            Self::DeadLettered => "paidonce.dead",
        }
    }
}

impl WorkKind {
    fn queue(self, surge: bool) -> Queue {
        match self {
            Self::Event if surge => Queue::Surge,
            Self::Event | Self::Attempt | Self::Payment | Self::Review => Queue::Worker,
            Self::Fulfilment => Queue::Fulfilment,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Message {
    /// Outbox rows.
    batches: Vec<i64>,
    weight: i32,
    /// The spans that published it, which travel as a header.
    #[serde(skip)]
    traces: Vec<TraceParent>,
}
