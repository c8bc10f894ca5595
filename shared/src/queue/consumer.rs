//! Takes messages, does their batches in one transaction, and only then acknowledges them.

use std::{
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    time::Duration,
    time::Instant,
};

use anyhow::{Context as _, ensure};
use futures_util::{FutureExt, StreamExt, TryFutureExt, stream::Fuse};
use lapin::{Consumer, message::Delivery, options::BasicAckOptions};
use sqlx::PgConnection;
use tokio::time::{error::Elapsed, timeout};

use super::{MAX_WEIGHT, Message, Queue, Work, link::Link};
use crate::{
    db::{Database, Trouble, ran_too_long, transact, transact_patiently},
    errors::{catch_panic, describe},
    ops::{Phase, Readiness},
    role::Context,
    sql,
    telemetry::{
        metrics::{KeyValue, METRICS},
        trace::{Span, SpanKind, TRACEPARENT, TraceParent},
    },
};

/// After this long without a message, a consumer checks that the broker has not forgotten it.
/// Otherwise its queue could fill, and the relay would hold back for ever.
const QUIET: Duration = Duration::from_secs(10);
/// A quorum queue can come back from a crash with no leader, and stay so. The broker then takes connections and
/// ignores subscriptions. This many in a row outlast an election.
const IGNORED_SUBSCRIPTIONS: u32 = 2;

pub trait Handler: Sync {
    type Outcome: Send;

    /// Does the work inside the transaction that took it. It may be run again, on all or part of it.
    fn handle(&self, tx: &mut PgConnection, work: &Work) -> impl Future<Output = anyhow::Result<Self::Outcome>> + Send;

    fn committed(&self, outcome: Self::Outcome);
}

/// Runs until shutdown. While the database is away it holds its messages, which uses up no tries.
/// The role counts as ready while it is subscribed.
pub async fn consume(context: &Context, queue: Queue, handler: &impl Handler) {
    each_delivery(context, queue, &context.readiness, |message| work_or_split(context, queue, handler, message)).await;
}

/// Puts the items of each message that RabbitMQ gave up on back in the outbox, to be tried one at a time.
pub async fn drain_dead_lettered(context: &Context) {
    let isolate = |Message { batches, .. }| async move {
        tracing::warn!(batches = batches.len(), "RabbitMQ dead-lettered work");
        transact_patiently(|| async {
            let mut tx = context.db.begin().await?;
            Work::take(&mut tx, &batches).await?.isolate(&mut tx, &context.config.timing).await?;
            Ok(tx.commit().await?)
        })
        .await
    };
    each_delivery(context, Queue::DeadLettered, &Readiness::default(), isolate).await;
}

