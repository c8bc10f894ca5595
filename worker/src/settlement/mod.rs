//! Brings the settlement reports that people import to the rules.

pub mod file;
mod import;
mod summary;

pub use self::summary::{Finding, Moved, Summary};
