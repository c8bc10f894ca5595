//! Which payment, refund or chargeback a line settles. Anything short of an exact match is held, never guessed at.

use std::collections::{HashMap, HashSet};

use paidonce_shared::records::exceptions::ExceptionKind::{self, *};

use super::{LineState, SettlementLine, records::Slot};
use crate::{
    rules::{Disposition, Payment, Return, Stage, desk::Draft},
    statement::LineKind,
};

/// The payments on the desk, by every name that a line could use for one.
pub(super) struct Directory<'a> {
    by_id: HashMap<i64, &'a Payment>,
    by_name: HashMap<&'a str, Vec<&'a Payment>>,
}

impl<'a> Directory<'a> {
    pub fn of(payments: &'a [Draft<Payment>]) -> Self {
        let mut by_name: HashMap<&str, Vec<&Payment>> = HashMap::with_capacity(2 * payments.len());
        for Draft { now: payment, .. } in payments {
            for name in ids_of(payment).chain(payment.reference.as_deref()) {
                by_name.entry(name).or_default().push(payment);
            }
        }
        Self { by_id: payments.iter().map(|payment| (payment.now.id, &payment.now)).collect(), by_name }
    }

    pub fn get(&self, id: i64) -> Option<&'a Payment> {
        self.by_id.get(&id).copied()
    }

    /// The payments that answer to the surest of the line's names. A reference can have several.
    pub fn named_by(&self, line: &SettlementLine) -> Vec<&'a Payment> {
        let called = |name: &str, answers: fn(&Payment, &str) -> bool| {
            let named = self.by_name.get(name).into_iter().flatten().copied().filter(|payment| {
                (&payment.merchant, &payment.provider) == (&line.merchant, &line.provider) && answers(payment, name)
            });
            Some(named.collect::<Vec<_>>()).filter(|named| !named.is_empty())
        };
        let by_id = |name: &str| called(name, |payment, name| ids_of(payment).any(|id| id == name));
        let by_reference = || called(&line.name, |payment, name| payment.reference.as_deref() == Some(name));
        let named = match (line.kind, &line.provider_id) {
            (LineKind::Fee | LineKind::Adjustment, _) => None,
            // A payment with this reference and another id is another payment.
            (LineKind::Payment, Some(id)) => by_id(id).or_else(|| by_id(&line.name)),
            (LineKind::Payment | LineKind::Return, id) => {
                id.as_deref().and_then(by_id).or_else(by_reference).or_else(|| by_id(&line.name))
            }
        };
        named.unwrap_or_default()
    }
}

fn ids_of(payment: &Payment) -> impl Iterator<Item = &str> {
    let of_returns = payment.returns.iter().filter_map(|back| back.provider_id.as_deref());
    [&*payment.provider_id].into_iter().chain(payment.alias.as_deref()).chain(of_returns)
}

/// How well a line fits something that it could settle, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    Taken,
    OtherAmount,
    OtherAmountAndTaken,
    /// The payment has no such refund or chargeback.
    Nothing,
}

/// Matches a line that is held or foreign, or says why it stays so.
pub(super) fn place(line: &mut SettlementLine, directory: &Directory, taken: &mut HashSet<Slot>) {
    let fits = directory.named_by(line).into_iter().flat_map(|payment| {
        fits(line, payment, taken).into_iter().map(move |(fit, return_id)| (fit, payment, return_id))
    });
    let Some((fit, payment, return_id)) = fits.min_by_key(|(fit, payment, _)| (*fit, payment.id)) else {
        if line.state == LineState::Held && line.payment_id.is_none() {
            (line.state, line.objection) = match line.kind {
                LineKind::Fee => (LineState::Matched, None),
                LineKind::Payment | LineKind::Return | LineKind::Adjustment => {
                    (LineState::Held, Some(SettlementUnknown))
                }
            };
        }
        return;
    };
    // The payment that it was judged against is not here to be compared.
    if fit != Fit::Exact && line.payment_id.is_some_and(|id| directory.get(id).is_none()) {
        return;
    }
    (line.payment_id, line.return_id) = (Some(payment.id), return_id);
    line.account.clone_from(&payment.account);
    (line.state, line.objection) = match fit {
        _ if payment.disposition == Disposition::Foreign => (LineState::Foreign, None),
        Fit::Exact => (LineState::Matched, None),
        Fit::Taken | Fit::OtherAmountAndTaken => (LineState::Held, Some(SettledTwice)),
        Fit::OtherAmount => (LineState::Held, Some(SettlementAmountMismatch)),
        Fit::Nothing => (LineState::Held, Some(SettlementUnknown)),
    };
    if line.state == LineState::Matched {
        taken.insert(line.slot());
    }
}

