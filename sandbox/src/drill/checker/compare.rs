//! The comparison itself: a pure function of what was asked, what happened and what is stored.
//!
//! It knows nothing of how Paidonce decides. It only counts, and asks whether the counts agree.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::Kind::{Doubled, Lost, Stuck, Wrong};
use super::records::{self, Records};
use super::truth::{self, Truth};
use super::{Difference, Kind};
use crate::drill::CURRENCY;
use crate::drill::journal::{Item, Journal, Order};
use crate::providers::{RefundStatus, TransferStatus};

pub fn compare(journal: &Journal, truth: &Truth, records: &Records) -> Vec<Difference> {
    let mut found = Found::default();
    found.payments(truth, records);
    found.orders(journal, truth, records);
    found.refunds(journal, truth, records);
    found.payouts(journal, truth, records);
    found.amount("bank", "settled to the bank", records.bank, journal.settled);
    for (work, count) in &records.unfinished {
        found.add(Stuck, work, format!("{count} left undone"));
    }
    for (name, alarm) in &records.alarms {
        found.add(Wrong, name, format!("nothing that happened explains {alarm}"));
    }
    found.0
}

struct Groups<'a, Key, Row>(HashMap<Key, Vec<&'a Row>>);

impl<'a, Key: Eq + Hash, Row> Groups<'a, Key, Row> {
    fn by(rows: impl IntoIterator<Item = &'a Row>, key: impl Fn(&'a Row) -> Key) -> Self {
        let mut groups: HashMap<Key, Vec<&Row>> = HashMap::new();
        rows.into_iter().for_each(|row| groups.entry(key(row)).or_default().push(row));
        Self(groups)
    }

    /// Removes a group, so that what is left at the end is what nothing accounts for.
    fn take(&mut self, key: Key) -> Vec<&'a Row> {
        self.0.remove(&key).unwrap_or_default()
    }

    fn left(self) -> impl Iterator<Item = &'a Row> {
        self.0.into_values().flatten()
    }
}

/// What an order's items are due.
#[derive(Clone, Copy, PartialEq)]
enum Due {
    Nothing,
    /// Its payment went back in full, or may have, before or after they left.
    AtMostOnce,
    Once,
}

#[derive(Default)]
struct Found(Vec<Difference>);

impl Found {
    fn add(&mut self, kind: Kind, about: &str, detail: impl Into<String>) {
        self.0.push(Difference { kind, about: about.to_owned(), detail: detail.into() });
    }

    fn amount(&mut self, about: &str, what: &str, booked: i64, real: i64) {
        let kind = match booked.cmp(&real) {
            Ordering::Less => Lost,
            Ordering::Equal => return,
            Ordering::Greater => Doubled,
        };
        self.add(kind, about, format!("the ledger has {booked} {what}, and it was really {real}"));
    }

    fn payments(&mut self, truth: &Truth, records: &Records) {
        let mut stored = Groups::by(&records.payments, |payment| &*payment.provider_id);
        for real in &truth.payments {
            let (about, id) = (&real.reference, &real.provider_id);
            match stored.take(id)[..] {
                [] => self.add(Lost, about, format!("payment {id} is not booked")),
                [booked] => self.payment(real, booked),
                ref all => self.add(Doubled, about, format!("payment {id} is booked {} times", all.len())),
            }
        }
        for invented in stored.left() {
            self.add(Wrong, &invented.provider_id, "this payment is booked, and was never made");
        }
    }

