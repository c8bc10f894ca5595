//! Stripe's events and objects as observations.
//!
//! One payment raises checkout, intent and charge events. All of them name it by its PaymentIntent.

use paidonce_shared::{
    money::{Currency, Money, Unit},
    provider::Mode,
};
use time::OffsetDateTime;

use crate::{
    observation::{
        Observation, PaymentName, PaymentReport, Report, ReturnKind, ReturnReport, ReturnStatus, UnpaidStatus,
    },
    providers::{
        json::{Field, Object, Read},
        reading::{ask_payment, ask_returns, optional_id, our_reference, paid, returned, unpaid},
    },
};

/// Stripe's decimal places follow ISO 4217, except for these three.
pub fn unit(currency: Currency) -> Unit {
    let exponent = match currency.as_str() {
        "MGA" => 0,
        "ISK" | "UGX" => 2,
        _ => currency.exponent(),
    };
    Unit::Minor { exponent }
}

pub fn callback(body: &[u8]) -> Read<Report> {
    let event = Object::parse(body)?;
    let event_type = event.field("type").word()?;
    let object = || event.field("data").object()?.field("object").object();
    // An object's own `created` is when the checkout began, not when it was paid.
    let happened = || event.field("created").optional(Field::time);
    let observation = match &*event_type {
        "checkout.session.completed" | "checkout.session.async_payment_succeeded" => session(&object()?, happened()?)?,
        "checkout.session.expired" => unpaid(reference(&object()?)?, UnpaidStatus::Abandoned),
        "checkout.session.async_payment_failed" | "payment_intent.payment_failed" | "charge.failed" => {
            unpaid(reference(&object()?)?, UnpaidStatus::Failed)
        }
        "payment_intent.succeeded"
        | "payment_intent.processing"
        | "payment_intent.requires_action"
        | "payment_intent.partially_funded"
        | "payment_intent.canceled" => {
            let object = object()?;
            intent(&object, reference(&object)?, happened()?)?
        }
        "charge.succeeded" | "charge.pending" => charge(&object()?, happened()?)?,
        // These two carry running totals.
        "charge.captured" => ask_payment(PaymentName::Id(claim_of(&object()?)?)),
        "charge.refunded" => ask_returns(PaymentName::Id(claim_of(&object()?)?)),
        "refund.created" | "refund.updated" | "refund.failed" | "charge.refund.updated" => {
            returned(refund(&object()?)?)
        }
        other if other.starts_with("charge.dispute.") => returned(dispute(&object()?)?),
        _ => None,
    };
    Ok(Report { mode: mode(&event), observations: Vec::from_iter(observation) })
}

pub fn mode(object: &Object) -> Option<Mode> {
    object.field("livemode").flag().map(|live| if live { Mode::Live } else { Mode::Test })
}

pub fn reference(object: &Object) -> Read<Option<String>> {
    let metadata = object.field("metadata").object().ok();
    match metadata.map(|metadata| optional_id(metadata.field("reference"))).transpose()?.flatten() {
        Some(reference) => Ok(Some(reference)),
        None => optional_id(object.field("client_reference_id")),
    }
}

fn session(session: &Object, paid_at: Option<OffsetDateTime>) -> Read<Option<Observation>> {
    // A subscription's checkout names no intent. Its money is reported by the intent's own event.
    if session.field("mode").is("subscription") {
        return Ok(None);
    }
    let status = session.field("payment_status");
    match &*status.word()? {
        "paid" => {}
        "unpaid" => return Ok(unpaid(reference(session)?, UnpaidStatus::Pending)),
        "no_payment_required" => return Ok(None),
        _ => return Err(status.unknown()),
    }
    let received = amount(session, "amount_total")?;
    if received.amount == 0 {
        return Ok(None);
    }
    Ok(paid(payment(session.field("payment_intent").related_id()?, reference(session)?, received, paid_at)))
}

pub fn intent(
    intent: &Object,
    reference: Option<String>,
    paid_at: Option<OffsetDateTime>,
) -> Read<Option<Observation>> {
    let status = intent.field("status");
    let waiting = match &*status.word()? {
        "succeeded" => {
            let received = amount(intent, "amount_received")?;
            let charge = intent.field("latest_charge");
            return Ok(paid(PaymentReport {
                alias: charge.optional(Field::related_id)?,
                fee: charge.object().ok().map(|charge| fee(&charge, received.currency)).transpose()?.flatten(),
                ..payment(intent.field("id").id()?, reference, received, paid_at)
            }));
        }
        "processing" | "requires_capture" | "requires_action" => UnpaidStatus::Pending,
        "requires_payment_method" if !intent.field("last_payment_error").is_absent() => UnpaidStatus::Failed,
        "requires_payment_method" | "requires_confirmation" | "canceled" => UnpaidStatus::Abandoned,
        _ => return Err(status.unknown()),
    };
    Ok(unpaid(reference, waiting))
}

