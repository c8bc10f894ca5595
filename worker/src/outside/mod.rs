//! The worker's calls to providers. Each asks or sends, hands what it learns to the bookkeeper,
//! and ends in a finding that says when to call again and whether a person is needed.

mod checkout;
mod fetch;
mod follow_up;
mod gaps;
mod payout;
mod question;
mod refund;
mod review;
mod send;
mod sweep;
mod watch;

use std::time::Duration;

use paidonce_shared::{
    calls::{self, Call, CallKind, Caller, Lane, NewCall, Slot},
    db::{transact, transact_patiently},
    sql,
};
use sqlx::{FromRow, PgConnection, postgres::PgRow};
use time::OffsetDateTime;
use tokio::time::Instant;

pub use self::{checkout::CheckoutError, sweep::SweptPage};
use crate::{
    accounts::Connected,
    books::Bookkeeper,
    observation::Report,
    rules::{Effects, Input, Source},
};

pub struct Leased(Call);

impl AsRef<Call> for Leased {
    fn as_ref(&self) -> &Call {
        &self.0
    }
}

impl Caller for Bookkeeper {
    type Job = Leased;

    /// Each account's rate limit is the real bound. These keep lookups from crowding out money going out.
    fn concurrency(&self, lane: &Lane) -> usize {
        match lane.kind {
            CallKind::Review | CallKind::Question => 8,
            CallKind::Return | CallKind::Payout => 4,
            CallKind::Sweep | CallKind::Settlement | CallKind::Recheck | CallKind::Unsettled => 1,
            CallKind::Delivery => 0,
        }
    }

    fn timeout(&self) -> Duration {
        self.context.config.timing.provider_timeout
    }

    async fn prepare(&self, _: &mut PgConnection, calls: Vec<Call>) -> anyhow::Result<Vec<Leased>> {
        Ok(calls.into_iter().map(Leased).collect())
    }

    async fn run(&self, Leased(mut call): Leased, deadline: Instant, _slot: Slot) -> anyhow::Result<()> {
        let mut case = follow_up::Case::of(&call);
        let finding = match call.lane.kind {
            CallKind::Review => self.review(&call, &mut case, deadline).await,
            CallKind::Question => self.question(&call, &mut case, deadline).await,
            CallKind::Return => self.follow_return(&call, &mut case, deadline).await,
            CallKind::Payout => self.follow_payout(&call, &mut case, deadline).await,
            CallKind::Sweep => self.sweep(&mut call, &mut case, deadline).await,
            CallKind::Settlement => self.fetch_settlements(&mut call, &mut case, deadline).await,
            CallKind::Recheck => self.recheck_lines(&mut call, &mut case).await,
            CallKind::Unsettled => self.watch_unsettled(&call, &mut case).await,
            CallKind::Delivery => anyhow::bail!("deliveries are fulfilment's"),
        };
        self.conclude(call, case, finding).await
    }
}

impl Bookkeeper {
    async fn learn(&self, connected: &Connected, source: &Source, report: Report) -> anyhow::Result<Effects> {
        self.record(&Input::from_report(&connected.account, source, report).collect::<Vec<_>>()).await
    }

    async fn read_row<Row>(&self, query: &'static str, id: i64) -> anyhow::Result<Option<Row>>
    where
        Row: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            Ok(sqlx::query_as(query).bind(id).fetch_optional(&mut *tx).await?)
        })
        .await
    }

    async fn schedule_standing(&self, standing: &[NewCall]) -> anyhow::Result<()> {
        transact_patiently(|| async {
            let mut tx = self.context.db.begin().await?;
            calls::schedule_if_absent(&mut tx, standing).await?;
            Ok(tx.commit().await?)
        })
        .await
    }

    async fn first_start(&self, merchant: &str) -> anyhow::Result<OffsetDateTime> {
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            let first_start: OffsetDateTime =
                sqlx::query_scalar(sql!("first_started_at")).bind(merchant).fetch_one(&mut *tx).await?;
            // Providers give times in whole seconds.
            Ok(first_start.truncate_to_second())
        })
        .await
    }

    /// For a further request in the same call: a fresh deadline, unless another pod has the call by now.
    async fn renew(&self, call: &Call) -> anyhow::Result<Instant> {
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            let deadline = self.renew_in(&mut tx, call).await?;
            tx.commit().await?;
            Ok(deadline)
        })
        .await
    }

    async fn renew_in(&self, tx: &mut PgConnection, call: &Call) -> anyhow::Result<Instant> {
        let timing = &self.context.config.timing;
        let deadline = call.renew(tx, timing.provider_timeout, timing.lease(timing.provider_timeout)).await?;
        deadline.ok_or_else(|| anyhow::anyhow!("another pod has taken the call over"))
    }
}
