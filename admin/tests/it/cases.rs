//! Runs the same scenarios against every simulated provider, so that a new adapter proves itself by joining
//! [`Provider::ALL`]. Each pairing is a case with a merchant of its own, and a test's cases share one stage.

use std::fmt::Debug;
use std::panic::AssertUnwindSafe;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use paidonce_sandbox::providers::{Account, Call, Event, Id, PAYER_EMAIL, Pay, Provider, Signing, Supports};
use paidonce_sandbox::shop::{Answer, Balances, Shop, parcel_order};
use paidonce_sandbox::stage::{AccountPlan, Merchant, Plan};
use paidonce_sandbox::wait::{self, PATIENCE};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::harness::*;

/// NGN 375.07, which shows whether kobo survive a trip through major units.
pub const FEE: i64 = 37_507;

/// The name of each case's one account.
pub const ACCOUNT: &str = "main";

/// Enough for every provider's payouts and refunds together. More would spend the processor on polling.
const CASES_AT_ONCE: usize = 8;

pub type Needs = fn(Supports) -> bool;

/// A story that must hold for every provider that declares what it `needs`.
pub struct Scenario {
    name: String,
    needs: Needs,
    signings: &'static [Signing],
    settings: Vec<(&'static str, Value)>,
    play: Box<dyn for<'a> Fn(Case<'a>) -> LocalBoxFuture<'a, ()>>,
}

impl Scenario {
    pub fn new(needs: Needs, play: impl AsyncFn(Case) + Copy + 'static) -> Self {
        Self {
            name: std::any::type_name_of_val(&play).to_owned(),
            needs,
            signings: &[Signing::Usual],
            settings: vec![("accounts.main.requests_per_second", json!(1000))],
            play: Box::new(move |case| async move { play(case).await }.boxed_local()),
        }
    }

    /// Says which row of a table this is, should it fail.
    pub fn about(self, row: impl Debug) -> Self {
        Self { name: format!("{} {row:?}", self.name), ..self }
    }

    pub fn under_each_signing(self) -> Self {
        Self { signings: &[Signing::Usual, Signing::Alternative], ..self }
    }

    /// Sets a key under the merchant's table.
    pub fn set(mut self, key: &'static str, value: Value) -> Self {
        self.settings.push((key, value));
        self
    }

    fn accounts(&self) -> impl Iterator<Item = AccountPlan> {
        let providers = Provider::ALL.into_iter().filter(|provider| (self.needs)(provider.supports()));
        providers
            .flat_map(|provider| self.signings.iter().map(move |&signing| AccountPlan { signing, ..provider.into() }))
    }

    fn add_merchant(&self, plan: Plan, name: &str, account: AccountPlan) -> Plan {
        let set =
            |plan: Plan, (key, value): &(&str, Value)| plan.set(&format!("merchants.{name}.{key}"), value.clone());
        self.settings.iter().fold(plan.account(name, ACCOUNT, account), set)
    }
}

/// Lookups and escalation within a moment, where [`plan`] puts them far off.
pub fn quick_lookups() -> Plan {
    plan().set("timing.lookup_after", json!(["100ms", "200ms", "400ms"])).set("timing.escalate_after", "1s")
}

pub async fn play(plan: Plan, scenarios: impl IntoIterator<Item = Scenario>) {
    play_rounds(plan, [Vec::from_iter(scenarios)]).await;
}

/// One round after another. A round whose scenarios call [`Case::together`] must have few enough cases to run at once.
pub async fn play_rounds(mut plan: Plan, rounds: impl IntoIterator<Item = Vec<Scenario>>) {
    let rounds = Vec::from_iter(rounds);
    let mut casts = vec![Vec::new(); rounds.len()];
    for (round, scenarios) in rounds.iter().enumerate() {
        for scenario in scenarios {
            for account in scenario.accounts() {
                let name = format!("{}-{round}-{}", account.provider, casts[round].len());
                plan = scenario.add_merchant(plan, &name, account);
                casts[round].push((name, scenario));
            }
        }
    }
    let scene = start(plan).await;
    for cast in casts {
        play_round(&scene, &cast).await;
    }
    assert_good_manners(&scene).await;
    scene.finish().await;
}

