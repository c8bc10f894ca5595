//! Merges what a provider says about incoming payments. A later report can add to an earlier one,
//! and the result does not depend on which came first.

use paidonce_shared::{
    calls::{CallKind, Lane, NewCall},
    records::{Subject, SubjectKind, exceptions::ExceptionKind},
};

use super::{
    Asked, Disposition, Input, Payment, Source,
    desk::{About, Desk, Draft, claim},
};
use crate::observation::{Observation, PaymentName, PaymentReport, Question, UnpaidStatus};

impl Desk<'_> {
    pub(super) fn payment_reported(&mut self, input: &Input, report: &PaymentReport) {
        match self.open_file(input, &PaymentName::Id(report.provider_id.clone())) {
            Some(position) => self.merge(input, report, position),
            None => self.claim(input, report),
        }
    }

    fn claim(&mut self, input: &Input, report: &PaymentReport) {
        let account = &input.account;
        let paid_at = report.paid_at.unwrap_or(match input.source {
            Source::Callback { received_at, .. } => received_at,
            Source::Lookup | Source::Sweep { .. } | Source::Worker | Source::Caller { .. } => self.now,
        });
        if let Source::Sweep { history_before } = input.source
            && report.paid_at.is_none_or(|paid_at| paid_at < history_before)
            && report.reference.as_ref().and_then(|reference| self.attempts.get(&account.merchant, reference)).is_none()
        {
            return;
        }
        let payment = Payment {
            id: self.new_id(),
            merchant: account.merchant.clone(),
            provider: account.provider_name().into(),
            provider_id: report.provider_id.clone(),
            alias: report.alias.clone(),
            account: account.name.clone(),
            reference: report.reference.clone(),
            amount: report.received.amount,
            currency: report.received.currency,
            fee: report.fee,
            payer_fee: report.payer_fee,
            paid_at,
            reversed: report.reversed,
            conflicted: false,
            event_id: input.source.event_id(),
            // Not in the ledger until it is judged.
            disposition: Disposition::Foreign,
            held_for: None,
            dismissed: false,
            order_id: None,
            credited: 0,
            returns: Vec::new(),
        };
        // A first callback needs no line: the payment names it.
        if payment.event_id.is_none() {
            self.effects
                .history
                .push(input.line(payment.subject(), format!("Found a payment of {}.", report.received)));
        }
        self.claims.insert(claim(account, &report.provider_id), self.payments.len());
        self.opened.push((self.payments.len(), account.clone()));
        self.payments.push(Draft { stored: None, now: payment });
    }

    fn merge(&mut self, input: &Input, report: &PaymentReport, position: usize) {
        self.effects.repeated_reports += 1;
        let (account, payment) = (&input.account, &mut self.payments[position].now);
        let known = payment.money(payment.amount);
        if report.received != known {
            let detail = format!("The provider reported this payment as {known}, and later as {}.", report.received);
            return self.conflict(input, position, detail);
        }
        let before = payment.clone();
        payment.alias = payment.alias.take().or_else(|| report.alias.clone());
        payment.fee = payment.fee.max(report.fee);
        payment.payer_fee = payment.payer_fee.max(report.payer_fee);
        payment.paid_at = payment.paid_at.min(report.paid_at.unwrap_or(payment.paid_at));
        payment.reversed |= report.reversed;
        if payment.order_id.is_none()
            && let Some(reference) = &report.reference
        {
            // A report that leads to an attempt outranks one that led nowhere, whichever came first.
            let leads_somewhere = |reference: &str| self.attempts.at(self.config, account, reference).is_some();
            let is_better =
                leads_somewhere(reference) || (payment.disposition == Disposition::Foreign && account.owns(reference));
            let was_good = payment.account == account.name && payment.reference.as_deref().is_some_and(leads_somewhere);
            if payment.reference.is_none() || (is_better && !was_good) {
                payment.reference = Some(reference.clone());
                if !self.config.is_stored_as(account, &payment.account, &payment.provider) {
                    payment.account.clone_from(&account.name);
                }
            }
        }
        let added = *payment != before;
        if added || input.source.event_id().is_some() {
            let detail = if added { "Reported again, with more detail." } else { "Reported again. Nothing changed." };
            self.effects.history.push(input.line(payment.subject(), detail));
        }
    }

    /// The first report stands, and a person is told once.
    pub(super) fn conflict(&mut self, input: &Input, position: usize, detail: String) {
        let payment = &mut self.payments[position].now;
        if !payment.conflicted || input.source.event_id().is_some() {
            self.effects.history.push(input.line(payment.subject(), &detail));
        }
        if !payment.conflicted && input.account.owns(payment.reference.as_deref().unwrap_or_default()) {
            self.effects.raise(
                payment.about(payment.subject(), payment.amount),
                ExceptionKind::ConflictingReports,
                detail,
            );
        }
        payment.conflicted = true;
    }

    pub(super) fn unpaid_reported(&mut self, input: &Input, reference: &str, status: UnpaidStatus) {
        let Some(attempt) = self.attempts.at(self.config, &input.account, reference) else { return };
        match status {
            UnpaidStatus::Failed => self.effects.failed_attempts.push(attempt.id),
            UnpaidStatus::Pending | UnpaidStatus::Abandoned => {}
        }
        if input.source.event_id().is_some() {
            self.effects.history.push(input.line(attempt.subject(), format!("The provider said: {status}.")));
        }
    }

    pub(super) fn ask(&mut self, input: &Input, question: &Question) {
        let account = &input.account;
        let by_sweep = matches!(input.source, Source::Sweep { .. });
        if by_sweep && matches!(question, Question::Payment(name) if self.open_file(input, name).is_some()) {
            return;
        }
        let subject =
            Asked { provider: account.provider_name().into(), question: question.clone(), by_sweep }.subject();
        if let Some(event_id) = input.source.event_id() {
            self.effects.hints.push(event_id);
            self.effects
                .history
                .push(input.line(subject.clone(), "A callback that proves nothing by itself led to a lookup."));
        }
        self.effects.calls.push(NewCall::now(Lane::new(CallKind::Question, &account.merchant, &account.name), subject));
    }

    pub(super) fn wrong_mode(&mut self, input: &Input, observation: &Observation) {
        let (name, reference, money) = match observation {
            Observation::Payment(paid) => (&*paid.provider_id, paid.reference.as_deref(), Some(paid.received)),
            Observation::Unpaid { reference, .. } => (&**reference, None, None),
            Observation::Return(back) => (&*back.provider_id, None, Some(back.money)),
            Observation::Transfer(transfer) => (&*transfer.reference, None, transfer.money),
            Observation::Question(question) => (question.about(), None, None),
        };
        let account = &input.account;
        let subject = Subject::new(SubjectKind::Account, format_args!("{}/{name}", account.name));
        let detail = format!(
            "A report that is not in {0} mode came to the {0} account {1}. Nothing was booked.",
            account.mode, account.name
        );
        self.effects.history.push(input.line(subject.clone(), &detail));
        let about = About {
            merchant: account.merchant.clone(),
            subject,
            reference: Some(reference.unwrap_or(name).into()),
            money,
        };
        self.effects.raise(about, ExceptionKind::WrongMode, detail);
    }
}