    fn payment(&mut self, real: &truth::Payment, booked: &records::Payment) {
        let about = &real.reference;
        self.amount(about, "received", booked.received, real.charged);
        self.amount(about, "given back", booked.returned, real.returned);
        // Some providers tell the fee only when they settle.
        if booked.fee != 0 {
            self.amount(about, "in fees", booked.fee, real.fee);
        }
        if booked.currency != real.currency {
            self.add(Wrong, about, format!("paid in {}, and booked in {}", real.currency, booked.currency));
        }
        if booked.sales == 0 {
            self.amount(about, "in suspense", booked.suspense, real.charged - real.returned);
        } else if booked.sales != real.amount || booked.suspense != 0 || booked.seen {
            let records::Payment { sales, suspense, seen, .. } = booked;
            let detail = format!("{} became {sales} in sales and {suspense} in suspense", real.amount);
            self.add(Wrong, about, if *seen { format!("{detail}, and an exception is still open") } else { detail });
        }
        if booked.suspense > 0 && !booked.seen && !booked.dismissed {
            self.add(Stuck, about, format!("{} is in suspense, with no open exception", booked.suspense));
        }
    }

    fn orders(&mut self, journal: &Journal, truth: &Truth, records: &Records) {
        let mut made = Groups::by(&truth.payments, |payment| journal.attempts.get(&payment.reference));
        let sales = records.payments.iter().filter(|payment| payment.sales != 0);
        let mut sales = Groups::by(sales, |payment| payment.order.as_ref());
        let mut claims = Groups::by(&records.items, |claim| (&*claim.order, &*claim.item));
        let mut parcels = Groups::by(&truth.parcels, |parcel| (&*parcel.order, &*parcel.item));
        for (name, order) in &journal.orders {
            let mut good = made.take(Some(name));
            good.retain(|payment| pays(order, payment) || journal.accepted.contains(&payment.reference));
            let due = self.order(name, &good, &sales.take(Some(name)));
            for &item in order.items {
                let key = (&**name, item.key());
                self.item(name, item, due, &claims.take(key), &parcels.take(key));
            }
        }
        for sale in sales.left() {
            self.add(Wrong, &sale.provider_id, "this payment is in sales, for no order of the shop's");
        }
        for parcel in parcels.left() {
            self.add(Wrong, &parcel.order, format!("{} left, and nobody ordered it", parcel.item));
        }
    }

    fn order(&mut self, name: &str, good: &[&truth::Payment], credited: &[&records::Payment]) -> Due {
        let paid_by = good.iter().find(|payment| credited.iter().any(|sale| sale.provider_id == payment.provider_id));
        match (credited, paid_by) {
            ([], _) if good.is_empty() => {}
            ([], _) => self.add(Lost, name, "the order was paid for, and is not credited"),
            ([sale], None) => self.add(Wrong, name, format!("{} is credited, and does not pay it", sale.provider_id)),
            ([_], Some(_)) => {}
            _ => self.add(Doubled, name, format!("the order is credited {} times", credited.len())),
        }
        match paid_by {
            None => Due::Nothing,
            Some(payment) if payment.returned >= payment.amount || credited[0].refund_in_doubt => Due::AtMostOnce,
            Some(_) => Due::Once,
        }
    }

    fn item(&mut self, order: &str, item: Item, due: Due, claims: &[&records::Item], parcels: &[&truth::Parcel]) {
        let mut add = |kind, detail: &str| self.add(kind, order, format!("{} {detail}", item.key()));
        let (claim, parcel) = match (claims, parcels) {
            ([_, _, ..], _) => return add(Doubled, &format!("is claimed {} times", claims.len())),
            (_, [_, _, ..]) => return add(Doubled, &format!("left {} times", parcels.len())),
            ([], []) if due == Due::Once => return add(Lost, "is paid for, and was never fulfilled"),
            ([], []) => return,
            _ if due == Due::Nothing => return add(Wrong, "was fulfilled, and is not paid for"),
            ([], [_]) => return add(Wrong, "left with no record of it"),
            ([claim], parcels) => (claim, parcels.first()),
        };
        match (&*claim.state, parcel) {
            (_, Some(parcel)) if claim.key.as_ref() != Some(&parcel.key) => add(Wrong, "left under another key"),
            ("done", None) if item.destination().is_some() => add(Lost, "is shown as done, and never left"),
            ("done", _) => {}
            ("cancelled", Some(_)) => add(Wrong, "is shown as cancelled, and it left"),
            ("cancelled", None) if due == Due::Once => add(Lost, "is paid for, and was cancelled"),
            ("cancelled", None) => {}
            _ if claim.seen => {}
            (state, _) => add(Stuck, &format!("is {state}, with no open exception or dead letter")),
        }
    }

