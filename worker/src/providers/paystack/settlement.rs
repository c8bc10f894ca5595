//! Paystack's settlements. A batch lists only payments, and gives refunds and chargebacks as one sum.

use super::read::UNIT;
use crate::{
    providers::{
        json::{Object, Read},
        reading::{in_currency_of, optional_id, stated_batch},
    },
    statement::{BatchReport, LineReport},
};

pub fn batch(row: &Object) -> Read<Option<BatchReport>> {
    if !row.field("status").is("success") {
        return Ok(None);
    }
    let currency = row.field("currency").currency()?;
    let net = row.field("effective_amount").or(row.field("total_amount")).signed(UNIT, currency)?;
    let deductions = row.field("deductions").optional(|sum| sum.signed(UNIT, currency))?.unwrap_or(0);
    Ok(Some(stated_batch(row.field("id").id()?, currency, row.field("settlement_date").time()?, net, deductions.abs())))
}

pub fn line(batch: &BatchReport, row: &Object) -> Read<LineReport> {
    let currency = in_currency_of(batch, row.field("currency"))?;
    let (amount, fee) = (row.field("amount").money(UNIT, currency)?, row.field("fees").fee(UNIT, currency)?);
    Ok(LineReport::payment(
        optional_id(row.field("reference"))?,
        row.field("id").id()?,
        amount.amount,
        fee.unwrap_or(0),
    ))
}
