//! Whether anything needs a person. It reads open work and rollups, so its cost does not grow with history.

use paidonce_shared::{config::Scope, money::Money, records::deliveries::DeliveryState, sql, words};
use paidonce_worker::rules::Book;
use serde::{Deserialize, Serialize};
use time::{Duration, OffsetDateTime, Time};

use super::{
    clock::Clock,
    dead_letters::{self, CauseCount},
    exceptions::{self, KindCount},
    read,
};
use crate::{
    app::App,
    auth::Caller,
    outgoing::is_paused,
    problem::Problem,
    reports::{
        balances::{Balance, Balances},
        period::Dates,
    },
};

/// Enough to show that something is badly wrong, and few enough to read at once.
pub const MOST_UNFULFILLED: usize = 500;
/// An order that has waited less than this is simply being fulfilled.
const USUAL_FULFILMENT: Duration = Duration::MINUTE;

words! {
    /// 24 hours by the hour, or 30 days by the day.
    pub enum Span { Day, Month }
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Charting {
    /// `day` by default.
    #[param(inline)]
    pub span: Option<Span>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Overview {
    pub needs_a_person: bool,
    /// The balance of `suspense`, in each currency that has one.
    pub held: Vec<Money>,
    pub exceptions: Vec<KindCount>,
    pub dead_letters: Vec<CauseCount>,
    /// Paid orders whose fulfilment is stuck or over a minute late, counted up to 500.
    pub unfulfilled: usize,
    pub unknown_payouts: i64,
    pub outgoing_paused: bool,
    pub accounts: Vec<Heard>,
    pub activity: Vec<Activity>,
}

#[derive(Serialize, utoipa::ToSchema, sqlx::FromRow)]
pub struct Heard {
    pub account: String,
    #[serde(with = "time::serde::rfc3339::option")]
    pub last_callback_at: Option<OffsetDateTime>,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Activity {
    #[serde(with = "time::serde::rfc3339")]
    pub starts_at: OffsetDateTime,
    pub payments: i64,
    /// Callbacks that repeated an earlier one, and changed nothing.
    pub duplicates: i64,
}

#[derive(Serialize, utoipa::ToSchema, sqlx::FromRow)]
pub struct Unfulfilled {
    pub order: String,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub price: Money,
    #[serde(with = "time::serde::rfc3339")]
    pub since: OffsetDateTime,
    pub state: DeliveryState,
    pub last_answer: Option<String>,
}

pub async fn overview(app: &App, caller: &Caller, span: Span) -> Result<Overview, Problem> {
    let (exceptions, dead_letters) =
        tokio::try_join!(exceptions::by_kind(app, caller), dead_letters::by_cause(app, caller))?;
    let unfulfilled = unfulfilled(app, caller).await?.len();
    let query = sqlx::query_as(sql!("triage/unknown_payouts")).bind(&caller.merchant);
    let (unknown_payouts,) = read(app, query).await?.pop().unwrap_or_default();
    let accounts: Vec<&String> = app.merchant(caller).accounts.keys().collect();
    let suspense = balances(app, caller).await?.into_iter().filter(|balance| Book::Suspense.is(&balance.account));
    let held = suspense.map(|balance| Money::new((-balance.closing).try_into().unwrap_or(i64::MAX), balance.currency));
    Ok(Overview {
        needs_a_person: !exceptions.is_empty() || !dead_letters.is_empty() || unfulfilled > 0,
        held: held.filter(|money| money.amount != 0).collect(),
        accounts: read(app, sqlx::query_as(sql!("triage/last_callbacks")).bind(&caller.merchant).bind(accounts))
            .await?,
        activity: activity(app, caller, span).await?,
        exceptions,
        dead_letters,
        unfulfilled,
        unknown_payouts,
        outgoing_paused: is_paused(app, caller).await?,
    })
}

/// Over all time, by currency and then by account.
pub async fn balances(app: &App, caller: &Caller) -> Result<Vec<Balance>, Problem> {
    caller.needs(Scope::Read)?;
    let all_time = Dates::default().in_zone(&app.merchant(caller).time_zone)?;
    Ok(Balances::read(app.db(), &caller.merchant, &all_time).await?.data)
}

/// Those that have waited longest come first.
pub async fn unfulfilled(app: &App, caller: &Caller) -> Result<Vec<Unfulfilled>, Problem> {
    caller.needs(Scope::Read)?;
    let query = sqlx::query_as(sql!("triage/unfulfilled")).bind(&caller.merchant).bind(MOST_UNFULFILLED as i64);
    let (mut orders, late) = (read(app, query).await?, OffsetDateTime::now_utc() - USUAL_FULFILMENT);
    orders.retain(|order: &Unfulfilled| order.state != DeliveryState::Pending || order.since < late);
    Ok(orders)
}

async fn activity(app: &App, caller: &Caller, span: Span) -> anyhow::Result<Vec<Activity>> {
    let starts = period_starts(&Clock::of(app, caller), span);
    let query = sqlx::query_as(sql!("triage/activity")).bind(&caller.merchant).bind(&starts);
    let counts: Vec<(i32, i64, i64)> = read(app, query).await?;
    let periods = starts.iter().zip(1..).map(|(&starts_at, number)| {
        let (_, payments, duplicates) = counts.iter().copied().find(|counts| counts.0 == number).unwrap_or_default();
        Activity { starts_at, payments, duplicates }
    });
    Ok(periods.collect())
}

fn period_starts(clock: &Clock, span: Span) -> Vec<OffsetDateTime> {
    let now = clock.local(clock.now);
    match span {
        Span::Day => (0..24).rev().map(|back| clock.local(now.truncate_to_hour() - Duration::hours(back))).collect(),
        Span::Month => {
            // Summer time may have begun or ended since, so each midnight takes its own offset.
            let midnight = |back| now.replace_time(Time::MIDNIGHT) - Duration::days(back);
            (0..30).rev().map(midnight).map(|at| at.replace_offset(clock.local(at).offset())).collect()
        }
    }
}
