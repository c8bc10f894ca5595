//! A stage to measure on: orders seeded in bulk, phases that are timed, and a check of the records at the end.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use sqlx::AssertSqlSafe;

use super::load::{self, Request, Sent};
use super::traffic::{self, CURRENCY, Item, MERCHANT, PRICE, STRIPE};
use super::{Bench, Figures, LONGEST_PHASE, Tally, statements, usage};
use crate::loopback;
use crate::stage::{Node, Plan, Role, Stage};

/// Adds at most this to a time that is measured, and costs the database next to nothing.
const ASK_EVERY: Duration = Duration::from_millis(10);

/// A [`Stage`], whose methods it has.
pub struct Rig<'a> {
    stage: Stage,
    bench: &'a Bench<'a>,
    name: String,
}

/// An order to seed, with an attempt of the same name.
pub struct Order<'a> {
    pub merchant: &'a str,
    /// Named after its provider.
    pub account: &'a str,
    pub name: String,
}

/// Callbacks, from the first one sent until nothing that they caused is left to do.
pub struct Flow {
    pub answers: Sent,
    pub took: Duration,
}

impl Flow {
    /// Adds the answers' times and the rate of the whole, and returns that rate.
    pub fn add_to(&self, figures: &mut Figures, name: &str, bench: &Bench) -> f64 {
        figures.latencies("answer", &self.answers.latencies).against_the_peer(bench.peer_p99());
        let whole = figures.rate(name, self.answers.latencies.count(), self.took);
        whole.against_the_peer(bench.peer_rate());
        whole.value
    }
}

impl<'a> Rig<'a> {
    pub async fn start(bench: &'a Bench<'a>, plan: Plan) -> Result<Self> {
        let rig = Self::prepare(bench, plan).await?;
        rig.start_nodes(rig.nodes()).await?;
        Ok(rig)
    }

    /// With every process still stopped.
    pub async fn prepare(bench: &'a Bench<'a>, plan: Plan) -> Result<Self> {
        let name = plan.layout.name.clone();
        Ok(Self { stage: Stage::prepare(bench.servers, plan).await?, bench, name })
    }

    /// Starts those that are stopped, and waits until they are ready and have nothing to do.
    pub async fn start_nodes(&self, nodes: impl IntoIterator<Item = &Node>) -> Result<()> {
        try_join_all(nodes.into_iter().map(|node| self.start_node(node))).await?;
        self.idle().await
    }

    /// Tells how long it took to become ready.
    pub async fn start_node(&self, node: &Node) -> Result<Duration> {
        let (http, url) = (loopback::client()?, format!("{}/readyz", node.ops_url()));
        let began = Instant::now();
        let becoming_ready = async {
            self.until(async || Ok(http.get(&url).send().await.is_ok_and(|answer| answer.status().is_success())))
                .await?;
            Ok(began.elapsed())
        };
        Ok(tokio::try_join!(node.start(), becoming_ready)?.1)
    }

    /// Seeds these orders of [`MERCHANT`], to be paid through the account of that name.
    pub async fn seed(&self, numbers: Range<usize>, account: &str, item: Item) -> Result<()> {
        let order = |number| Order { merchant: MERCHANT, account, name: traffic::name(number) };
        self.seed_orders(&numbers.map(order).collect::<Vec<_>>(), item).await
    }

