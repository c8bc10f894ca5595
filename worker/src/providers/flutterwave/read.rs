//! Flutterwave's callbacks and objects as observations. Amounts are in major units.

use paidonce_shared::money::Unit::Major;

use crate::{
    observation::{
        Observation, PaymentName, PaymentReport, Question, Report, ReturnKind, ReturnReport, ReturnStatus,
        TransferReport, TransferStatus, UnpaidStatus,
    },
    providers::{
        KnownPayment,
        json::{Field, Object, Read, is_digits},
        reading::{ask_payment, ask_returns, optional_id, our_reference, paid, report, unpaid},
    },
};

/// Nothing signs the body, so it gives only the name of what to ask about.
pub fn callback(body: &[u8]) -> Read<Report> {
    let event = Object::parse(body)?;
    let event_type = event.field("event").optional(Field::word)?;
    let data = || event.field("data").object();
    let question = match event_type.as_deref() {
        Some("charge.completed" | "charge.failed") => which_payment(&data()?, "tx_ref")?,
        Some(other) if other.starts_with("transfer.") => which_transfer(&data()?)?,
        Some(other) if other.starts_with("chargeback.") || other.starts_with("refund.") => whose_returns(&data()?)?,
        Some(_) => None,
        // Refunds, and everything when v3 webhooks are switched off, come with no envelope.
        None if event.has("AmountRefunded") => whose_returns(&event)?,
        None if event.has("txRef") => which_payment(&event, "txRef")?,
        None if event.has("transfer") => which_transfer(&event.field("transfer").object()?)?,
        None => return Err(event.field("event").fault("is missing: this is not a callback of Flutterwave's v3 API")),
    };
    Ok(report(question))
}

fn which_payment(charge: &Object, reference: &str) -> Read<Option<Observation>> {
    Ok(ask_payment(match charge.field("id").id().ok().filter(|id| is_digits(id)) {
        Some(id) => PaymentName::Id(id),
        None => PaymentName::Reference(charge.field(reference).id()?),
    }))
}

fn which_transfer(transfer: &Object) -> Read<Option<Observation>> {
    Ok(Some(Observation::Question(Question::Transfer(transfer.field("reference").id()?))))
}

/// The transaction id in a refund's callback has been seen not to be the payment's.
fn whose_returns(object: &Object) -> Read<Option<Observation>> {
    Ok(ask_returns(PaymentName::Alias(object.field("flw_ref").or(object.field("FlwRef")).id()?)))
}

pub fn transaction(data: &Object) -> Read<Option<Observation>> {
    let reference = optional_id(data.field("tx_ref"))?;
    let status = data.field("status");
    match &*status.word()?.to_ascii_lowercase() {
        "successful" => {}
        "failed" => return Ok(unpaid(reference, UnpaidStatus::Failed)),
        "cancelled" => return Ok(unpaid(reference, UnpaidStatus::Abandoned)),
        "pending" | "success-pending-validation" | "pending-capture" => {
            return Ok(unpaid(reference, UnpaidStatus::Pending));
        }
        _ => return Err(status.unknown()),
    }
    let currency = data.field("currency").currency()?;
    let price = data.field("amount").money(Major, currency)?;
    let charged = data.field("charged_amount");
    let received = charged.optional(|charged| charged.money(Major, currency))?.unwrap_or(price);
    (received.amount > 0 || price.amount == 0).ok_or_else(|| charged.fault("is zero, though the amount is not"))?;
    let merchant_fee = data.field("merchant_fee").fee(Major, currency)?.unwrap_or(0);
    Ok(paid(PaymentReport {
        provider_id: data.field("id").id()?,
        reference,
        alias: optional_id(data.field("flw_ref"))?.filter(|alias| alias != "N/A"),
        received,
        fee: data.field("app_fee").fee(Major, currency)?.map(|fee| fee + merchant_fee),
        payer_fee: Some(received.amount - price.amount).filter(|added| *added > 0),
        paid_at: data.field("created_at").optional(Field::time)?,
        reversed: false,
    }))
}

/// Whether a refund or chargeback is this payment's. Either name can be missing, or be the row's own.
pub fn belongs_to(payment: &KnownPayment, row: &Object) -> bool {
    row.field("transaction_id").or(row.field("tx_id")).is(&payment.provider_id)
        || payment.alias.as_ref().is_some_and(|alias| row.field("flw_ref").is(alias))
}

pub fn refund(payment: &KnownPayment, row: &Object) -> Read<ReturnReport> {
    let status = row.field("status");
    let disbursement = disbursement(row.field("meta"));
    let status = match (&*status.word()?, disbursement.as_deref()) {
        ("failed", _) | (_, Some("failed")) => ReturnStatus::Kept,
        (
            "completed-bank-transfer" | "completed-momo" | "completed-mpgs" | "completed-offline" | "completed-preauth",
            _,
        )
        | ("completed", Some("successful")) => ReturnStatus::Returned,
        // By itself, `completed` means only that the refund has begun.
        ("completed" | "processing" | "pending", _) => ReturnStatus::Pending,
        (other, _) if other.starts_with("pending-") => ReturnStatus::Pending,
        _ => return Err(status.unknown()),
    };
    let our_reference = our_reference(row.field("comment").or(row.field("comments")));
    Ok(ReturnReport { our_reference, ..money_back(payment, row, "amount_refunded", ReturnKind::Refund, status)? })
}

/// `meta` is an object, or a string that holds one.
fn disbursement(meta: Field) -> Option<String> {
    let text = meta.text();
    let meta = meta.object().ok().or_else(|| Object::parse(text.as_ref()?.as_bytes()).ok())?;
    Some(meta.field("disburse_status").text()?.to_ascii_lowercase())
}

pub fn chargeback(payment: &KnownPayment, row: &Object) -> Read<ReturnReport> {
    let status = row.field("status");
    let status = match &*status.word()? {
        // `declined` is the merchant contesting it, not a verdict.
        "initiated" | "pending" | "declined" => ReturnStatus::Pending,
        "accepted" | "lost" => ReturnStatus::Returned,
        "won" | "reversed" => ReturnStatus::Kept,
        _ => return Err(status.unknown()),
    };
    money_back(payment, row, "amount", ReturnKind::Dispute, status)
}

/// These rows name no currency: it is the payment's.
fn money_back(
    payment: &KnownPayment,
    row: &Object,
    amount: &str,
    kind: ReturnKind,
    status: ReturnStatus,
) -> Read<ReturnReport> {
    let (provider_id, money) = (row.field("id").id()?, row.field(amount).money(Major, payment.currency)?);
    let payment = PaymentName::Id(payment.provider_id.clone());
    Ok(ReturnReport { kind, provider_id, our_reference: None, payment, money, status })
}

pub fn transfer(data: &Object) -> Read<TransferReport> {
    let currency = data.field("currency").currency()?;
    let word = data.field("status").word()?;
    Ok(TransferReport {
        reference: data.field("reference").id()?,
        provider_id: optional_id(data.field("id"))?,
        money: Some(data.field("amount").money(Major, currency)?),
        fee: data.field("fee").fee(Major, currency)?,
        status: match &*word.to_ascii_uppercase() {
            "NEW" | "PENDING" => TransferStatus::Accepted,
            "SUCCESSFUL" => TransferStatus::Succeeded,
            "FAILED" => TransferStatus::Failed,
            _ => return Err(data.field("status").unknown()),
        },
        provider_status: word.into(),
    })
}
