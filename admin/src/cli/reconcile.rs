//! `paidonce reconcile`

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use backon::{ExponentialBuilder, Retryable};
use paidonce_shared::errors::describe;
use paidonce_worker::outside::SweptPage;
use serde::Serialize;
use time::{Date, OffsetDateTime, format_description::well_known::Iso8601};

use super::{
    Output,
    client::{Api, Refused},
};
use crate::{
    api::reconcile::{AccountView, Sweep},
    paging::List,
};

const DEFAULT_PERIOD: time::Duration = time::Duration::days(7);
const PROGRESS_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Arguments {
    /// One account [default: every account whose provider has a list]
    #[arg(long)]
    account: Option<String>,
    /// The first day, as 2027-01-31, or a time, as 2027-01-31T09:00+01:00 [default: 7 days before the end]
    #[arg(long, value_parser = |text: &str| moment(text, -14))]
    from: Option<OffsetDateTime>,
    /// The last day, which is included, or a time [default: now]
    #[arg(long, value_parser = |text: &str| moment(text, 24 + 12))]
    to: Option<OffsetDateTime>,
}

/// A day is taken wide enough to be that day in every time zone, since sweeping too much does no harm.
fn moment(text: &str, hours_from_midnight: i64) -> anyhow::Result<OffsetDateTime> {
    let day = || Date::parse(text, &Iso8601::DATE).ok().filter(|_| !text.contains('T'));
    let moment = OffsetDateTime::parse(text, &Iso8601::PARSING).ok();
    let moment =
        moment.or_else(|| day()?.midnight().assume_utc().checked_add(time::Duration::hours(hours_from_midnight)));
    moment.context("write a day as 2027-01-31, or a time with its offset as 2027-01-31T09:00+01:00")
}

#[derive(Serialize)]
struct Swept {
    account: String,
    #[serde(flatten)]
    totals: SweptPage,
    error: Option<String>,
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let api = Api::from_env()?;
    let to = arguments.to.unwrap_or_else(OffsetDateTime::now_utc);
    let from = arguments.from.unwrap_or(to - DEFAULT_PERIOD);
    let accounts = match arguments.account {
        Some(account) => vec![account],
        None => {
            let all: List<AccountView> = api.get(&["accounts"]).await?;
            all.data.into_iter().filter(|account| account.lookup).map(|account| account.name).collect()
        }
    };
    let mut report = Vec::new();
    for account in accounts {
        let mut totals = SweptPage::default();
        let outcome = sweep(&api, Sweep { account: account.clone(), from, to, cursor: None }, &mut totals).await;
        report.push(Swept { account, totals, error: outcome.err().as_ref().map(describe) });
    }
    let line = |swept: &Swept| {
        let stopped = swept.error.as_ref().map_or_default(|error| format!("; stopped: {error}"));
        format!("{}: {}{stopped}\n", swept.account, summary(&swept.totals))
    };
    output.report(&List::whole(report.iter().collect()), |_| report.iter().map(line).collect())?;
    let is_whole = report.iter().all(|swept| swept.error.is_none() && swept.totals.unreadable == 0);
    ensure!(is_whole, "the sweep is incomplete; running it again is safe");
    Ok(())
}

async fn sweep(api: &Api, mut sweep: Sweep, totals: &mut SweptPage) -> anyhow::Result<()> {
    let mut last_said = Instant::now();
    loop {
        // A provider's hiccup or rate limit should not cost a long sweep its place.
        let page: SweptPage = (|| api.post(&["reconcile"], &sweep))
            .retry(ExponentialBuilder::new().with_max_times(if sweep.cursor.is_some() { 6 } else { 2 }))
            .when(|error| error.downcast_ref::<Refused>().is_some_and(|refused| refused.status.is_server_error()))
            .await?;
        totals.listed += page.listed;
        totals.credited += page.credited;
        totals.held += page.held;
        totals.looking_up += page.looking_up;
        totals.unreadable += page.unreadable;
        let Some(next) = page.next else { return Ok(()) };
        sweep.cursor = Some(next);
        if last_said.elapsed() >= PROGRESS_EVERY {
            eprintln!("{}: {} so far", sweep.account, summary(totals));
            last_said = Instant::now();
        }
    }
}

fn summary(SweptPage { listed, credited, held, looking_up, unreadable, .. }: &SweptPage) -> String {
    format!(
        "{listed} listed, {credited} newly credited, {held} newly held, {looking_up} being looked up, {unreadable} unreadable"
    )
}
