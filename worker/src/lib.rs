//! Turns what providers report into ledger entries, once.
