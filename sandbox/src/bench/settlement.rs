//! Importing a settlement report with a line for each of many payments, at two sizes to show how it scales.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, ensure};
use time::OffsetDateTime;

use super::traffic::{self, CURRENCY, Item, MERCHANT, PRICE, STRIPE};
use super::{Bench, Figures, Rig, Tally, Unit, usage};
use crate::stage::Role;

/// The large report has this many times `--payments` lines: a million, by default.
const LARGER_BY: usize = 10;
/// Stripe's callbacks tell no fee, so every line also books one. That is the costly case.
const FEE: i64 = 47_500;
/// A busy merchant's day.
const LINES_PER_BATCH: usize = 50_000;

pub async fn run(bench: &Bench<'_>) -> Result<Figures> {
    let (small, mut figures) = (bench.payments(), Figures::default());
    let all = small * (LARGER_BY + 1);
    let rig = Rig::start(bench, bench.plan()).await?;
    for first in (0..all).step_by(small) {
        rig.seed(first..first + small, STRIPE, Item::Entitlement).await?;
        super::load::send(&rig.node(Role::Ingest).url(), &rig.payments(first..first + small)).await?;
        rig.idle().await?;
    }
    // Payments are settled a day later, when their upkeep is long done.
    rig.execute("VACUUM ANALYZE").await?;

    let (few, many) = (write_report(&rig, 0..small)?, write_report(&rig, small..all)?);
    let mut import = async |name: String, report: &PathBuf| -> Result<Duration> {
        let mut command = rig.command(&["settlement", "import", "--account", STRIPE]);
        command.arg(report);
        let took = rig.phase(&name, usage::run(command, Stdio::piped())).await?.took;
        figures.time(name, took);
        rig.idle().await?;
        Ok(took)
    };
    let quick = import(format!("import of {small} lines"), &few).await?;
    let slow = import(format!("import of {} lines", all - small), &many).await?;
    import(format!("those {small} lines again"), &few).await?;
    figures.rate("lines, in the large import", all - small, slow);
    let each = |took: Duration, lines: usize| took.as_secs_f64() / lines as f64;
    figures.add(
        "time per line, large against small",
        100.0 * each(slow, all - small) / each(quick, small),
        Unit::Percent,
    );
    figures.memory("peak memory of admin", rig.node(Role::Admin).id().await.and_then(usage::peak_memory));

    let balances = rig.merchant(MERCHANT).shop.balances().await?;
    let found = ["bank", "fees", &format!("provider:{STRIPE}")].map(|account| -balances.of(account, CURRENCY));
    let expected = [PRICE - FEE, FEE, 0].map(|each| each * all as i64);
    ensure!(found == expected, "the records are wrong: bank, fees and provider are {found:?}, not {expected:?}");
    rig.finish(Tally::sold(all)).await?;
    Ok(figures)
}

fn write_report(rig: &Rig, numbers: Range<usize>) -> Result<PathBuf> {
    let path = rig.folder().join(format!("report-{}.csv", numbers.start));
    let (mut file, today) = (BufWriter::new(File::create(&path)?), OffsetDateTime::now_utc().date());
    let [amount, fee, net] = [PRICE, FEE, PRICE - FEE].map(|kobo| format!("{}.{:02}", kobo / 100, kobo % 100));
    writeln!(file, "settlement_id,settled_at,reference,amount,fee,net,currency")?;
    for number in numbers {
        let (batch, reference) = (number / LINES_PER_BATCH, traffic::name(number));
        writeln!(file, "po_{batch},{today},{reference},{amount},{fee},{net},{CURRENCY}")?;
    }
    file.flush()?;
    Ok(path)
}
