//! Whether a payment pays an order. Anything short of an exact match is held, never guessed at.

use paidonce_shared::records::{exceptions::ExceptionKind, orders::OrderState};
use time::{Duration, OffsetDateTime};

use super::{Order, Payment};

/// A shop may save its attempt just after the payer has paid. Much later, another system may have shipped the order.
const ATTEMPT_MAY_FOLLOW_BY: Duration = Duration::minutes(15);

/// `None` if the payment pays the order, or else why it is held.
pub(super) fn objection(
    payment: &Payment,
    order: &Order,
    attempt_saved_at: Option<OffsetDateTime>,
) -> Option<ExceptionKind> {
    let price = order.price;
    let less_the_payers_fee = payment.payer_fee.map(|fee| payment.amount - fee);
    match order.state {
        OrderState::Cancelled => Some(ExceptionKind::OrderCancelled),
        OrderState::Paid | OrderState::Refunding | OrderState::Refunded => Some(ExceptionKind::SecondPayment),
        OrderState::Open if payment.currency != price.currency => Some(ExceptionKind::CurrencyMismatch),
        OrderState::Open if payment.amount != price.amount && less_the_payers_fee != Some(price.amount) => {
            Some(ExceptionKind::AmountMismatch)
        }
        OrderState::Open if attempt_saved_at.is_some_and(|saved| saved - payment.paid_at > ATTEMPT_MAY_FOLLOW_BY) => {
            Some(ExceptionKind::PredatesAttempt)
        }
        OrderState::Open => None,
    }
}

/// Why the payment is held, for people.
pub(super) fn explain_hold(payment: &Payment, kind: ExceptionKind, order: Option<&Order>) -> String {
    use ExceptionKind::*;
    let paid = payment.money(payment.amount);
    let Some(Order { name, price, .. }) = order else {
        return match payment.reference {
            Some(_) => format!("{paid} arrived at {} under a reference that no attempt there has.", payment.account),
            None => format!("{paid} arrived at {} with no reference.", payment.account),
        };
    };
    let difference = payment.money((payment.amount - price.amount).abs());
    match kind {
        OrderCancelled => format!("{paid} arrived for order {name}, which is cancelled."),
        SecondPayment => format!("{paid} arrived for order {name}, which another payment has paid."),
        CurrencyMismatch => format!("{paid} arrived for order {name}, which costs {price}."),
        PredatesAttempt => {
            format!("{paid} was paid more than 15 minutes before the attempt for order {name} was saved.")
        }
        AmountMismatch if payment.amount < price.amount => {
            format!("{paid} arrived for order {name}: {difference} short of {price}.")
        }
        AmountMismatch => format!("{paid} arrived for order {name}: {difference} more than {price}."),
        // Not objections to a payment that has an order.
        UnknownReference
        | WrongMode
        | ConflictingReports
        | Dispute
        | Unresolved
        | DeliveryUncertain
        | SweepIncomplete
        | SettlementUnknown
        | SettlementAmountMismatch
        | SettlementFeeMismatch
        | SettlementTotalMismatch
        | SettlementConflict
        | SettledTwice
        | Unsettled => format!("{paid} arrived for order {name}, and is held as {kind}."),
    }
}
