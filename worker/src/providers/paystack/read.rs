//! Paystack's events and objects as observations.

use paidonce_shared::{
    money::{Money, Unit},
    provider::Mode,
};

use crate::{
    observation::{
        Observation, PaymentName, PaymentReport, Report, ReturnKind, ReturnReport, ReturnStatus, TransferReport,
        TransferStatus, UnpaidStatus,
    },
    providers::{
        json::{Field, Object, Read},
        reading::{ask_returns, optional_id, our_reference, paid, returned, unpaid},
    },
};

/// Paystack multiplies every currency by 100, even XOF, which has no minor unit.
pub const UNIT: Unit = Unit::Minor { exponent: 2 };

pub fn callback(body: &[u8]) -> Read<Report> {
    let event = Object::parse(body)?;
    let event_type = event.field("event").word()?;
    let read: fn(&Object) -> Read<Option<Observation>> = match &*event_type {
        "charge.success" => transaction_or_question,
        "transfer.success" | "transfer.failed" | "transfer.reversed" => {
            |data| Ok(Some(Observation::Transfer(transfer(data)?)))
        }
        other if other.starts_with("charge.dispute.") => |data| Ok(returned(dispute(data)?)),
        other if other.starts_with("refund.") => refund_event,
        _ => return Ok(Report::default()),
    };
    let data = event.field("data").object()?;
    Ok(Report { mode: mode(&data)?, observations: Vec::from_iter(read(&data)?) })
}

pub fn mode(object: &Object) -> Read<Option<Mode>> {
    object.field("domain").optional(|domain| domain.word()?.parse().map_err(|_| domain.unknown()))
}

/// Even a partial refund changes the status, so it does not say how much went back.
pub fn has_returns(transaction: &Object) -> bool {
    ["reversed", "reversal-pending"].iter().any(|word| transaction.field("status").is(word))
}

/// For callbacks and list rows, which come without the transaction's refunds and disputes.
pub fn transaction_or_question(data: &Object) -> Read<Option<Observation>> {
    if has_returns(data) {
        return Ok(ask_returns(PaymentName::Id(data.field("id").id()?)));
    }
    transaction(data, false)
}

pub fn transaction(data: &Object, reversed: bool) -> Read<Option<Observation>> {
    let reference = optional_id(data.field("reference"))?;
    let status = data.field("status");
    match &*status.word()? {
        "success" | "reversed" | "reversal-pending" => {}
        "abandoned" => return Ok(unpaid(reference, UnpaidStatus::Abandoned)),
        "failed" => return Ok(unpaid(reference, UnpaidStatus::Failed)),
        "ongoing" | "pending" | "processing" | "queued" => return Ok(unpaid(reference, UnpaidStatus::Pending)),
        _ => return Err(status.unknown()),
    }
    let received = amount(data)?;
    let fee = data.field("fees").fee(UNIT, received.currency)?;
    let requested = data.field("requested_amount").money(UNIT, received.currency).ok();
    Ok(paid(PaymentReport {
        provider_id: data.field("id").id()?,
        reference,
        alias: None,
        received,
        fee,
        payer_fee: fee.filter(|fee| *fee > 0 && requested.is_some_and(|price| price.amount + fee == received.amount)),
        paid_at: data.field("paid_at").or(data.field("paidAt")).optional(Field::time)?,
        reversed,
    }))
}

/// A lost dispute is paid out as a refund, and events do not always say so. Booking both would count the
/// money twice, so an event counts by itself only if the refund is ours or plainly belongs to no dispute.
fn refund_event(data: &Object) -> Read<Option<Observation>> {
    let payment = match data.field("transaction").optional(Field::related_id)? {
        Some(id) => PaymentName::Id(id),
        None => PaymentName::Reference(data.field("transaction_reference").id()?),
    };
    let is_ours = our_reference(data.field("merchant_note")).is_some();
    let stands_alone = data.field("dispute").is_absent() && (is_ours || data.has("dispute"));
    if data.field("id").is_absent() || !stands_alone {
        return Ok(ask_returns(payment));
    }
    Ok(returned(refund(data, payment)?))
}

