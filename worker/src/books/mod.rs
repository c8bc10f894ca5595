//! The one way in which money records change: lock, decide, write, all in the caller's transaction.

mod load;
mod observe;
mod settlement;
mod write;

use paidonce_shared::{
    db::transact,
    queue::{Publisher, Ticket},
    role::Context,
};
use sqlx::PgConnection;
use time::OffsetDateTime;
use tokio::sync::Notify;

pub(crate) use self::load::{lock_payments, with_returns};
use crate::{
    accounts::Accounts,
    rules::{Effects, Input, decide},
};

/// What the worker and the API share: the providers, and the writer.
pub struct Bookkeeper {
    pub context: Context,
    pub accounts: Accounts,
    pub publisher: Publisher,
    pub(crate) calls_added: Notify,
}

/// What a transaction will have done once it commits.
pub struct Applied {
    pub effects: Effects,
    tickets: Vec<Ticket>,
}

impl Bookkeeper {
    pub fn new(context: Context, accounts: Accounts, publisher: Publisher) -> Self {
        Self { context, accounts, publisher, calls_added: Notify::new() }
    }

    /// Commit and call [`Self::committed`], or roll back for a dry run. The error may be a [`crate::rules::Refusal`].
    pub async fn apply(&self, tx: &mut PgConnection, inputs: &[Input]) -> anyhow::Result<Applied> {
        let books = load::books(tx, inputs).await?;
        let mut effects = decide(&self.context.config, OffsetDateTime::now_utc(), books, inputs)?;
        let tickets = write::effects(tx, &self.context.config, &mut effects).await?;
        Ok(Applied { effects, tickets })
    }

    pub fn committed(&self, applied: Applied) -> Effects {
        self.publisher.publish(applied.tickets);
        observe::committed(&applied.effects);
        if !applied.effects.calls.is_empty() {
            self.calls_added.notify_one();
        }
        applied.effects
    }

    /// Applies the inputs in a transaction of their own.
    pub async fn record(&self, inputs: &[Input]) -> anyhow::Result<Effects> {
        if inputs.is_empty() {
            return Ok(Effects::default());
        }
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            let applied = self.apply(&mut tx, inputs).await?;
            tx.commit().await?;
            Ok(self.committed(applied))
        })
        .await
    }
}