pub fn charge(charge: &Object, paid_at: Option<OffsetDateTime>) -> Read<Option<Observation>> {
    let (status, captured) = (charge.field("status"), charge.field("captured"));
    let reference = reference(charge)?;
    match &*status.word()? {
        "succeeded" if captured.flag().ok_or_else(|| captured.expected("true or false"))? => {}
        // A charge that succeeded and is not captured is only a hold on the card.
        "succeeded" | "pending" => return Ok(unpaid(reference, UnpaidStatus::Pending)),
        "failed" => return Ok(unpaid(reference, UnpaidStatus::Failed)),
        _ => return Err(status.unknown()),
    }
    let received = amount(charge, "amount_captured")?;
    Ok(paid(PaymentReport {
        alias: Some(charge.field("id").id()?),
        fee: fee(charge, received.currency)?,
        ..payment(claim_of(charge)?, reference, received, paid_at)
    }))
}

pub fn has_returns(charge: &Object) -> bool {
    charge.field("amount_refunded").count().is_some_and(|sum| sum > 0) || charge.field("disputed").flag() == Some(true)
}

/// A charge made through the older API has no intent, and stands for itself.
fn claim_of(charge: &Object) -> Read<String> {
    charge.field("payment_intent").or(charge.field("id")).related_id()
}

fn payment(id: String, reference: Option<String>, received: Money, paid_at: Option<OffsetDateTime>) -> PaymentReport {
    PaymentReport {
        provider_id: id,
        reference,
        alias: None,
        received,
        fee: None,
        payer_fee: None,
        paid_at,
        reversed: false,
    }
}

/// Known only from an expanded balance transaction, and of use only if that is in the payment's currency.
fn fee(charge: &Object, currency: Currency) -> Read<Option<i64>> {
    match charge.field("balance_transaction").object() {
        Ok(entry) if entry.field("currency").currency()? == currency => {
            entry.field("fee").fee(unit(currency), currency)
        }
        _ => Ok(None),
    }
}

pub fn refund(refund: &Object) -> Read<ReturnReport> {
    let status = refund.field("status");
    let status = match &*status.word()? {
        "pending" | "requires_action" => ReturnStatus::Pending,
        "succeeded" => ReturnStatus::Returned,
        "failed" | "canceled" => ReturnStatus::Kept,
        _ => return Err(status.unknown()),
    };
    let metadata = refund.field("metadata").object().ok();
    let our_reference = metadata.and_then(|metadata| our_reference(metadata.field("reference")));
    Ok(ReturnReport { our_reference, ..money_back(refund, ReturnKind::Refund, status)? })
}

pub fn dispute(dispute: &Object) -> Read<ReturnReport> {
    let status = dispute.field("status");
    let status = match &*status.word()? {
        "needs_response" | "under_review" | "warning_needs_response" | "warning_under_review" => ReturnStatus::Pending,
        "lost" => ReturnStatus::Returned,
        "prevented" if took_funds(dispute)? => ReturnStatus::Returned,
        "won" | "warning_closed" | "prevented" => ReturnStatus::Kept,
        _ => return Err(status.unknown()),
    };
    money_back(dispute, ReturnKind::Dispute, status)
}

/// A dispute can be prevented by paying it or by answering it. Only its money movements tell which.
fn took_funds(dispute: &Object) -> Read<bool> {
    let mut total = 0_i128;
    for movement in dispute.field("balance_transactions").rows()? {
        let movement = movement?;
        let amount = movement.field("amount");
        let signed = amount.text().and_then(|text| text.parse::<i64>().ok());
        total += i128::from(signed.ok_or_else(|| amount.expected("a whole number"))?);
    }
    Ok(total < 0)
}

fn money_back(object: &Object, kind: ReturnKind, status: ReturnStatus) -> Read<ReturnReport> {
    let payment = match object.field("payment_intent").optional(Field::related_id)? {
        Some(id) => PaymentName::Id(id),
        None => PaymentName::Alias(object.field("charge").related_id()?),
    };
    let (provider_id, money) = (object.field("id").id()?, amount(object, "amount")?);
    Ok(ReturnReport { kind, provider_id, our_reference: None, payment, money, status })
}

fn amount(object: &Object, name: &str) -> Read<Money> {
    let currency = object.field("currency").currency()?;
    object.field(name).money(unit(currency), currency)
}
