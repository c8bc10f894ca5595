//! The working copy of the books while one batch of facts is decided.

use std::{collections::HashMap, sync::Arc};

use paidonce_shared::{
    config::{Account, Config, Topic},
    money::Money,
    records::{
        Subject,
        deliveries::Notice,
        exceptions::{Closing, Exception, ExceptionKind},
    },
};
use serde_json::Value;
use time::OffsetDateTime;

use super::{Attempt, Books, Effects, Input, Order, Payment, Payout, Return, Settlement, SettlementLine};
use crate::observation::PaymentName;

/// A record as it is stored, if it is, and as the facts so far leave it.
pub(super) struct Draft<T> {
    pub stored: Option<T>,
    pub now: T,
}

impl<T: Clone + PartialEq> Draft<T> {
    fn of(stored: T) -> Self {
        Self { stored: Some(stored.clone()), now: stored }
    }

    pub fn is_changed(&self) -> bool {
        self.stored.as_ref() != Some(&self.now)
    }
}

pub(super) struct Desk<'a> {
    pub config: &'a Config,
    pub now: OffsetDateTime,
    pub payments: Vec<Draft<Payment>>,
    /// Positions in `payments`, by [`claim`].
    pub claims: HashMap<[String; 3], usize>,
    /// The payments that a fact has concerned, in order, and through which account.
    pub opened: Vec<(usize, Arc<Account>)>,
    pub orphans: Vec<Draft<Return>>,
    pub attempts: Attempts,
    pub orders: HashMap<i64, Draft<Order>>,
    pub payouts: Vec<Draft<Payout>>,
    pub settlements: Vec<Draft<Settlement>>,
    pub lines: Vec<Draft<SettlementLine>>,
    pub effects: Effects,
    unused_ids: std::vec::IntoIter<i64>,
}

pub(super) fn claim(account: &Account, provider_id: &str) -> [String; 3] {
    [&account.merchant, account.provider_name(), provider_id].map(String::from)
}

pub(super) struct Attempts(Vec<Attempt>);

impl Attempts {
    pub fn get(&self, merchant: &str, reference: &str) -> Option<&Attempt> {
        let found =
            self.0.binary_search_by_key(&(reference, merchant), |attempt| (&attempt.reference, &attempt.merchant));
        found.ok().map(|position| &self.0[position])
    }

    /// The attempt with this reference, if it was saved for this account.
    pub fn at(&self, config: &Config, account: &Account, reference: &str) -> Option<&Attempt> {
        self.get(&account.merchant, reference)
            .filter(|attempt| config.is_stored_as(account, &attempt.account, &attempt.provider))
    }
}

impl<'a> Desk<'a> {
    pub fn new(config: &'a Config, now: OffsetDateTime, mut books: Books) -> Self {
        books.attempts.sort_by(|a, b| (&a.reference, &a.merchant).cmp(&(&b.reference, &b.merchant)));
        let claim = |payment: &Payment| [&payment.merchant, &payment.provider, &payment.provider_id].map(String::clone);
        Self {
            config,
            now,
            claims: books.payments.iter().map(claim).zip(0..).collect(),
            payments: books.payments.into_iter().map(Draft::of).collect(),
            opened: Vec::new(),
            orphans: books.orphans.into_iter().map(Draft::of).collect(),
            attempts: Attempts(books.attempts),
            orders: books.orders.into_iter().map(|order| (order.id, Draft::of(order))).collect(),
            payouts: books.payouts.into_iter().map(Draft::of).collect(),
            settlements: books.settlements.into_iter().map(Draft::of).collect(),
            lines: books.lines.into_iter().map(Draft::of).collect(),
            effects: Effects::default(),
            unused_ids: books.unused_ids.into_iter(),
        }
    }

    pub fn new_id(&mut self) -> i64 {
        self.unused_ids.next().expect("the books hold an id for each record that the facts can create")
    }

    /// Finds a payment and marks it to be concluded. A name that two payments share finds neither.
    pub fn open_file(&mut self, input: &Input, name: &PaymentName) -> Option<usize> {
        let account = &input.account;
        let position = match name {
            PaymentName::Id(id) => *self.claims.get(&claim(account, id))?,
            PaymentName::Reference(_) | PaymentName::Alias(_) => {
                let mut named = self.payments.iter().enumerate().filter(|(_, Draft { now, .. })| {
                    now.merchant == account.merchant && now.provider == account.provider_name() && now.answers_to(name)
                });
                named.next().filter(|_| named.next().is_none())?.0
            }
        };
        self.opened.push((position, account.clone()));
        Some(position)
    }
}

impl Effects {
    pub(super) fn raise(&mut self, about: About, kind: ExceptionKind, detail: String) {
        let About { merchant, subject, reference, money } = about;
        self.exceptions.push(Exception { merchant, kind, subject, reference, money, detail });
    }

    pub(super) fn close(&mut self, merchant: &str, subject: Subject, kind: ExceptionKind, resolution: &'static str) {
        self.closings.push(Closing { merchant: merchant.into(), kind, subject, resolution });
    }

    pub(super) fn tell(
        &mut self,
        config: &Config,
        merchant: &str,
        topic: Topic,
        name: &str,
        data: impl FnOnce() -> Value,
    ) {
        if config.subscribers(merchant, topic).next().is_some() {
            self.notices.push(Notice { merchant: merchant.into(), topic, name: name.into(), data: data() });
        }
    }
}

/// The part of an exception that says what it is about.
pub(super) struct About {
    pub merchant: String,
    pub subject: Subject,
    pub reference: Option<String>,
    pub money: Option<Money>,
}

impl Payment {
    pub(super) fn about(&self, subject: Subject, amount: i64) -> About {
        let reference = self.reference.clone().or_else(|| Some(self.provider_id.clone()));
        About { merchant: self.merchant.clone(), subject, reference, money: Some(self.money(amount)) }
    }
}
