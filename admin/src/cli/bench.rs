//! `paidonce bench`. The sandbox does the work.

use std::{fmt::Write, num::NonZeroUsize, path::PathBuf};

use anyhow::ensure;
use paidonce_sandbox::bench::{self, Options, Outcome, Scenario};

use super::Output;
use crate::paging::List;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to measure, on one set of private servers
    #[arg(value_name = "SCENARIO", default_value = "pipeline")]
    scenarios: Vec<Scenario>,
    /// The size of the run; the slower scenarios take a share of it
    #[arg(long, value_name = "N", default_value = "100000")]
    payments: NonZeroUsize,
    /// How many payments are already there, for `history` and `reads`
    #[arg(long, value_name = "N", default_value = "2000000")]
    stored: NonZeroUsize,
    /// Also show the ten SQL statements that took longest in each phase
    #[arg(long)]
    statements: bool,
    /// Leave the logs of the servers and the processes in a folder
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, require_equals = true, default_missing_value = ".paidonce/bench")]
    keep: Option<PathBuf>,
}

pub async fn run(
    Arguments { scenarios, payments, stored, statements, keep }: Arguments,
    output: Output,
) -> anyhow::Result<()> {
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, so its figures mean nothing. Build with --release.");
    }
    let (binary, scenarios) = (std::env::current_exe()?, scenarios.into_iter().collect());
    let options = Options { binary, scenarios, payments: payments.get(), stored: stored.get(), statements, keep };
    let mut outcomes = Vec::new();
    bench::run(&options, &mut |outcome| {
        if output.json {
            // Standard output is then one document, at the end.
            eprint!("{}", for_people(&outcome));
        } else {
            output.report(&outcome, for_people)?;
        }
        outcomes.push(outcome);
        Ok(())
    })
    .await?;
    if let Some(folder) = &options.keep {
        eprintln!("The logs are in {}.", folder.display());
    }
    let failed = outcomes.iter().filter(|outcome| outcome.error.is_some()).count();
    if output.json {
        output.report(&List::whole(outcomes), |_| String::new())?;
    }
    ensure!(failed == 0, "{failed} of the scenarios gave no figures");
    Ok(())
}

fn for_people(Outcome { scenario, figures, statements, error }: &Outcome) -> String {
    let mut text = format!("{scenario}\n");
    for figure in &figures.0 {
        _ = writeln!(text, "  {figure}");
    }
    for phase in statements.chunk_by(|one, next| one.phase == next.phase) {
        _ = writeln!(text, "  statements of {}:", phase[0].phase);
        phase.iter().for_each(|statement| _ = writeln!(text, "  {statement}"));
    }
    text + &error.as_ref().map_or_default(|error| format!("  no figures: {error}\n"))
}
