//! Refunds and disputes, whoever started them. Each has its own claim; a payment's totals are sums of them.

use std::time::Duration;

use paidonce_shared::{
    calls::{CallKind, Lane, NewCall},
    config::Topic,
    records::exceptions::ExceptionKind,
};
use serde_json::json;

use super::{
    Input, Return, Sending, Source, Stage,
    desk::{Desk, Draft},
};
use crate::observation::{PaymentName, ReturnKind, ReturnReport, ReturnStatus};

impl Return {
    pub(super) fn call_after(&self, wait: Duration) -> NewCall {
        NewCall { lane: Lane::new(CallKind::Return, &self.merchant, &self.account), subject: self.subject(), wait }
    }

    fn is_reported_by(&self, report: &ReturnReport) -> bool {
        self.kind == report.kind && self.provider_id.as_ref() == Some(&report.provider_id)
    }

    /// A refund can fail after it succeeded and a lost dispute can be won on appeal, so failure ranks highest.
    fn learn(&mut self, state: Stage) {
        if self.sending.state != Stage::Failed && (state == Stage::Failed || state > self.sending.state) {
            (self.sending.state, self.sending.cause) = (state, None);
        }
    }

    fn merge(&mut self, report: &ReturnReport) {
        self.provider_id = Some(report.provider_id.clone());
        self.reference = self.reference.take().or_else(|| report.our_reference.clone());
        let state = match report.status {
            ReturnStatus::Pending => Stage::Accepted,
            ReturnStatus::Returned => Stage::Succeeded,
            ReturnStatus::Kept => Stage::Failed,
        };
        // The amount that counts is the one in the furthest report: a dispute can be settled for less.
        if state > self.sending.state && self.sending.state != Stage::Failed {
            self.amount = report.money.amount;
        }
        self.learn(state);
    }

    fn describe(&self) -> String {
        let money = self.money();
        match (self.kind, self.sending.state) {
            (ReturnKind::Refund, Stage::Pending | Stage::Unknown | Stage::Accepted) => {
                format!("A refund of {money} is under way.")
            }
            (ReturnKind::Refund, Stage::Succeeded) => format!("A refund of {money} is complete."),
            (ReturnKind::Refund, Stage::Refused | Stage::Failed | Stage::Reversed) => {
                format!("A refund of {money} failed.")
            }
            (ReturnKind::Dispute, Stage::Pending | Stage::Unknown | Stage::Accepted) => {
                format!("The payer disputes {money}.")
            }
            (ReturnKind::Dispute, Stage::Succeeded) => {
                format!("A dispute of {money} was lost, and the payer has the money.")
            }
            (ReturnKind::Dispute, Stage::Refused | Stage::Failed | Stage::Reversed) => {
                format!("A dispute of {money} was won.")
            }
        }
    }
}