/// The line's fit with the payment, or with each of its returns that the line could mean.
fn fits(line: &SettlementLine, payment: &Payment, taken: &HashSet<Slot>) -> Vec<(Fit, Option<i64>)> {
    let fit = |amount: i64, return_id: Option<i64>| {
        let agrees = line.money(line.amount.abs()) == payment.money(amount) && line.amount - line.fee == line.net;
        let fit = match (agrees, taken.contains(&line.slot_in(Some(payment.id), return_id))) {
            (true, false) => Fit::Exact,
            (true, true) => Fit::Taken,
            (false, false) => Fit::OtherAmount,
            (false, true) => Fit::OtherAmountAndTaken,
        };
        (fit, return_id)
    };
    if line.kind == LineKind::Payment {
        return vec![fit(payment.amount, None)];
    }
    let is_named = |back: &&Return| line.names().any(|name| back.provider_id.as_deref() == Some(name));
    if let Some(back) = payment.returns.iter().find(is_named) {
        return vec![fit(back.amount, Some(back.id))];
    }
    let sent = payment.returns.iter().filter(|back| !matches!(back.sending.state, Stage::Pending | Stage::Refused));
    let reversed = payment.reversed_amount();
    let reversal = (reversed > 0).then(|| fit(reversed, None));
    // A return of another amount, which has a line of its own, says nothing about this one.
    let fits = sent.map(|back| fit(back.amount, Some(back.id))).chain(reversal);
    fits.filter(|(fit, _)| *fit != Fit::OtherAmountAndTaken).chain([(Fit::Nothing, None)]).collect()
}

pub(super) fn fee_objection(line: &SettlementLine, payment: &Payment) -> Option<ExceptionKind> {
    line.fee_of(payment).zip(payment.fee).filter(|(settled, told)| settled != told).map(|_| SettlementFeeMismatch)
}

/// What is wrong with the line, for people.
pub(super) fn explain(line: &SettlementLine, kind: ExceptionKind, payment: Option<&Payment>) -> String {
    let [amount, fee, net] = [line.amount, line.fee, line.net].map(|figure| line.money(figure));
    let has = format!("Settlement {} has {amount} for {}", line.settlement, line.name);
    let Some(payment) = payment else {
        let what = if line.kind == LineKind::Adjustment { "an adjustment by the provider" } else { "unknown to us" };
        return format!("{has}, which is {what}. Its net of {net} is in suspense.");
    };
    let back = payment.returns.iter().find(|back| Some(back.id) == line.return_id);
    let what = back.map_or("payment", |back| back.kind.as_str());
    let wrong = match kind {
        SettlementFeeMismatch => {
            let told = payment.money(payment.fee.unwrap_or_default());
            return format!("{has} with a fee of {fee}, but the provider had said {told}. The fee booked is {fee}.");
        }
        SettledTwice => format!("another line has settled that {what}"),
        SettlementUnknown => "we know of no such refund or chargeback of that payment".into(),
        SettlementAmountMismatch if line.amount - line.fee != line.net => {
            format!("its net is not that less its fee of {fee}")
        }
        SettlementAmountMismatch => {
            format!("the {what} is of {}", back.map_or(payment.money(payment.amount), Return::money))
        }
        // Not objections to a line.
        UnknownReference
        | AmountMismatch
        | CurrencyMismatch
        | SecondPayment
        | PredatesAttempt
        | OrderCancelled
        | WrongMode
        | ConflictingReports
        | Dispute
        | Unresolved
        | DeliveryUncertain
        | SweepIncomplete
        | SettlementTotalMismatch
        | SettlementConflict
        | Unsettled => format!("it is held as {kind}"),
    };
    format!("{has}, but {wrong}. Its net of {net} is in suspense.")
}
