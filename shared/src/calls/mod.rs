//! Calls to the outside that are due: deliveries, lookups, payouts, refunds and sweeps.
//!
//! They wait in PostgreSQL rather than in a queue, by lane, and a pod takes from a lane only as many as
//! it can start at once. So a slow destination or provider holds up no other, and a lease never runs
//! down while its call waits for a turn.

mod dispatch;
mod slots;

use std::time::Duration;

use anyhow::Context;
use http::{HeaderMap, header::RETRY_AFTER};
use sqlx::PgConnection;
use time::{OffsetDateTime, format_description::well_known::Rfc2822};
use tokio::time::Instant;

pub use self::{
    dispatch::{Caller, dispatch},
    slots::Slot,
};
use crate::{db::column, records::Subject, sql, telemetry::trace::TraceParent, words};

words! {
    pub enum CallKind { Delivery, Review, Question, Return, Payout, Sweep, Settlement, Recheck, Unsettled }
}

/// One kind of call to one destination or provider account.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub kind: CallKind,
    pub merchant: String,
    pub target: String,
}

impl Lane {
    pub fn new(kind: CallKind, merchant: &str, target: &str) -> Self {
        Self { kind, merchant: merchant.into(), target: target.into() }
    }

    pub(crate) fn text(&self) -> String {
        format!("{}/{}/{}", self.kind, self.merchant, self.target)
    }
}

impl TryFrom<String> for Lane {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let mut parts = text.splitn(3, '/');
        let mut part = || parts.next().context("a lane is kind/merchant/target");
        Ok(Self::new(part()?.parse()?, part()?, part()?))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewCall {
    pub lane: Lane,
    pub subject: Subject,
    pub wait: Duration,
}

impl NewCall {
    pub fn now(lane: Lane, subject: Subject) -> Self {
        Self { lane, subject, wait: Duration::ZERO }
    }
}

/// Adds the calls. One that is already there is made no later than asked.
pub async fn schedule(tx: &mut PgConnection, calls: &[NewCall]) -> sqlx::Result<()> {
    add(tx, calls, true).await
}

/// Adds the calls that are not there yet.
pub async fn schedule_if_absent(tx: &mut PgConnection, calls: &[NewCall]) -> sqlx::Result<()> {
    add(tx, calls, false).await
}

/// Whether the call is waiting or under way.
pub async fn is_scheduled(tx: &mut PgConnection, lane: &Lane, subject: &Subject) -> sqlx::Result<bool> {
    sqlx::query_scalar(sql!("is_call_scheduled")).bind(lane.text()).bind(subject).fetch_one(tx).await
}

async fn add(tx: &mut PgConnection, calls: &[NewCall], bring_forward: bool) -> sqlx::Result<()> {
    if !calls.is_empty() {
        sqlx::query(sql!("schedule_calls"))
            .bind(column(calls, |call| call.lane.text()))
            .bind(column(calls, |call| &call.subject))
            .bind(column(calls, |call| call.wait.as_secs_f64()))
            .bind(bring_forward)
            .bind(TraceParent::current())
            .execute(tx)
            .await?;
    }
    Ok(())
}

/// A call that this pod has leased. Changes to `tries`, `unclear_since` and `progress` are saved on release.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct Call {
    pub id: i64,
    #[sqlx(try_from = "String")]
    pub lane: Lane,
    pub subject: Subject,
    lease: i64,
    trace: Option<TraceParent>,
    pub tries: i32,
    pub progress: Option<String>,
    pub created_at: OffsetDateTime,
    pub unclear_since: Option<OffsetDateTime>,
    /// By the database's clock, like the other times here.
    pub leased_at: OffsetDateTime,
    /// The last pod to lease it never said how it went.
    pub interrupted: bool,
}

impl Call {
    /// Extends the lease, and gives the instant by which a call under it must end. `None` if it was lost.
    pub async fn renew(
        &self,
        tx: &mut PgConnection,
        timeout: Duration,
        lease: Duration,
    ) -> sqlx::Result<Option<Instant>> {
        let deadline = Instant::now() + timeout;
        let query = sqlx::query(sql!("renew_lease")).bind(self.id).bind(self.lease).bind(lease.as_secs_f64());
        Ok((query.execute(tx).await?.rows_affected() == 1).then_some(deadline))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Done,
    After(Duration),
}

/// How long the other side asks us to wait, in seconds or until a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => (OffsetDateTime::parse(text, &Rfc2822).ok()? - OffsetDateTime::now_utc()).try_into().ok(),
    }
}

/// Ends the leases. Gives the ids of the calls whose lease was still ours.
pub async fn release(tx: &mut PgConnection, calls: &[(&Call, Next)]) -> sqlx::Result<Vec<i64>> {
    let done: Vec<&Call> = calls.iter().filter(|(_, next)| *next == Next::Done).map(|(call, _)| *call).collect();
    let mut ours: Vec<i64> = Vec::new();
    if !done.is_empty() {
        let query = sqlx::query_scalar(sql!("delete_calls")).bind(column(&done, |call| call.id));
        ours = query.bind(column(&done, |call| call.lease)).fetch_all(&mut *tx).await?;
    }
    if ours.len() < calls.len() {
        let wait = |next: &Next| match next {
            Next::Done => 0.0,
            Next::After(wait) => wait.as_secs_f64(),
        };
        let waiting: Vec<i64> = sqlx::query_scalar(sql!("release_calls"))
            .bind(column(calls, |(call, _)| call.id))
            .bind(column(calls, |(call, _)| call.lease))
            .bind(column(calls, |(_, next)| wait(next)))
            .bind(column(calls, |(call, _)| call.tries))
            .bind(column(calls, |(call, _)| call.unclear_since))
            .bind(column(calls, |(call, _)| call.progress.as_deref()))
            .fetch_all(tx)
            .await?;
        ours.extend(waiting);
    }
    Ok(ours)
}
