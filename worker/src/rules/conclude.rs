//! Once every fact is merged: judges each payment that they concerned, and works out what follows.

use std::collections::HashSet;

use paidonce_shared::{
    config::{Account, Topic},
    records::{exceptions::ExceptionKind, history::Line, orders::OrderState},
};
use serde_json::json;

use super::{
    Disposition, Effects, Payment,
    desk::{Desk, Draft},
    ledger,
    matching::{explain_hold, objection},
};

impl Desk<'_> {
    pub(super) fn conclude(mut self) -> Effects {
        let mut concluded = HashSet::new();
        for (position, account) in std::mem::take(&mut self.opened) {
            if concluded.insert(position) {
                self.adopt_orphans(position);
                if may_be_judged(&self.payments[position]) {
                    self.judge(position, &account);
                }
                if self.payments[position].is_changed() {
                    self.update_order(position);
                    self.update_hold(position);
                    self.settle_returns(position);
                }
            }
        }
        self.settle_orphans();
        self.settle_payouts();
        let settled_fees = self.settle_lines();
        let mut effects = self.effects;
        for payment in self.payments {
            let fee = settled_fees.get(&payment.now.id).copied().unwrap_or_default();
            let is_changed = payment.is_changed();
            let Draft { stored, now } = payment;
            if is_changed || fee.stored != fee.now {
                effects.entries.extend(ledger::for_payment(stored.as_ref(), &now, fee));
            }
            if is_changed {
                if stored.is_some() { &mut effects.changed_payments } else { &mut effects.new_payments }.push(now);
            }
        }
        effects.orders.extend(self.orders.into_values().filter(Draft::is_changed).map(|order| order.now));
        effects
    }

    fn judge(&mut self, position: usize, account: &Account) {
        let payment = &mut self.payments[position].now;
        let is_its_account = self.config.is_stored_as(account, &payment.account, &payment.provider);
        if !is_its_account && payment.disposition == Disposition::Held {
            return;
        }
        let reference = payment.reference.as_deref().unwrap_or_default();
        // A payment that a person attached to an order stays with that order.
        let attempt = self.attempts.at(self.config, account, reference);
        let attempt = attempt.filter(|attempt| payment.order_id.is_none_or(|order| order == attempt.order_id));
        let order = payment.order_id.or(attempt.map(|attempt| attempt.order_id)).and_then(|id| self.orders.get(&id));
        let Some(Draft { now: order, .. }) = order else {
            if account.owns(reference) {
                (payment.disposition, payment.held_for) = (Disposition::Held, Some(ExceptionKind::UnknownReference));
            }
            return;
        };
        payment.order_id = Some(order.id);
        payment.held_for = objection(payment, order, attempt.map(|attempt| attempt.created_at));
        (payment.disposition, payment.credited) = match payment.held_for {
            Some(_) => (Disposition::Held, 0),
            None => (Disposition::Credited, order.price.amount),
        };
        if let Some(attempt) = attempt {
            self.effects.close(&payment.merchant, attempt.subject(), ExceptionKind::Unresolved, "answered");
        }
    }

    fn update_order(&mut self, position: usize) {
        let payment = &self.payments[position].now;
        let order = payment.order_id.filter(|_| payment.disposition == Disposition::Credited);
        let Some(Draft { now: order, .. }) = order.and_then(|id| self.orders.get_mut(&id)) else { return };
        let (state, topic) = if payment.returned() >= payment.credited {
            (OrderState::Refunded, Some(Topic::OrderRefunded))
        } else if payment.returning() >= payment.credited {
            (OrderState::Refunding, None)
        } else {
            (OrderState::Paid, Some(Topic::OrderPaid))
        };
        if std::mem::replace(&mut order.state, state) != state
            && let Some(topic) = topic
        {
            self.effects.tell(self.config, &payment.merchant, topic, &order.name, || {
                json!({"order": order.name, "payment": payment.public_id(), "amount": payment.credited, "currency": payment.currency})
            });
        }
    }

    /// Keeps an exception open for exactly as long as held money waits for a person. Each is about one order,
    /// so that whoever still has the old one in front of them cannot accept the money for another.
    fn update_hold(&mut self, position: usize) {
        let Draft { stored, now } = &self.payments[position];
        let waiting = |payment: &Payment| payment.held_for.filter(|_| payment.left() > 0 && !payment.dismissed);
        let (was, is) = (stored.as_ref().and_then(waiting), waiting(now));
        let is_news = was != is || stored.as_ref().is_some_and(|stored| stored.order_id != now.order_id);
        if let Some(kind) = was.filter(|_| is_news) {
            let resolution = match now.disposition {
                Disposition::Credited | Disposition::Foreign => "credited",
                Disposition::Held if now.dismissed => "dismissed",
                Disposition::Held if now.left() == 0 => "refunded",
                Disposition::Held => "superseded",
            };
            self.effects.close(&now.merchant, now.subject(), kind, resolution);
        }
        if let Some(kind) = is {
            let order = now.order_id.and_then(|id| self.orders.get(&id)).map(|order| &order.now);
            let detail = explain_hold(now, kind, order);
            if is_news {
                self.effects.history.push(Line::new(&now.merchant, now.subject(), "held", &detail));
            }
            self.effects.raise(now.about(now.subject(), now.left()), kind, detail);
            if kind == ExceptionKind::UnknownReference && now.reference.is_some() {
                self.effects.rematch.push(now.id);
            }
        }
    }
}

fn may_be_judged(payment: &Draft<Payment>) -> bool {
    // Money that is being given back must not ship an order. A part that the provider returned does not
    // count, since the payment would have been credited had its reports come in another order.
    let is_given_back = |payment: &Payment| {
        payment.disposition == Disposition::Held
            && (payment.left() == 0 || payment.returns.iter().any(|back| back.key.is_some() && back.is_live()))
    };
    let Draft { stored, now } = payment;
    let has_news = payment.is_changed() || now.order_id.is_none();
    let is_barred = now.dismissed || (stored.as_ref().is_some_and(is_given_back) && is_given_back(now));
    now.disposition != Disposition::Credited && has_news && !is_barred
}
