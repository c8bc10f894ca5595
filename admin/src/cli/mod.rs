//! The command line. Exit status: 0 fine, 1 a finding or a failure, 2 wrong usage.

mod audit;
mod bench;
mod check;
mod client;
mod dev;
mod dlq;
mod drill;
mod exceptions;
mod explain;
mod import;
mod init;
mod ledger;
mod listing;
mod outgoing;
mod output;
mod probe;
mod reconcile;
mod retention;
mod settlement;
mod table;
mod trail;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use paidonce_shared::{
    db::Database,
    role::{self, Role},
    schema,
};

use self::output::Output;

/// One ledger credit per payment and one fulfilment per item, however often the provider calls
#[derive(Parser)]
#[command(name = "paidonce", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Report as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run everything on private servers, with simulated providers and a walk-through
    Dev(dev::Arguments),
    /// Write a commented configuration, with fresh secrets
    Init(init::Arguments),
    /// Prove on private servers that faults lose and double nothing
    Drill(drill::Arguments),
    /// Run roles in one process; none named means all
    Serve { roles: Vec<RoleName> },
    /// Bring the database's schema up to date
    Migrate,
    /// Test the configuration, its secrets, and the connections to servers and providers
    Check,
    /// Say what happened to a payment, and what to do next
    Explain(explain::Arguments),
    /// List and resolve what needs a person
    Exceptions(exceptions::Arguments),
    /// List, replay or discard dead letters: work that could not finish
    Dlq(dlq::Arguments),
    /// Show the audit trail: who did what, when and why
    Trail(trail::Arguments),
    /// Ask the process at PAIDONCE_OPS_LISTEN whether it is ready
    Probe,
    /// Test every promise against the stored records
    Audit,
    /// Page through providers' own lists for payments that were never reported
    Reconcile(reconcile::Arguments),
    /// Import settlement reports, and see what is still unsettled
    #[command(subcommand)]
    Settlement(settlement::Command),
    /// Pause or resume all payouts and refunds
    Outgoing(outgoing::Arguments),
    /// Measure speed, latency and memory on private servers
    Bench(bench::Arguments),
    /// Read the ledger's balances, or export its entries
    Ledger(ledger::Arguments),
    /// Remove raw events and delivery bodies that are older than keep_events, now
    Prune,
    /// Erase one customer's details, leaving the figures
    Erase(retention::Erase),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum RoleName {
    Ingest,
    Worker,
    Fulfilment,
    Admin,
}

impl RoleName {
    fn role(&self) -> Role {
        match self {
            Self::Ingest => paidonce_ingest::role,
            Self::Worker => paidonce_worker::role,
            Self::Fulfilment => paidonce_fulfilment::role,
            Self::Admin => crate::role,
        }
    }
}

pub fn main() -> ExitCode {
    let Cli { command, json } = Cli::parse();
    let output = Output { json };
    role::run_to_exit(async {
        match command {
            Command::Dev(arguments) => dev::run(arguments).await,
            Command::Drill(arguments) => drill::run(arguments, output).await,
            Command::Serve { roles } => {
                let wanted = RoleName::value_variants().iter().filter(|name| roles.is_empty() || roles.contains(name));
                role::serve(&wanted.map(RoleName::role).collect::<Vec<_>>()).await
            }
            Command::Migrate => {
                schema::migrate(&mut Database::from_env()?.connect().await?).await?;
                output.report(&serde_json::json!({"migrated": true}), |_| "The schema is up to date.".into())
            }
            Command::Init(arguments) => init::run(&arguments, output),
            Command::Ledger(arguments) => ledger::run(arguments, output).await,
            Command::Prune => retention::prune(output).await,
            Command::Erase(arguments) => retention::erase(arguments, output).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "paidonce", &mut script);
                output::print(&String::from_utf8(script)?)
            }
            Command::Check => check::run(output).await,
            Command::Explain(arguments) => explain::run(arguments, output).await,
            Command::Exceptions(arguments) => exceptions::run(arguments, output).await,
            Command::Dlq(arguments) => dlq::run(arguments, output).await,
            Command::Trail(arguments) => trail::run(arguments, output).await,
            Command::Probe => probe::run(output).await,
            Command::Audit => audit::run(output).await,
            Command::Reconcile(arguments) => reconcile::run(arguments, output).await,
            Command::Settlement(command) => settlement::run(command, output).await,
            Command::Outgoing(arguments) => outgoing::run(arguments, output).await,
            Command::Bench(arguments) => bench::run(arguments, output).await,
        }
    })
}
