//! Monnify's events and objects as observations. Amounts are in naira, as numbers or strings.

use paidonce_shared::money::{Currency, Unit::Major};
use time::{
    OffsetDateTime, PrimitiveDateTime, UtcOffset,
    format_description::BorrowedFormatItem,
    macros::{format_description, offset},
};

use crate::{
    observation::{
        Observation, PaymentName, PaymentReport, Report, ReturnKind, ReturnReport, ReturnStatus, TransferReport,
        TransferStatus, UnpaidStatus,
    },
    providers::{
        json::{Field, Object, Read},
        reading::{ask_payment, ask_returns, optional_id, our_reference, paid, report, returned, unpaid},
    },
};

/// Lagos keeps no summer time.
pub const LAGOS: UtcOffset = offset!(+1);
const LOCAL_TIMES: [&[BorrowedFormatItem]; 4] = [
    format_description!("[year]-[month]-[day] [hour]:[minute]:[second][optional [.[subsecond]]]"),
    format_description!("[year]-[month]-[day]T[hour]:[minute]:[second][optional [.[subsecond]]]"),
    format_description!("[day]/[month]/[year] [hour repr:12 padding:none]:[minute]:[second] [period]"),
    format_description!("[day]/[month]/[year] [hour]:[minute]:[second]"),
];
/// RFC 3339 but for the colon in its offset.
const ZONED_TIME: &[BorrowedFormatItem] =
    format_description!("[year]-[month]-[day]T[hour]:[minute]:[second].[subsecond][offset_hour][offset_minute]");

pub fn callback(body: &[u8]) -> Read<Report> {
    let event = Object::parse(body)?;
    let event_type = event.field("eventType").word()?;
    let data = || event.field("eventData").object();
    let observation = match &*event_type {
        "SUCCESSFUL_TRANSACTION" => transaction_or_question(&data()?)?,
        "REJECTED_PAYMENT" => unpaid(optional_id(data()?.field("paymentReference"))?, UnpaidStatus::Failed),
        "SUCCESSFUL_DISBURSEMENT" | "FAILED_DISBURSEMENT" | "REVERSED_DISBURSEMENT" => {
            Some(Observation::Transfer(transfer(&data()?)?))
        }
        "SUCCESSFUL_REFUND" | "FAILED_REFUND" => returned(refund(&data()?, Currency::NGN)?),
        _ => None,
    };
    Ok(report(observation))
}

/// For callbacks and list rows, which come without the transaction's refunds.
pub fn transaction_or_question(data: &Object) -> Read<Option<Observation>> {
    let payment = || data.field("transactionReference").id().map(PaymentName::Id);
    let status = data.field("paymentStatus");
    if status.is("REFUNDED") || status.is("REVERSED") {
        return Ok(ask_returns(payment()?));
    }
    // A row's `amount` is what was asked for, which is no proof of what was paid.
    if waiting(status)?.is_none() && data.field("amountPaid").is_absent() {
        return Ok(ask_payment(payment()?));
    }
    transaction(data, false)
}

/// `None` when money has arrived.
fn waiting(status: Field) -> Read<Option<UnpaidStatus>> {
    Ok(match &*status.word()? {
        "PAID" | "OVERPAID" | "PARTIALLY_PAID" | "UNDERPAID" | "REVERSED" | "REFUNDED" => None,
        // A checkout that nobody has opened reads PENDING too, until it expires.
        "PENDING" => Some(UnpaidStatus::Pending),
        "EXPIRED" | "CANCELLED" | "ABANDONED" => Some(UnpaidStatus::Abandoned),
        "FAILED" => Some(UnpaidStatus::Failed),
        _ => return Err(status.unknown()),
    })
}

pub fn transaction(data: &Object, reversed: bool) -> Read<Option<Observation>> {
    let reference = optional_id(data.field("paymentReference"))?;
    if let Some(status) = waiting(data.field("paymentStatus"))? {
        return Ok(unpaid(reference, status));
    }
    let currency = currency(data).currency()?;
    let received = data.field("amountPaid").money(Major, currency)?;
    let settled = data.field("settlementAmount").fee(Major, currency)?;
    let fee = settled.filter(|net| (1..=received.amount).contains(net)).map(|net| received.amount - net);
    // Monnify does not say who bore the fee. If the payer did, it is inside the sum that Monnify asked for.
    let paid_as_asked = data.field("totalPayable").money(Major, currency).is_ok_and(|asked| asked == received);
    Ok(paid(PaymentReport {
        provider_id: data.field("transactionReference").id()?,
        reference,
        alias: None,
        received,
        fee,
        payer_fee: fee.filter(|fee| paid_as_asked && *fee > 0),
        paid_at: data.field("paidOn").or(data.field("completedOn")).optional(time)?,
        reversed,
    }))
}

/// A refund has no id but the reference that it was made with.
pub fn refund(data: &Object, usual: Currency) -> Read<ReturnReport> {
    let status = data.field("refundStatus");
    let currency = currency(data).optional(Field::currency)?.unwrap_or(usual);
    Ok(ReturnReport {
        kind: ReturnKind::Refund,
        provider_id: data.field("refundReference").id()?,
        our_reference: our_reference(data.field("refundReference")),
        payment: PaymentName::Id(data.field("transactionReference").id()?),
        money: data.field("refundAmount").money(Major, currency)?,
        status: match &*status.word()? {
            "PENDING" | "IN_PROGRESS" => ReturnStatus::Pending,
            "COMPLETED" => ReturnStatus::Returned,
            "FAILED" => ReturnStatus::Kept,
            _ => return Err(status.unknown()),
        },
    })
}

pub fn transfer(data: &Object) -> Read<TransferReport> {
    let currency = currency(data).optional(Field::currency)?.unwrap_or(Currency::NGN);
    let word = data.field("status").word()?;
    Ok(TransferReport {
        reference: data.field("reference").id()?,
        provider_id: optional_id(data.field("transactionReference"))?,
        money: data.field("amount").optional(|amount| amount.money(Major, currency))?,
        fee: data.field("fee").or(data.field("totalFee")).fee(Major, currency)?,
        status: match &*word {
            "PENDING"
            | "AWAITING_PROCESSING"
            | "IN_PROGRESS"
            | "PENDING_AUTHORIZATION"
            | "OTP_EMAIL_DISPATCH_FAILED" => TransferStatus::Accepted,
            "SUCCESS" | "COMPLETED" => TransferStatus::Succeeded,
            "FAILED" | "EXPIRED" => TransferStatus::Failed,
            "REVERSED" => TransferStatus::Reversed,
            _ => return Err(data.field("status").unknown()),
        },
        provider_status: word.into(),
    })
}

pub fn currency<'a, 'name>(data: &'name Object<'a>) -> Field<'a, 'name> {
    data.field("currency").or(data.field("currencyCode"))
}

pub fn time(field: Field) -> Read<OffsetDateTime> {
    let text = field.text().unwrap_or_default();
    let local = LOCAL_TIMES.iter().find_map(|format| PrimitiveDateTime::parse(&text, format).ok());
    let time = local.map(|local| local.assume_offset(LAGOS)).or_else(|| OffsetDateTime::parse(&text, ZONED_TIME).ok());
    time.and_then(|time| time.checked_to_offset(UtcOffset::UTC)).map_or_else(|| field.time(), Ok)
}
