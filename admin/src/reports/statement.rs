//! Where the money stood at the end of a period: with each provider, unsettled, and held.

use jiff::{Timestamp, ToSpan};
use paidonce_shared::{db::Database, money::Currency, sql};
use paidonce_worker::rules::{Book, Purpose};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    balances::{self, Balance},
    period::{Covered, Period, stored},
};

/// Each band's name, and the age in calendar days at which it begins.
const AGES: [(&str, i32); 5] =
    [("0-1 days", 0), ("2-3 days", 2), ("4-7 days", 4), ("8-30 days", 8), ("over 30 days", 31)];
/// Unsettled payments are sought this many days back, or through the period if that is longer.
/// Far past any provider's settlement time, and it keeps the report from reading every payment ever made.
const UNSETTLED_DAYS: i32 = 90;

/// Amounts are in minor units.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Statement {
    pub period: Covered,
    /// What each provider account holds for the merchant.
    pub providers: Vec<Balance>,
    pub fees: Vec<Fees>,
    /// Payments, before fees, that no settlement line had matched by the end of the period.
    pub unsettled: Vec<Aged>,
    /// Payments booked before this are left out of `unsettled`.
    pub unsettled_since: String,
    /// What was in suspense at the end of the period.
    pub held: Vec<Aged>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Fees {
    pub currency: Currency,
    /// By providers, on payments and payouts.
    pub charged: i128,
    /// What payers added to the price to cover them.
    pub borne_by_payers: i128,
    pub cost: i128,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Aged {
    pub account: String,
    pub currency: Currency,
    #[schema(example = "2-3 days")]
    pub age: String,
    pub count: i64,
    pub amount: i128,
}

impl Statement {
    pub async fn read(db: &Database, merchant: &str, period: &Period) -> anyhow::Result<Self> {
        let last_day = period.zone.to_datetime(period.until.min(Timestamp::now()) - 1.nanosecond()).date();
        let days_back =
            |days: i32| anyhow::Ok((last_day - days.days()).to_zoned_datetime(period.zone.clone())?.timestamp());
        // Earliest first, for `width_bucket`.
        let edges = AGES[1..].iter().rev().map(|(_, days)| days_back(days - 1).map(stored));
        let (edges, since) = (edges.collect::<anyhow::Result<Vec<_>>>()?, days_back(UNSETTLED_DAYS)?.min(period.from));
        let by_age = |query: &'static str| sqlx::query_as(query).bind(merchant).bind(stored(period.until)).bind(&edges);

        let mut snapshot = db.begin_reading().await?;
        let mut balances = balances::of_accounts(&mut snapshot, merchant, period).await?;
        let unsettled = by_age(sql!("reports/unsettled_by_age")).bind(stored(since)).fetch_all(&mut *snapshot).await?;
        let held = by_age(sql!("reports/held_by_age")).fetch_all(&mut *snapshot).await?;
        let fees = balances.iter().filter(|balance| Book::Fees.is(&balance.account)).map(Fees::of).collect();
        balances.retain(|balance| balance.account.starts_with(Book::PROVIDER_PREFIX));
        Ok(Self {
            period: period.covered(),
            providers: balances,
            fees,
            unsettled: aged(unsettled)?,
            unsettled_since: period.local(since),
            held: aged(held)?,
        })
    }
}

impl Fees {
    fn of(fees: &Balance) -> Self {
        let (cost, borne_by_payers) =
            (fees.debits - fees.credits, -fees.movements.get(Purpose::Payment.as_str()).unwrap_or(&0));
        Self { currency: fees.currency, charged: cost + borne_by_payers, borne_by_payers, cost }
    }
}

fn aged(rows: Vec<(String, Currency, i32, i64, String)>) -> anyhow::Result<Vec<Aged>> {
    let rows = rows.into_iter().map(|(account, currency, band, count, amount)| {
        Ok(Aged { account, currency, age: AGES[usize::try_from(band)?].0.into(), count, amount: amount.parse()? })
    });
    rows.collect()
}