impl Desk<'_> {
    pub(super) fn new_return(
        &mut self,
        input: &Input,
        kind: ReturnKind,
        money: paidonce_shared::money::Money,
    ) -> Return {
        Return {
            id: self.new_id(),
            payment_id: None,
            awaits: None,
            merchant: input.account.merchant.clone(),
            provider: input.account.provider_name().into(),
            account: input.account.name.clone(),
            kind,
            provider_id: None,
            key: None,
            reference: None,
            amount: money.amount,
            currency: money.currency,
            cleared_to_send: false,
            sending: Sending::at(Stage::Pending),
        }
    }

    pub(super) fn return_reported(&mut self, input: &Input, report: &ReturnReport) {
        let Some(position) = self.open_file(input, &report.payment) else { return self.orphan_reported(input, report) };
        self.adopt_orphans(position);
        let payment = &self.payments[position].now;
        if report.money.currency != payment.currency {
            let detail = format!(
                "The provider reported a {} of {} against a payment in {}.",
                report.kind, report.money, payment.currency
            );
            return self.conflict(input, position, detail);
        }
        let by_id = payment.returns.iter().position(|back| back.is_reported_by(report));
        let by_reference = payment.returns.iter().position(|back| {
            back.provider_id.is_none() && back.reference.is_some() && back.reference == report.our_reference
        });
        let index = match by_reference.or(by_id) {
            Some(index) => index,
            None => {
                let new = self.new_return(input, report.kind, report.money);
                let payment = &mut self.payments[position].now;
                payment.returns.push(Return { payment_id: Some(payment.id), ..new });
                payment.returns.len() - 1
            }
        };
        let payment = &mut self.payments[position].now;
        let before = payment.returns[index].clone();
        payment.returns[index].merge(report);
        // The provider told of our refund without our reference, before we knew its id.
        let twin = by_id.filter(|twin| *twin != index);
        if let Some(twin) = twin {
            let (id, state) = (payment.returns[twin].id, payment.returns[twin].sending.state);
            payment.returns[index].learn(state);
            self.effects.merged_returns.push(id);
        }
        if payment.returns[index] != before || input.source.event_id().is_some() {
            self.effects.history.push(input.line(payment.subject(), payment.returns[index].describe()));
        }
        if let Some(twin) = twin {
            payment.returns.remove(twin);
        }
        // The shop may have asked again meanwhile. After the provider's own "failed", only a person can tell which is true.
        if matches!(
            (before.sending.state, report.status),
            (Stage::Failed | Stage::Refused, ReturnStatus::Returned) | (Stage::Refused, ReturnStatus::Pending)
        ) {
            let detail = format!(
                "A {} of {} was shown as failed or won, but the provider says otherwise.",
                report.kind, report.money
            );
            self.conflict(input, position, detail);
        }
    }

    fn orphan_reported(&mut self, input: &Input, report: &ReturnReport) {
        // A sweep reports a refund with its payment, so this one's payment was left as history.
        if matches!(input.source, Source::Sweep { .. }) {
            return;
        }
        let account = &input.account;
        let known = self.orphans.iter().position(|Draft { now, .. }| {
            now.merchant == account.merchant && now.provider == account.provider_name() && now.is_reported_by(report)
        });
        let index = known.unwrap_or_else(|| {
            let now =
                Return { awaits: Some(report.payment.tagged()), ..self.new_return(input, report.kind, report.money) };
            self.orphans.push(Draft { stored: None, now });
            self.orphans.len() - 1
        });
        let orphan = &mut self.orphans[index].now;
        orphan.merge(report);
        self.effects
            .history
            .push(input.line(orphan.subject(), format!("{} Its payment has not arrived.", orphan.describe())));
    }

    pub(super) fn adopt_orphans(&mut self, position: usize) {
        let payment = &mut self.payments[position].now;
        let waiting: Vec<_> = (self.orphans)
            .extract_if(.., |Draft { now: orphan, .. }| {
                let name = orphan.awaits.as_deref().and_then(PaymentName::from_tagged);
                (&orphan.merchant, &orphan.provider, orphan.currency)
                    == (&payment.merchant, &payment.provider, payment.currency)
                    && name.is_some_and(|name| payment.answers_to(&name))
            })
            .collect();
        for Draft { now: orphan, .. } in waiting {
            self.effects.close(&orphan.merchant, orphan.subject(), ExceptionKind::Unresolved, "answered");
            payment.returns.push(Return { payment_id: Some(payment.id), awaits: None, ..orphan });
        }
    }

    pub(super) fn settle_orphans(&mut self) {
        for Draft { stored, now } in self.orphans.drain(..).filter(Draft::is_changed) {
            self.effects.calls.extend(stored.is_none().then(|| now.call_after(Duration::ZERO)));
            self.effects.returns.push(now);
        }
    }

    pub(super) fn settle_returns(&mut self, position: usize) {
        let Draft { stored, now: payment } = &self.payments[position];
        let is_ours = |payment: &super::Payment| payment.disposition != super::Disposition::Foreign;
        for back in &payment.returns {
            let before = stored.iter().flat_map(|stored| &stored.returns).find(|before| before.id == back.id);
            if before != Some(back) {
                self.effects.returns.push(back.clone());
            }
            let state_before =
                before.filter(|_| stored.as_ref().is_some_and(is_ours)).map(|before| before.sending.state);
            if state_before == Some(back.sending.state) || !is_ours(payment) {
                continue;
            }
            let (merchant, state) = (&payment.merchant, back.sending.state);
            if state.is_final() {
                self.effects.close(merchant, back.subject(), ExceptionKind::Unresolved, "answered");
            } else if state == Stage::Accepted && state_before.is_none_or(Stage::is_final) {
                self.effects.calls.push(back.call_after(self.config.timing.lookup_after.endless(Duration::ZERO)));
            }
            let topic = match (back.kind, state) {
                (ReturnKind::Refund, Stage::Pending | Stage::Unknown | Stage::Accepted) => continue,
                (ReturnKind::Refund, Stage::Succeeded) => Topic::RefundSucceeded,
                (ReturnKind::Refund, Stage::Refused | Stage::Failed | Stage::Reversed) => Topic::RefundFailed,
                (ReturnKind::Dispute, Stage::Pending | Stage::Unknown | Stage::Accepted) => Topic::DisputeOpened,
                (ReturnKind::Dispute, Stage::Succeeded) => Topic::DisputeLost,
                (ReturnKind::Dispute, Stage::Refused | Stage::Failed | Stage::Reversed) => Topic::DisputeWon,
            };
            if topic == Topic::DisputeWon {
                self.effects.close(merchant, back.subject(), ExceptionKind::Dispute, "won");
            } else if back.kind == ReturnKind::Dispute {
                self.effects.raise(payment.about(back.subject(), back.amount), ExceptionKind::Dispute, back.describe());
            }
            let name = format!(
                "{}/{}",
                payment.provider,
                back.provider_id.as_ref().or(back.key.as_ref()).map_or("", |name| name)
            );
            let order = payment.order_id.and_then(|id| self.orders.get(&id)).map(|order| &order.now.name);
            self.effects.tell(self.config, merchant, topic, &name, || {
                json!({
                    "order": order, "payment": payment.public_id(), "refund": back.key, "provider_id": back.provider_id,
                    "amount": back.amount, "currency": back.currency,
                })
            });
        }
    }
}
