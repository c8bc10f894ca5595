//! Looks up attempts that no callback has settled. Abandoned baskets are normal, and expire quietly.

use anyhow::{Context, ensure};
use paidonce_shared::{
    calls::{Call, Next},
    db::transact,
    money::Money,
    sql,
};
use sqlx::types::Json;
use tokio::time::Instant;

use super::follow_up::{Case, Finding, since};
use crate::{
    books::Bookkeeper,
    observation::{Observation, Report, UnpaidStatus},
    providers::{Instructions, PaymentQuery},
    rules::{Attempt, AttemptState, Source},
};

#[derive(sqlx::FromRow)]
pub(super) struct SavedAttempt {
    #[sqlx(flatten)]
    pub attempt: Attempt,
    pub state: AttemptState,
    pub checkout_id: Option<String>,
    pub checkout_instructions: Option<Json<Instructions>>,
    #[sqlx(flatten)]
    pub price: Money,
    pub order_name: String,
    pub customer_email: Option<String>,
}

impl SavedAttempt {
    fn has_succeeded(&self) -> bool {
        self.state == AttemptState::Succeeded
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    NoLookup,
    NotFound,
    Unpaid(UnpaidStatus),
    Paid,
}

impl Answer {
    fn of(report: &Report, asked: &str) -> anyhow::Result<Self> {
        let mut answer = Self::NotFound;
        for observation in &report.observations {
            let (reference, said) = match observation {
                Observation::Payment(paid) => (paid.reference.as_deref(), Self::Paid),
                Observation::Unpaid { reference, status } => (Some(&**reference), Self::Unpaid(*status)),
                Observation::Return(_) | Observation::Transfer(_) | Observation::Question(_) => continue,
            };
            ensure!(
                reference.is_none_or(|reference| reference == asked),
                "the provider answered about another reference"
            );
            if said == Self::Paid || !matches!(answer, Self::Paid | Self::Unpaid(UnpaidStatus::Pending)) {
                answer = said;
            }
        }
        Ok(answer)
    }
}

impl Bookkeeper {
    /// Looks an attempt up now, apart from its ladder.
    pub async fn check_attempt(&self, id: i64) -> anyhow::Result<()> {
        let saved = self.saved_attempt(id).await?;
        if !saved.has_succeeded() {
            self.look_up(&saved, Instant::now() + self.context.config.timing.provider_timeout).await?;
        }
        Ok(())
    }

    pub(super) async fn saved_attempt(&self, id: i64) -> anyhow::Result<SavedAttempt> {
        self.read_row(sql!("read_attempt"), id).await?.context("the attempt does not exist")
    }

    pub(super) async fn review(&self, call: &Call, case: &mut Case, deadline: Instant) -> anyhow::Result<Finding> {
        let saved = self.saved_attempt(call.subject.id()?).await?;
        (case.what, case.reference, case.money) =
            ("The attempt", Some(saved.attempt.reference.clone()), Some(saved.price));
        if saved.has_succeeded() {
            return Ok(Finding::DONE);
        }
        let answer = self.look_up(&saved, deadline).await?;
        let age = since(saved.attempt.created_at, call.leased_at);
        let next_rung = self.context.config.timing.lookup_after.next_rung(age);
        case.note = match answer {
            Answer::Unpaid(UnpaidStatus::Pending) => {
                return Ok(Finding::unclear("the provider says that it is pending"));
            }
            Answer::Paid if self.saved_attempt(saved.attempt.id).await?.has_succeeded() => return Ok(Finding::DONE),
            // The payment is held, and the payer may yet pay properly.
            Answer::Paid | Answer::NoLookup => None,
            Answer::NotFound => Some("The provider knows of no payment.".into()),
            Answer::Unpaid(status) => Some(format!("The provider said: {status}.")),
        };
        if next_rung.is_none() {
            transact(|| async {
                let mut tx = self.context.db.begin().await?;
                sqlx::query(sql!("expire_attempt")).bind(saved.attempt.id).execute(&mut *tx).await?;
                Ok(tx.commit().await?)
            })
            .await?;
        }
        Ok(Finding::Clear(next_rung.map_or(Next::Done, Next::After)))
    }

    async fn look_up(&self, saved: &SavedAttempt, deadline: Instant) -> anyhow::Result<Answer> {
        let Attempt { merchant, account, provider, reference, .. } = &saved.attempt;
        let connected = self.accounts.stored_as(merchant, account, provider)?;
        if !connected.adapter.abilities().lookup {
            return Ok(Answer::NoLookup);
        }
        let query = PaymentQuery::Reference { reference: reference.clone(), checkout_id: saved.checkout_id.clone() };
        let report = connected.adapter.look_up(&query, deadline).await?;
        let answer = Answer::of(&report, reference)?;
        self.learn(connected, &Source::Lookup, report).await?;
        Ok(answer)
    }
}
