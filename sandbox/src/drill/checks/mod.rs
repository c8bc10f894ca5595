//! Seven checks, each on a stage of its own, each ending with the records that prove it.

mod scenarios;

use std::cell::RefCell;
use std::path::Path;

use anyhow::{Result, ensure};
use futures_util::future::LocalBoxFuture;
use futures_util::{StreamExt, stream};
use serde::Serialize;

use super::checker::{self, Difference, Item, Records, Truth};
use super::journal::{self, Journal, Order};
use super::{CURRENCY, MERCHANT};
use crate::providers::{Account, Event, Pay, Provider};
use crate::servers::Servers;
use crate::stage::{Merchant, Plan, Stage};

/// NGN 25,000, in kobo.
const PRICE: i64 = 2_500_000;

/// A check mostly waits, so a few at once finish sooner even on two cores.
const AT_ONCE: usize = 3;

struct Check {
    title: &'static str,
    /// Changes what this check needs changed.
    plan: fn(Plan) -> Plan,
    run: fn(&Scene) -> LocalBoxFuture<'_, Result<()>>,
}

#[derive(Debug, Serialize)]
pub struct Checked {
    pub number: usize,
    pub title: &'static str,
    pub passed: bool,
    /// What was done and seen, in order.
    pub steps: Vec<String>,
    /// Why the check could not be finished.
    pub error: Option<String>,
    pub differences: Vec<Difference>,
    pub ledger: Vec<Entry>,
    pub fulfilments: Vec<Item>,
    /// By the destinations' own count.
    pub parcels: usize,
    /// By the provider's own count.
    pub transfers: usize,
}

#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct Entry {
    pub reference: String,
    pub purpose: String,
    pub debit: String,
    pub credit: String,
    pub amount: i64,
    pub currency: String,
}

/// Gives the outcomes in order, as they come. An error means that a stage could not be set up or read.
pub fn run<'a>(servers: &'a Servers, binary: &'a Path) -> stream::LocalBoxStream<'a, Result<Checked>> {
    let numbered = stream::iter(scenarios::ALL.iter().zip(1..));
    numbered.map(move |(check, number)| run_one(servers, binary, check, number)).buffered(AT_ONCE).boxed_local()
}

async fn run_one(servers: &Servers, binary: &Path, check: &Check, number: usize) -> Result<Checked> {
    // Lookups are far off, so that they cannot make up for a callback that was mishandled.
    let plan = super::plan(binary, &[Provider::Paystack, Provider::Stripe])
        .set("timing.republish_after", "500ms")
        .set("timing.lookup_after", ["1h"].as_slice());
    let stage = Stage::start(servers, (check.plan)(plan)).await?;
    let scene = Scene { stage, journal: RefCell::default(), steps: RefCell::default() };
    let error = (check.run)(&scene).await.err().map(|error| format!("{error:#}"));
    let Scene { stage, journal, steps } = scene;
    let (truth, records, differences) = if error.is_some() {
        (Truth::of(stage.merchant(MERCHANT)), Records::read(&stage.database).await?, Vec::new())
    } else {
        let verdict = checker::verdict(&stage, &journal, async || Ok(0)).await?;
        (verdict.truth, verdict.records, verdict.differences)
    };
    Ok(Checked {
        number,
        title: check.title,
        passed: error.is_none() && differences.is_empty(),
        steps: steps.into_inner(),
        error,
        differences,
        ledger: sqlx::query_as(include_str!("../../../sql/drill/entries.sql")).fetch_all(&stage.database).await?,
        fulfilments: records.items,
        parcels: truth.parcels.len(),
        transfers: truth.transfers.len(),
    })
}

struct Scene {
    stage: Stage,
    journal: RefCell<Journal>,
    steps: RefCell<Vec<String>>,
}

impl Scene {
    fn merchant(&self) -> &Merchant {
        self.stage.merchant(MERCHANT)
    }

    fn paystack(&self) -> &Account {
        self.merchant().account("paystack")
    }

    fn say(&self, step: impl Into<String>) {
        self.steps.borrow_mut().push(step.into());
    }

    /// Saves an order and its attempt. The parcel goes by the courier, where a second call would be a second parcel.
    async fn open(&self, name: &str, account: &str) -> Result<()> {
        let order = Order::new(PRICE, &[journal::Item::Letter]);
        self.journal.borrow_mut().open(name, name, &order);
        self.merchant().shop.open(name, &order.body(), account).await
    }

    /// Opens an order and pays it at Paystack, which has not sent the callback yet.
    async fn paid(&self, name: &str) -> Result<Event> {
        self.open(name, "paystack").await?;
        Ok(self.paystack().pay(Pay::new(name, PRICE, CURRENCY)))
    }

    /// Waits until the records agree with all that has happened so far.
    async fn settled(&self) -> Result<()> {
        let differences = checker::verdict(&self.stage, &self.journal, async || Ok(0)).await?.differences;
        ensure!(differences.is_empty(), "{}", Vec::from_iter(differences.iter().map(ToString::to_string)).join("; "));
        Ok(())
    }

    /// Fails unless the table has that many rows now.
    async fn has(&self, rows: i64, table: &'static str) -> Result<()> {
        let count = sqlx::query_scalar(sqlx::AssertSqlSafe(format!("SELECT count(*) FROM {table}")));
        let found: i64 = count.fetch_one(&self.stage.database).await?;
        ensure!(found == rows, "the table {table} has {found} rows where {rows} are due");
        Ok(())
    }
}
