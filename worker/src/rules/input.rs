//! What the rules are told: a fact, the account that it concerns, and how we came to know it.

use std::sync::Arc;

use paidonce_shared::{
    config::Account,
    records::{Subject, SubjectKind, history::Line},
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::{Decision, LineDecision, Outgoing, Step};
use crate::{
    observation::{Observation, PaymentName, Question, Report},
    statement::Statement,
};

#[derive(Clone, Debug)]
pub struct Input {
    pub account: Arc<Account>,
    pub source: Source,
    pub fact: Fact,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Callback {
        event_id: i64,
        received_at: OffsetDateTime,
    },
    Lookup,
    /// A payment made before `history_before` that matches no attempt belongs to whatever came before Paidonce.
    Sweep {
        history_before: OffsetDateTime,
    },
    Worker,
    /// A caller of the API, by its key's name.
    Caller {
        name: String,
        reason: Option<String>,
    },
}

/// Payments are named by the provider's id unless a [`PaymentName`] says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Observed(Observation),
    /// Observed in test mode on a live account, or the reverse.
    WrongMode(Observation),
    /// The payment's attempt, or a refund that waits for it, may have been saved since it was last judged.
    Rematch(PaymentName),
    Decided {
        payment: String,
        decision: Decision,
    },
    /// With no amount, all that is left.
    RefundRequested {
        payment: String,
        key: String,
        amount: Option<i64>,
    },
    Stepped(Outgoing, Step),
    /// A provider's word on what it paid into the bank.
    Settled(Statement),
    /// The payments of these settlement lines may have arrived since the lines were last matched.
    RematchLines(Vec<i64>),
    LineDecided {
        line: i64,
        decision: LineDecision,
    },
}

impl Input {
    pub fn from_report(account: &Arc<Account>, source: &Source, report: Report) -> impl Iterator<Item = Self> {
        let fact = if report.mode.is_none_or(|mode| mode == account.mode) { Fact::Observed } else { Fact::WrongMode };
        let facts = report.observations.into_iter().map(fact);
        facts.map(|fact| Self { account: account.clone(), source: source.clone(), fact })
    }

    /// A line of history that says who or what told us.
    pub(super) fn line(&self, subject: Subject, detail: impl Into<String>) -> Line {
        let line = |what| Line::new(&self.account.merchant, subject, what, detail);
        match &self.source {
            Source::Callback { event_id, .. } => Line { event_id: Some(*event_id), ..line("callback") },
            Source::Lookup => line("lookup"),
            Source::Sweep { .. } => line("sweep"),
            Source::Worker => line("worker"),
            Source::Caller { name, reason: None } => line("request").by(name),
            Source::Caller { name, reason: Some(reason) } => line("decision").by(name).because(reason),
        }
    }
}

impl Source {
    pub(super) fn event_id(&self) -> Option<i64> {
        match self {
            Self::Callback { event_id, .. } => Some(*event_id),
            Self::Lookup | Self::Sweep { .. } | Self::Worker | Self::Caller { .. } => None,
        }
    }
}

/// A question for a provider, as the subject of a call. Asking the same thing twice makes one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub provider: String,
    pub question: Question,
    pub by_sweep: bool,
}

impl Asked {
    pub fn subject(&self) -> Subject {
        Subject::new(SubjectKind::Question, serde_json::json!(self))
    }
}
