//! Private servers, simulated providers and faults, for trying Paidonce from outside.

pub mod bench;
pub mod dev;
pub mod drill;
pub mod loopback;
pub mod port;
pub mod process;
pub mod providers;
pub mod proxy;
pub mod secrets;
pub mod servers;
pub mod shop;
pub mod stage;
pub mod wait;

/// What a command's entry point returns. Boxing it here compiles its code in this crate, beside the others
/// rather than after them, which shortens every build.
pub type Running<'a, T> = futures_util::future::LocalBoxFuture<'a, anyhow::Result<T>>;
