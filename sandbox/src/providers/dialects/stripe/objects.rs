//! Stripe's objects. A session, its intent, its charge and its balance transaction all share the payment's number.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::providers::dialects::{Desk, PAYER_EMAIL};
use crate::providers::records::*;
use crate::providers::{Book, Mode};

/// Stripe sends these two with two decimals, though they have none.
pub fn scale(currency: &str) -> i64 {
    if matches!(currency, "ISK" | "UGX") { 100 } else { 1 }
}

pub fn session(desk: &Desk, payment: &Payment, expand: &[&str]) -> Value {
    let is_paid = payment.paid_at.is_some();
    let echoed = payment.checkout.as_ref().map(|checkout| &checkout.echoed);
    let intent = link(expand, "payment_intent", &payment.provider_id, |expand| intent(&desk.book, payment, expand));
    json!({
        "id": format!("cs_{}_{}", payment.mode, payment.id), "object": "checkout.session", "mode": "payment",
        "client_reference_id": echoed.and_then(|form| form.get("client_reference_id")),
        "metadata": echoed.map(|form| metadata(form, "metadata[")),
        "status": if is_paid { "complete" } else if payment.has_expired(time::Duration::DAY) { "expired" } else { "open" }, "payment_status": if is_paid { "paid" } else { "unpaid" },
        "payment_intent": (payment.status != PaymentStatus::Unpaid).then_some(intent),
        "amount_total": payment.amount * scale(&payment.currency), "currency": payment.currency.to_lowercase(),
        "url": (!is_paid).then(|| desk.pay_page(payment.id)), "customer_details": {"email": PAYER_EMAIL},
        "created": payment.created_at.unix_timestamp(), "livemode": payment.mode == Mode::Live,
        "expires_at": (payment.created_at + time::Duration::DAY).unix_timestamp(),
    })
}

pub fn intent(book: &Book, payment: &Payment, expand: &[&str]) -> Value {
    let (is_paid, amount) = (payment.paid_at.is_some(), payment.amount * scale(&payment.currency));
    json!({
        "id": payment.provider_id, "object": "payment_intent", "amount": amount,
        "amount_received": if is_paid { amount } else { 0 }, "currency": payment.currency.to_lowercase(),
        "status": if is_paid { "succeeded" } else { "requires_payment_method" },
        "last_payment_error": (!is_paid).then(|| json!({"type": "card_error", "code": "card_declined"})),
        "latest_charge": link(expand, "latest_charge", &format!("ch_{}", payment.id), |expand| charge(book, payment, expand)),
        "metadata": intent_metadata(payment), "created": payment.created_at.unix_timestamp(),
        "livemode": payment.mode == Mode::Live,
    })
}

pub fn charge(book: &Book, payment: &Payment, expand: &[&str]) -> Value {
    let (is_paid, scale) = (payment.paid_at.is_some(), scale(&payment.currency));
    let refunded = book.refunded(payment, RefundStatus::Completed) + book.refunded(payment, RefundStatus::Pending);
    let line = |expand: &[&str]| balance_transaction(book, payment.id, expand);
    let mut charge = json!({
        "id": format!("ch_{}", payment.id), "object": "charge", "payment_intent": payment.provider_id,
        "amount": payment.amount * scale, "amount_captured": if is_paid { payment.amount * scale } else { 0 },
        "amount_refunded": refunded * scale, "refunded": refunded == payment.amount,
        "disputed": payment.dispute.is_some(), "currency": payment.currency.to_lowercase(),
        "status": if is_paid { "succeeded" } else { "failed" }, "paid": is_paid, "captured": is_paid,
        "balance_transaction": is_paid.then(|| link(expand, "balance_transaction", &format!("txn_{}", payment.id), line)),
        "metadata": intent_metadata(payment), "billing_details": {"email": PAYER_EMAIL},
        "created": payment.paid_at.unwrap_or(payment.created_at).unix_timestamp(),
        "livemode": payment.mode == Mode::Live,
    });
    if expand.contains(&"refunds") {
        let refunds: Vec<_> = book.refunds_of(payment).rev().map(|row| refund(book, row)).collect();
        charge["refunds"] = json!({"object": "list", "data": refunds, "has_more": false});
    }
    charge
}

