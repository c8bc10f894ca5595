//! Provider adapters: bytes in, observations out.

mod adapter;
mod generic;
mod json;
mod paystack;
mod reading;
mod stripe;

use paidonce_shared::{
    config::{Account, Timing},
    provider::Provider,
};

pub use self::adapter::*;

/// Reads only the secrets that API calls need, and makes no network call.
pub fn connect(account: &Account, _timing: &Timing) -> anyhow::Result<Box<dyn Adapter>> {
    Ok(match account.settings.provider {
        Provider::Paystack => Box::new(paystack::Paystack),
        Provider::Stripe => Box::new(stripe::Stripe),
        Provider::Generic => Box::new(generic::Generic::new(account)?),
        other => anyhow::bail!("there is no adapter for {other}"),
    })
}
