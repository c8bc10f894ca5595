//! The worker's share of the outbox: stored callbacks, and attempts that may have payments waiting.

use paidonce_shared::{
    calls::{self, CallKind, Lane, NewCall},
    db::column,
    queue::{Handler, Work, WorkKind},
    records::{
        Subject, SubjectKind,
        dead_letters::{self, Cause, DeadKind, DeadLetter},
    },
    sql,
};
use sqlx::PgConnection;
use time::OffsetDateTime;

use crate::{
    books::{Applied, Bookkeeper},
    observation::{Observation, PaymentName},
    rules::{Fact, Input, Source},
};

#[derive(sqlx::FromRow)]
struct Event {
    id: i64,
    merchant: String,
    account: String,
    provider: String,
    body_is_signed: bool,
    received_at: OffsetDateTime,
    body: Vec<u8>,
}

impl Handler for Bookkeeper {
    type Outcome = Applied;

    async fn handle(&self, tx: &mut PgConnection, work: &Work) -> anyhow::Result<Applied> {
        let (mut inputs, unreadable) = self.read_events(tx, &work.items(WorkKind::Event)).await?;
        dead_letters::add(tx, &unreadable).await?;
        inputs.extend(self.rematches(tx, &work.items(WorkKind::Attempt), &work.items(WorkKind::Payment)).await?);
        begin_reviews(tx, &work.items(WorkKind::Review)).await?;
        self.apply(tx, &inputs).await
    }

    fn committed(&self, applied: Applied) {
        Bookkeeper::committed(self, applied);
    }
}

impl Bookkeeper {
    /// What stored callbacks say. One that cannot be read would fail at every try, so it is a dead letter at once.
    pub async fn read_events(
        &self,
        tx: &mut PgConnection,
        ids: &[i64],
    ) -> anyhow::Result<(Vec<Input>, Vec<DeadLetter>)> {
        let (mut inputs, mut unreadable) = (Vec::new(), Vec::new());
        if ids.is_empty() {
            return Ok((inputs, unreadable));
        }
        let events: Vec<Event> = sqlx::query_as(sql!("read_events")).bind(ids).fetch_all(tx).await?;
        for event in events {
            let connected = self.accounts.stored_as(&event.merchant, &event.account, &event.provider)?;
            match connected.adapter.read_callback(&event.body) {
                Ok(mut report) => {
                    if !event.body_is_signed {
                        report.observations = report.observations.into_iter().map(Observation::into_question).collect();
                    }
                    let source = Source::Callback { event_id: event.id, received_at: event.received_at };
                    inputs.extend(Input::from_report(&connected.account, &source, report));
                }
                Err(error) => unreadable.push(DeadLetter {
                    kind: DeadKind::Event,
                    item: event.id,
                    cause: Cause::Unreadable,
                    error: error.to_string(),
                    tries: 1,
                }),
            }
        }
        Ok((inputs, unreadable))
    }

    /// A callback and its attempt that commit at the same moment see nothing of each other.
    /// So each asks for this after its own commit, and the later of the two finds both.
    pub async fn rematches(
        &self,
        tx: &mut PgConnection,
        attempts: &[i64],
        payments: &[i64],
    ) -> anyhow::Result<Vec<Input>> {
        if attempts.is_empty() && payments.is_empty() {
            return Ok(Vec::new());
        }
        let query = sqlx::query_as(sql!("payments_to_rematch")).bind(attempts).bind(payments);
        let found: Vec<(String, String, String, String)> = query.fetch_all(tx).await?;
        let inputs = found.into_iter().map(|(merchant, account, provider, provider_id)| {
            let account = self.accounts.stored_as(&merchant, &account, &provider)?.account.clone();
            Ok(Input { account, source: Source::Worker, fact: Fact::Rematch(PaymentName::Id(provider_id)) })
        });
        inputs.collect()
    }
}

/// Most attempts are paid before their first lookup is due, and so never cost a call of their own.
async fn begin_reviews(tx: &mut PgConnection, attempts: &[i64]) -> sqlx::Result<()> {
    if attempts.is_empty() {
        return Ok(());
    }
    let unpaid: Vec<(i64, String, String)> =
        sqlx::query_as(sql!("attempts_to_review")).bind(attempts).fetch_all(&mut *tx).await?;
    let reviews = column(&unpaid, |(id, merchant, account)| {
        NewCall::now(Lane::new(CallKind::Review, merchant, account), Subject::new(SubjectKind::Attempt, id))
    });
    calls::schedule(tx, &reviews).await
}
