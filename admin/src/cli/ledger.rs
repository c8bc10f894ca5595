//! `paidonce ledger` and `paidonce settlement report`

use std::{
    io::{ErrorKind, Write, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use comfy_table::{CellAlignment, presets::NOTHING};
use reqwest::{Method, Response};

use super::{
    Output,
    client::{Api, send},
};
use crate::reports::{
    balances::Balances,
    export::{CLOSED, ENTRIES, Format, Formatted},
    period::{Covered, Dates},
    statement::Statement,
    tables::Table,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Each account from its opening to its closing balance [default period: all time]
    Balances(Dates),
    /// Every entry, with its order, reference, provider id or payout key [default period: all time]
    Export {
        #[command(flatten)]
        dates: Dates,
        /// [default: jsonl with --json or a FILE that ends in .jsonl, or else csv]
        #[arg(long)]
        format: Option<Format>,
        /// Write here, in place of standard output. The file appears only once it is whole
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    match arguments.action {
        Action::Balances(dates) => {
            let balances: Balances = ask(&["ledger", "balances"], &dates).await?;
            output.report(&balances, |balances| draw(&balances.period, balances.tables()))
        }
        Action::Export { dates, format, output: file } => {
            let wants_json = output.json || file.as_deref().and_then(Path::extension).is_some_and(|end| end == "jsonl");
            export(&dates, format.unwrap_or(if wants_json { Format::Jsonl } else { Format::Csv }), file).await
        }
    }
}

pub async fn report(dates: Dates, output: Output) -> anyhow::Result<()> {
    let statement: Statement = ask(&["reports", "settlement"], &dates).await?;
    output.report(&statement, |statement| draw(&statement.period, statement.tables()))
}

async fn ask<T: serde::de::DeserializeOwned>(path: &[&str], dates: &Dates) -> anyhow::Result<T> {
    Ok(send(Api::from_env()?.request(Method::GET, path).query(dates)).await?.json().await?)
}

fn draw(period: &Covered, tables: Vec<Table>) -> String {
    let drawn = tables.into_iter().map(|Table { title, header, labels, rows }| {
        let mut table = comfy_table::Table::new();
        table.load_style(NOTHING).set_header(header).add_rows(rows);
        table.column_iter_mut().skip(labels).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        format!("\n{title}\n{}\n", if table.is_empty() { " None".into() } else { table.trim_fmt() })
    });
    format!("{}\n{}", period.in_words(), drawn.collect::<String>())
}

async fn export(dates: &Dates, format: Format, file: Option<PathBuf>) -> anyhow::Result<()> {
    let request = Api::from_env()?.request(Method::GET, &["ledger", "export"]).query(dates);
    let response = send(request.query(&Formatted { format })).await?;
    if response.headers().get(CLOSED).is_some_and(|closed| closed == "false") {
        eprintln!("The period is still open, so a later export can hold more.");
    }
    let Some(file) = file else {
        return match download(response, format, &mut stdout()).await {
            // The reader, such as `head`, has seen enough.
            Err(error) if error.downcast_ref().map(std::io::Error::kind) == Some(ErrorKind::BrokenPipe) => Ok(()),
            outcome => outcome,
        };
    };
    let cannot_write = || format!("cannot write {}", file.display());
    ensure!(file.is_file() || !file.exists(), "{} is not a regular file", file.display());
    let folder = std::path::absolute(&file)?.parent().map_or_default(Path::to_owned);
    let mut partial = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;
    download(response, format, &mut partial).await?;
    partial.persist(&file).map(drop).with_context(cannot_write)
}

async fn download(mut response: Response, format: Format, out: &mut impl Write) -> anyhow::Result<()> {
    const CUT_SHORT: &str = "the export broke off before its end; run it again";
    let entries = response.headers().get(ENTRIES).and_then(|count| count.to_str().ok()?.parse::<usize>().ok());
    let promised = entries.context("PAIDONCE_URL did not answer with an export")? + usize::from(format == Format::Csv);
    let mut lines = 0;
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url).context(CUT_SHORT)? {
        lines += chunk.iter().filter(|byte| **byte == b'\n').count();
        out.write_all(&chunk)?;
    }
    ensure!(lines >= promised, CUT_SHORT);
    Ok(out.flush()?)
}
