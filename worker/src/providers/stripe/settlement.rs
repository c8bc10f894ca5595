//! Stripe's payouts to the merchant's bank, and the balance transactions in each.

use super::read::unit;
use crate::{
    providers::{
        json::{Field, Object, Read},
        reading::{in_currency_of, stated_batch},
    },
    statement::{BatchReport, LineKind, LineReport},
};

/// Stripe can say what is in a payout only if it was automatic, and only once it has worked that out.
pub fn batch(payout: &Object) -> Read<Option<BatchReport>> {
    if !payout.field("status").is("paid") || !payout.field("reconciliation_status").is("completed") {
        return Ok(None);
    }
    let currency = payout.field("currency").currency()?;
    let net = payout.field("amount").signed(unit(currency), currency)?;
    Ok(Some(stated_batch(payout.field("id").id()?, currency, payout.field("arrival_date").time()?, net, 0)))
}

/// Named as in Stripe's own report, so that a payout that comes by both routes is one.
pub fn line(batch: &BatchReport, row: &Object) -> Read<Option<LineReport>> {
    let Some(kind) = LineKind::of_stripe_category(&row.field("reporting_category").word()?) else { return Ok(None) };
    let (currency, source) = (in_currency_of(batch, row.field("currency"))?, row.field("source"));
    let intent = source.object().ok().map(|source| source.field("payment_intent").optional(Field::related_id));
    let figure = |name| row.field(name).signed(unit(currency), currency);
    Ok(Some(LineReport {
        kind,
        name: source.or(row.field("id")).related_id()?,
        name_is_a_reference: false,
        provider_id: intent.transpose()?.flatten(),
        amount: figure("amount")?,
        fee: figure("fee")?,
        net: figure("net")?,
    }))
}
