//! Everything that one decision changes. It is written in one transaction, or not at all.

use paidonce_shared::{
    calls::NewCall,
    records::{
        deliveries::Notice,
        exceptions::{Closing, Exception},
        history::Line,
    },
};

use super::{Entry, Order, Payment, Payout, Return, SettlementEffects};

#[derive(Clone, Debug, Default)]
pub struct Effects {
    /// Inserting one is claiming it.
    pub new_payments: Vec<Payment>,
    pub changed_payments: Vec<Payment>,
    /// New or changed.
    pub returns: Vec<Return>,
    /// Returns that turned out to be another one under a second name.
    pub merged_returns: Vec<i64>,
    pub payouts: Vec<Payout>,
    /// Those whose state changed. `fulfilment` looks at each.
    pub orders: Vec<Order>,
    pub settlement: SettlementEffects,
    pub failed_attempts: Vec<i64>,
    pub entries: Vec<Entry>,
    pub exceptions: Vec<Exception>,
    pub closings: Vec<Closing>,
    pub history: Vec<Line>,
    pub notices: Vec<Notice>,
    pub calls: Vec<NewCall>,
    /// Payments to match again after the commit, in case their attempt is being saved right now.
    pub rematch: Vec<i64>,
    /// Events that were only a reason to look up.
    pub hints: Vec<i64>,
    /// Reports of a payment that was claimed already. Counted, and not written.
    pub repeated_reports: u64,
}
