//! `paidonce settlement`

use super::{Output, import, ledger};
use crate::reports::period::Dates;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Book a provider's settlement report, and match its lines to payments
    Import(import::Arguments),
    /// What each provider holds, fees, and unsettled and held money by age [default period: this month]
    Report(Dates),
}

pub async fn run(command: Command, output: Output) -> anyhow::Result<()> {
    match command {
        Command::Import(arguments) => import::run(arguments, output).await,
        Command::Report(dates) => ledger::report(dates, output).await,
    }
}