    pub async fn seed_orders(&self, orders: &[Order<'_>], item: Item) -> Result<()> {
        sqlx::query(include_str!("../../sql/bench/seed_orders.sql"))
            .bind(orders.iter().map(|order| order.merchant).collect::<Vec<_>>())
            .bind(orders.iter().map(|order| order.account).collect::<Vec<_>>())
            .bind(orders.iter().map(|order| &*order.name).collect::<Vec<_>>())
            .bind(PRICE)
            .bind(CURRENCY)
            .bind(item.list().to_string())
            .execute(&self.database)
            .await?;
        Ok(())
    }

    /// The callbacks that pay these orders of [`MERCHANT`] through Stripe.
    pub fn payments(&self, numbers: Range<usize>) -> Vec<Request> {
        traffic::payments(self.merchant(MERCHANT).account(STRIPE), numbers)
    }

    /// Runs `work` after a checkpoint, so that it pays for no earlier writes, and notes its costliest statements.
    pub async fn phase<T>(&self, name: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.execute("CHECKPOINT").await?;
        if self.bench.options.statements {
            statements::forget(&self.database).await?;
        }
        let outcome = work.await.with_context(|| name.to_owned())?;
        if self.bench.options.statements {
            let costliest = statements::costliest(&self.database, name).await?;
            self.bench.statements.borrow_mut().extend(costliest);
        }
        Ok(outcome)
    }

    /// A phase of requests to one role, with the work that they cause.
    pub async fn flow(&self, name: &str, role: Role, requests: &[Request]) -> Result<Flow> {
        self.phase(name, async {
            let answers = load::send(&self.node(role).url(), requests).await?;
            self.idle().await?;
            Ok(Flow { took: answers.began.elapsed(), answers })
        })
        .await
    }

    /// Waits until no work is due or under way.
    pub async fn idle(&self) -> Result<()> {
        // A pool would check the connection with a round trip of its own at each question.
        let mut connection = self.database.acquire().await?;
        let is_idle = include_str!("../../sql/bench/is_idle.sql");
        let waited = self.until(async || Ok(sqlx::query_scalar(is_idle).fetch_one(&mut *connection).await?)).await;
        waited.context("work is still pending")
    }

    /// Asks at a steady pace, so that the moment at which `holds` comes true can be timed.
    pub async fn until(&self, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
        let began = Instant::now();
        while !holds().await? {
            self.check_alive().await?;
            ensure!(began.elapsed() < LONGEST_PHASE, "gave up waiting after {LONGEST_PHASE:?}");
            tokio::time::sleep(ASK_EVERY).await;
        }
        Ok(())
    }

    pub async fn execute(&self, sql: &str) -> Result<()> {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.database).await?;
        Ok(())
    }

    /// Adds the peak memory so far of each process that runs.
    pub async fn add_peak_memory(&self, figures: &mut Figures) {
        for node in self.nodes() {
            figures
                .memory(format!("peak memory of {}", node.role.name()), node.id().await.and_then(usage::peak_memory));
        }
    }

    /// What the first process of each role has used so far.
    pub async fn processor_times(&self) -> BTreeMap<Role, Duration> {
        let mut times = BTreeMap::new();
        for role in Role::ALL {
            times.extend(self.node(role).id().await.and_then(usage::processor_time).map(|time| (role, time)));
        }
        times
    }

    pub async fn processor_used_since(&self, before: &BTreeMap<Role, Duration>) -> Vec<(Role, Duration)> {
        let now = self.processor_times().await;
        now.into_iter().filter_map(|(role, time)| Some((role, time - *before.get(&role)?))).collect()
    }

    /// Fails unless the records add up to `expected`.
    pub async fn check(&self, expected: Tally) -> Result<()> {
        self.check_alive().await?;
        let found = Tally::read(&self.database).await?;
        ensure!(found == expected, "the records are wrong: expected {expected:?}, found {found:?}");
        Ok(())
    }

    pub async fn audit(&self) -> Result<usage::Ran> {
        usage::run(self.command(&["audit"]), Stdio::piped()).await.context("the records are wrong: paidonce audit")
    }

    /// Checks and audits the records, and then drops them, so that their upkeep slows no later scenario.
    pub async fn finish(self, expected: Tally) -> Result<()> {
        self.check(expected).await?;
        self.audit().await?;
        let Self { stage, bench, name } = self;
        drop(stage);
        bench.drop_database(&name).await
    }
}

impl Deref for Rig<'_> {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}
