//! What Paidonce's roles have in common.

pub mod config;
pub mod money;
pub mod names;
pub mod provider;
pub mod signature;
mod words;
