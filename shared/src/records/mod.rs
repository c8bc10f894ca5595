//! Records that more than one role writes, always inside the transaction of what they describe.

pub mod dead_letters;
pub mod deliveries;
pub mod exceptions;
pub mod history;
pub mod orders;

use std::fmt;

use crate::words;

words! {
    pub enum SubjectKind { Order, Attempt, Payment, Return, Payout, Delivery, Event, Question, Account, Merchant, Settlement, Line }
}

/// What a ledger entry, an exception, a call or a line of history is about: `payment:17`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, sqlx::Type)]
#[sqlx(transparent)]
pub struct Subject(String);

impl Subject {
    pub fn new(kind: SubjectKind, name: impl fmt::Display) -> Self {
        Self(format!("{kind}:{name}"))
    }

    pub fn kind(&self) -> Option<SubjectKind> {
        self.0.split(':').next()?.parse().ok()
    }

    pub fn name(&self) -> &str {
        self.0.split_once(':').map_or("", |(_, name)| name)
    }

    /// The row's id, for kinds that are named by one.
    pub fn id(&self) -> anyhow::Result<i64> {
        Ok(self.name().parse()?)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
