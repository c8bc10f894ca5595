//! Puts everything in a dossier into one order of time. No I/O.

use std::collections::BTreeMap;

use paidonce_shared::records::{Subject, SubjectKind, dead_letters::DeadKind, deliveries::DeliveryState};
use paidonce_worker::rules::{Disposition, LineState};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::dossier::{Dated, Dossier, MOST_LINES, SettledLine};
use crate::triage::{actions::Matter, clock::Clock, counted};

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct Moment {
    #[serde(with = "time::serde::rfc3339")]
    pub at: OffsetDateTime,
    /// One word, such as `callback`, `repeat`, `lookup`, `payment`, `ledger`, `delivery` or `decision`.
    pub what: String,
    pub detail: String,
    /// The order, or else the payment, refund or payout, that it concerns.
    pub about: Option<String>,
    /// The name of the key that did it.
    pub actor: Option<String>,
    /// The id of the stored callback.
    pub callback: Option<i64>,
}

struct Timeline<'a> {
    dossier: &'a Dossier,
    moments: Vec<Moment>,
}

pub fn timeline(dossier: &Dossier, clock: &Clock) -> Vec<Moment> {
    let mut timeline = Timeline { dossier, moments: Vec::new() };
    // One transaction's records share a time, so they are added cause first and the sort keeps that order.
    timeline.add_orders();
    timeline.add_callbacks();
    timeline.add_payments(clock);
    timeline.add_settlements();
    timeline.add_history();
    timeline.add_entries();
    timeline.add_deliveries();
    timeline.add_troubles();
    timeline.moments.sort_by_key(|moment| moment.at);
    timeline.moments.into_iter().map(|moment| Moment { at: clock.local(moment.at), ..moment }).collect()
}

