//! What callers and people ask for. Unlike a provider's report, each of these can be refused.

use std::time::Duration;

use paidonce_shared::{money::Money, names::derived_key, records::orders::OrderState};

use super::{Disposition, Input, Return, Stage, Step, desk::Desk};
use crate::observation::{PaymentName, ReturnKind};

/// What a person does with a held payment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Pays its order with it, whatever the objection was.
    Accept,
    /// Judges it against another order.
    Attach { order_id: i64 },
    /// Leaves the money in suspense.
    Dismiss,
    /// Takes a dismissal back, so that the payment waits for a person again.
    Reopen,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such payment, order, refund or payout")]
    NotFound,
    #[error("the payment is no longer held")]
    NotHeld,
    #[error("the payment belongs to no order: attach it to one")]
    NoOrder,
    #[error("the order has been paid by another payment")]
    OrderAlreadyPaid,
    #[error("the order is cancelled")]
    OrderCancelled,
    #[error("the payment has been refunded or disputed, and what is left does not cover the order")]
    GivenBack,
    #[error("only {0} of the payment is left to refund")]
    MoreThanIsLeft(Money),
    #[error("this key was used for another refund")]
    KeyTaken,
    #[error("the provider has already answered for it")]
    AlreadyAnswered,
    #[error("the provider lists no other refund that could be this one, and only it can say that a refund is complete")]
    OnlyTheProviderCanSay,
    #[error("the line has no payment, refund or chargeback that is still unsettled")]
    NothingToSettle,
    #[error("the line has been matched since, and nothing about it differs")]
    NoLongerDiffers,
}

