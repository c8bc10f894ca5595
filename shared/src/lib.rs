//! What Paidonce's roles have in common.

pub mod batcher;
pub mod calls;
pub mod config;
pub mod db;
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

use futures_util::FutureExt;

/// Turns a panic into an error, so that one bad item fails alone instead of ending the loop that carries it.
async fn catch_panic<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let outcome = std::panic::AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("the program panicked; its log says where")))
}