impl Timeline<'_> {
    fn add(&mut self, at: OffsetDateTime, what: &str, subject: &Subject, detail: String) -> &mut Moment {
        let about = self.dossier.name_of(subject).map(String::from);
        self.moments.push_mut(Moment { at, what: what.into(), detail, about, actor: None, callback: None })
    }

    fn add_orders(&mut self) {
        for order in &self.dossier.orders {
            self.add(
                order.created_at,
                "order",
                &order.subject(),
                format!("Order {} was saved, for {}.", order.name, order.price),
            );
            if let Some(at) = order.claimed_at {
                for item in &order.entitlements {
                    self.add(at, "entitlement", &order.subject(), format!("The entitlement {item} was granted."));
                }
            }
        }
        for attempt in &self.dossier.attempts {
            let detail = format!("An attempt to pay at {} was saved, as {}.", attempt.account, attempt.reference);
            self.add(attempt.created_at, "attempt", &attempt.subject(), detail);
        }
    }

    fn add_callbacks(&mut self) {
        let dossier = self.dossier;
        // Each callback, with the first record that it led to.
        let mut traces: BTreeMap<i64, (OffsetDateTime, Subject)> = BTreeMap::new();
        traces
            .extend(dossier.history.iter().filter_map(|line| Some((line.event_id?, (line.at, line.subject.clone())))));
        for Dated { created_at, record } in &dossier.payments {
            traces.extend(record.event_id.map(|id| (id, (*created_at, record.subject()))));
        }
        for letter in dossier.dead_letters.iter().filter(|letter| letter.kind == DeadKind::Event) {
            if let Ok(id) = letter.subject.id() {
                traces.entry(id).or_insert((letter.created_at, letter.subject.clone()));
            }
        }
        for (id, (at, subject)) in traces {
            let Some(callback) = dossier.callbacks.iter().find(|callback| callback.id == id) else {
                self.add(
                    at,
                    "callback",
                    &subject,
                    "A callback came. It has since been pruned, with its count of repeats.".into(),
                );
                continue;
            };
            let detail = format!("A callback from {} was verified and stored.", callback.account);
            self.add(callback.received_at, "callback", &subject, detail).callback = Some(id);
            if let Some(at) = callback.last_repeated_at {
                let detail = format!(
                    "The same callback came {}, the last at this time. No repeat counts as a payment.",
                    counted(callback.repeats, "more time")
                );
                self.add(at, "repeat", &subject, detail);
            }
        }
    }

    fn add_payments(&mut self, clock: &Clock) {
        for Dated { created_at, record: payment } in &self.dossier.payments {
            let detail = format!(
                "A payment of {} was recorded as {}. It was made at {}{}.",
                payment.money(payment.amount),
                payment.public_id(),
                clock.said(payment.paid_at),
                if payment.disposition == Disposition::Foreign { ", to another shop" } else { "" },
            );
            self.add(*created_at, "payment", &payment.subject(), detail);
        }
    }

    fn add_settlements(&mut self) {
        for Dated { created_at, record: SettledLine { settled_on, line } } in &self.dossier.settlement_lines {
            let [amount, fee, net] = [line.amount, line.fee, line.net].map(|figure| line.money(figure));
            let since = match line.state {
                LineState::Matched => "It is matched",
                LineState::Held => "It is held in suspense",
                LineState::Foreign => "It is another shop's",
                LineState::Void => "It has been voided",
            };
            let detail = format!(
                "Settlement {} of {settled_on} brought {net} to the bank for {}: {amount} less a fee of {fee}. {since}.",
                line.settlement, line.name,
            );
            let subject = line.payment_id.map_or(line.subject(), |id| Subject::new(SubjectKind::Payment, id));
            self.add(*created_at, "settlement", &subject, detail);
        }
    }

    fn add_history(&mut self) {
        let history = &self.dossier.history;
        if let Some(oldest) = history.last().filter(|_| history.len() == MOST_LINES) {
            self.add(
                oldest.at,
                "note",
                &oldest.subject,
                format!("Only the newest {MOST_LINES} lookups, answers and decisions are shown."),
            );
        }
        for line in history.iter().rev() {
            // The callback itself has its own moment. This one is what it said.
            let what = if line.event_id.is_some() { "report" } else { &line.what };
            self.add(line.at, what, &line.subject, line.detail.clone()).actor = line.actor.clone();
        }
    }

    fn add_entries(&mut self) {
        for entry in &self.dossier.entries {
            let detail =
                format!("{} ({}): debit {}, credit {}.", entry.money, entry.purpose, entry.debit, entry.credit);
            self.add(entry.booked_at, "ledger", &entry.subject, detail);
        }
    }

    fn add_deliveries(&mut self) {
        for delivery in &self.dossier.deliveries {
            let (subject, what) = (delivery.subject(), delivery.what());
            let erased = if delivery.has_body { "" } else { " Its body has since been erased." };
            let detail = format!(
                "A delivery of {what} to {} was queued, with the key {}.{erased}",
                delivery.destination, delivery.key
            );
            self.add(delivery.created_at, "delivery", &subject, detail);
            // A timely success is the one answer that leaves no line of history.
            if let (DeliveryState::Done, Some(at), Some(answer)) =
                (delivery.state, delivery.last_tried_at, &delivery.last_answer)
                && !self.dossier.history.iter().any(|line| line.subject == subject && line.at == at)
            {
                self.add(at, "delivered", &subject, format!("{answer}, so {what} is delivered."));
            }
        }
    }

    fn add_troubles(&mut self) {
        for exception in &self.dossier.exceptions {
            let name = format!("Exception {} ({})", exception.id, exception.kind);
            // A hold has a line of history that gives its cause.
            let cause = if exception.matter() == Matter::HeldPayment { "" } else { &exception.detail };
            self.add(
                exception.opened_at,
                "exception",
                &exception.subject,
                format!("{name} was opened. {cause}").trim_end().into(),
            );
            if let (Some(at), Some(resolution)) = (exception.closed_at, &exception.resolution) {
                self.add(at, "resolved", &exception.subject, format!("{name} was closed: {resolution}."));
            }
        }
        for letter in &self.dossier.dead_letters {
            let detail = format!("It became dead letter {} ({}): {}.", letter.id, letter.cause, letter.error);
            self.add(letter.created_at, "dead_letter", &letter.subject, detail);
        }
    }
}
