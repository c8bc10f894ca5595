//! Monnify's settlements. It has no list of them, so each is found through one of its payments.

use paidonce_shared::money::{Currency, Unit::Major};

use super::read::{LAGOS, currency, time};
use crate::{
    providers::{
        json::{Field, Object, Read},
        reading::{in_currency_of, optional_id, stated_batch},
    },
    statement::{BatchReport, LineReport},
};

pub fn batch(detail: &Object) -> Read<BatchReport> {
    let currency = currency(detail).optional(Field::currency)?.unwrap_or(Currency::NGN);
    let (at, net) = (time(detail.field("settlementTime"))?, detail.field("amount").signed(Major, currency)?);
    Ok(stated_batch(
        detail.field("settlementReference").id()?,
        currency,
        at.checked_to_offset(LAGOS).unwrap_or(at),
        net,
        0,
    ))
}

pub fn line(batch: &BatchReport, row: &Object) -> Read<LineReport> {
    currency(row).optional(|code| in_currency_of(batch, code))?;
    let amount = row.field("amountPaid").money(Major, batch.currency)?.amount;
    let fee = amount - row.field("settlementAmount").signed(Major, batch.currency)?;
    Ok(LineReport::payment(
        optional_id(row.field("paymentReference"))?,
        row.field("transactionReference").id()?,
        amount,
        fee,
    ))
}
