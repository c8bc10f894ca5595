//! Asks the provider for payment instructions, once per attempt, after the attempt is committed.

use std::time::Duration;

use paidonce_shared::{
    db::{transact, transact_patiently},
    names::derived_key,
    sql,
};
use sqlx::types::Json;
use time::OffsetDateTime;
use tokio::time::{Instant, sleep};

use crate::{
    books::Bookkeeper,
    providers::{CallError, Checkout, CheckoutRequest, Instructions},
    resend::Resend,
    rules::Attempt,
};

/// How often a repeated request looks for the answer to the first.
const WAIT_FOR_RIVAL: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error)]
pub enum CheckoutError {
    #[error(
        "the provider may have opened this checkout, but its answer was lost; make a new attempt with a new reference"
    )]
    Lost,
    #[error(transparent)]
    Provider(CallError),
}

impl CheckoutRequest {
    pub fn for_attempt(
        merchant: &str,
        reference: &str,
        order: String,
        price: paidonce_shared::money::Money,
        email: Option<String>,
        return_url: &str,
    ) -> Self {
        let idempotency_key = derived_key("checkout", &[merchant, reference]);
        Self { reference: reference.into(), idempotency_key, order, price, email, return_url: return_url.into() }
    }
}

impl Bookkeeper {
    /// The error may be a [`CheckoutError`].
    pub async fn checkout(&self, attempt_id: i64, return_url: &str) -> anyhow::Result<Instructions> {
        let timing = &self.context.config.timing;
        let (saved, sent_before, deadline) = loop {
            let saved = self.saved_attempt(attempt_id).await?;
            if let Some(Json(instructions)) = saved.checkout_instructions {
                return Ok(instructions);
            }
            let deadline = Instant::now() + timing.provider_timeout;
            let leased = transact(|| async {
                let mut tx = self.context.db.begin().await?;
                let lease = timing.lease(timing.provider_timeout).as_secs_f64();
                let query = sqlx::query_scalar::<_, Option<OffsetDateTime>>(sql!("lease_checkout"));
                let leased = query.bind(attempt_id).bind(lease).fetch_optional(&mut *tx).await?;
                tx.commit().await?;
                Ok(leased)
            });
            match leased.await? {
                Some(sent_before) => break (saved, sent_before, deadline),
                None => sleep(WAIT_FOR_RIVAL).await,
            }
        };
        let Attempt { merchant, account, provider, reference, .. } = &saved.attempt;
        let adapter = &self.accounts.stored_as(merchant, account, provider)?.adapter;
        let resend = adapter.abilities().checkout.unwrap_or(Resend::Never);
        let may_send = sent_before.is_none_or(|first| resend.allows(first, OffsetDateTime::now_utc()));
        let request = CheckoutRequest::for_attempt(
            merchant,
            reference,
            saved.order_name,
            saved.price,
            saved.customer_email,
            return_url,
        );
        let answer = if may_send { adapter.checkout(&request, deadline).await } else { Err(CallError::Duplicate) };
        let never_sent =
            sent_before.is_none() && !matches!(answer, Ok(_) | Err(CallError::Duplicate | CallError::Unclear(_)));
        transact_patiently(|| async {
            let mut tx = self.context.db.begin().await?;
            let checkout = answer.as_ref().ok();
            sqlx::query(sql!("release_checkout"))
                .bind(attempt_id)
                .bind(checkout.and_then(|checkout| checkout.id.as_deref()))
                .bind(checkout.map(|checkout| Json(&checkout.instructions)))
                .bind(never_sent)
                .execute(&mut *tx)
                .await?;
            Ok(tx.commit().await?)
        })
        .await?;
        match answer {
            Ok(Checkout { instructions, .. }) => Ok(instructions),
            Err(CallError::Duplicate) => Err(CheckoutError::Lost.into()),
            Err(error) => Err(CheckoutError::Provider(error).into()),
        }
    }
}