/// Every case runs to its end, so that a failure shows whether it is one provider's or everyone's.
async fn play_round(scene: &Scene, cast: &[(String, &Scenario)]) {
    let meeting = &Barrier::new(cast.len());
    let failure = async |(name, scenario): &(String, &Scenario)| {
        let merchant = scene.merchant(name);
        let case = Case { scene, merchant, shop: &merchant.shop, account: merchant.account(ACCOUNT), meeting };
        let panic = AssertUnwindSafe((scenario.play)(case)).catch_unwind().await.err()?;
        Some(format!("{name}: {}\n{}", scenario.name, panic.downcast_ref::<String>().map_or("", String::as_str)))
    };
    let failures = stream::iter(cast).map(failure).buffer_unordered(CASES_AT_ONCE).collect::<Vec<_>>().await;
    let failures: Vec<String> = failures.into_iter().flatten().collect();
    assert!(failures.is_empty(), "{} of {} cases failed\n\n{}", failures.len(), cast.len(), failures.join("\n\n"));
}

/// No call went to a path that its provider lacks, no secret was stored or logged, and no payer was logged.
async fn assert_good_manners(scene: &Scene) {
    let every_row =
        "SELECT string_agg(query_to_xml(format('SELECT t::text FROM %I t', tablename), false, false, '')::text, '')
                     FROM pg_tables WHERE schemaname = 'public'";
    let stored: String = sqlx::query_scalar(every_row).fetch_one(&scene.database).await.unwrap();
    let logs: String = scene.nodes().iter().map(|node| node.log()).collect();
    assert!(!logs.contains(PAYER_EMAIL), "a payer's address is in a log");
    for account in scene.merchants().iter().flat_map(|merchant| merchant.accounts.values()) {
        assert_eq!(account.calls(Call::Unknown), 0, "calls to paths that {} lacks", account.provider());
        for (variable, secret) in account.env() {
            let as_bytea: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
            let is_kept = stored.contains(&secret) || stored.contains(&as_bytea) || logs.contains(&secret);
            assert!(!is_kept, "the secret in {variable} was stored or logged");
        }
    }
}

/// One merchant with one account, on a stage that it shares. Its order and attempt are both called [`ORDER`].
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub scene: &'a Scene,
    pub merchant: &'a Merchant,
    pub shop: &'a Shop,
    pub account: &'a Account,
    meeting: &'a Barrier,
}

pub const ORDER: &str = "o-1";

/// A payment, under the provider's id and the product's.
pub struct Paid {
    pub at_provider: Id,
    pub id: String,
}

fn success(answer: Answer) -> Value {
    assert!(answer.status < 300, "{answer:?}");
    answer.body
}

