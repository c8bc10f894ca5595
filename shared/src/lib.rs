//! What Paidonce's roles have in common.

pub mod batcher;
pub mod calls;
pub mod config;
pub mod db;
pub mod errors;
pub mod gauges;
pub mod money;
pub mod names;
mod ops;
pub mod provider;
pub mod queue;
pub mod records;
pub mod role;
pub mod schema;
pub mod server;
pub mod signature;
pub mod telemetry;
mod words;
