//! What a provider knows, in no provider's words. Amounts are ISO 4217 minor units.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use time::serde::rfc3339;

use super::Mode;

/// Unique across every record of every account. Each provider dresses it in its own way on the wire.
pub type Id = u64;

/// What a payer does.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pay {
    pub reference: String,
    /// Without a fee that the payer bears.
    pub amount: i64,
    pub currency: String,
    #[serde(default)]
    pub fee: i64,
    #[serde(default)]
    pub payer_bears_fee: bool,
    /// Now, when left out.
    #[serde(default, with = "rfc3339::option")]
    pub at: Option<OffsetDateTime>,
    /// The account's, when left out.
    pub mode: Option<Mode>,
}

impl Pay {
    pub fn new(reference: impl Into<String>, amount: i64, currency: impl Into<String>) -> Self {
        let (reference, currency) = (reference.into(), currency.into());
        Self { reference, amount, currency, fee: 0, payer_bears_fee: false, at: None, mode: None }
    }

    /// A fee that comes out of the amount.
    pub fn fee(self, fee: i64) -> Self {
        Self { fee, ..self }
    }

    /// A fee that the payer pays on top of the amount.
    pub fn payer_borne_fee(self, fee: i64) -> Self {
        Self { fee, payer_bears_fee: true, ..self }
    }

    pub fn at(self, at: OffsetDateTime) -> Self {
        Self { at: Some(at), ..self }
    }

    pub fn mode(self, mode: Mode) -> Self {
        Self { mode: Some(mode), ..self }
    }
}

/// What the merchant asked for when it started a payment through the API.
#[derive(Clone, Debug, Serialize)]
pub struct Checkout {
    pub amount: i64,
    pub return_url: Option<String>,
    /// A late payment is still taken.
    pub expired: bool,
    /// Fields that the provider hands back untouched.
    #[serde(skip)]
    pub(super) echoed: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PaymentStatus {
    /// A checkout that nobody has tried to pay.
    Unpaid,
    Failed,
    Succeeded,
    /// Succeeded, and then taken back by the provider with no refund or dispute.
    Reversed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Payment {
    pub id: Id,
    /// The id as the provider's callbacks and lookups spell it.
    pub provider_id: String,
    pub reference: String,
    pub status: PaymentStatus,
    pub amount: i64,
    pub currency: String,
    pub fee: i64,
    pub payer_bears_fee: bool,
    pub mode: Mode,
    #[serde(with = "rfc3339")]
    pub created_at: OffsetDateTime,
    #[serde(with = "rfc3339::option")]
    pub paid_at: Option<OffsetDateTime>,
    pub checkout: Option<Checkout>,
    pub refunds: Vec<Id>,
    pub dispute: Option<Id>,
    pub settlement: Option<Id>,
}

impl Payment {
    /// What left the payer's account.
    pub fn charged(&self) -> i64 {
        self.amount + self.payer_fee()
    }

    /// What the merchant is owed.
    pub fn net(&self) -> i64 {
        self.charged() - self.fee
    }

    pub(super) fn payer_fee(&self) -> i64 {
        if self.payer_bears_fee { self.fee } else { 0 }
    }

    pub(super) fn has_expired(&self, life: time::Duration) -> bool {
        self.checkout.as_ref().is_some_and(|checkout| checkout.expired)
            || self.created_at + life < OffsetDateTime::now_utc()
    }

    /// The price that the payer was shown.
    pub(super) fn asked(&self) -> i64 {
        self.checkout.as_ref().map_or(self.amount, |checkout| checkout.amount)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RefundStatus {
    Pending,
    Completed,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Refund {
    pub id: Id,
    pub payment: Id,
    pub amount: i64,
    pub status: RefundStatus,
    /// The merchant's note or reference; a refund made in the dashboard has none.
    pub note: Option<String>,
    #[serde(with = "rfc3339")]
    pub created_at: OffsetDateTime,
    pub settlement: Option<Id>,
    #[serde(skip)]
    pub(super) echoed: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DisputeStatus {
    Open,
    Won,
    Lost,
}

#[derive(Clone, Debug, Serialize)]
pub struct Dispute {
    pub id: Id,
    pub payment: Id,
    pub amount: i64,
    pub status: DisputeStatus,
    #[serde(with = "rfc3339")]
    pub created_at: OffsetDateTime,
    pub settlement: Option<Id>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Recipient {
    pub bank_code: String,
    pub account_number: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TransferStatus {
    Pending,
    Succeeded,
    Failed,
    Reversed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Transfer {
    pub id: Id,
    pub reference: String,
    pub amount: i64,
    pub fee: i64,
    pub currency: String,
    pub recipient: Recipient,
    pub status: TransferStatus,
    #[serde(with = "rfc3339")]
    pub created_at: OffsetDateTime,
}

/// One batch paid to the merchant's bank.
#[derive(Clone, Debug, Serialize)]
pub struct Settlement {
    pub id: Id,
    pub currency: String,
    #[serde(with = "rfc3339")]
    pub at: OffsetDateTime,
    pub payments: Vec<Id>,
    pub refunds: Vec<Id>,
    pub disputes: Vec<Id>,
    pub gross: i64,
    pub fees: i64,
    pub refunded: i64,
    pub charged_back: i64,
}

impl Settlement {
    pub fn net(&self) -> i64 {
        self.gross - self.fees - self.refunded - self.charged_back
    }
}
