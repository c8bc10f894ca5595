//! The one way in which raw events and delivery bodies are removed. It leaves whatever is still open.

use std::collections::HashSet;

use paidonce_shared::{db::Database, sql};
use sqlx::PgConnection;

/// The events that are evidence for open exceptions. Read once for many batches, since it costs as much as they are many.
pub(super) struct Evidence(HashSet<i64>);

impl Evidence {
    pub async fn read(db: &Database) -> sqlx::Result<Self> {
        let mut snapshot = db.begin_reading().await?;
        let ids = sqlx::query_scalar(sql!("retention/events_behind_exceptions")).fetch_all(&mut *snapshot).await?;
        Ok(Self(ids.into_iter().collect()))
    }

    /// Deletes these events with their repeats, unless they are evidence or unfinished. Gives those that went.
    pub async fn delete_other_events(&self, tx: &mut PgConnection, ids: &[i64]) -> sqlx::Result<Vec<i64>> {
        let query = sqlx::query_scalar(sql!("retention/unfinished_events")).bind(ids.iter().min());
        let unfinished: HashSet<i64> = query.bind(ids.iter().max()).fetch_all(&mut *tx).await?.into_iter().collect();
        let closed: Vec<i64> =
            ids.iter().copied().filter(|id| !self.0.contains(id) && !unfinished.contains(id)).collect();
        sqlx::query_scalar(sql!("retention/delete_events")).bind(closed).fetch_all(tx).await
    }
}

/// Clears the bodies of those of these deliveries that have ended, and counts them.
pub(super) async fn clear_bodies(tx: &mut PgConnection, ids: &[i64]) -> sqlx::Result<usize> {
    Ok(sqlx::query(sql!("retention/clear_bodies")).bind(ids).execute(tx).await?.rows_affected() as usize)
}
