//! Books a report that has been read whole, a few thousand lines to a transaction.
//!
//! Each transaction is complete in itself and books nothing twice, so an import that is cut short is finished by
//! importing the file again. A dry run makes the same transactions and rolls each back.

use std::{sync::Arc, time::Duration};

use paidonce_shared::{config::Account, db::transact};

use super::{Summary, file::Report};
use crate::{
    books::Bookkeeper,
    rules::{Effects, Fact, Input, Source},
    statement::Statement,
};

impl Bookkeeper {
    /// `actor` goes into the audit trail. `progress` sees the summary so far after each transaction.
    pub async fn import_settlement(
        &self,
        account: &Arc<Account>,
        actor: &str,
        report: &Report,
        dry_run: bool,
        mut progress: impl FnMut(&Summary),
    ) -> anyhow::Result<Summary> {
        let mut summary = Summary {
            dry_run,
            settlements: report.batch_count(),
            lines: report.line_count(),
            skipped: report.skipped.clone(),
            ..Summary::default()
        };
        // In case the import is cut short. Looking at once would raise payments that it is about to settle.
        if !dry_run {
            self.watch_within(account, self.context.config.timing.settle_every).await?;
        }
        let mut statements = report.statements();
        let input = |statement: Statement| {
            let source = Source::Caller { name: actor.into(), reason: None };
            Input { account: account.clone(), source, fact: Fact::Settled(statement) }
        };
        // Two at a time, so that one is being decided while the other is in the database.
        while let Some(first) = statements.next() {
            progress(&summary);
            let (first, second) = (Some(input(first)), statements.next().map(input));
            let (first, second) = tokio::try_join!(self.book(first, dry_run), self.book(second, dry_run))?;
            summary.add(first);
            summary.add(second);
        }
        if !dry_run {
            self.watch_within(account, Duration::ZERO).await?;
        }
        Ok(summary)
    }

    async fn book(&self, input: Option<Input>, dry_run: bool) -> anyhow::Result<Effects> {
        let inputs = input.as_slice();
        if !dry_run {
            return self.record(inputs).await;
        }
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            let applied = self.apply(&mut tx, inputs).await?;
            tx.rollback().await?;
            Ok(applied.effects)
        })
        .await
    }
}
