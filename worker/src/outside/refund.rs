//! Follows a refund or dispute to its end, and sends a refund that was asked of us.
//! The payment's refunds are always listed before a request leaves.

use std::time::Duration;

use anyhow::Context;
use paidonce_shared::{
    calls::{Call, Next},
    db::transact,
    sql,
};
use time::OffsetDateTime;
use tokio::time::Instant;

use super::follow_up::{Case, Finding, since};
use crate::{
    accounts::Connected,
    books::{Bookkeeper, with_returns},
    observation::{Observation, PaymentName, ReturnKind, ReturnReport},
    providers::RefundRequest,
    resend::Resend,
    rules::{Fact, Input, Outgoing, Payment, Return, Source, Stage},
};

/// Providers quote up to ten working days for a refund that they have accepted.
const SLOW_REFUND: Duration = Duration::from_hours(15 * 24);

impl Bookkeeper {
    pub(super) async fn follow_return(
        &self,
        call: &Call,
        case: &mut Case,
        deadline: Instant,
    ) -> anyhow::Result<Finding> {
        let Some(back) = self.read_row::<Return>(sql!("read_return"), call.subject.id()?).await? else {
            return Ok(Finding::DONE);
        };
        case.what = if back.kind == ReturnKind::Refund { "The refund" } else { "The dispute" };
        (case.reference, case.money) = (back.key.clone().or(back.provider_id.clone()), Some(back.money()));
        let connected = self.accounts.stored_as(&back.merchant, &back.account, &back.provider)?;
        let Some(payment_id) = back.payment_id else { return self.find_payment_of(connected, &back, deadline).await };
        if back.sending.state.is_final() {
            return Ok(Finding::DONE);
        }
        if back.sending.state == Stage::Pending
            && let Some(paused) = self.while_paused(&back.merchant).await?
        {
            return Ok(paused);
        }
        let listed = connected.adapter.returns_of(&(&self.payment(payment_id).await?).into(), deadline).await?;
        self.learn(connected, &Source::Lookup, listed).await?;

        let payment = self.payment(payment_id).await?;
        let Some(back) = payment.returns.iter().find(|known| known.id == back.id) else { return Ok(Finding::DONE) };
        let age = since(call.created_at, call.leased_at);
        match back.sending.state {
            Stage::Pending | Stage::Unknown => self.send_refund(call, connected, &payment, back).await,
            Stage::Accepted if back.kind == ReturnKind::Refund && age > SLOW_REFUND => {
                Ok(Finding::unclear("the provider accepted it more than 15 days ago"))
            }
            Stage::Accepted => Ok(Finding::Clear(Next::After(self.context.config.timing.lookup_after.endless(age)))),
            Stage::Refused | Stage::Failed | Stage::Succeeded | Stage::Reversed => Ok(Finding::DONE),
        }
    }

    async fn send_refund(
        &self,
        call: &Call,
        connected: &Connected,
        payment: &Payment,
        refund: &Return,
    ) -> anyhow::Result<Finding> {
        let resend = connected.adapter.abilities().refunds.context("its provider takes no refunds")?;
        if !refund.sending.may_send(resend, OffsetDateTime::now_utc()) {
            return Ok(Finding::unclear("the provider does not list it, and sending it again could refund twice"));
        }
        // A provider that does not give our reference back could be showing this very refund, sent before a restore.
        let could_be_it = |other: &Return| other.could_be(refund);
        if resend == Resend::Never && !refund.cleared_to_send && payment.returns.iter().any(could_be_it) {
            return Ok(Finding::unclear(
                "it was not sent, because the provider has a refund of this amount that may be the same one",
            ));
        }
        let reference = refund.reference.clone().context("the refund has no reference")?;
        let request = &RefundRequest { reference, payment: payment.into(), money: refund.money() };
        let send = |deadline| async move {
            let answer = connected.adapter.send_refund(request, deadline).await?;
            // Whatever the answer leaves out, it is about this refund of this payment.
            let (our_reference, payment) =
                (Some(request.reference.clone()), PaymentName::Id(payment.provider_id.clone()));
            Ok(Observation::Return(ReturnReport { our_reference, payment, ..answer }))
        };
        self.send(call, connected, Outgoing::Refund { payment: payment.provider_id.clone(), id: refund.id }, send).await
    }

    async fn find_payment_of(
        &self,
        connected: &Connected,
        orphan: &Return,
        deadline: Instant,
    ) -> anyhow::Result<Finding> {
        let name = orphan.awaits.as_deref().and_then(PaymentName::from_tagged).context("it names no payment")?;
        // The payment may have been committed at the same moment, each unseen by the other.
        let rematch =
            Input { account: connected.account.clone(), source: Source::Worker, fact: Fact::Rematch(name.clone()) };
        let mut effects = self.record(&[rematch]).await?;
        if effects.returns.is_empty() {
            effects =
                self.learn(connected, &Source::Lookup, self.payment_named(connected, &name, deadline).await?).await?;
        }
        let is_adopted = effects.returns.iter().any(|back| back.id == orphan.id && back.payment_id.is_some());
        Ok(if is_adopted {
            Finding::Clear(Next::After(Duration::ZERO))
        } else {
            Finding::unclear("its payment has not arrived")
        })
    }

    async fn payment(&self, id: i64) -> anyhow::Result<Payment> {
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            let payment = sqlx::query_as(sql!("read_payment")).bind(id).fetch_all(&mut *tx).await?;
            with_returns(&mut tx, payment).await?.pop().context("the payment does not exist")
        })
        .await
    }
}
