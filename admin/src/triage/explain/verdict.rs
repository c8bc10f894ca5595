//! Says in plain words where everything in a dossier stands, and what to do next. No I/O.

use std::cmp::Reverse;

use paidonce_shared::{
    records::{Subject, SubjectKind, dead_letters::DeadKind, deliveries::DeliveryState, orders::OrderState},
    words,
};
use paidonce_worker::{
    observation::ReturnKind,
    rules::{AttemptState, Disposition, Payment, Payout, Return, Stage},
};
use serde::{Deserialize, Serialize};

use super::dossier::{Delivery, Dossier, Order};
use crate::triage::{
    actions::Matter,
    clock::Clock,
    dead_letters::{self, Letter, LetterState},
    exceptions::Exception,
};

const NOTHING: &str = "Nothing needs doing.";

words! {
    /// In rising order of urgency.
    pub enum Standing { Concluded, Waiting, NeedsAPerson }
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = Verdict)]
pub struct Finding {
    pub standing: Standing,
    pub verdict: String,
    pub next_step: String,
    /// The exception to act on.
    pub exception: Option<i64>,
    /// The open dead letter to replay.
    pub dead_letter: Option<i64>,
}

impl Finding {
    fn new(standing: Standing, verdict: String, next_step: impl Into<String>) -> Self {
        Self { standing, verdict, next_step: next_step.into(), exception: None, dead_letter: None }
    }

    fn concluded(verdict: String) -> Self {
        Self::new(Standing::Concluded, verdict, NOTHING)
    }

    fn of_exception(exception: &Exception, verdict: String) -> Self {
        Self { exception: Some(exception.id), ..Self::new(Standing::NeedsAPerson, verdict, exception.advice()) }
    }

    fn of_letter(letter: &Letter, verdict: String) -> Self {
        Self {
            dead_letter: Some(letter.id),
            ..Self::new(Standing::NeedsAPerson, verdict, dead_letters::advice(letter.cause))
        }
    }
}

struct Judge<'a> {
    dossier: &'a Dossier,
    clock: &'a Clock,
}

/// The most urgent first. Among equals, the record that was asked for by name comes first.
pub fn findings(dossier: &Dossier, clock: &Clock, query: &str) -> Vec<Finding> {
    let judge = Judge { dossier, clock };
    let (mut asked_for, mut findings) = (Vec::new(), Vec::new());
    findings.extend(dossier.orders.iter().map(|order| judge.order(order)));
    findings.extend(dossier.payments.iter().filter_map(|payment| judge.uncredited(&payment.record)));
    for back in dossier.returns.iter().map(|back| &back.record) {
        let is_named = [&back.key, &back.provider_id].iter().any(|name| name.as_deref() == Some(query));
        if is_named { &mut asked_for } else { &mut findings }.push(judge.going_back(back));
    }
    findings.extend(dossier.payouts.iter().map(|payout| judge.payout(&payout.record)));
    for delivery in dossier.deliveries.iter().filter(|delivery| delivery.order_id.is_none()) {
        let delivered = || Finding::concluded(format!("The notification has reached {}.", delivery.destination));
        findings.push(judge.undelivered(delivery, "The notification was queued").unwrap_or_else(delivered));
    }
    let mut findings: Vec<Finding> = asked_for.into_iter().chain(findings).collect();
    judge.add_the_rest(&mut findings);
    findings.sort_by_key(|finding| Reverse(finding.standing));
    findings
}

