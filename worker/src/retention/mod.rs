//! Removes what names people: by age, and for one customer on request.
//!
//! Claims, the ledger and anything still open are never touched, so a callback that comes again after
//! its event has gone still credits nothing.

mod erase;
mod mentions;
mod prune;
mod removal;

pub use self::{
    erase::{BankAccount, Customer, Erased, Kept},
    prune::{Pruned, keep_pruning, prune},
};

/// Rows per transaction: a few milliseconds of work, so that live work never notices one.
const BATCH: usize = 500;
