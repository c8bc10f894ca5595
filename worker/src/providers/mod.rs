//! Provider adapters: bytes in, observations out.

mod adapter;

pub use self::adapter::*;
