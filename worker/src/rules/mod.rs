//! The rules: one pure function from the books and some facts to effects.
//!
//! Callbacks, lookups, sweeps, replays and people's decisions all come through [`decide`]. It first merges
//! the facts into the records, in ways that do not depend on their order, and then concludes each record:
//! the ledger gets the difference between where the record stood and where it stands now.

mod conclude;
mod decision;
mod desk;
mod effects;
mod input;
mod ledger;
mod limits;
mod matching;
mod outgoing;
mod payment;
mod payout;
mod records;
mod returns;
mod settlement;
#[cfg(test)]
mod tests;

use paidonce_shared::config::Config;
use time::OffsetDateTime;

use self::desk::Desk;
pub use self::{
    decision::{Decision, Refusal},
    effects::Effects,
    input::{Asked, Fact, Input, Source},
    ledger::{Book, Entry, Purpose},
    limits::{OverLimit, check_payout_limits},
    outgoing::{Outgoing, Sending, Stage, Step},
    records::{Attempt, AttemptState, Books, Disposition, Order, Payment, Payout, Return},
    settlement::{LineDecision, LineState, Settlement, SettlementEffects, SettlementLine},
};
use crate::observation::Observation;

/// Only a request or a decision can be refused. What a provider reports never is.
pub fn decide(config: &Config, now: OffsetDateTime, books: Books, inputs: &[Input]) -> Result<Effects, Refusal> {
    let mut desk = Desk::new(config, now, books);
    // Payments first, so that anything else in the batch finds the payment that it is about.
    for input in inputs {
        if let Fact::Observed(Observation::Payment(report)) = &input.fact {
            desk.payment_reported(input, report);
        }
    }
    for input in inputs {
        match &input.fact {
            Fact::Observed(Observation::Payment(_)) => {}
            Fact::Observed(Observation::Unpaid { reference, status }) => {
                desk.unpaid_reported(input, reference, *status)
            }
            Fact::Observed(Observation::Return(report)) => desk.return_reported(input, report),
            Fact::Observed(Observation::Transfer(report)) => desk.transfer_reported(input, report),
            Fact::Observed(Observation::Question(question)) => desk.ask(input, question),
            Fact::WrongMode(observation) => desk.wrong_mode(input, observation),
            Fact::Rematch(payment) => _ = desk.open_file(input, payment),
            Fact::Decided { payment, decision } => desk.decided(input, payment, *decision)?,
            Fact::RefundRequested { payment, key, amount } => desk.refund_requested(input, payment, key, *amount)?,
            Fact::Stepped(Outgoing::Refund { payment, id }, step) => desk.refund_stepped(input, payment, *id, step)?,
            Fact::Stepped(Outgoing::Payout { reference }, step) => desk.payout_stepped(input, reference, step)?,
            Fact::Settled(statement) => desk.settled(input, statement),
            // Every line in the books is matched again as the desk concludes.
            Fact::RematchLines(_) => {}
            Fact::LineDecided { line, decision } => desk.line_decided(input, *line, *decision)?,
        }
    }
    Ok(desk.conclude())
}
