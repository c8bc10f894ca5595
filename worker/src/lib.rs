//! Turns what providers report into ledger entries, once.

pub mod observation;
pub mod providers;
