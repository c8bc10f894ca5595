//! Flutterwave's settlements. A batch lists only payments, and gives refunds and chargebacks as two sums.

use paidonce_shared::money::Unit::Major;

use crate::{
    providers::{
        json::{Object, Read},
        reading::{in_currency_of, optional_id, stated_batch},
    },
    statement::{BatchReport, LineKind, LineReport},
};

pub fn batch(row: &Object) -> Read<Option<BatchReport>> {
    if !row.field("status").is("completed") {
        return Ok(None);
    }
    let currency = row.field("currency").currency()?;
    let deducted = |name| Ok(row.field(name).optional(|sum| sum.signed(Major, currency))?.unwrap_or(0).abs());
    let deductions: Read<i64> = ["refund", "chargeback"].into_iter().map(deducted).sum();
    let at = row.field("processed_date").or(row.field("due_date")).time()?;
    Ok(Some(stated_batch(
        row.field("id").id()?,
        currency,
        at,
        row.field("net_amount").signed(Major, currency)?,
        deductions?,
    )))
}

/// Stamp duty is no part of the fee that a lookup gives, so it gets a line of its own.
pub fn lines(batch: &BatchReport, row: &Object) -> Read<Vec<LineReport>> {
    let currency = in_currency_of(batch, row.field("currency"))?;
    let charge = |name| row.field(name).fee(Major, currency).map(Option::unwrap_or_default);
    let (amount, fee) =
        (row.field("charged_amount").money(Major, currency)?, charge("app_fee")? + charge("merchant_fee")?);
    let payment = LineReport::payment(optional_id(row.field("tx_ref"))?, row.field("id").id()?, amount.amount, fee);
    let duty = charge("stampduty_charge")?;
    let duty =
        (duty > 0).then(|| LineReport { kind: LineKind::Fee, amount: 0, fee: duty, net: -duty, ..payment.clone() });
    Ok([payment].into_iter().chain(duty).collect())
}
