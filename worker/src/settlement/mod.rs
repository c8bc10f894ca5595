//! Brings providers' settlements to the rules, from files and from their APIs, and notices what never settles.

mod fetch;
pub mod file;
mod import;
mod statement;
mod summary;
mod watch;

pub use self::{
    statement::{BatchReport, LineKind, LineReport, Stated, Statement},
    summary::{Finding, Moved, Summary},
};

/// One transaction's worth: a live report of one of these payments waits a tenth of a second at most.
const LINES_AT_ONCE: usize = 2000;
