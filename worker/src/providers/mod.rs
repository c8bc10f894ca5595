//! Provider adapters: bytes in, observations out.

mod adapter;
mod client;
mod flutterwave;
mod generic;
mod json;
mod monnify;
mod paystack;
mod reading;
mod stripe;
#[cfg(test)]
mod tests;
mod velvpay;

use paidonce_shared::{
    config::{Account, Timing},
    provider::Provider,
};

pub use self::adapter::*;

/// Reads only the secrets that API calls need, and makes no network call.
pub fn connect(account: &Account, timing: &Timing) -> anyhow::Result<Box<dyn Adapter>> {
    Ok(match account.settings.provider {
        Provider::Paystack => Box::new(paystack::Paystack::new(account, timing)?),
        Provider::Stripe => Box::new(stripe::Stripe::new(account, timing)?),
        Provider::Flutterwave => Box::new(flutterwave::Flutterwave::new(account, timing)?),
        Provider::Monnify => Box::new(monnify::Monnify::new(account, timing)?),
        Provider::Velvpay => Box::new(velvpay::Velvpay::new(account, timing)?),
        Provider::Generic => Box::new(generic::Generic::new(account)?),
    })
}
