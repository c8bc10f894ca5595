//! What every test starts from: a stage of its own on the shared servers, and short ways to act on it and judge it.
//!
//! A test calls [`start`], acts, states the outcome with [`Scene::expect`], and ends with [`Scene::finish`].
//! Everything here panics on failure, and a failed test prints the end of each process's log.

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;

use paidonce_sandbox::providers::{Account, Callback, Event, Pay, Provider};
use paidonce_sandbox::secrets;
use paidonce_sandbox::servers::Servers;
use paidonce_sandbox::shop::{Shop, Warehouse, parcel_order};
use paidonce_sandbox::stage::{Merchant, Plan, Stage};
use paidonce_sandbox::wait::{PATIENCE, Patience};
use serde_json::{Value, json};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

pub const PAIDONCE: &str = env!("CARGO_BIN_EXE_paidonce");

/// NGN 25,000, in kobo.
pub const PRICE: i64 = 2_500_000;

/// However many cores there are, the shared PostgreSQL has connections for only so many stages.
const STAGES_AT_ONCE: usize = 6;

const LOG_LINES_SHOWN: usize = 15;

/// The merchant `acme` with the account `paystack`.
///
/// Retries are quick. Timeouts are long, so that a busy machine is not taken for a silent destination. Lookups are
/// far off, so that they cannot make up for a callback that was mishandled. A test that needs otherwise sets it.
pub fn plan() -> Plan {
    Plan::new(PAIDONCE)
        .merchant("acme", &[Provider::Paystack])
        .set("timing.provider_timeout", "30s")
        .set("timing.delivery_timeout", "30s")
        .set("timing.republish_after", "500ms")
        .set("timing.retry_after", json!(["50ms", "100ms", "200ms"]))
        .set("timing.lookup_after", json!(["1h"]))
}

/// Starts the plan on the shared servers, with a database and a vhost of its own.
pub async fn start(plan: Plan) -> Scene {
    start_on(servers().await, plan).await
}

pub async fn servers() -> &'static Arc<Servers> {
    static SERVERS: OnceCell<Arc<Servers>> = OnceCell::const_new();
    SERVERS.get_or_try_init(async || Servers::temporary().await.map(Arc::new)).await.unwrap()
}

/// For the few tests that crash a server, and so bring their own.
pub async fn start_on(servers: &Arc<Servers>, plan: Plan) -> Scene {
    static TURNS: Semaphore = Semaphore::const_new(STAGES_AT_ONCE);
    let turn = TURNS.acquire().await.unwrap();
    Scene { stage: Stage::start(servers, plan).await.unwrap(), servers: servers.clone(), finished: false, _turn: turn }
}

/// A running [`Stage`], whose methods it has. Its own methods concern the merchant `acme`.
pub struct Scene {
    stage: Stage,
    servers: Arc<Servers>,
    finished: bool,
    _turn: SemaphorePermit<'static>,
}

/// What one merchant's records and warehouses show. Amounts are in naira's minor unit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Books {
    pub sales: i64,
    pub suspense: i64,
    /// That left the warehouse and the courier together.
    pub parcels: usize,
    /// The kinds of those that are open, in alphabetical order.
    pub exceptions: Vec<String>,
    pub dead_letters: i64,
}

impl Books {
    /// Nothing has happened.
    pub fn empty() -> Self {
        Self::default()
    }

    /// So many orders of one parcel at [`PRICE`] are paid and sent.
    pub fn sold(orders: usize) -> Self {
        Self { sales: PRICE * i64::try_from(orders).unwrap(), parcels: orders, ..Self::default() }
    }

    /// Adds an amount in suspense, with its exception.
    pub fn holding(self, amount: i64, kind: &str) -> Self {
        Self { suspense: self.suspense + amount, ..self }.with_exception(kind)
    }

    pub fn with_exception(mut self, kind: &str) -> Self {
        self.exceptions.push(kind.to_owned());
        self.exceptions.sort();
        self
    }
}

impl Scene {
    pub fn acme(&self) -> &Merchant {
        self.merchant("acme")
    }

    pub fn shop(&self) -> &Shop {
        &self.acme().shop
    }

    pub fn paystack(&self) -> &Account {
        self.acme().account("paystack")
    }

    pub fn warehouse(&self) -> &Warehouse {
        &self.acme().warehouse
    }

    /// Saves an order of one parcel from the warehouse at [`PRICE`], and an attempt at Paystack, both called `name`.
    pub async fn open(&self, name: &str) {
        self.open_with(name, "paystack", "warehouse").await;
    }

    pub async fn open_with(&self, name: &str, account: &str, destination: &str) {
        self.shop().open(name, &parcel_order(PRICE, "NGN", destination), account).await.unwrap();
    }

