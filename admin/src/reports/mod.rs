//! The books for a period in the merchant's time zone, the same by API, command line and console.

pub mod balances;
pub mod export;
pub mod period;
mod spreadsheet;
pub mod statement;
pub mod tables;
