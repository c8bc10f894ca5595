//! Publishes the batches that are overdue. One mechanism covers a crash before publishing,
//! a broker outage, a lost queue and a scheduled retry.

use strum::VariantArray;
use tokio::time::sleep;

use super::{Ticket, WorkKind, link::Link};
use crate::{
    db::transact_patiently,
    role::Context,
    sql,
    telemetry::metrics::{KeyValue, METRICS},
};

/// With this many messages waiting, a batch is overdue because consumers are behind, not because its
/// message was lost. Publishing it again would only multiply the backlog.
const DEEP: u32 = 16;
const BATCHES_PER_ROUND: i64 = 1000;

pub async fn relay(context: &Context) {
    let session = |link: Link| async move {
        loop {
            if !publish_overdue(context, &link).await? {
                sleep(context.config.timing.poll_interval()).await;
            }
        }
    };
    context.shutdown.run_until_cancelled(context.broker.stay_connected("relay", session)).await;
}

/// Tells whether more may be overdue already.
async fn publish_overdue(context: &Context, link: &Link) -> anyhow::Result<bool> {
    let kinds: Vec<(WorkKind, bool)> = transact_patiently(|| async {
        let mut tx = context.db.begin().await?;
        Ok(sqlx::query_as(sql!("overdue_kinds")).bind(WorkKind::VARIANTS).fetch_all(&mut *tx).await?)
    })
    .await?;
    let mut shallow = Vec::new();
    for (kind, surge) in kinds {
        if link.depth(kind.queue(surge)).await? < DEEP {
            shallow.push((kind, surge));
        }
    }
    let mut more = false;
    for (kind, surge) in shallow {
        let tickets: Vec<Ticket> = transact_patiently(|| async {
            let mut tx = context.db.begin().await?;
            let wait = context.config.timing.republish_after.as_secs_f64();
            let query = sqlx::query_as(sql!("postpone_overdue")).bind(kind).bind(wait).bind(BATCHES_PER_ROUND);
            let tickets = query.bind(surge).fetch_all(&mut *tx).await?;
            tx.commit().await?;
            Ok(tickets)
        })
        .await?;
        link.publish(&tickets).await?;
        METRICS.relayed_batches.add(tickets.len() as u64, &[KeyValue::new("kind", kind.as_str())]);
        more |= tickets.len() as i64 == BATCHES_PER_ROUND;
    }
    Ok(more)
}
