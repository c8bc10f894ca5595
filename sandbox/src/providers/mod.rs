//! Simulated payment providers. Each [`Account`] is a loopback server that speaks one provider's wire format, keeps
//! its own record of what really happened, and misbehaves on request.
//!
//! Nothing here shares code with the product, so a misreading on one side shows as a difference.
//!
//! ```no_run
//! # use paidonce_sandbox::providers::{Account, Call, Fault, Mode, Pay, Provider, Times};
//! # async fn example() -> anyhow::Result<()> {
//! let account = Account::start(Provider::Paystack, Mode::Test).await?;
//! // Configure the product with `account.toml()` and `account.env()`, then:
//! account.set_callback_url("http://127.0.0.1:8080/callbacks/acme/paystack");
//! let paid = account.pay(Pay::new("acme-1", 2_500_000, "NGN"));
//! account.deliver(&paid).await?;
//! account.inject(Call::Refund, Fault::LoseAnswer, Times::ONCE);
//! # Ok(())
//! # }
//! ```

mod account;
mod actions;
mod book;
mod callbacks;
mod control;
mod dialects;
mod faults;
mod pay_page;
mod records;
mod server;
#[cfg(test)]
mod tests;
mod wire;

use serde::{Deserialize, Serialize};

pub use account::Account;
pub use actions::Event;
pub use book::{Book, Refusal};
pub use callbacks::Callback;
pub use dialects::PAYER_EMAIL;
pub use faults::{Call, CallbackFault, Fault, Hold, Moment, Times};
pub use records::{
    Checkout, Dispute, DisputeStatus, Id, Pay, Payment, PaymentStatus, Recipient, Refund, RefundStatus, Settlement,
    Transfer, TransferStatus,
};

/// Displays as the name that the product's configuration uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Provider {
    Paystack,
    Stripe,
    Flutterwave,
    Monnify,
    Velvpay,
    Generic,
}

impl Provider {
    pub const ALL: [Self; 6] =
        [Self::Paystack, Self::Stripe, Self::Flutterwave, Self::Monnify, Self::Velvpay, Self::Generic];

    pub fn supports(self) -> Supports {
        dialects::of(self).supports()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    Live,
    Test,
}

/// Which of a provider's callback schemes an account uses. Most providers have only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signing {
    /// Paystack's `x-paystack-signature`; Standard Webhooks for `generic`.
    Usual,
    /// Paystack's timestamped `Paystack-Signature`; an HMAC header for `generic`.
    Alternative,
}

/// What a provider can do, so that a scenario is skipped for a declared reason and no other.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Supports {
    /// Checkout, lookup by reference and a list of payments.
    pub api: bool,
    /// A callback's authentication covers its body.
    pub signed_body: bool,
    /// A payment says whether it is live or test.
    pub mode_in_events: bool,
    /// A declined payment is announced.
    pub failure_callbacks: bool,
    pub other_currencies: bool,
    pub payer_borne_fee: bool,
    pub payouts: bool,
    pub payout_reversals: bool,
    pub refunds: bool,
    /// A repeated refund request is refused or replayed, rather than paid again.
    pub idempotent_refunds: bool,
    pub disputes: bool,
    pub settlements: bool,
}