async fn each_delivery<F>(context: &Context, queue: Queue, readiness: &Readiness, work: impl Fn(Message) -> F)
where
    F: Future<Output = anyhow::Result<()>>,
{
    let (work, connected, ignored) = (&work, &AtomicBool::new(false), &AtomicU32::new(0));
    readiness.set(Phase::WithoutBroker);
    let session = |link: Link| async move {
        connected.store(true, Relaxed);
        let _until_it_ends = std::mem::DropGuard::new((), |()| {
            connected.store(false, Relaxed);
            readiness.set(Phase::WithoutBroker);
        });
        let subscribing = subscribe(&context.db, &link, queue, ignored);
        let Some(deliveries) = context.shutdown.run_until_cancelled(subscribing).await else { return Ok(()) };
        let mut inbox = Inbox { deliveries: deliveries?.fuse(), held_over: None };
        readiness.set(Phase::Serving);
        while let Some(next) = context.shutdown.run_until_cancelled(timeout(QUIET, inbox.next())).await {
            let Ok(next) = next else {
                if link.depth(queue).await? > 0 {
                    timeout(QUIET, inbox.wait()).await.context("messages wait, and the broker delivers none")??;
                }
                continue;
            };
            let (message, last) = next?;
            work(message).await?;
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

/// `ignored` counts, from link to link, the subscriptions in a row that got no answer.
async fn subscribe(db: &Database, link: &Link, queue: Queue, ignored: &AtomicU32) -> anyhow::Result<Consumer> {
    if ignored.load(Relaxed) >= IGNORED_SUBSCRIPTIONS {
        ignored.store(0, Relaxed);
        transact(|| replace_unless_another_does(db, link, queue)).await?;
    }
    let subscribed = link.subscribe(queue).await;
    let was_ignored = subscribed.as_ref().is_err_and(|error| error.is::<Elapsed>());
    ignored.update(Relaxed, Relaxed, |times| if was_ignored { times + 1 } else { 0 });
    subscribed
}

/// Two deletions at once can leave RabbitMQ with a queue that it can neither find nor declare.
async fn replace_unless_another_does(db: &Database, link: &Link, queue: Queue) -> anyhow::Result<()> {
    let mut tx = db.begin().await?;
    if sqlx::query_scalar(sql!("lock_queue")).bind(queue.name()).fetch_one(&mut *tx).await? {
        tracing::warn!(queue = queue.name(), "replacing a queue that does not answer");
        link.replace(queue).await?;
    }
    Ok(tx.commit().await?)
}

struct Inbox {
    /// Fused, because the client says only once that the broker has cancelled it.
    deliveries: Fuse<Consumer>,
    held_over: Option<Delivery>,
}

impl Inbox {
    async fn wait(&mut self) -> anyhow::Result<()> {
        if self.held_over.is_none() {
            self.held_over = Some(self.deliveries.next().await.context("the broker cancelled the consumer")??);
        }
        Ok(())
    }

    /// Waits for one message and adds those already here, as far as they fit. Also gives the last of them.
    async fn next(&mut self) -> anyhow::Result<(Message, Delivery)> {
        self.wait().await?;
        let mut last = self.held_over.take().context("a message is held")?;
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
            all.traces.extend(message.traces);
            last = delivery;
        }
        Ok((all, last))
    }
}

fn read(delivery: &Delivery) -> Message {
    let message = serde_json::from_slice(&delivery.data).unwrap_or_else(|_| {
        tracing::warn!(bytes = delivery.data.len(), "dropping a message that is not ours");
        Message::default()
    });
    let headers = delivery.properties.headers().as_ref();
    let trace = headers.and_then(|headers| headers.inner().get(TRACEPARENT)?.as_long_string());
    Message { traces: trace.map(|text| TraceParent(text.to_string())).into_iter().collect(), ..message }
}

/// Halves what fails until the item at fault stands alone, so that it delays no other.
async fn work_or_split(
    context: &Context,
    queue: Queue,
    handler: &impl Handler,
    message: Message,
) -> anyhow::Result<()> {
    let mut parts = vec![message.batches];
    while let Some(mut batches) = parts.pop() {
        let attempt =
            || catch_panic(work_once(context, queue, handler, &batches, &message.traces)).map_err(blame_if_slow);
        let Err(error) = transact_patiently(attempt).await else { continue };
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

/// Waiting would not make a slow batch any faster, and the queue would stand behind it for ever.
fn blame_if_slow(error: anyhow::Error) -> anyhow::Error {
    if ran_too_long(&error) { anyhow::Error::msg(describe(&error)) } else { error }
}

async fn work_once(
    context: &Context,
    queue: Queue,
    handler: &impl Handler,
    batches: &[i64],
    published_by: &[TraceParent],
) -> anyhow::Result<()> {
    let began = Instant::now();
    let mut tx = context.db.begin().await?;
    let work = Work::take(&mut tx, batches).await?;
    if work.is_empty() {
        return Ok(());
    }
    // The rows come first: they keep a payment's trace through the relay, whoever else's work shares its message.
    let span =
        Span::caused_by(format!("process {}", queue.name()), SpanKind::Consumer, work.causes().chain(published_by));
    let working = async {
        let outcome = handler.handle(&mut tx, &work).await?;
        tx.commit().await?;
        handler.committed(outcome);
        Ok(())
    };
    let done = span.around_fallible(working).await;
    let outcome = match &done {
        Ok(()) => "committed",
        Err(error) if Trouble::of(error) == Trouble::Contention => "raced",
        Err(_) => "failed",
    };
    let outcome = KeyValue::new("outcome", outcome);
    METRICS.batch_duration.record(began.elapsed().as_secs_f64(), &[KeyValue::new("queue", queue.name()), outcome]);
    done
}
