//! Each ledger account from its opening to its closing balance. It reads the daily totals, and at most
//! half a day of entries at each end of the period.

use std::collections::BTreeMap;

use jiff::Timestamp;
use paidonce_shared::{db::Database, money::Currency, sql};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::period::{Covered, Period, stored};

const DAY: i64 = 24 * 60 * 60;

/// In minor units. A balance is debits less credits, so `sales` and `suspense` are negative.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct Balance {
    pub account: String,
    pub currency: Currency,
    pub opening: i128,
    /// Within the period.
    pub debits: i128,
    pub credits: i128,
    pub closing: i128,
    /// The period's debits less its credits, by the entries' purpose.
    pub movements: BTreeMap<String, i128>,
}

/// A list that is always whole.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct Balances {
    pub period: Covered,
    pub data: Vec<Balance>,
    pub next: Option<String>,
}

impl Balances {
    pub async fn read(db: &Database, merchant: &str, period: &Period) -> anyhow::Result<Self> {
        let data = of_accounts(&mut *db.begin_reading().await?, merchant, period).await?;
        Ok(Self { period: period.covered(), data, next: None })
    }
}

/// Debits and credits by currency, account and purpose.
type Sums = BTreeMap<(String, String, String), (i128, i128)>;

pub(super) async fn of_accounts(
    snapshot: &mut PgConnection,
    merchant: &str,
    period: &Period,
) -> anyhow::Result<Vec<Balance>> {
    let before = sums_before(snapshot, merchant, period.from).await?;
    let mut balances: Vec<Balance> = Vec::new();
    for (key, (debits, credits)) in sums_before(snapshot, merchant, period.until).await? {
        let (earlier_debits, earlier_credits) = before.get(&key).copied().unwrap_or_default();
        let (currency, account, purpose) = (key.0.parse()?, key.1, key.2);
        let same_account = balances.pop_if(|last| last.account == account && last.currency == currency);
        let mut balance = same_account.unwrap_or(Balance {
            account,
            currency,
            opening: 0,
            debits: 0,
            credits: 0,
            closing: 0,
            movements: BTreeMap::new(),
        });
        balance.opening += earlier_debits - earlier_credits;
        balance.debits += debits - earlier_debits;
        balance.credits += credits - earlier_credits;
        balance.closing += debits - credits;
        if (debits, credits) != (earlier_debits, earlier_credits) {
            balance.movements.insert(purpose, (debits - credits) - (earlier_debits - earlier_credits));
        }
        balances.push(balance);
    }
    Ok(balances)
}

async fn sums_before(snapshot: &mut PgConnection, merchant: &str, moment: Timestamp) -> anyhow::Result<Sums> {
    let nearest_midnight = Timestamp::from_second((moment.as_second() + DAY / 2).div_euclid(DAY) * DAY)?;
    let query = sqlx::query_as(sql!("reports/sums_before")).bind(merchant).bind(stored(moment));
    let rows: Vec<(String, String, String, String, String)> =
        query.bind(stored(nearest_midnight)).fetch_all(snapshot).await?;
    let mut sums = Sums::new();
    for (account, currency, purpose, debits, credits) in rows {
        // What came between the moment and the next midnight has been added and taken off again.
        let sides = (debits.parse()?, credits.parse()?);
        if sides != (0, 0) {
            sums.insert((currency, account, purpose), sides);
        }
    }
    Ok(sums)
}
