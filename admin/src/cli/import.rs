//! `paidonce settlement import`

use std::{
    fmt::Write,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use paidonce_shared::{
    config::{DateOrder, DecimalMark},
    money::Currency,
};
use paidonce_worker::settlement::{
    Summary,
    file::{BadFile, Hints, MAX_FILE_BYTES},
};
use reqwest::{Method, Response, header};

use super::{
    Output,
    client::{Api, send},
    output::inert,
};
use crate::{
    api::{
        reconcile::AccountView,
        settlements::{Target, Update, WITH_PROGRESS},
    },
    paging::List,
};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Arguments {
    /// The report, as CSV or xlsx
    file: PathBuf,
    /// The account whose provider made the report
    #[arg(long)]
    account: String,
    /// Show the result without booking anything
    #[arg(long)]
    dry_run: bool,
    /// The provider's id for the batch, if the file has no column for it
    #[arg(long, value_name = "ID")]
    settlement_id: Option<String>,
    /// The day, as 2027-01-31, if the file has no column for it
    #[arg(long, value_name = "DAY")]
    settled_at: Option<String>,
    /// The currency, if the file has no column for it
    #[arg(long, value_name = "CODE")]
    currency: Option<Currency>,
    /// How to read a date such as 03/04/2027
    #[arg(long, value_name = "day_first|month_first")]
    date_order: Option<DateOrder>,
    /// How to read an amount such as 1.250
    #[arg(long, value_name = "point|comma")]
    decimal_mark: Option<DecimalMark>,
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let Arguments { file, account, dry_run, settlement_id, settled_at, currency, date_order, decimal_mark } = arguments;
    let unreadable = || format!("cannot read {}", file.display());
    let opened = tokio::fs::File::open(&file).await.with_context(unreadable)?;
    let metadata = opened.metadata().await.with_context(unreadable)?;
    ensure!(!metadata.is_dir(), "{} is a folder", file.display());
    ensure!(metadata.len() <= MAX_FILE_BYTES, BadFile::too_large());
    let api = Api::from_env()?;
    check_before_sending(&api, &account).await?;
    let request = api
        .request(Method::POST, &["settlements", "import"])
        .query(&Target { account, dry_run })
        .query(&Hints { settlement_id, settled_at, currency, date_order, decimal_mark })
        .header(header::ACCEPT, WITH_PROGRESS)
        .body(opened);
    let summary = follow(send(request).await?).await?;
    output.report(&summary, for_people)
}

/// A refusal that comes while a large file is being sent reads only as a broken connection.
async fn check_before_sending(api: &Api, account: &str) -> anyhow::Result<()> {
    send(api.request(Method::GET, &["settlements"]).query(&[("limit", 1)])).await?;
    let accounts: List<AccountView> = api.get(&["accounts"]).await?;
    let names: Vec<String> = accounts.data.into_iter().map(|account| account.name).collect();
    ensure!(
        names.iter().any(|name| name == account),
        "--account is not one of those configured: [{}]",
        names.join(", ")
    );
    Ok(())
}

/// Shows progress on standard error until the summary comes.
async fn follow(mut answer: Response) -> anyhow::Result<Summary> {
    const CUT_OFF: &str = "the answer was cut off: import the file again to book whatever is left";
    let (mut unread, mut last_shown) = (Vec::new(), Instant::now());
    loop {
        let Some(end) = unread.iter().position(|byte| *byte == b'\n') else {
            unread.extend(answer.chunk().await.ok().flatten().context(CUT_OFF)?);
            continue;
        };
        match serde_json::from_slice(unread.drain(..=end).as_slice())? {
            Update::Progress { done, lines } if last_shown.elapsed() >= PROGRESS_EVERY => {
                eprintln!("{done} of {lines} lines");
                last_shown = Instant::now();
            }
            Update::Progress { .. } => {}
            Update::Summary(summary) => return Ok(*summary),
            Update::Error(detail) => bail!(inert(&detail)),
        }
    }
}

fn for_people(summary: &Summary) -> String {
    let mut text = format!("{}\n", summary.headline());
    for (what, figure) in summary.figures() {
        _ = writeln!(text, "  {what:<24}{figure:>22}");
    }
    for (heading, remarks) in summary.remarks() {
        _ = writeln!(text, "\n{heading}");
        remarks.iter().for_each(|remark| _ = writeln!(text, "  {remark}"));
    }
    text
}
