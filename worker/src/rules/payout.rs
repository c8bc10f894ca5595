//! Payouts: what the provider says of a transfer, and what follows.

use paidonce_shared::{
    calls::{CallKind, Lane, NewCall},
    config::Topic,
    records::exceptions::ExceptionKind,
};
use serde_json::json;

use super::{
    Input, Payout, Refusal, Stage, Step,
    desk::{About, Desk, Draft},
    ledger,
};
use crate::observation::{TransferReport, TransferStatus};

impl Payout {
    pub fn call_now(&self) -> NewCall {
        NewCall::now(Lane::new(CallKind::Payout, &self.merchant, &self.account), self.subject())
    }
}

fn find<'a>(payouts: &'a mut [Draft<Payout>], input: &Input, reference: &str) -> Option<&'a mut Payout> {
    payouts.iter_mut().map(|payout| &mut payout.now).find(|payout| {
        payout.reference == reference
            && payout.merchant == input.account.merchant
            && payout.provider == input.account.provider_name()
    })
}

/// What to tell a person, if a report cannot be true together with what we know.
fn contradiction(known: Stage, reported: TransferStatus) -> Option<&'static str> {
    use TransferStatus::{Accepted, Failed, Reversed, Succeeded};
    match (known, reported) {
        // Success stands, because a shop that is told of a failure may pay again.
        (Stage::Succeeded, Failed) | (Stage::Failed, Succeeded) => {
            Some("The provider has reported this payout both as succeeded and as failed.")
        }
        (Stage::Refused, Accepted | Succeeded) => Some("This payout was shown as failed, but the provider has it."),
        (
            Stage::Pending | Stage::Unknown | Stage::Accepted | Stage::Reversed,
            Accepted | Succeeded | Failed | Reversed,
        )
        | (Stage::Refused, Failed | Reversed)
        | (Stage::Failed, Accepted | Failed | Reversed)
        | (Stage::Succeeded, Accepted | Succeeded | Reversed) => None,
    }
}

impl Desk<'_> {
    pub(super) fn transfer_reported(&mut self, input: &Input, report: &TransferReport) {
        // A transfer made in the provider's dashboard is not ours to book.
        let Some(payout) = find(&mut self.payouts, input, &report.reference) else { return };
        let reported = match report.status {
            TransferStatus::Accepted => Stage::Accepted,
            TransferStatus::Succeeded => Stage::Succeeded,
            TransferStatus::Failed => Stage::Failed,
            TransferStatus::Reversed => Stage::Reversed,
        };
        let before = payout.clone();
        let conflict = match report.money.filter(|money| *money != payout.money) {
            Some(money) => Some(format!(
                "The provider has a transfer of {money} under this payout's reference, not {}.",
                payout.money
            )),
            None => contradiction(payout.sending.state, report.status).map(String::from),
        };
        if reported >= payout.sending.state {
            payout.sending.state = reported;
            payout.sending.cause =
                (reported != Stage::Succeeded).then(|| format!("the provider says {}", report.provider_status));
        }
        payout.provider_id = payout.provider_id.take().or_else(|| report.provider_id.clone());
        payout.fee = payout.fee.max(report.fee);
        if let Some(detail) = conflict.filter(|_| !payout.conflicted) {
            payout.conflicted = true;
            let (merchant, reference) = (payout.merchant.clone(), Some(payout.key.clone()));
            let about = About { merchant, subject: payout.subject(), reference, money: Some(payout.money) };
            self.effects.raise(about, ExceptionKind::ConflictingReports, detail);
        }
        if *payout != before || input.source.event_id().is_some() {
            self.effects
                .history
                .push(input.line(payout.subject(), format!("The provider said: {}.", report.provider_status)));
        }
        if before.sending.state == Stage::Refused && reported == Stage::Accepted {
            self.effects.calls.push(payout.call_now());
        }
    }

    pub(super) fn payout_stepped(&mut self, input: &Input, reference: &str, step: &Step) -> Result<(), Refusal> {
        let payout = find(&mut self.payouts, input, reference).ok_or(Refusal::NotFound)?;
        let happened = payout.sending.take(step, self.now)?;
        self.effects.history.push(input.line(payout.subject(), happened));
        if *step == Step::SendAgain {
            self.effects.calls.push(payout.call_now());
        }
        Ok(())
    }

    pub(super) fn settle_payouts(&mut self) {
        for Draft { stored, now } in self.payouts.drain(..).filter(Draft::is_changed) {
            self.effects.entries.extend(ledger::for_payout(stored.as_ref(), &now));
            let topic = match now.sending.state {
                Stage::Pending | Stage::Unknown | Stage::Accepted => None,
                Stage::Refused | Stage::Failed => Some(Topic::PayoutFailed),
                Stage::Succeeded => Some(Topic::PayoutSucceeded),
                Stage::Reversed => Some(Topic::PayoutReversed),
            };
            if let Some(topic) = topic {
                self.effects.close(&now.merchant, now.subject(), ExceptionKind::Unresolved, "answered");
                self.effects.tell(
                    self.config,
                    &now.merchant,
                    topic,
                    &now.key,
                    || json!({"payout": now.key, "amount": now.money.amount, "currency": now.money.currency}),
                );
            }
            self.effects.payouts.push(now);
        }
    }
}