impl Desk<'_> {
    fn our_payment(&mut self, input: &Input, provider_id: &str) -> Result<usize, Refusal> {
        let position = self.open_file(input, &PaymentName::Id(provider_id.into()));
        position
            .filter(|position| self.payments[*position].now.disposition != Disposition::Foreign)
            .ok_or(Refusal::NotFound)
    }

    pub(super) fn decided(&mut self, input: &Input, provider_id: &str, decision: Decision) -> Result<(), Refusal> {
        let position = self.our_payment(input, provider_id)?;
        let payment = &mut self.payments[position].now;
        (payment.disposition == Disposition::Held).ok_or(Refusal::NotHeld)?;
        let order_id = match decision {
            Decision::Accept => payment.order_id.ok_or(Refusal::NoOrder)?,
            Decision::Attach { order_id } => order_id,
            Decision::Dismiss => {
                payment.dismissed = true;
                self.effects.history.push(input.line(payment.subject(), "Dismissed. The money stays in suspense."));
                return Ok(());
            }
            Decision::Reopen => {
                (payment.left() > 0).ok_or(Refusal::NotHeld)?;
                payment.dismissed = false;
                self.effects.history.push(input.line(payment.subject(), "Reopened."));
                return Ok(());
            }
        };
        let order = &self.orders.get(&order_id).ok_or(Refusal::NotFound)?.now;
        match (order.state, decision) {
            (OrderState::Paid | OrderState::Refunding | OrderState::Refunded, _) => {
                return Err(Refusal::OrderAlreadyPaid);
            }
            (OrderState::Cancelled, Decision::Attach { .. }) => return Err(Refusal::OrderCancelled),
            (OrderState::Open | OrderState::Cancelled, _) => {}
        }
        let covers_the_price = payment.currency == order.price.currency && payment.left() >= order.price.amount;
        (payment.returning() == 0 || covers_the_price).ok_or(Refusal::GivenBack)?;
        payment.dismissed = false;
        let happened = if decision == Decision::Accept {
            let borne_by_the_payer =
                payment.payer_fee.filter(|fee| payment.money(payment.amount - fee) == order.price).unwrap_or(0);
            (payment.disposition, payment.held_for) = (Disposition::Credited, None);
            payment.credited = payment.amount - borne_by_the_payer;
            format!("Accepted as payment of order {}.", order.name)
        } else {
            (payment.order_id, payment.held_for) = (Some(order_id), super::matching::objection(payment, order, None));
            if payment.held_for.is_none() {
                (payment.disposition, payment.credited) = (Disposition::Credited, order.price.amount);
            }
            format!("Attached to order {}.", order.name)
        };
        self.effects.history.push(input.line(payment.subject(), happened));
        Ok(())
    }

    pub(super) fn refund_requested(
        &mut self,
        input: &Input,
        provider_id: &str,
        key: &str,
        amount: Option<i64>,
    ) -> Result<(), Refusal> {
        let position = self.our_payment(input, provider_id)?;
        let payment = &mut self.payments[position].now;
        let reference = derived_key("refund", &[&payment.merchant, key]);
        let (left, subject) = (payment.money(payment.left()), payment.subject());
        // A repeat; or, after a restore, a refund that the provider has told us of again.
        if let Some(known) = payment.returns.iter_mut().find(|back| back.reference.as_ref() == Some(&reference)) {
            known.key = Some(key.into());
            return amount.is_none_or(|amount| amount == known.amount).ok_or(Refusal::KeyTaken);
        }
        let money = payment.money(amount.unwrap_or(left.amount));
        (1..=left.amount).contains(&money.amount).ok_or(Refusal::MoreThanIsLeft(left))?;
        let payment_id = Some(payment.id);
        let new = self.new_return(input, ReturnKind::Refund, money);
        let refund = Return { payment_id, key: Some(key.into()), reference: Some(reference), ..new };
        self.effects.calls.push(refund.call_after(Duration::ZERO));
        self.effects.history.push(input.line(subject, format!("Asked for refund {key} of {money}.")));
        self.payments[position].now.returns.push(refund);
        Ok(())
    }

    pub(super) fn refund_stepped(
        &mut self,
        input: &Input,
        provider_id: &str,
        id: i64,
        step: &Step,
    ) -> Result<(), Refusal> {
        let position = self.our_payment(input, provider_id)?;
        if *step == Step::MarkSucceeded {
            return self.refund_recognised(input, position, id);
        }
        let payment = &mut self.payments[position].now;
        let (subject, paid) = (payment.subject(), payment.amount);
        let others: i64 =
            payment.returns.iter().filter(|back| back.id != id && back.is_live()).map(|back| back.amount).sum();
        let left = payment.money(if payment.reversed { 0 } else { (paid - others).max(0) });
        let refund = payment.returns.iter_mut().find(|back| back.id == id).ok_or(Refusal::NotFound)?;
        match step {
            Step::MarkFailed if refund.sending.state == Stage::Succeeded => return Err(Refusal::AlreadyAnswered),
            // A person's word ranks below the provider's, so a completion that is reported later is still booked.
            Step::MarkFailed if refund.sending.state == Stage::Accepted => refund.sending.state = Stage::Unknown,
            // Since it was asked for, the provider has told of other money going back.
            Step::Send if refund.sending.state == Stage::Pending && refund.amount > left.amount => {
                refund.sending.state = Stage::Refused;
                refund.sending.cause = Some(Refusal::MoreThanIsLeft(left).to_string());
                self.effects.history.push(input.line(subject, format!("A refund was not sent: only {left} is left.")));
                return Ok(());
            }
            Step::SendAgain => {
                refund.cleared_to_send = true;
                self.effects.calls.push(refund.call_after(Duration::ZERO));
            }
            Step::Send | Step::NotSent(_) | Step::Refused(_) | Step::MarkFailed | Step::MarkSucceeded => {}
        }
        let happened = refund.sending.take(step, self.now)?;
        self.effects.history.push(input.line(subject, format!("Refund of {}: {happened}", refund.money())));
        Ok(())
    }

    /// A person says that a refund which the provider lists without our reference is this one. Booking ours on
    /// their word alone would book it twice, so the two become one, in the state that the provider gave.
    fn refund_recognised(&mut self, input: &Input, position: usize, id: i64) -> Result<(), Refusal> {
        let payment = &mut self.payments[position].now;
        let index = payment.returns.iter().position(|back| back.id == id).ok_or(Refusal::NotFound)?;
        let ours = payment.returns.remove(index);
        ours.provider_id.is_none().ok_or(Refusal::OnlyTheProviderCanSay)?;
        let listed = payment.returns.iter_mut().find(|other| other.could_be(&ours));
        let listed = listed.ok_or(Refusal::OnlyTheProviderCanSay)?;
        let detail = format!("Recognised a refund of {} at the provider as the one asked for.", listed.money());
        (listed.key, listed.reference) = (ours.key, ours.reference);
        self.effects.merged_returns.push(id);
        self.effects.history.push(input.line(payment.subject(), detail));
        Ok(())
    }
}
