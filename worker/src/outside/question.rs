//! Asks the provider about something that a callback hinted at but did not prove.

use paidonce_shared::{
    calls::{self, Call, Next},
    db::transact,
};
use tokio::time::Instant;

use super::follow_up::{Case, Finding, since};
use crate::{
    accounts::Connected,
    books::{Bookkeeper, lock_payments},
    observation::{Observation, PaymentName, Question, Report, UnpaidStatus},
    providers::{KnownPayment, PaymentQuery},
    rules::{Asked, Payment, Source},
};

impl From<&Payment> for KnownPayment {
    fn from(payment: &Payment) -> Self {
        Self {
            provider_id: payment.provider_id.clone(),
            alias: payment.alias.clone(),
            currency: payment.currency,
            paid_at: payment.paid_at,
            refund_references: payment.returns.iter().filter_map(|back| back.reference.clone()).collect(),
        }
    }
}

fn payments_in(report: &Report, call: &Call) -> Vec<KnownPayment> {
    let known = |observation: &Observation| match observation {
        Observation::Payment(paid) => Some(KnownPayment {
            provider_id: paid.provider_id.clone(),
            alias: paid.alias.clone(),
            currency: paid.received.currency,
            paid_at: paid.paid_at.unwrap_or(call.created_at),
            refund_references: Vec::new(),
        }),
        _ => None,
    };
    report.observations.iter().filter_map(known).collect()
}

impl Bookkeeper {
    pub(super) async fn question(&self, call: &Call, case: &mut Case, deadline: Instant) -> anyhow::Result<Finding> {
        let Asked { provider, question, by_sweep } = serde_json::from_str(call.subject.name())?;
        (case.what, case.reference) = ("What the provider hinted at", Some(question.about().into()));
        let connected = self.accounts.stored_as(&call.lane.merchant, &call.lane.target, &provider)?;
        let report = match &question {
            Question::Payment(name) => self.payment_and_hinted_returns(connected, name, call, deadline).await?,
            Question::Returns(name) => self.returns_named(connected, name, call, deadline).await?,
            Question::Transfer(reference) => {
                let transfer = connected.adapter.find_payout(reference, deadline).await?;
                Report { observations: transfer.into_iter().map(Observation::Transfer).collect(), ..Report::default() }
            }
        };
        let is_pending = |observation: &Observation| {
            matches!(observation, Observation::Unpaid { status: UnpaidStatus::Pending, .. })
        };
        let (found_nothing, is_pending) = (report.observations.is_empty(), report.observations.iter().any(is_pending));
        let source = if by_sweep { self.sweep_source(&call.lane.merchant).await? } else { Source::Lookup };
        self.learn(connected, &source, report).await?;

        let next_rung = self.context.config.timing.lookup_after.next_rung(since(call.created_at, call.leased_at));
        let once_more = Finding::Clear(next_rung.map_or(Next::Done, Next::After));
        Ok(match question {
            _ if by_sweep => Finding::DONE,
            // Our own payouts are followed up anyway, and others are not ours to book.
            Question::Transfer(_) => Finding::DONE,
            Question::Payment(_) | Question::Returns(_) if found_nothing => {
                Finding::unclear("a callback named it, but the provider's API does not know it")
            }
            Question::Payment(_) if is_pending => once_more,
            Question::Payment(_) => Finding::DONE,
            // A refund can be announced before it is listed, and we cannot tell which one was meant.
            Question::Returns(_) => once_more,
        })
    }

    pub(super) async fn payment_named(
        &self,
        connected: &Connected,
        name: &PaymentName,
        deadline: Instant,
    ) -> anyhow::Result<Report> {
        let query = match name {
            PaymentName::Id(id) => PaymentQuery::Id(id.clone()),
            PaymentName::Reference(reference) => {
                PaymentQuery::Reference { reference: reference.clone(), checkout_id: None }
            }
            // No provider looks a payment up by its alias, so this waits for the payment to come another way.
            PaymentName::Alias(_) => return Ok(Report::default()),
        };
        Ok(connected.adapter.look_up(&query, deadline).await?)
    }

    /// A refund that was announced first, by alias, could not be looked up then. It must be booked with its payment.
    async fn payment_and_hinted_returns(
        &self,
        connected: &Connected,
        name: &PaymentName,
        call: &Call,
        deadline: Instant,
    ) -> anyhow::Result<Report> {
        let mut report = self.payment_named(connected, name, deadline).await?;
        for payment in payments_in(&report, call) {
            let Some(alias) = payment.alias.clone() else { continue };
            let (provider, question) =
                (connected.account.provider_name().into(), Question::Returns(PaymentName::Alias(alias)));
            let hint = Asked { provider, question, by_sweep: false }.subject();
            let is_hinted = transact(|| async {
                let mut tx = self.context.db.begin().await?;
                Ok(calls::is_scheduled(&mut tx, &call.lane, &hint).await?)
            });
            if is_hinted.await? {
                report
                    .observations
                    .extend(connected.adapter.returns_of(&payment, self.renew(call).await?).await?.observations);
            }
        }
        Ok(report)
    }

    /// A payment that we lack comes in the same report as its refunds, so that a refunded order ships nothing.
    async fn returns_named(
        &self,
        connected: &Connected,
        name: &PaymentName,
        call: &Call,
        deadline: Instant,
    ) -> anyhow::Result<Report> {
        let stored = transact(|| async {
            let mut tx = self.context.db.begin().await?;
            Ok(lock_payments(&mut tx, &[(&connected.account, name.clone())]).await?)
        })
        .await?;
        let mut payments: Vec<KnownPayment> = stored.iter().map(KnownPayment::from).collect();
        let mut report = Report::default();
        if payments.is_empty() {
            report = self.payment_named(connected, name, deadline).await?;
            payments = payments_in(&report, call);
        } else if let [payment] = &payments[..] {
            // A reversal shows only on the payment itself.
            report = connected.adapter.look_up(&PaymentQuery::Id(payment.provider_id.clone()), deadline).await?;
        }
        for payment in &payments {
            report
                .observations
                .extend(connected.adapter.returns_of(payment, self.renew(call).await?).await?.observations);
        }
        Ok(report)
    }
}