    fn refunds(&mut self, journal: &Journal, truth: &Truth, records: &Records) {
        for (reference, made) in Groups::by(&truth.refunds, |refund| &refund.reference).0 {
            let asked = journal.refunds.get(reference).copied().unwrap_or_default();
            if made.len() > asked {
                self.add(Doubled, reference, format!("{} refunds were made, and {asked} asked for", made.len()));
            }
        }
        let stored: HashSet<&String> = records.refunds.iter().map(|refund| &refund.key).collect();
        for key in journal.refund_keys.iter().filter(|key| !stored.contains(key)) {
            self.add(Lost, key, "the refund was asked for, and is not stored");
        }
        let mut made = Groups::by(&truth.refunds, |refund| &refund.note);
        for refund in &records.refunds {
            let outcomes = made.take(&refund.reference).into_iter().map(|real| match real.status {
                RefundStatus::Pending => "accepted",
                RefundStatus::Completed => "succeeded",
                RefundStatus::Failed => "failed",
            });
            self.outgoing(&refund.key, &refund.state, refund.seen, &outcomes.collect::<Vec<_>>());
        }
    }

    fn payouts(&mut self, journal: &Journal, truth: &Truth, records: &Records) {
        let mut stored = Groups::by(&records.payouts, |payout| &payout.key);
        let mut made = Groups::by(&truth.transfers, |transfer| &transfer.account_number);
        for asked in &journal.payouts {
            let (key, transfers) = (&asked.key, made.take(&asked.account_number));
            let Some(payout) = stored.take(key).pop() else {
                self.add(Lost, key, "the payout was asked for, and is not stored");
                continue;
            };
            let outcomes = transfers.iter().map(|real| match real.status {
                TransferStatus::Pending => "accepted",
                TransferStatus::Succeeded => "succeeded",
                TransferStatus::Failed => "failed",
                TransferStatus::Reversed => "reversed",
            });
            self.outgoing(key, &payout.state, payout.seen, &outcomes.collect::<Vec<_>>());
            let paid = transfers.iter().filter(|real| real.status == TransferStatus::Succeeded);
            self.amount(key, "paid out", payout.paid, paid.map(|real| real.amount).sum());
            if let Some(real) = transfers.iter().find(|real| real.amount != asked.amount) {
                self.add(Wrong, key, format!("{} was sent, and {} asked for", real.amount, asked.amount));
            }
        }
        for transfer in made.left() {
            self.add(Wrong, &transfer.account_number, "a transfer went to this account, and nobody asked for it");
        }
    }

    /// One refund or payout, against the outcome of each that the provider made for it.
    fn outgoing(&mut self, key: &str, state: &str, seen: bool, outcomes: &[&str]) {
        match (state, outcomes) {
            (_, [_, _, ..]) => self.add(Doubled, key, format!("the provider made it {} times", outcomes.len())),
            (_, [real]) if state == *real => {}
            ("pending" | "unknown" | "accepted", [real]) => {
                self.add(Stuck, key, format!("it is shown as {state}, and has really {real}"));
            }
            (_, [real]) => self.add(Wrong, key, format!("it is shown as {state}, and is really {real}")),
            ("refused", []) => {}
            ("pending" | "unknown", []) if seen => {}
            ("pending" | "unknown", []) => self.add(Stuck, key, format!("it is {state}, with no open exception")),
            (_, []) => self.add(Lost, key, format!("it is shown as {state}, and the provider never made it")),
        }
    }
}

fn pays(order: &Order, payment: &truth::Payment) -> bool {
    !order.cancelled && payment.amount == order.price && payment.currency == CURRENCY
}