    /// Pays [`PRICE`] at Paystack, whose callback is answered 200.
    pub async fn pay(&self, reference: &str) -> Event {
        pay_at(self.paystack(), full_price(reference)).await
    }

    pub async fn order(&self, name: &str) -> Value {
        self.shop().order(name).await.unwrap()
    }

    /// The one number that a query gives.
    pub async fn count(&self, sql: &'static str) -> i64 {
        sqlx::query_scalar(sql).fetch_one(&self.database).await.unwrap()
    }

    /// Waits until no work is left that could still change the records, so that "nothing happened" can be asserted.
    pub async fn drain(&self) {
        becomes("pending work", async || self.pending_work().await.unwrap(), Vec::new()).await;
    }

    /// Waits until the work is done and the books are these.
    pub async fn expect(&self, books: Books) {
        self.expect_of(self.acme(), books).await;
    }

    pub async fn expect_of(&self, merchant: &Merchant, books: Books) {
        let drained_books = async || {
            self.drain().await;
            self.books(merchant).await.map_err(|error| format!("{error:#}"))
        };
        becomes("the books", drained_books, Ok(books)).await;
    }

    /// The books as they are now, whatever is under way.
    pub async fn books(&self, merchant: &Merchant) -> anyhow::Result<Books> {
        let balances = merchant.shop.balances().await?;
        let exceptions = merchant.shop.open_exceptions().await?;
        let mut exceptions: Vec<String> = exceptions.iter().map(|row| text(&row["kind"]).to_owned()).collect();
        exceptions.sort();
        let dead_letters =
            sqlx::query_scalar("SELECT count(*) FROM dead_letters WHERE merchant = $1 AND state = 'open'");
        Ok(Books {
            sales: balances.of("sales", "NGN"),
            suspense: balances.of("suspense", "NGN"),
            parcels: merchant.warehouse.parcels().len() + merchant.courier.parcels().len(),
            exceptions,
            dead_letters: dead_letters.bind(&merchant.name).fetch_one(&self.database).await?,
        })
    }

    /// Checks what must hold after any test: no process died, every call was signed, and the audit passes.
    pub async fn finish(mut self) {
        self.check_alive().await.unwrap();
        for merchant in self.merchants() {
            let calls = [merchant.warehouse.calls(), merchant.courier.calls()].concat();
            assert!(calls.iter().all(|call| call.authentic), "a call was not properly signed: {calls:?}");
        }
        let audit = self.run(&["audit"]).await.unwrap();
        assert_eq!(audit.status, Some(0), "paidonce audit:\n{}", audit.text());
        self.discard(&self.servers).await.unwrap();
        self.finished = true;
    }
}

impl Deref for Scene {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return assert!(self.finished, "a test ends with `scene.finish().await`");
        }
        for node in self.nodes() {
            let log = node.log();
            let earlier = log.lines().count().saturating_sub(LOG_LINES_SHOWN);
            log.lines().skip(earlier).for_each(|line| println!("{}: {line}", node.name));
        }
    }
}

/// Waits until `read` gives `want`, and otherwise fails with what it last gave.
pub async fn becomes<T: PartialEq + Debug>(what: &str, mut read: impl AsyncFnMut() -> T, want: T) {
    let mut patience = Patience::new(PATIENCE);
    loop {
        let got = read().await;
        if got == want || !patience.pause().await {
            return assert_eq!(got, want, "{what}");
        }
    }
}

pub fn full_price(reference: &str) -> Pay {
    Pay::new(reference, PRICE, "NGN")
}

/// Makes a payment, and delivers its callbacks.
pub async fn pay_at(account: &Account, pay: Pay) -> Event {
    let paid = account.pay(pay);
    account.deliver(&paid).await.unwrap();
    paid
}

/// Sends a callback once, and gives the status of its answer.
pub async fn send(account: &Account, callback: &Callback) -> u16 {
    account.send(callback).await.unwrap().as_u16()
}

/// A callback with its JSON changed, signed anew.
pub fn edited(account: &Account, callback: &Callback, edit: impl FnOnce(&mut Value)) -> Callback {
    let mut body = serde_json::from_slice(&callback.body).unwrap();
    edit(&mut body);
    account.callback(body.to_string())
}

/// The same report in bytes that ingest has not seen, so that only the claim can tell it is a repeat.
pub fn reworded(account: &Account, callback: &Callback) -> Callback {
    edited(account, callback, |body| body["unused"] = secrets::random().into())
}

/// A JSON string's text.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// One text field of each element of a JSON array.
pub fn each<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array().unwrap_or_else(|| panic!("{rows} is not an array")).iter().map(|row| text(&row[field])).collect()
}

/// `count` order names.
pub fn names(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("o-{number}")).collect()
}
