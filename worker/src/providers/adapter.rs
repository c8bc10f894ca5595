//! What the worker asks of a provider. An adapter translates; it decides nothing and stores nothing.
//!
//! Each call takes a deadline, which is when the caller's lease stops covering it:
//! no request may start after it, and none outlasts it.

use std::time::Duration;

use async_trait::async_trait;
use paidonce_shared::money::{Currency, Money};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use tokio::time::Instant;

use crate::{
    observation::{Report, ReturnReport, TransferReport, Unreadable},
    resend::Resend,
    statement::{BatchReport, LineReport},
};

#[async_trait]
pub trait Adapter: Send + Sync {
    fn abilities(&self) -> Abilities;

    /// Pure. Where the provider's proof never covers the body, the result holds only questions.
    fn read_callback(&self, body: &[u8]) -> Result<Report, Unreadable>;

    /// Makes the cheapest call that needs the key.
    async fn check_key(&self, _: Instant) -> Result<(), CallError> {
        Err(CallError::Unsupported)
    }

    /// Says why the provider would refuse this checkout, before anything is saved.
    fn check_checkout(&self, _: &CheckoutRequest) -> Result<(), String> {
        Ok(())
    }

    async fn checkout(&self, _: &CheckoutRequest, _: Instant) -> Result<Checkout, CallError> {
        Err(CallError::Unsupported)
    }

    /// Every payment under the query, each with its refunds and disputes if the provider shows that it
    /// has any. A report with no observations means that the provider knows of none.
    async fn look_up(&self, _: &PaymentQuery, _: Instant) -> Result<Report, CallError> {
        Err(CallError::Unsupported)
    }

    /// One page of the payments that began in the period. `cursor` is the last page's `next`.
    async fn list_payments(&self, _: Period, _cursor: Option<&str>, _: Instant) -> Result<Page, CallError> {
        Err(CallError::Unsupported)
    }

    /// Whether a listed payment can have been refunded or disputed with no sign of it in its row.
    fn rows_hide_returns(&self) -> bool {
        false
    }

    /// All the refunds and disputes of one payment. A list that may be incomplete is an error.
    async fn returns_of(&self, _: &KnownPayment, _: Instant) -> Result<Report, CallError> {
        Err(CallError::Unsupported)
    }

    /// Sends at most one request that can move money.
    async fn send_refund(&self, _: &RefundRequest, _: Instant) -> Result<ReturnReport, CallError> {
        Err(CallError::Unsupported)
    }

    /// Sends at most one request that can move money.
    async fn send_payout(&self, _: &PayoutRequest, _: Instant) -> Result<TransferReport, CallError> {
        Err(CallError::Unsupported)
    }

    /// `None` only when the provider clearly says that it has no such transfer.
    async fn find_payout(&self, _reference: &str, _: Instant) -> Result<Option<TransferReport>, CallError> {
        Err(CallError::Unsupported)
    }

    /// One page of the batches of the period that have been paid, each with its total.
    async fn list_settlements(&self, _: Period, _cursor: Option<&str>, _: Instant) -> Result<BatchPage, CallError> {
        Err(CallError::Unsupported)
    }

    /// The batch that paid this payment, with its total, if one has.
    async fn settlement_of(&self, _provider_id: &str, _: Instant) -> Result<Option<BatchReport>, CallError> {
        Err(CallError::Unsupported)
    }

    /// One page of a batch's lines. Each must carry an id that no other line of the batch has.
    async fn settlement_lines(
        &self,
        _: &BatchReport,
        _cursor: Option<&str>,
        _: Instant,
    ) -> Result<LinePage, CallError> {
        Err(CallError::Unsupported)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Abilities {
    /// `check_key`, `look_up` and `list_payments`.
    pub lookup: bool,
    pub checkout: Option<Resend>,
    /// `send_refund` and `returns_of`.
    pub refunds: Option<Resend>,
    pub payouts: Option<Resend>,
    /// `settlement_lines`, and this way to find the batches.
    pub settlements: Option<Settlements>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settlements {
    /// `list_settlements`
    Listed,
    /// `settlement_of`
    ByPayment,
}

/// The texts reach logs and operators: they hold no secret, no URL and nothing about a customer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    /// The provider certainly did not act, and may later: no connection, a rate limit, a step before the send.
    #[error("{cause}")]
    NotSent { cause: String, retry_after: Option<Duration> },
    /// It did not act, because it does not accept our credentials.
    #[error("the provider refused the key: {0}")]
    BadKey(String),
    /// It understood, said no, and made nothing.
    #[error("the provider refused: {0}")]
    Refused(String),
    /// It already has something under this reference.
    #[error("the provider already has this reference")]
    Duplicate,
    /// It may have acted: a timeout, a reset, a 5xx, an answer that we cannot read.
    #[error("{0}")]
    Unclear(String),
    #[error("the provider does not offer this")]
    Unsupported,
}

#[derive(Clone, Debug)]
pub struct CheckoutRequest {
    pub reference: String,
    /// Derived from the merchant and the reference, for providers that take an idempotency key.
    pub idempotency_key: String,
    pub order: String,
    pub price: Money,
    pub email: Option<String>,
    pub return_url: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checkout {
    /// The provider's id for the checkout, which comes back in a [`PaymentQuery`].
    pub id: Option<String>,
    pub instructions: Instructions,
}

/// How the payer pays: at a page, or by a transfer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Instructions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bank_transfer: Option<BankTransfer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct BankTransfer {
    pub bank: String,
    pub account_number: String,
    pub account_name: String,
    pub valid_for_minutes: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PaymentQuery {
    Id(String),
    Reference { reference: String, checkout_id: Option<String> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub from: OffsetDateTime,
    pub to: OffsetDateTime,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    /// One per row, so that one unreadable row hides no other. Rows a little outside the period are fine.
    /// A row that shows signs of a refund or dispute is a `Question::Returns` instead of a payment,
    /// and a paid row that does not say how much was paid is a `Question::Payment`.
    pub rows: Vec<Result<Report, UnreadableRow>>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BatchPage {
    pub rows: Vec<Result<BatchReport, UnreadableRow>>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinePage {
    pub rows: Vec<Result<LineReport, Unreadable>>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UnreadableRow {
    pub provider_id: Option<String>,
    pub cause: Unreadable,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KnownPayment {
    pub provider_id: String,
    pub alias: Option<String>,
    pub currency: Currency,
    pub paid_at: OffsetDateTime,
    /// The references of our own refunds of it, for providers that find refunds only by those.
    pub refund_references: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct RefundRequest {
    /// Ours, a derived key. Later reports of the refund give it back as `our_reference`, where the provider can.
    pub reference: String,
    pub payment: KnownPayment,
    pub money: Money,
}

#[derive(Clone, Debug)]
pub struct PayoutRequest {
    /// Ours: 39 characters of `a-z`, `0-9` and `-`.
    pub reference: String,
    pub money: Money,
    pub recipient: Recipient,
    pub narration: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Recipient {
    pub bank_code: String,
    pub account_number: String,
    pub name: String,
}