impl Case<'_> {
    pub async fn open(self) {
        self.save(&format!("/orders/{ORDER}"), &parcel_order(PRICE, "NGN", "warehouse")).await;
        self.save(&format!("/attempts/{ORDER}"), &json!({"order": ORDER, "account": ACCOUNT})).await;
    }

    /// Saves the order and asks for a checkout. Repeating it repeats both requests.
    pub async fn check_out(self) -> Answer {
        let mut order = parcel_order(PRICE, "NGN", "warehouse");
        order["customer"] = json!({"email": PAYER_EMAIL});
        self.save(&format!("/orders/{ORDER}"), &order).await;
        let attempt =
            json!({"order": ORDER, "account": ACCOUNT, "checkout": {"return_url": "https://shop.example/thanks"}});
        self.put(&format!("/attempts/{ORDER}"), &attempt).await
    }

    /// Repeats a request that is answered 503, as a shop would: on a busy machine the API sheds load.
    async fn call(self, method: Method, path: &str, body: Option<&Value>) -> Answer {
        let answer = async || {
            Some(self.shop.call(method.clone(), path, body).await.unwrap()).filter(|answer| answer.status != 503)
        };
        wait::find(path, answer).await.unwrap()
    }

    pub async fn put(self, path: &str, body: &Value) -> Answer {
        self.call(Method::PUT, path, Some(body)).await
    }

    /// Like `post` and `get`, this fails unless the answer is a success.
    pub async fn save(self, path: &str, body: &Value) {
        success(self.put(path, body).await);
    }

    pub async fn post(self, path: &str, body: &Value) -> Value {
        success(self.call(Method::POST, path, Some(body)).await)
    }

    async fn get(self, path: &str) -> Value {
        success(self.call(Method::GET, path, None).await)
    }

    pub async fn deliver(self, event: &Event) {
        self.account.deliver(event).await.unwrap();
    }

    /// Opens the order, pays, and waits until the payment shows.
    pub async fn open_and_pay(self, pay: Pay) -> Paid {
        self.open().await;
        let at_provider = pay_at(self.account, pay).await.id;
        becomes("payments", async || each(&self.order().await["payments"], "id").len(), 1).await;
        Paid { at_provider, id: text(&self.order().await["payments"][0]["id"]).to_owned() }
    }

    /// Gives the payment and its completed full refund, whose callbacks have not been sent.
    pub fn pay_and_refund_unannounced(self) -> [Event; 2] {
        let paid = self.account.pay(full_price(ORDER));
        let refund = self.account.refund_in_dashboard(paid.id, PRICE).unwrap();
        [paid, self.account.complete_refund(refund.id).unwrap()]
    }

    pub async fn is_refunded_unshipped(self) {
        self.reaches(&format!("/orders/{ORDER}"), "refunded").await;
        self.expect(Books { sales: PRICE, ..Books::empty() }).await;
        assert_eq!([self.balance("refunds").await, self.balance("provider:main").await], [-PRICE, 0]);
    }

    pub async fn order(self) -> Value {
        self.get(&format!("/orders/{ORDER}")).await
    }

    pub async fn balance(self, account: &str) -> i64 {
        let rows = self.get("/ledger/balances").await["data"].take();
        Balances(serde_json::from_value(rows).unwrap()).of(account, "NGN")
    }

    /// Waits until the object at an API path is in a state.
    pub async fn reaches(self, path: &str, state: &str) {
        becomes(path, async || self.get(path).await["state"].take(), json!(state)).await;
    }

    pub async fn attempt_reaches(self, state: &str) {
        self.reaches(&format!("/attempts/{ORDER}"), state).await;
    }

    /// Waits until the provider has had so many more calls of a kind.
    pub async fn is_asked(self, call: Call, times: usize) {
        let wanted = self.account.calls(call) + times;
        becomes("calls to the provider", async || self.account.calls(call).min(wanted), wanted).await;
    }

    /// Waits until this merchant's work is done. Other cases may still be busy.
    pub async fn drain(self) {
        let ours = format!("/{}/", self.merchant.name);
        let pending_work = async || {
            let mut work = self.scene.pending_work().await.unwrap();
            work.retain(|(lane, _)| lane.contains(&ours) || !lane.contains('/'));
            work
        };
        becomes("pending work", pending_work, Vec::new()).await;
    }

    pub async fn expect(self, books: Books) {
        let drained_books = async || {
            self.drain().await;
            self.scene.books(self.merchant).await.map_err(|error| format!("{error:#}"))
        };
        becomes("the books", drained_books, Ok(books)).await;
    }

    /// Waits for every other case to get here. One of them then acts on the stage for all.
    pub async fn together(self, act: impl AsyncFnOnce(&Scene)) {
        let meet = async || tokio::time::timeout(PATIENCE, self.meeting.wait()).await.expect("another case failed");
        if meet().await.is_leader() {
            act(self.scene).await;
        }
        meet().await;
    }
}