impl Judge<'_> {
    fn order(&self, order: &Order) -> Finding {
        let name = &order.name;
        let deliveries = || self.dossier.deliveries.iter().filter(|delivery| delivery.order_id == Some(order.id));
        match order.state {
            OrderState::Open => self.unpaid(order),
            OrderState::Cancelled => Finding::concluded(format!("Order {name} was cancelled.")),
            OrderState::Refunding => Finding::new(
                Standing::Waiting,
                format!("Order {name} was paid, but all of the money may be going back, so undelivered items wait."),
                "Wait for the provider to finish the refund or dispute.",
            ),
            OrderState::Refunded if deliveries().any(|delivery| delivery.state == DeliveryState::Done) => {
                Finding::concluded(format!(
                    "Order {name} was paid and delivered, and then the payer got all of the money back."
                ))
            }
            OrderState::Refunded => {
                Finding::concluded(format!("Order {name} was paid, and the payer has got all of the money back."))
            }
            OrderState::Paid if order.claimed_at.is_none() => match self.letter_about(&order.subject()) {
                Some(letter) => self.stuck(letter, format!("Order {name} is paid, but its fulfilment could not begin")),
                None => Finding::new(
                    Standing::Waiting,
                    format!("Order {name} is paid, and its fulfilment has not begun."),
                    "It takes moments. If this lasts, check that the fulfilment role and RabbitMQ are running.",
                ),
            },
            OrderState::Paid => {
                let paid = format!("Order {name} is paid");
                let undelivered = deliveries().filter_map(|delivery| self.undelivered(delivery, &paid));
                undelivered.max_by_key(|finding| finding.standing).unwrap_or_else(|| self.fulfilled(order))
            }
        }
    }

    fn fulfilled(&self, order: &Order) -> Finding {
        let credited = self.payments_of(order).find(|payment| payment.disposition == Disposition::Credited);
        let how = credited.map_or_default(|payment| {
            format!(
                " {} arrived at {} at {}.",
                payment.money(payment.amount),
                payment.account,
                self.clock.said(payment.paid_at)
            )
        });
        Finding::concluded(format!("Order {} is paid and fulfilled.{how}", order.name))
    }

    fn unpaid(&self, order: &Order) -> Finding {
        let unpaid = format!("Order {} is not paid", order.name);
        let Some(attempt) = self.dossier.attempts.iter().rfind(|attempt| attempt.order_id == order.id) else {
            let verdict = format!("{unpaid}, and the shop has saved no attempt to pay it.");
            return Finding::new(
                Standing::Waiting,
                verdict,
                "If the customer has paid, search by the reference on their receipt.",
            );
        };
        let (subject, account) = (attempt.subject(), &attempt.account);
        if self.payments_of(order).next().is_some() {
            return Finding::concluded(format!("{unpaid}: money arrived for it, but was not accepted as its payment."));
        }
        let mut stuck = self.dossier.dead_letters.iter().filter(|letter| letter.state != LetterState::Replayed);
        if stuck.any(|letter| letter.kind == DeadKind::Event && letter.reference.as_ref() == Some(&attempt.reference)) {
            return Finding::concluded(format!(
                "{unpaid}: a callback that may report its payment has not been applied."
            ));
        }
        let mut lines = self.dossier.history.iter().filter(|line| line.subject == subject && line.actor.is_none());
        let evidence = lines
            .next()
            .map_or_default(|line| format!(" The last word, at {}: {}", self.clock.said(line.at), line.detail));
        let (standing, verdict) = match attempt.state {
            AttemptState::Failed => (Standing::Concluded, format!("{unpaid}: {account} said that the payment failed.")),
            AttemptState::Expired => (
                Standing::Concluded,
                format!("{unpaid}: no money reached {account}, and the attempt has expired.{evidence}"),
            ),
            AttemptState::Pending | AttemptState::Succeeded => {
                (Standing::Waiting, format!("{unpaid}: {account} has reported no money for it.{evidence}"))
            }
        };
        let next_step = format!(
            "If the customer was debited and {account}'s dashboard shows nothing under {}, they should ask their bank to reverse it.{}",
            attempt.reference,
            self.next_try(&subject),
        );
        Finding::new(standing, verdict, next_step)
    }

    /// `None` once it is delivered. `lead` begins the sentence.
    fn undelivered(&self, delivery: &Delivery, lead: &str) -> Option<Finding> {
        let (subject, what, destination) = (delivery.subject(), delivery.what(), &delivery.destination);
        let since = self.clock.said(delivery.created_at);
        Some(match (delivery.state, self.open_exception(&subject), self.letter_about(&subject)) {
            (DeliveryState::Done, ..) => return None,
            (_, Some(exception), _) => Finding::of_exception(
                exception,
                format!("{lead}, but it is not known whether {what} was delivered: {}", exception.detail),
            ),
            (DeliveryState::Dead, _, Some(letter)) => {
                self.stuck(letter, format!("{lead}, but {destination} has not accepted {what}"))
            }
            (DeliveryState::Cancelled, ..) => {
                Finding::concluded(format!("{lead}, but the delivery of {what} was cancelled."))
            }
            (DeliveryState::Pending | DeliveryState::Uncertain | DeliveryState::Dead, ..) => {
                let verdict = match &delivery.last_answer {
                    Some(answer) => format!(
                        "{lead}, and {destination} has not accepted {what} since {since}. At the last try, {answer}."
                    ),
                    None => format!("{lead}, and {destination} has not answered for {what} since {since}."),
                };
                Finding::new(
                    Standing::Waiting,
                    verdict,
                    format!("If this lasts, check {destination}.{}", self.next_try(&subject)),
                )
            }
        })
    }

    /// A credited payment is told of with its order.
    fn uncredited(&self, payment: &Payment) -> Option<Finding> {
        let arrived = format!("{} arrived at {}", payment.money(payment.amount), payment.account);
        let is_hold = |exception: &&Exception| {
            exception.subject == payment.subject() && exception.matter() == Matter::HeldPayment
        };
        let hold = self.dossier.exceptions.iter().rfind(is_hold);
        Some(match (payment.disposition, hold.filter(|hold| hold.is_open())) {
            (Disposition::Credited, _) => return None,
            (Disposition::Foreign, _) => Finding::concluded(format!(
                "{arrived} for another shop that shares the account. It is not in these books."
            )),
            (Disposition::Held, Some(exception)) => {
                Finding::of_exception(exception, format!("Held in suspense. {}", exception.detail))
            }
            (Disposition::Held, None) if payment.returned() >= payment.amount => {
                Finding::concluded(format!("{arrived} and paid no order. The payer has got it back."))
            }
            (Disposition::Held, None) if payment.left() == 0 => Finding::new(
                Standing::Waiting,
                format!("{arrived} and paid no order. It is going back to the payer."),
                "Wait for the provider. It stays in suspense until the refund is complete.",
            ),
            (Disposition::Held, None) => {
                let verdict = format!("{arrived} and paid no order. A person chose to leave it in suspense.");
                let next_step = "If the payer turns up, reopen its exception to attach or refund it.";
                Finding { exception: hold.map(|hold| hold.id), ..Finding::new(Standing::Concluded, verdict, next_step) }
            }
        })
    }

    fn going_back(&self, back: &Return) -> Finding {
        let (subject, state) = (back.subject(), back.sending.state);
        let it = format!("A {} of {}", back.kind, back.money());
        let verdict = match (back.kind, state) {
            _ if back.payment_id.is_none() => format!("{it} was reported for a payment that has not arrived."),
            (ReturnKind::Dispute, Stage::Succeeded) => format!("{it} was lost, and the payer has the money."),
            (ReturnKind::Dispute, _) if state.is_final() => format!("{it} was won."),
            (ReturnKind::Dispute, _) => format!("{it} is open."),
            (ReturnKind::Refund, _) => progress(&it, state, &back.account, back.sending.cause.as_deref()),
        };
        self.following(&subject, state.is_final() && back.payment_id.is_some(), verdict)
    }

    fn payout(&self, payout: &Payout) -> Finding {
        let it = format!("Payout {} of {} (reference {})", payout.key, payout.money, payout.reference);
        let verdict = progress(&it, payout.sending.state, &payout.account, payout.sending.cause.as_deref());
        self.following(&payout.subject(), payout.sending.state.is_final(), verdict)
    }

    /// For money that the worker follows until the provider has the last word.
    fn following(&self, subject: &Subject, is_final: bool, verdict: String) -> Finding {
        match self.open_exception(subject) {
            Some(exception) if exception.matter() == Matter::Notice => Finding::of_exception(exception, verdict),
            Some(exception) => Finding::of_exception(exception, format!("{verdict} {}", exception.detail)),
            None if is_final => Finding::concluded(verdict),
            None => Finding::new(
                Standing::Waiting,
                verdict,
                format!("Wait, and do not ask again under a new key.{}", self.next_try(subject)),
            ),
        }
    }

    fn stuck(&self, letter: &Letter, lead: String) -> Finding {
        match letter.state {
            LetterState::Open => Finding::of_letter(letter, format!("{lead}: {}.", letter.error)),
            LetterState::Discarded => Finding::concluded(format!("{lead}, and its dead letter was discarded.")),
            LetterState::Replayed => {
                Finding::new(Standing::Waiting, format!("{lead}. It is being tried again."), "Wait a moment.")
            }
        }
    }

    /// Open exceptions and dead letters that no finding has covered, and whatever is known only by a trace.
    fn add_the_rest(&self, findings: &mut Vec<Finding>) {
        let dossier = self.dossier;
        for exception in dossier.exceptions.iter().filter(|exception| exception.is_open()) {
            if findings.iter().all(|finding| finding.exception != Some(exception.id)) {
                findings.push(Finding::of_exception(exception, exception.detail.clone()));
            }
        }
        let stuck = |letter: &Letter| match letter.kind {
            DeadKind::Event => {
                self.stuck(letter, "A callback that mentions it was stored, but could not be applied".into())
            }
            kind => self.stuck(letter, format!("Some work on it ({kind}) could not finish")),
        };
        for letter in dossier.dead_letters.iter().filter(|letter| letter.state == LetterState::Open) {
            if findings.iter().all(|finding| finding.dead_letter != Some(letter.id)) {
                findings.push(stuck(letter));
            }
        }
        // About a known payment the provider is asked again for a day, as a precaution that is no news.
        if dossier.payments.is_empty()
            && let Some((subject, _)) =
                dossier.calls.iter().find(|(subject, _)| subject.kind() == Some(SubjectKind::Question))
        {
            let verdict = "A callback hinted at it, and the provider is being asked what happened.".into();
            findings.push(Finding::new(
                Standing::Waiting,
                verdict,
                format!("Wait for its answer.{}", self.next_try(subject)),
            ));
        }
        if findings.is_empty() {
            let closed =
                dossier.exceptions.last().map(|exception| format!("{} Its exception is closed.", exception.detail));
            let hinted = dossier.history.first().map(|_| "A callback named it, but it led to no payment.".into());
            findings.extend(dossier.dead_letters.last().map(stuck).or(closed.or(hinted).map(Finding::concluded)));
        }
    }

    fn payments_of(&self, order: &Order) -> impl Iterator<Item = &Payment> {
        let attempts = self.dossier.attempts.iter().filter(|attempt| attempt.order_id == order.id);
        let (id, references): (i64, Vec<&String>) = (order.id, attempts.map(|attempt| &attempt.reference).collect());
        self.dossier.payments.iter().map(|payment| &payment.record).filter(move |payment| match payment.order_id {
            Some(order_id) => order_id == id,
            None => payment.reference.as_ref().is_some_and(|reference| references.contains(&reference)),
        })
    }

    fn open_exception(&self, subject: &Subject) -> Option<&Exception> {
        self.dossier.exceptions.iter().find(|exception| exception.is_open() && exception.subject == *subject)
    }

    /// The newest.
    fn letter_about(&self, subject: &Subject) -> Option<&Letter> {
        self.dossier.dead_letters.iter().rfind(|letter| letter.subject == *subject)
    }

    fn next_try(&self, subject: &Subject) -> String {
        let call = self.dossier.calls.iter().find(|(about, _)| about == subject);
        call.map_or_default(|(_, due)| format!(" The next try is due by {}.", self.clock.said(*due)))
    }
}

fn progress(it: &str, state: Stage, account: &str, cause: Option<&str>) -> String {
    let cause = cause.map_or_default(|cause| format!(": {cause}"));
    match state {
        Stage::Pending => format!("{it} has not yet been sent to {account}{cause}."),
        Stage::Unknown => format!("{it} may have reached {account}, which has not said so."),
        Stage::Accepted => format!("{it} was accepted by {account}, and is under way."),
        Stage::Succeeded => format!("{it} is complete."),
        Stage::Refused | Stage::Failed => format!("{it} failed{cause}."),
        Stage::Reversed => format!("{it} was reversed, and the money is back at {account}."),
    }
}
