//! What a provider told us, in words that are the same for every provider.
//! Adapters make these from callbacks and API answers; the rules take nothing else from outside.

use paidonce_shared::{money::Money, provider::Mode, words};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

/// One callback or answer. With no observations, it moves no money or found nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// Only where the provider says so.
    pub mode: Option<Mode>,
    pub observations: Vec<Observation>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    Payment(PaymentReport),
    /// No money has arrived for this reference. That is never final.
    Unpaid {
        reference: String,
        status: UnpaidStatus,
    },
    Return(ReturnReport),
    Transfer(TransferReport),
    /// Something happened, but the report does not say or prove what.
    Question(Question),
}

/// Money arrived.
#[derive(Clone, Debug, PartialEq)]
pub struct PaymentReport {
    /// The claim. Every report of one payment must give the same text.
    pub provider_id: String,
    pub reference: Option<String>,
    /// A second id by which the provider names the payment in refunds, disputes or settlements.
    pub alias: Option<String>,
    /// All that the payer paid, above zero.
    pub received: Money,
    /// What the provider keeps, whoever bore it, in the currency received.
    pub fee: Option<i64>,
    /// The part of `received` that the provider says it added to the price as its fee.
    pub payer_fee: Option<i64>,
    pub paid_at: Option<OffsetDateTime>,
    /// The provider took all of it back, and no refund or dispute of its own accounts for that.
    pub reversed: bool,
}

words! {
    pub enum UnpaidStatus {
        /// Money may be on its way.
        Pending,
        /// The payer has not tried, or has left.
        Abandoned,
        Failed,
    }
}

words! {
    /// The ways in which money goes back to a payer.
    pub enum ReturnKind { Refund, Dispute }
}

/// One refund or dispute, never a running total.
#[derive(Clone, Debug, PartialEq)]
pub struct ReturnReport {
    pub kind: ReturnKind,
    /// The claim.
    pub provider_id: String,
    /// The reference that we sent with it, where the provider gives it back.
    pub our_reference: Option<String>,
    pub payment: PaymentName,
    /// Above zero.
    pub money: Money,
    pub status: ReturnStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReturnStatus {
    /// A refund under way, or an open dispute.
    Pending,
    /// The payer has the money: a completed refund, or a lost dispute.
    Returned,
    /// The merchant keeps it: a failed refund, or a won dispute.
    Kept,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TransferReport {
    /// Ours, if we sent it.
    pub reference: String,
    pub provider_id: Option<String>,
    pub money: Option<Money>,
    pub fee: Option<i64>,
    pub status: TransferStatus,
    /// The provider's own status word, such as `otp`. Never free text, which can name the recipient.
    pub provider_status: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferStatus {
    Accepted,
    Succeeded,
    Failed,
    Reversed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PaymentName {
    Id(String),
    Reference(String),
    Alias(String),
}

/// What to ask the provider.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Payment(PaymentName),
    /// The refunds and disputes of this payment.
    Returns(PaymentName),
    /// The transfer with this reference.
    Transfer(String),
}

impl PaymentName {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Id(name) | Self::Reference(name) | Self::Alias(name) => name,
        }
    }

    /// With its kind, as stored on a refund that waits for its payment.
    pub fn tagged(&self) -> String {
        let tag = match self {
            Self::Id(_) => "id",
            Self::Reference(_) => "reference",
            Self::Alias(_) => "alias",
        };
        format!("{tag}:{}", self.as_str())
    }

    pub fn from_tagged(text: &str) -> Option<Self> {
        match text.split_once(':')? {
            ("id", name) => Some(Self::Id(name.into())),
            ("reference", name) => Some(Self::Reference(name.into())),
            ("alias", name) => Some(Self::Alias(name.into())),
            _ => None,
        }
    }
}

impl Question {
    pub fn about(&self) -> &str {
        match self {
            Self::Payment(name) | Self::Returns(name) => name.as_str(),
            Self::Transfer(reference) => reference,
        }
    }
}

impl Observation {
    /// All that is left of an observation whose source is not proven.
    pub fn into_question(self) -> Self {
        Self::Question(match self {
            Self::Payment(paid) => Question::Payment(PaymentName::Id(paid.provider_id)),
            Self::Unpaid { reference, .. } => Question::Payment(PaymentName::Reference(reference)),
            Self::Return(back) => Question::Returns(back.payment),
            Self::Transfer(transfer) => Question::Transfer(transfer.reference),
            Self::Question(question) => question,
        })
    }
}

/// An authentic report that we do not understand. It is kept, and can be replayed after a fix.
/// The text names the field and the fault. It may quote a status word, but nothing about a customer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);