pub fn refund(book: &Book, refund: &Refund) -> Value {
    let payment = &book.payments[&refund.payment];
    let status = match refund.status {
        RefundStatus::Pending => "pending",
        RefundStatus::Completed => "succeeded",
        RefundStatus::Failed => "failed",
    };
    json!({
        "id": format!("re_{}", refund.id), "object": "refund", "status": status,
        "amount": refund.amount * scale(&payment.currency), "currency": payment.currency.to_lowercase(),
        "payment_intent": payment.provider_id, "charge": format!("ch_{}", payment.id),
        "metadata": metadata(&refund.echoed, "metadata["), "created": refund.created_at.unix_timestamp(),
    })
}

pub fn dispute(book: &Book, dispute: &Dispute) -> Value {
    let payment = &book.payments[&dispute.payment];
    let amount = dispute.amount * scale(&payment.currency);
    let mut movements = vec![balance_transaction(book, dispute.id, &[])];
    let status = match dispute.status {
        DisputeStatus::Open => "needs_response",
        DisputeStatus::Lost => "lost",
        DisputeStatus::Won => {
            let reinstated = json!({
                "id": format!("txn_back_{}", dispute.id), "amount": amount, "net": amount,
                "reporting_category": "dispute_reversal",
            });
            movements.push(super::with(movements[0].clone(), reinstated));
            "won"
        }
    };
    json!({
        "id": format!("du_{}", dispute.id), "object": "dispute", "status": status, "reason": "fraudulent",
        "amount": amount, "currency": payment.currency.to_lowercase(), "payment_intent": payment.provider_id,
        "charge": format!("ch_{}", payment.id), "balance_transactions": movements,
        "created": dispute.created_at.unix_timestamp(), "livemode": payment.mode == Mode::Live,
    })
}

pub fn payout(batch: &Settlement) -> Value {
    json!({
        "id": format!("po_{}", batch.id), "object": "payout", "status": "paid", "automatic": true,
        "reconciliation_status": "completed", "amount": batch.net() * scale(&batch.currency),
        "currency": batch.currency.to_lowercase(), "created": batch.at.unix_timestamp(),
        "arrival_date": batch.at.unix_timestamp(),
    })
}

/// The movement of the balance that a payment, refund, dispute or payout made.
pub fn balance_transaction(book: &Book, id: Id, expand: &[&str]) -> Value {
    let source = |prefix, object: &dyn Fn(&[&str]) -> Value| link(expand, "source", &format!("{prefix}_{id}"), object);
    let currency_of = |payment| &book.payments[payment].currency;
    let (kind, category, source, amount, fee, currency, at) = if let Some(row) = book.payments.get(&id) {
        let source = source("ch", &|expand| charge(book, row, expand));
        ("charge", "charge", source, row.amount, row.fee, &row.currency, row.created_at)
    } else if let Some(row) = book.refunds.get(&id) {
        let source = source("re", &|_| refund(book, row));
        ("refund", "refund", source, -row.amount, 0, currency_of(&row.payment), row.created_at)
    } else if let Some(row) = book.disputes.get(&id) {
        let source = source("du", &|_| dispute(book, row));
        ("adjustment", "dispute", source, -row.amount, 0, currency_of(&row.payment), row.created_at)
    } else {
        let row = &book.settlements[&id];
        ("payout", "payout", source("po", &|_| payout(row)), -row.net(), 0, &row.currency, row.at)
    };
    let scale = scale(currency);
    json!({
        "id": format!("txn_{id}"), "object": "balance_transaction", "type": kind, "reporting_category": category,
        "source": source, "amount": amount * scale, "fee": fee * scale, "net": (amount - fee) * scale,
        "currency": currency.to_lowercase(), "exchange_rate": null, "status": "available",
        "created": at.unix_timestamp(), "available_on": at.unix_timestamp(),
    })
}

/// An intent inherits nothing from its session but what was addressed to it.
fn intent_metadata(payment: &Payment) -> Value {
    match &payment.checkout {
        Some(checkout) => metadata(&checkout.echoed, "payment_intent_data[metadata]["),
        None => json!({"reference": payment.reference}),
    }
}

fn metadata(form: &BTreeMap<String, String>, prefix: &str) -> Value {
    let entry = |(name, value): (&String, &String)| {
        Some((name.strip_prefix(prefix)?.strip_suffix(']')?.to_owned(), json!(value)))
    };
    Value::Object(form.iter().filter_map(entry).collect())
}

/// A field that is an id, unless the request expands it into the object.
fn link(expand: &[&str], field: &str, id: &str, object: impl FnOnce(&[&str]) -> Value) -> Value {
    let within: Vec<_> =
        expand.iter().filter_map(|path| Some(path.strip_prefix(field)?.trim_start_matches('.'))).collect();
    if within.is_empty() { json!(id) } else { object(&within) }
}
