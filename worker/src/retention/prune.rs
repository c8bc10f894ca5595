//! Prunes by age. A pass walks from the oldest row that is left to the first batch of young ones,
//! so it costs what it removes plus what is still open, however long the history.

use std::time::Duration;

use paidonce_shared::{
    db::{Database, transact},
    errors::describe,
    role::Context,
    sql,
};
use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::{
    BATCH,
    removal::{Evidence, clear_bodies},
};

/// Often enough that a pass is short, and that nothing outlives `keep_events` by much.
const LONGEST_WAIT: Duration = Duration::from_mins(10);
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize)]
pub struct Pruned {
    pub events: Tally,
    pub delivery_bodies: Tally,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub pruned: usize,
    /// Old enough, but still open or in use.
    pub kept: usize,
}

enum Target {
    Events(Evidence),
    Bodies,
}

/// Any number of pods may run this at once: each skips the rows that another holds.
pub async fn keep_pruning(context: &Context) {
    let keep = context.config.timing.keep_events;
    let passes = async {
        loop {
            sleep(keep.clamp(SHORTEST_WAIT, LONGEST_WAIT)).await;
            match prune(&context.db, keep).await {
                Ok(Pruned { events, delivery_bodies }) if events.pruned + delivery_bodies.pruned > 0 => {
                    tracing::info!(events = events.pruned, delivery_bodies = delivery_bodies.pruned, "pruned");
                }
                Ok(_) => {}
                Err(error) => tracing::warn!(error = describe(&error), "cannot prune"),
            }
        }
    };
    context.shutdown.run_until_cancelled(passes).await;
}

pub async fn prune(db: &Database, keep: Duration) -> anyhow::Result<Pruned> {
    let events = walk(db, keep, &Target::Events(Evidence::read(db).await?)).await?;
    Ok(Pruned { events, delivery_bodies: walk(db, keep, &Target::Bodies).await? })
}

async fn walk(db: &Database, keep: Duration, target: &Target) -> anyhow::Result<Tally> {
    let (mut tally, mut after) = (Tally::default(), 0);
    loop {
        let began = Instant::now();
        let (old, pruned) = transact(|| prune_batch(db, keep, target, after)).await?;
        let Some(&last) = old.last() else { return Ok(tally) };
        after = last;
        tally.pruned += pruned;
        tally.kept += old.len() - pruned;
        // Resting as long as it worked leaves a busy database more room, the busier it is.
        sleep(began.elapsed()).await;
    }
}

/// Gives the ids that were old enough, and how many of them went.
async fn prune_batch(db: &Database, keep: Duration, target: &Target, after: i64) -> anyhow::Result<(Vec<i64>, usize)> {
    let oldest = match target {
        Target::Events(_) => sql!("retention/oldest_events"),
        Target::Bodies => sql!("retention/oldest_bodies"),
    };
    let mut tx = db.begin().await?;
    let query = sqlx::query_as(oldest).bind(after).bind(keep.as_secs_f64()).bind(BATCH as i64);
    let rows: Vec<(i64, bool)> = query.fetch_all(&mut *tx).await?;
    let old: Vec<i64> = rows.into_iter().filter_map(|(id, is_old)| is_old.then_some(id)).collect();
    let pruned = match target {
        Target::Events(evidence) => evidence.delete_other_events(&mut tx, &old).await?.len(),
        Target::Bodies => clear_bodies(&mut tx, &old).await?,
    };
    tx.commit().await?;
    Ok((old, pruned))
}
