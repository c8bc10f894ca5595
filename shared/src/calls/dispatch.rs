//! Leases due calls as their lanes have room, and runs them.

use std::{sync::Arc, time::Duration};

use sqlx::PgConnection;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{Call, Lane, Slot, slots::Slots};
use crate::{
    db::{column, transact},
    errors::{catch_panic, describe},
    role::Context,
    sql,
    telemetry::{
        metrics::{KeyValue, label},
        trace::{self, Span, SpanKind},
    },
};

/// Bounds a process's sockets and memory, however many lanes are busy.
const MAX_AT_ONCE: usize = 2048;

pub trait Caller: Send + Sync + 'static {
    type Job: AsRef<Call> + Send;

    /// How many of the lane's calls this process may make at once. Zero for another role's lane.
    fn concurrency(&self, lane: &Lane) -> usize;

    fn timeout(&self) -> Duration;

    /// Loads what the calls need, in the transaction that leases them. It must release any that it leaves out.
    fn prepare(
        &self,
        tx: &mut PgConnection,
        calls: Vec<Call>,
    ) -> impl Future<Output = anyhow::Result<Vec<Self::Job>>> + Send;

    /// Makes the call, ending by the deadline, and releases it. After an error the lease simply lapses.
    fn run(&self, job: Self::Job, deadline: Instant, slot: Slot) -> impl Future<Output = anyhow::Result<()>> + Send;
}

/// Runs until shutdown, then finishes the calls under way. `wake` says that this process has just added calls.
pub async fn dispatch<C: Caller>(context: &Context, caller: Arc<C>, wake: &Notify) {
    let (mut running, mut slots) = (JoinSet::new(), Slots::new());
    while !context.shutdown.is_cancelled() {
        while running.try_join_next().is_some() {}
        let spare = MAX_AT_ONCE.saturating_sub(running.len());
        match transact(|| lease(context, &*caller, &slots, spare)).await {
            Ok((jobs, deadline)) => {
                for job in jobs {
                    let Call { lane, trace, .. } = job.as_ref();
                    let (slot, span) =
                        (slots.take(lane.clone()), Span::caused_by(lane.kind.as_str(), SpanKind::Internal, trace));
                    running.spawn(span.around(make_call(caller.clone(), job, deadline, slot)));
                }
            }
            Err(error) => tracing::warn!(error = describe(&error), "cannot lease calls"),
        }
        tokio::select! {
            // First, so that slots which are free already are counted whatever else ends the wait.
            biased;
            () = slots.freed() => {}
            () = wake.notified() => {}
            () = sleep(context.config.timing.poll_interval()) => {}
            () = context.shutdown.cancelled() => {}
        }
    }
    running.join_all().await;
}

async fn make_call<C: Caller>(caller: Arc<C>, job: C::Job, deadline: Instant, slot: Slot) {
    let (lane, earlier_tries) = (job.as_ref().lane.text(), i64::from(job.as_ref().tries));
    trace::note(|| [label("paidonce.lane", &lane), KeyValue::new("paidonce.earlier_tries", earlier_tries)]);
    if let Err(error) = catch_panic(caller.run(job, deadline, slot)).await {
        tracing::warn!(lane, error = describe(&error), "a call was not completed");
        trace::fail(|| describe(&error));
    }
}

async fn lease<C: Caller>(
    context: &Context,
    caller: &C,
    slots: &Slots,
    mut spare: usize,
) -> anyhow::Result<(Vec<C::Job>, Instant)> {
    let mut tx = context.db.begin().await?;
    let mut free = Vec::new();
    let mut due: Vec<String> = sqlx::query_scalar(sql!("due_lanes")).fetch_all(&mut *tx).await?;
    fastrand::shuffle(&mut due);
    for text in due {
        // A lane of a kind that this build does not know belongs to a newer pod.
        let Ok(lane) = Lane::try_from(text.clone()) else { continue };
        let room = caller.concurrency(&lane).saturating_sub(slots.in_use(&lane)).min(spare);
        spare -= room;
        free.extend((room > 0).then_some((text, room as i64)));
    }
    let began = Instant::now();
    if free.is_empty() {
        return Ok((Vec::new(), began));
    }
    let lease = context.config.timing.lease(caller.timeout());
    let calls = sqlx::query_as(sql!("lease_calls"))
        .bind(column(&free, |(lane, _)| lane))
        .bind(column(&free, |(_, room)| *room))
        .bind(fastrand::i64(..))
        .bind(lease.as_secs_f64())
        .fetch_all(&mut *tx)
        .await?;
    let jobs = caller.prepare(&mut tx, calls).await?;
    tx.commit().await?;
    // A call gets its full timeout, unless leasing took so long that the lease would lapse first.
    Ok((jobs, (Instant::now() + caller.timeout()).min(began + lease)))
}
