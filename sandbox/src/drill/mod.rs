//! `paidonce drill`: proof that nothing is lost or doubled, on real processes and private servers.
//!
//! [`checks`] places one fault at a time, exactly. [`storm`] lets many loose at once. Both end in [`checker`], which
//! compares the stored records with the sandbox's own record of what really happened.

pub mod checker;
pub mod checks;
mod journal;
pub mod storm;

use std::path::Path;

use anyhow::Result;

use crate::providers::{Mode, Provider};
use crate::servers::Servers;
use crate::stage::Plan;

const MERCHANT: &str = "acme";

/// Of every order and payout.
const CURRENCY: &str = "NGN";

/// Servers for one run. With a folder, their data and every log stay there afterwards.
pub async fn servers(keep: Option<&Path>) -> Result<Servers> {
    match keep {
        Some(folder) => Servers::start(folder).await,
        None => Servers::temporary().await,
    }
}

/// One merchant, whose processes reach the servers through proxies. Test mode allows a short retention.
fn plan(binary: &Path, providers: &[Provider]) -> Plan {
    let mut plan = Plan::new(binary).merchant(MERCHANT, providers).proxied();
    plan.mode = Mode::Test;
    providers.iter().filter(|provider| provider.supports().api).fold(plan, |plan, provider| {
        plan.set(&format!("merchants.{MERCHANT}.accounts.{provider}.requests_per_second"), 100_000)
    })
}