pub fn refund(data: &Object, payment: PaymentName) -> Read<ReturnReport> {
    let status = data.field("status");
    Ok(ReturnReport {
        kind: ReturnKind::Refund,
        provider_id: data.field("id").id()?,
        our_reference: our_reference(data.field("merchant_note")),
        payment,
        money: amount(data)?,
        status: match &*status.word()? {
            "pending" | "processing" | "needs-attention" => ReturnStatus::Pending,
            "processed" => ReturnStatus::Returned,
            "failed" => ReturnStatus::Kept,
            _ => return Err(status.unknown()),
        },
    })
}

/// A payment's refunds and disputes, each sum once: the refund that pays out a dispute is that dispute.
pub fn returns(transaction_id: &str, refunds: &[Object], disputes: &[Object]) -> Read<Vec<ReturnReport>> {
    let payment = PaymentName::Id(transaction_id.into());
    let belongs = |row: &Object| Ok(row.field("transaction").related_id()? == transaction_id);
    let mut returns = Vec::new();
    for row in disputes {
        if belongs(row)? {
            returns.push(dispute(row)?);
        }
    }
    for row in refunds {
        if !belongs(row)? {
            continue;
        }
        let refund = refund(row, payment.clone())?;
        let is_listed =
            |id: &str| returns.iter().any(|other| other.kind == ReturnKind::Dispute && other.provider_id == id);
        match row.field("dispute").optional(Field::related_id)? {
            None => returns.push(refund),
            // A payment to the payer that failed does not mean that the dispute was won.
            Some(id) if is_listed(&id) || refund.status == ReturnStatus::Kept => {}
            Some(id) => returns.push(ReturnReport { kind: ReturnKind::Dispute, provider_id: id, ..refund }),
        }
    }
    Ok(returns)
}

fn dispute(data: &Object) -> Read<ReturnReport> {
    let transaction = data.field("transaction").object()?;
    let currency = data.field("currency").or(transaction.field("currency")).currency()?;
    let (status, resolution) = (data.field("status"), data.field("resolution"));
    // Until a sum is named, the whole payment is at stake.
    let named = data.field("refund_amount").optional(|sum| sum.money(UNIT, currency))?;
    Ok(ReturnReport {
        kind: ReturnKind::Dispute,
        provider_id: data.field("id").id()?,
        our_reference: None,
        payment: PaymentName::Id(transaction.field("id").id()?),
        money: match named.filter(|sum| sum.amount > 0) {
            Some(sum) => sum,
            None => transaction.field("amount").money(UNIT, currency)?,
        },
        status: match &*status.word()? {
            "awaiting-merchant-feedback" | "awaiting-bank-feedback" | "pending" => ReturnStatus::Pending,
            "resolved" => match &*resolution.word()? {
                "merchant-accepted" | "auto-accepted" => ReturnStatus::Returned,
                "declined" => ReturnStatus::Kept,
                _ => return Err(resolution.unknown()),
            },
            _ => return Err(status.unknown()),
        },
    })
}

pub fn transfer(data: &Object) -> Read<TransferReport> {
    let money = amount(data)?;
    let word = data.field("status").word()?;
    Ok(TransferReport {
        reference: data.field("reference").id()?,
        provider_id: optional_id(data.field("id"))?,
        money: Some(money),
        fee: data.field("fee_charged").fee(UNIT, money.currency)?,
        status: match &*word {
            "pending" | "otp" | "received" => TransferStatus::Accepted,
            "success" => TransferStatus::Succeeded,
            "failed" | "abandoned" | "blocked" | "rejected" => TransferStatus::Failed,
            "reversed" => TransferStatus::Reversed,
            _ => return Err(data.field("status").unknown()),
        },
        provider_status: word.into(),
    })
}

fn amount(data: &Object) -> Read<Money> {
    data.field("amount").money(UNIT, data.field("currency").currency()?)
}
