//! `paidonce drill`. The sandbox does the work; this shows it.

use std::{collections::BTreeMap, fmt::Write, num::NonZeroUsize, path::PathBuf, pin::pin};

use anyhow::ensure;
use futures_util::TryStreamExt;
use paidonce_sandbox::drill::{
    self,
    checks::{self, Checked},
    storm::{self, Progress, Report},
};
use paidonce_shared::money::Money;

use super::{Output, explain};

#[derive(clap::Args)]
pub struct Arguments {
    /// In place of the seven checks: mixed traffic under many faults at once
    #[arg(long)]
    storm: bool,
    /// Fixes the storm's traffic and faults
    #[arg(long, value_name = "N", default_value = "1", requires = "storm")]
    seed: u64,
    /// How many payments the storm makes; it plans a fault for every 250
    #[arg(long, value_name = "N", default_value = "5000", requires = "storm")]
    payments: NonZeroUsize,
    /// Keep the private database and every log in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

pub async fn run(Arguments { storm, seed, payments, keep }: Arguments, output: Output) -> anyhow::Result<()> {
    eprintln!("Starting a private PostgreSQL and RabbitMQ.");
    let (servers, binary) = (drill::servers(keep.as_deref()).await?, std::env::current_exe()?);
    if storm {
        let show = |Progress { elapsed, payments: made, faults }| {
            let draining = if made == payments.get() { "; finishing" } else { "" };
            eprintln!("{:>4} s  {made} of {payments} payments, {faults} faults{draining}", elapsed.as_secs());
        };
        let report = storm::run(&servers, &binary, storm::Options { seed, payments: payments.get() }, &show).await;
        let again = format!("paidonce drill --storm --seed {seed} --payments {payments}");
        let report = report.map_err(|error| error.context(format!("`{again}` could not finish")))?;
        output.report(&report, describe_storm)?;
        ensure!(report.passed, "the records differ from what happened in `{again}`");
        return Ok(());
    }
    let (mut outcomes, mut all) = (pin!(checks::run(&servers, &binary)), Vec::new());
    while let Some(checked) = outcomes.try_next().await? {
        if !output.json {
            output.report(&checked, describe_check)?;
        }
        all.push(checked);
    }
    let failed = all.iter().filter(|checked| !checked.passed).count();
    let summary = format!("\n{} of {} checks passed.", all.len() - failed, all.len());
    output.report(&serde_json::json!({"passed": failed == 0, "checks": all}), |_| summary)?;
    ensure!(failed == 0, "{failed} of {} checks failed", all.len());
    Ok(())
}

fn describe_check(checked: &Checked) -> String {
    let mut text =
        format!("\n{}  {}. {}\n", if checked.passed { "ok  " } else { "FAIL" }, checked.number, checked.title);
    let mut line = |label: &str, line: String| _ = writeln!(text, "      {label:<12}{line}");
    checked.steps.iter().for_each(|step| line("done", step.clone()));
    for entry in &checked.ledger {
        let money = entry.currency.parse().map_or_default(|currency| Money::new(entry.amount, currency).to_string());
        line("ledger", format!("{:<14} {money}  debit {}, credit {}", entry.reference, entry.debit, entry.credit));
    }
    for item in &checked.fulfilments {
        let key = item.key.as_deref().unwrap_or_default();
        line("fulfilment", format!("{:<14} {} {}, key {key}", item.order, item.item, item.state));
    }
    line("outside", format!("parcels that left: {}, transfers made: {}", checked.parcels, checked.transfers));
    checked.differences.iter().for_each(|difference| line("DIFFERENCE", difference.to_string()));
    checked.error.iter().for_each(|error| line("ERROR", error.clone()));
    text
}

fn describe_storm(report: &Report) -> String {
    let Report { seed, seconds, payments, parcels, refunds, transfers, lost, doubled, stuck, wrong, .. } = report;
    let mut text = format!(
        "\nSeed {seed}, {seconds} s: {payments} payments, {parcels} parcels, {refunds} refunds, {transfers} transfers.\n"
    );
    let mut table = |title: String, counts: &BTreeMap<&str, usize>| {
        _ = writeln!(text, "\n{title}");
        counts.iter().for_each(|(what, count)| _ = writeln!(text, "{count:>8}  {what}"));
    };
    table(format!("Faults that struck: {}", report.faults_struck), &report.faults);
    table("Also gone astray".into(), &report.mishaps);
    table("Done meanwhile".into(), &report.actions);
    text.push('\n');
    report.differences.iter().for_each(|difference| _ = writeln!(text, "{difference}"));
    for (name, explained) in &report.timelines {
        let timeline = serde_json::from_value(explained.clone()).map(|explained| explain::describe(&explained));
        _ = writeln!(text, "\n{name}: {}", timeline.unwrap_or_else(|error| error.to_string()));
    }
    let outcome = if report.passed { "ok" } else { "FAIL" };
    format!("{text}{outcome}: {lost} lost, {doubled} doubled, {stuck} stuck unseen, {wrong} wrong (seed {seed}).")
}
