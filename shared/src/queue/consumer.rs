//! Takes messages, does their batches in one transaction, and only then acknowledges them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context as _, ensure};
use futures_util::{FutureExt, StreamExt};
use lapin::{Consumer, message::Delivery, options::BasicAckOptions};
use sqlx::PgConnection;

use super::{MAX_WEIGHT, Message, Queue, Work, link::Link};
use crate::{
    catch_panic,
    db::{describe, transact_patiently},
    role::Context,
};

pub trait Handler: Sync {
    type Outcome: Send;

    /// Does the work inside the transaction that took it. It may be run again, on all or part of it.
    fn handle(&self, tx: &mut PgConnection, work: &Work) -> impl Future<Output = anyhow::Result<Self::Outcome>> + Send;

    fn committed(&self, outcome: Self::Outcome);
}

/// Runs until shutdown. While the database is away it holds its messages, which uses up no tries.
pub async fn consume(context: &Context, queue: Queue, handler: &impl Handler) {
    each_delivery(context, queue, |batches| work_or_split(context, handler, batches)).await;
}

/// Puts the items of each message that RabbitMQ gave up on back in the outbox, to be tried one at a time.
pub async fn drain_dead_lettered(context: &Context) {
    let isolate = |batches: Vec<i64>| async move {
        tracing::warn!(batches = batches.len(), "RabbitMQ dead-lettered work");
        transact_patiently(|| async {
            let mut tx = context.db.begin().await?;
            Work::take(&mut tx, &batches).await?.isolate(&mut tx, &context.config.timing).await?;
            Ok(tx.commit().await?)
        })
        .await
    };
    each_delivery(context, Queue::DeadLettered, isolate).await;
}

async fn each_delivery<F>(context: &Context, queue: Queue, work: impl Fn(Vec<i64>) -> F)
where
    F: Future<Output = anyhow::Result<()>>,
{
    let (work, connected) = (&work, &AtomicBool::new(false));
    let session = |link: Link| async move {
        connected.store(true, Relaxed);
        let _until_it_ends = std::mem::DropGuard::new((), |()| connected.store(false, Relaxed));
        let mut inbox = Inbox { deliveries: link.subscribe(queue).await?, held_over: None };
        while let Some(next) = context.shutdown.run_until_cancelled(inbox.next()).await {
            let (batches, last) = next?;
            work(batches).await?;
            ensure!(last.ack(BasicAckOptions { multiple: true }).await?, "the channel closed before an ack");
        }
        link.close().await;
        Ok(())
    };
    let mut consuming = std::pin::pin!(context.broker.stay_connected(queue.name(), session));
    // A session finishes its batch before it stops. Between sessions there is nothing to finish.
    if context.shutdown.run_until_cancelled(&mut consuming).await.is_none() && connected.load(Relaxed) {
        consuming.await;
    }
}

struct Inbox {
    deliveries: Consumer,
    held_over: Option<Delivery>,
}

impl Inbox {
    /// Waits for one message and adds those already here, as far as they fit. Also gives the last of them.
    async fn next(&mut self) -> anyhow::Result<(Vec<i64>, Delivery)> {
        let mut last = match self.held_over.take() {
            Some(delivery) => delivery,
            None => self.deliveries.next().await.context("the broker cancelled the consumer")??,
        };
        let mut all = read(&last);
        while let Some(Some(delivery)) = self.deliveries.next().now_or_never() {
            let delivery = delivery?;
            let message = read(&delivery);
            all.weight = all.weight.saturating_add(message.weight);
            if all.weight > MAX_WEIGHT {
                self.held_over = Some(delivery);
                break;
            }
            all.batches.extend(message.batches);
            last = delivery;
        }
        Ok((all.batches, last))
    }
}

fn read(delivery: &Delivery) -> Message {
    serde_json::from_slice(&delivery.data).unwrap_or_else(|_| {
        tracing::warn!(bytes = delivery.data.len(), "dropping a message that is not ours");
        Message::default()
    })
}

/// Halves what fails until the item at fault stands alone, so that it delays no other.
async fn work_or_split(context: &Context, handler: &impl Handler, batches: Vec<i64>) -> anyhow::Result<()> {
    let mut parts = vec![batches];
    while let Some(mut batches) = parts.pop() {
        let Err(error) = transact_patiently(|| catch_panic(work_once(context, handler, &batches))).await else {
            continue;
        };
        if batches.len() > 1 {
            parts.push(batches.split_off(batches.len() / 2));
            parts.push(batches);
            continue;
        }
        let error = describe(&error);
        tracing::warn!(error, "a batch failed");
        let halves = transact_patiently(|| async {
            let mut tx = context.db.begin().await?;
            let halves = Work::take(&mut tx, &batches).await?.split(&mut tx, &context.config.timing, &error).await?;
            tx.commit().await?;
            Ok(halves)
        });
        parts.extend(halves.await?.into_iter().map(|half| vec![half]));
    }
    Ok(())
}

async fn work_once(context: &Context, handler: &impl Handler, batches: &[i64]) -> anyhow::Result<()> {
    let mut tx = context.db.begin().await?;
    let work = Work::take(&mut tx, batches).await?;
    if !work.is_empty() {
        let outcome = handler.handle(&mut tx, &work).await?;
        tx.commit().await?;
        handler.committed(outcome);
    }
    Ok(())
}
