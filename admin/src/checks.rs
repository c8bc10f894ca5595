//! Checks of what a caller gives, by whichever way it comes. A refusal names the field at fault.

use paidonce_shared::{money::MAX_AMOUNT, names::check_name};
use paidonce_worker::accounts::Connected;
use utoipa::openapi::{KnownFormat, Object, SchemaFormat, Type};

use crate::problem::Problem;

pub fn check_text(field: impl std::fmt::Display, text: &str) -> Result<(), Problem> {
    check_name(text).map_err(|bad| Problem::invalid(field, bad))
}

pub fn check_amount(amount: i64) -> Result<(), Problem> {
    (1..=MAX_AMOUNT)
        .contains(&amount)
        .ok_or_else(|| Problem::invalid("amount", format_args!("must be from 1 to {MAX_AMOUNT} minor units")))
}

/// What [`check_amount`] lets through, for the API's description.
pub fn amount_schema() -> Object {
    Object::builder()
        .schema_type(Type::Integer)
        .format(Some(SchemaFormat::KnownFormat(KnownFormat::Int64)))
        .minimum(Some(1))
        .maximum(Some(MAX_AMOUNT))
        .description(Some("In minor units: kobo for NGN."))
        .build()
}

/// A person's reason for a decision, for the audit trail.
pub fn check_reason(reason: &str) -> Result<(), Problem> {
    const LONGEST: usize = 2000;
    let fits = !reason.trim().is_empty() && reason.len() <= LONGEST && !reason.contains('\0');
    fits.ok_or_else(|| Problem::invalid("reason", format_args!("must be 1 to {LONGEST} bytes of text")))
}

pub fn check_refundable(Connected { account, adapter }: &Connected, field: &str) -> Result<(), Problem> {
    let refusal =
        || Problem::invalid(field, format_args!("{} has no refund API that Paidonce can use", account.provider_name()));
    adapter.abilities().refunds.map(drop).ok_or_else(refusal)
}
