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
