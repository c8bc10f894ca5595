//! What the shop and its operators asked Paidonce for, in their own notes.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use super::CURRENCY;

#[derive(Clone, Debug, Default)]
pub struct Journal {
    pub orders: BTreeMap<String, Order>,
    /// The order that each reference is meant to pay.
    pub attempts: HashMap<String, String>,
    /// References whose payment an operator accepted, whatever its amount.
    pub accepted: HashSet<String>,
    /// How many refunds were asked for under each reference.
    pub refunds: HashMap<String, usize>,
    /// Those of them that the shop named.
    pub refund_keys: Vec<String>,
    pub payouts: Vec<Payout>,
    /// The net of the settlement files that were imported.
    pub settled: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    pub price: i64,
    pub items: &'static [Item],
    pub cancelled: bool,
}

/// An order has at most one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Item {
    /// From the warehouse, which honours keys.
    Box,
    /// By the courier, which does not, so a second call would be a second parcel.
    Letter,
    /// An entitlement, granted in the database.
    Ebook,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payout {
    pub key: String,
    pub amount: i64,
    /// No two payouts share one, so a transfer is traced to its payout without trusting the reference.
    pub account_number: String,
}

impl Journal {
    /// Notes an order, and a reference that is meant to pay it.
    pub fn open(&mut self, name: &str, reference: &str, order: &Order) {
        self.orders.insert(name.to_owned(), order.clone());
        self.attempts.insert(reference.to_owned(), name.to_owned());
    }

    pub fn ask_for_refund(&mut self, reference: &str) {
        *self.refunds.entry(reference.to_owned()).or_default() += 1;
    }
}

impl Order {
    pub fn new(price: i64, items: &'static [Item]) -> Self {
        Self { price, items, cancelled: false }
    }

    pub fn body(&self) -> Value {
        let item = |item: &Item| match item.destination() {
            Some(destination) => json!({"key": item.key(), "kind": "parcel", "destination": destination}),
            None => json!({"key": item.key(), "kind": "entitlement"}),
        };
        json!({"amount": self.price, "currency": CURRENCY, "items": Value::from_iter(self.items.iter().map(item))})
    }
}

impl Item {
    pub fn key(self) -> &'static str {
        self.into()
    }

    pub fn destination(self) -> Option<&'static str> {
        match self {
            Self::Box => Some("warehouse"),
            Self::Letter => Some("courier"),
            Self::Ebook => None,
        }
    }
}

impl Payout {
    pub fn new(number: usize, amount: i64) -> Self {
        Self { key: format!("payout-{number}"), amount, account_number: format!("{number:010}") }
    }

    pub fn body(&self, account: &str) -> Value {
        let recipient = json!({"bank_code": "058", "account_number": self.account_number, "name": "Ada Obi"});
        json!({"account": account, "amount": self.amount, "currency": CURRENCY, "recipient": recipient})
    }
}
