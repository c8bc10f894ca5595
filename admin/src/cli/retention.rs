//! `paidonce prune` and `paidonce erase`

use anyhow::{Context, ensure};
use paidonce_shared::{config::Config, db::Database, schema};
use paidonce_worker::retention::{self, BankAccount, Customer, Erased, Kept, Pruned};

use super::{Output, client::Api};
use crate::api::erasures::Erasure;

pub async fn prune(output: Output) -> anyhow::Result<()> {
    let (keep, db) = (Config::from_env()?.timing.keep_events, Database::from_env()?);
    schema::check(&mut db.connect().await?).await?;
    output.report(&retention::prune(&db, keep).await?, |Pruned { events, delivery_bodies: bodies }| {
        format!(
            "Older than {}:\n  events: {} pruned, {} kept because still open\n  delivery bodies: {} pruned, {} kept because still open",
            keep_in_words(keep),
            events.pruned,
            events.kept,
            bodies.pruned,
            bodies.kept,
        )
    })
}

/// The library would write 45 days as `1month 14days 13h 26m 24s`.
fn keep_in_words(keep: std::time::Duration) -> String {
    match keep.as_secs() / (24 * 60 * 60) {
        0 | 1 => humantime::format_duration(keep).to_string(),
        days => format!("{days} days"),
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("customer").required(true).multiple(true))]
pub struct Erase {
    /// The customer's id, as in their orders
    #[arg(long, group = "customer")]
    id: Option<String>,
    /// The customer's email, in any case
    #[arg(long, group = "customer")]
    email: Option<String>,
    /// An order that was saved without a customer; may be repeated
    #[arg(long, group = "customer")]
    order: Vec<String>,
    /// The account that payouts went to
    #[arg(long, group = "customer", value_name = "BANK_CODE/NUMBER", value_parser = bank_account)]
    bank_account: Option<BankAccount>,
    /// Say what would be erased, and change nothing
    #[arg(long)]
    dry_run: bool,
}

fn bank_account(text: &str) -> anyhow::Result<BankAccount> {
    let (bank_code, number) =
        text.split_once('/').context("write the bank's code and the number, as 058/0123456789")?;
    Ok(BankAccount { bank_code: bank_code.trim().into(), account_number: number.trim().into() })
}

pub async fn erase(Erase { id, email, order, bank_account, dry_run }: Erase, output: Output) -> anyhow::Result<()> {
    let erasure = Erasure { customer: Customer { id, email, orders: order, bank_account }, dry_run };
    let erased: Erased = Api::from_env()?.post(&["erasures"], &erasure).await?;
    output.report(&erased, |Erased { orders, payouts, delivery_bodies, events, kept }| {
        if orders + payouts + delivery_bodies + events + kept.len() == 0 {
            return "Nothing that is stored matches that customer.".into();
        }
        let kept: String = kept.iter().map(|Kept { kind, name, why }| format!("Kept {kind} {name}: {why}\n")).collect();
        let verb = if dry_run { "Would erase" } else { "Erased" };
        format!(
            "{verb}: orders {orders}, payouts {payouts}, delivery bodies {delivery_bodies}, events {events}.\n{kept}"
        )
    })?;
    ensure!(erased.kept.is_empty(), "some details cannot be erased yet; run this again once what is listed is closed");
    Ok(())
}
