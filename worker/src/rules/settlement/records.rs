//! The stored settlements and their lines.

use paidonce_shared::{
    money::{Currency, Money},
    records::{Subject, SubjectKind, exceptions::ExceptionKind},
    words,
};
use sqlx::FromRow;

use crate::{
    rules::{Payment, desk::About},
    statement::LineKind,
};

/// One payment into the bank.
#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct Settlement {
    pub id: i64,
    pub merchant: String,
    pub provider: String,
    pub account: String,
    pub name: String,
    pub currency: Currency,
    /// The count and the net of its lines that are not void.
    pub lines: i64,
    pub net: i64,
    pub stated_net: Option<i64>,
    pub deductions: i64,
}

impl Settlement {
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Settlement, self.id)
    }

    pub fn money(&self, amount: i64) -> Money {
        Money::new(amount, self.currency)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines == 0 && self.stated_net.is_none()
    }

    /// The part of the provider's deductions that no line stands for. It is zero or less.
    pub(super) fn deducted(&self) -> i64 {
        self.gap().clamp(-self.deductions.max(0), 0)
    }

    /// What reached the bank beyond the lines and the deductions.
    pub(super) fn unexplained(&self) -> i64 {
        self.gap() - self.deducted()
    }

    fn gap(&self) -> i64 {
        self.stated_net.map_or(0, |stated| stated - self.net)
    }

    pub(super) fn about(&self, amount: i64) -> About {
        let (reference, money) = (Some(self.name.clone()), Some(self.money(amount)));
        About { merchant: self.merchant.clone(), subject: self.subject(), reference, money }
    }
}

words! {
    pub enum LineState {
        Matched,
        /// Its net is in suspense.
        Held,
        /// Another shop's, on a shared provider account. It is not in the ledger.
        Foreign,
        /// A person said that it did not reach the bank. Only its claim remains.
        Void,
    }
}

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct SettlementLine {
    pub id: i64,
    pub settlement_id: i64,
    /// The provider's name for the batch.
    pub settlement: String,
    pub merchant: String,
    pub provider: String,
    pub account: String,
    pub kind: LineKind,
    pub name: String,
    pub provider_id: Option<String>,
    pub nth: i32,
    pub amount: i64,
    pub fee: i64,
    pub net: i64,
    pub currency: Currency,
    pub payment_id: Option<i64>,
    pub return_id: Option<i64>,
    pub state: LineState,
    pub objection: Option<ExceptionKind>,
    /// A person has seen its objection, so that raises no exception.
    pub dismissed: bool,
    /// A later report gave other figures, and a person has been told.
    pub conflicted: bool,
}

/// What only one line can settle: a payment, or one of its returns going out or coming back.
pub(super) type Slot = (Option<i64>, LineKind, Option<i64>, bool);

impl SettlementLine {
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Line, self.id)
    }

    pub fn settlement_subject(&self) -> Subject {
        Subject::new(SubjectKind::Settlement, self.settlement_id)
    }

    pub fn money(&self, amount: i64) -> Money {
        Money::new(amount, self.currency)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        [Some(&*self.name), self.provider_id.as_deref()].into_iter().flatten()
    }

    pub(super) fn slot(&self) -> Slot {
        self.slot_in(self.payment_id, self.return_id)
    }

    pub(super) fn slot_in(&self, payment_id: Option<i64>, return_id: Option<i64>) -> Slot {
        (payment_id, self.kind, return_id, self.kind == LineKind::Return && self.amount > 0)
    }

    pub(super) fn settles_a_payment(&self) -> bool {
        self.kind == LineKind::Payment && self.state == LineState::Matched
    }

    /// The line's fee, if that is the payment's own.
    pub(super) fn fee_of(&self, payment: &Payment) -> Option<i64> {
        (self.settles_a_payment() && self.currency == payment.currency).then_some(self.fee)
    }

    pub(super) fn about(&self, payment: Option<&Payment>) -> About {
        let reference = payment.and_then(|payment| payment.reference.clone()).or_else(|| Some(self.name.clone()));
        About { merchant: self.merchant.clone(), subject: self.subject(), reference, money: Some(self.money(self.net)) }
    }
}

/// What a person does with a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineDecision {
    /// Lets it settle the payment or return that it names, though the amounts differ.
    Accept,
    /// Leaves it booked as it is.
    Dismiss,
    /// Takes a dismissal back, so that the line waits for a person again.
    Reopen,
    /// Takes it out of the bank again.
    Void,
}

#[derive(Clone, Debug, Default)]
pub struct SettlementEffects {
    /// Inserting one is claiming it.
    pub new_lines: Vec<SettlementLine>,
    pub changed_lines: Vec<SettlementLine>,
    pub settlements: Vec<Settlement>,
    /// Reported lines that we already had with the same figures, and with others.
    pub repeated: usize,
    pub conflicting: usize,
}
