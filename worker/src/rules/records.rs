//! The stored records that the rules read and change.

use paidonce_shared::{
    money::{Currency, Money},
    records::{Subject, SubjectKind, exceptions::ExceptionKind, orders::OrderState},
    words,
};
use serde::Serialize;
use sqlx::FromRow;
use time::OffsetDateTime;

use super::{Sending, Settlement, SettlementLine, Stage};
use crate::observation::{PaymentName, ReturnKind};

/// The records that some facts concern, locked against other writers.
#[derive(Clone, Debug, Default)]
pub struct Books {
    pub payments: Vec<Payment>,
    /// Refunds and disputes whose payment we do not have.
    pub orphans: Vec<Return>,
    pub attempts: Vec<Attempt>,
    pub orders: Vec<Order>,
    pub payouts: Vec<Payout>,
    pub settlements: Vec<Settlement>,
    /// All the lines of the payments above, and those that may be waiting for them.
    pub lines: Vec<SettlementLine>,
    /// One for each payment, return or settlement line that the facts could create.
    pub unused_ids: Vec<i64>,
}

words! {
    pub enum Disposition {
        Credited,
        Held,
        /// Another shop's, on a shared provider account. It is not in the ledger.
        Foreign,
    }
}

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct Payment {
    pub id: i64,
    pub merchant: String,
    pub provider: String,
    pub provider_id: String,
    pub alias: Option<String>,
    pub account: String,
    pub reference: Option<String>,
    pub amount: i64,
    pub currency: Currency,
    pub fee: Option<i64>,
    pub payer_fee: Option<i64>,
    pub paid_at: OffsetDateTime,
    pub reversed: bool,
    /// Two reports of it disagreed, and a person has been told.
    pub conflicted: bool,
    pub event_id: Option<i64>,
    pub disposition: Disposition,
    pub held_for: Option<ExceptionKind>,
    /// A person chose to leave it in suspense, so it is not matched by itself.
    pub dismissed: bool,
    pub order_id: Option<i64>,
    /// What went to sales.
    pub credited: i64,
    #[sqlx(skip)]
    pub returns: Vec<Return>,
}

impl Payment {
    /// Whatever a settlement line could call it.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        [Some(&*self.provider_id), self.alias.as_deref(), self.reference.as_deref()].into_iter().flatten()
    }

    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Payment, self.id)
    }

    /// Its id in the API, which survives a restore.
    pub fn public_id(&self) -> String {
        format!("{}:{}", self.provider, self.provider_id)
    }

    pub fn money(&self, amount: i64) -> Money {
        Money::new(amount, self.currency)
    }

    pub fn answers_to(&self, name: &PaymentName) -> bool {
        match name {
            PaymentName::Id(id) => self.provider_id == *id,
            PaymentName::Reference(reference) => self.reference.as_ref() == Some(reference),
            PaymentName::Alias(alias) => self.alias.as_ref() == Some(alias),
        }
    }

    /// What the payer has got back by refunds, or by disputes.
    pub fn returned_by(&self, kind: ReturnKind) -> i64 {
        self.sum(|back| back.kind == kind && back.sending.state == Stage::Succeeded)
    }

    /// What the payer has got back in any way.
    pub fn returned(&self) -> i64 {
        self.sum(|back| back.sending.state == Stage::Succeeded).max(if self.reversed { self.amount } else { 0 })
    }

    /// What the provider took back with no refund or dispute to account for it.
    pub fn reversed_amount(&self) -> i64 {
        self.returned() - self.returned_by(ReturnKind::Refund) - self.returned_by(ReturnKind::Dispute)
    }

    /// What the payer has got back, or may be about to.
    pub fn returning(&self) -> i64 {
        self.sum(Return::is_live).max(self.returned())
    }

    pub fn left(&self) -> i64 {
        (self.amount - self.returning()).max(0)
    }

    fn sum(&self, counts: impl Fn(&Return) -> bool) -> i64 {
        self.returns.iter().filter(|back| counts(back)).map(|back| back.amount).sum()
    }
}

/// A refund or a dispute.
#[derive(Clone, Debug, PartialEq, FromRow, Serialize)]
pub struct Return {
    pub id: i64,
    pub payment_id: Option<i64>,
    /// A [`PaymentName`] as text, while there is no payment.
    pub awaits: Option<String>,
    pub merchant: String,
    pub provider: String,
    pub account: String,
    pub kind: ReturnKind,
    pub provider_id: Option<String>,
    pub key: Option<String>,
    pub reference: Option<String>,
    pub amount: i64,
    pub currency: Currency,
    pub cleared_to_send: bool,
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub sending: Sending,
}

impl Return {
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Return, self.id)
    }

    pub fn money(&self) -> Money {
        Money::new(self.amount, self.currency)
    }

    /// Whether this could be our refund, told of by a provider that does not give our reference back.
    pub fn could_be(&self, ours: &Self) -> bool {
        self.kind == ours.kind && self.reference.is_none() && self.amount == ours.amount && self.is_live()
    }

    /// Done, or not yet known to have failed.
    pub fn is_live(&self) -> bool {
        !self.sending.state.has_failed()
    }
}

words! {
    pub enum AttemptState { Pending, Succeeded, Failed, Expired }
}

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct Attempt {
    pub id: i64,
    pub order_id: i64,
    pub merchant: String,
    pub reference: String,
    pub account: String,
    pub provider: String,
    pub created_at: OffsetDateTime,
}

impl Attempt {
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Attempt, self.id)
    }
}

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct Order {
    pub id: i64,
    pub name: String,
    #[sqlx(flatten)]
    pub price: Money,
    pub state: OrderState,
}

#[derive(Clone, Debug, PartialEq, FromRow, Serialize)]
pub struct Payout {
    pub id: i64,
    pub merchant: String,
    pub key: String,
    pub reference: String,
    pub provider: String,
    pub account: String,
    pub provider_id: Option<String>,
    #[sqlx(flatten)]
    pub money: Money,
    pub fee: Option<i64>,
    pub conflicted: bool,
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub sending: Sending,
}

impl Payout {
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Payout, self.id)
    }
}
