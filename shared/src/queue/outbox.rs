//! The outbox table: a row per batch, written with its cause and deleted with its effects.

use std::time::Duration;

use sqlx::PgConnection;

use super::{MAX_WEIGHT, WorkKind};
use crate::{
    config::Timing,
    records::dead_letters::{self, Cause, DeadLetter},
    sql,
    telemetry::trace::TraceParent,
};

/// Names a batch in the outbox. Hand it to the publisher after the commit.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Ticket {
    pub(super) id: i64,
    pub(super) kind: WorkKind,
    pub(super) surge: bool,
    pub(super) weight: i32,
    pub(super) trace: Option<TraceParent>,
}

#[derive(sqlx::FromRow)]
struct Batch {
    kind: WorkKind,
    surge: bool,
    items: Vec<i64>,
    weight: i32,
    tries: i32,
    trace: Option<TraceParent>,
}

/// The batches that one transaction has taken.
pub struct Work(Vec<Batch>);

impl Work {
    pub(super) async fn take(tx: &mut PgConnection, batches: &[i64]) -> sqlx::Result<Self> {
        Ok(Self(sqlx::query_as(sql!("take_from_outbox")).bind(batches).fetch_all(tx).await?))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn causes(&self) -> impl Iterator<Item = &TraceParent> {
        self.0.iter().filter_map(|batch| batch.trace.as_ref())
    }

    /// In order, each once.
    pub fn items(&self, kind: WorkKind) -> Vec<i64> {
        let batches = self.0.iter().filter(|batch| batch.kind == kind);
        let mut items: Vec<i64> = batches.flat_map(|batch| batch.items.iter().copied()).collect();
        items.sort_unstable();
        items.dedup();
        items
    }

    /// Puts back a batch that failed: as two halves to try at once or, if it is one item, on the retry ladder.
    pub(super) async fn split(self, tx: &mut PgConnection, timing: &Timing, error: &str) -> sqlx::Result<Vec<i64>> {
        let mut halves = Vec::new();
        for batch in self.0 {
            if batch.items.len() == 1 {
                batch.retry_each(tx, timing, Cause::ProcessingFailed, error).await?;
                continue;
            }
            for half in batch.items.chunks(batch.items.len().div_ceil(2)) {
                let half =
                    Batch { items: half.to_vec(), weight: batch.weight / 2 + 1, trace: batch.trace.clone(), ..batch };
                halves.push(half.add(tx, timing.republish_after).await?.id);
            }
        }
        Ok(halves)
    }

    /// Puts back each item on its own, with a try counted first, so that one that kills its consumer runs out of tries.
    pub(super) async fn isolate(self, tx: &mut PgConnection, timing: &Timing) -> sqlx::Result<()> {
        for batch in self.0 {
            batch.retry_each(tx, timing, Cause::BrokerGaveUp, "RabbitMQ dead-lettered its message").await?;
        }
        Ok(())
    }
}

impl Batch {
    fn new(kind: WorkKind, items: Vec<i64>, weight: i32) -> Self {
        Self { kind, surge: false, items, weight, tries: 0, trace: TraceParent::current() }
    }

    async fn add(&self, tx: &mut PgConnection, due_in: Duration) -> sqlx::Result<Ticket> {
        let query = sqlx::query_as(sql!("add_to_outbox")).bind(self.kind).bind(&self.items).bind(self.weight);
        query.bind(self.tries).bind(due_in.as_secs_f64()).bind(&self.trace).bind(self.surge).fetch_one(tx).await
    }

    async fn retry_each(&self, tx: &mut PgConnection, timing: &Timing, cause: Cause, error: &str) -> sqlx::Result<()> {
        let (kind, tries) = (self.kind, self.tries + 1);
        for &item in &self.items {
            match timing.retry_after.jittered(self.tries) {
                // At full weight it shares a transaction with nothing, so its next failure costs no other item.
                Some(wait) => {
                    let alone =
                        Self { items: vec![item], weight: MAX_WEIGHT, tries, trace: self.trace.clone(), ..*self };
                    alone.add(tx, wait).await?;
                }
                None => {
                    let letter = DeadLetter { kind: kind.into(), item, cause, error: error.into(), tries };
                    dead_letters::add(tx, &[letter]).await?;
                }
            }
        }
        Ok(())
    }
}

/// Adds work to be published after the commit. The relay takes over if it is still there after `republish_after`.
pub async fn enqueue(
    tx: &mut PgConnection,
    timing: &Timing,
    kind: WorkKind,
    items: &[i64],
) -> sqlx::Result<Vec<Ticket>> {
    enqueue_after(tx, timing.republish_after, kind, items).await
}

/// Adds work for the relay to publish after a wait.
pub async fn enqueue_after(
    tx: &mut PgConnection,
    wait: Duration,
    kind: WorkKind,
    items: &[i64],
) -> sqlx::Result<Vec<Ticket>> {
    let mut tickets = Vec::new();
    for items in items.chunks(MAX_WEIGHT as usize) {
        tickets.push(Batch::new(kind, items.to_vec(), items.len() as i32).add(tx, wait).await?);
    }
    Ok(tickets)
}

/// As [`enqueue`], for one batch of callbacks.
pub async fn enqueue_events(
    tx: &mut PgConnection,
    timing: &Timing,
    events: Vec<i64>,
    weight: i32,
    surge: bool,
) -> sqlx::Result<Option<Ticket>> {
    if events.is_empty() {
        return Ok(None);
    }
    Batch { surge, ..Batch::new(WorkKind::Event, events, weight) }.add(tx, timing.republish_after).await.map(Some)
}
