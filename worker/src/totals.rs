//! Folds the sums that each batch leaves into a row per period, so that balances and the overview stay quick to read.

use std::time::Duration;

use paidonce_shared::{db::transact, errors::describe, role::Context, sql};

/// At full speed this leaves a few thousand loose rows for a reader to add up.
const FOLD_EVERY: Duration = Duration::from_secs(10);

pub async fn keep_folding(context: &Context) {
    while context.shutdown.run_until_cancelled(tokio::time::sleep(FOLD_EVERY)).await.is_some() {
        let folded = transact(|| async {
            let mut tx = context.db.begin().await?;
            sqlx::query(sql!("fold_totals")).execute(&mut *tx).await?;
            sqlx::query(sql!("fold_activity")).execute(&mut *tx).await?;
            Ok(tx.commit().await?)
        });
        if let Err(error) = folded.await {
            tracing::warn!(error = describe(&error), "cannot fold the ledger's totals");
        }
    }
}
