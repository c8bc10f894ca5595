//! `paidonce bench`: speed, latency and memory on private servers.
//!
//! A scenario is an `async fn(&Bench) -> Result<Figures>`. It checks its records before it returns, so a run that
//! books or fulfils wrongly has no figure.

mod backlog;
mod destination;
mod dirty;
mod figures;
mod history;
mod latency;
pub mod load;
mod outside;
mod parcels;
mod peer;
mod pipeline;
mod pods;
mod rig;
mod settlement;
mod statements;
mod tally;
pub mod traffic;
mod triage;
pub mod usage;
mod wire;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

pub use self::figures::{Figure, Figures, Unit};
pub use self::rig::{Flow, Order, Rig};
pub use self::statements::Statement;
pub use self::tally::Tally;
use crate::providers::Provider;
use crate::servers::Servers;
use crate::stage::Plan;

/// Bounds every wait. At the usual sizes, a phase that takes this long is stuck.
const LONGEST_PHASE: Duration = Duration::from_mins(10);

/// They run in this order, so that each comes after those that it is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Scenario {
    /// @supabase/stripe-sync-engine, which the others are then compared with; needs Node.js 26
    Peer,
    /// Orders, attempts, callbacks to entitlements, repeats, ingest alone, memory and storage
    Pipeline,
    /// Start-up, idle processor time, and a lone callback to its entitlement
    Latency,
    /// Callbacks to parcels delivered over HTTP
    Parcels,
    /// 50 merchants and every signed provider, with repeats, mismatches and unreadable callbacks
    Dirty,
    /// Callbacks to entitlements, with 5 ms added to each commit
    SlowCommit,
    /// 1, 2, 4 and 8 workers and fulfilment processes, far from the database and the destination
    Pods,
    /// `paidonce reconcile`, over payments that had no callback
    Sweep,
    /// Lookups, payouts and refunds
    Outgoing,
    /// Explain, search, the queues, the console and a replay, with `--stored` payments and many open troubles
    Triage,
    /// Callbacks to entitlements, with `--stored` payments already there
    History,
    /// Orders, balances, exceptions, audit, export and prune, with `--stored` payments already there
    Reads,
    /// Callbacks taken in while RabbitMQ is away, and then drained
    BrokerAway,
    /// Callbacks taken in while the workers are away, and then drained
    WorkersAway,
    /// Importing a settlement report of ten times `--payments` lines
    Settlement,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The `paidonce` program.
    pub binary: PathBuf,
    pub scenarios: BTreeSet<Scenario>,
    /// The size of `pipeline`. Other scenarios take a share of it.
    pub payments: usize,
    /// How many payments the stored history has.
    pub stored: usize,
    /// Notes the costliest statements of each phase.
    pub statements: bool,
    /// Where to leave the logs.
    pub keep: Option<PathBuf>,
}

/// What came of one scenario: figures or an error, never both.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub scenario: Scenario,
    pub figures: Figures,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub statements: Vec<Statement>,
    pub error: Option<String>,
}

/// Starts private servers and runs the scenarios, telling each outcome as soon as it is known.
pub fn run<'a>(options: &'a Options, tell: &'a mut dyn FnMut(Outcome) -> Result<()>) -> crate::Running<'a, ()> {
    Box::pin(measure_each(options, tell))
}

async fn measure_each(options: &Options, tell: &mut dyn FnMut(Outcome) -> Result<()>) -> Result<()> {
    let servers = Servers::temporary().await?;
    let counts_statements = statements::tune(&servers.postgres).await?;
    ensure!(counts_statements || !options.statements, "--statements needs PostgreSQL's extension pg_stat_statements");
    let bench = Bench::new(&servers, options);
    for scenario in &options.scenarios {
        tell(bench.measure(*scenario).await)?;
    }
    options.keep.as_ref().map_or(Ok(()), |kept| keep_logs(servers.folder(), kept).context("cannot keep the logs"))
}

/// One run: its servers, its sizes, and the figures that scenarios are compared with.
pub struct Bench<'a> {
    pub servers: &'a Servers,
    pub options: &'a Options,
    /// The scenario under way, and how many stages it has planned.
    current: Cell<(Scenario, usize)>,
    peer: Cell<Option<Peer>>,
    clean_rate: Cell<Option<f64>>,
    /// Zero until the stored history is seeded.
    sold_in_history: Cell<usize>,
    statements: RefCell<Vec<Statement>>,
}

#[derive(Clone, Copy)]
struct Peer {
    rate: f64,
    p99: f64,
}

impl<'a> Bench<'a> {
    pub fn new(servers: &'a Servers, options: &'a Options) -> Self {
        let current = Cell::new((Scenario::Pipeline, 0));
        Self {
            servers,
            options,
            current,
            peer: Cell::default(),
            clean_rate: Cell::default(),
            sold_in_history: Cell::default(),
            statements: RefCell::default(),
        }
    }

    pub async fn measure(&self, scenario: Scenario) -> Outcome {
        self.current.set((scenario, 0));
        let measured = match scenario {
            Scenario::Peer => peer::run(self).await,
            Scenario::Pipeline => pipeline::run(self).await,
            Scenario::Latency => latency::run(self).await,
            Scenario::Parcels => parcels::run(self).await,
            Scenario::Dirty => dirty::run(self).await,
            Scenario::SlowCommit => pipeline::with_slow_commits(self).await,
            Scenario::Pods => pods::run(self).await,
            Scenario::Sweep => outside::sweep(self).await,
            Scenario::Outgoing => outside::outgoing(self).await,
            Scenario::Triage => triage::run(self).await,
            Scenario::History => history::run(self).await,
            Scenario::Reads => history::reads(self).await,
            Scenario::BrokerAway => backlog::run(self, backlog::Away::Broker).await,
            Scenario::WorkersAway => backlog::run(self, backlog::Away::Workers).await,
            Scenario::Settlement => settlement::run(self).await,
        };
        let statements = self.statements.take();
        match measured {
            Ok(figures) => Outcome { scenario, figures, statements, error: None },
            Err(error) => Outcome {
                scenario,
                figures: Figures::default(),
                statements: Vec::new(),
                error: Some(format!("{error:#}")),
            },
        }
    }

    pub fn payments(&self) -> usize {
        self.options.payments
    }

    /// One in `of` of the payments, and at least one.
    pub fn share(&self, of: usize) -> usize {
        self.payments().div_ceil(of)
    }

    /// A new stage for [`traffic::MERCHANT`] with a Stripe account, named like `pipeline_1`. Timing is production's,
    /// except that no attempt is looked up while it waits for its turn.
    pub fn plan(&self) -> Plan {
        let (scenario, planned) = self.current.get();
        self.current.set((scenario, planned + 1));
        let mut plan = Plan::new(&self.options.binary).merchant(traffic::MERCHANT, &[Provider::Stripe]);
        plan.layout.name = format!("{scenario}_{}", planned + 1).replace('-', "_");
        plan.set("timing.lookup_after", json!(["1h"]))
    }

    fn peer_rate(&self) -> Option<f64> {
        self.peer.get().map(|peer| peer.rate)
    }

    fn peer_p99(&self) -> Option<f64> {
        self.peer.get().map(|peer| peer.p99)
    }

    async fn drop_database(&self, name: &str) -> Result<()> {
        let mut connection = PgConnection::connect(&self.servers.postgres.url("postgres")).await?;
        sqlx::raw_sql(AssertSqlSafe(format!("DROP DATABASE {name} WITH (FORCE)"))).execute(&mut connection).await?;
        Ok(connection.close().await?)
    }
}

/// Runs `work`, and the tasks that it spawns, on a thread of their own: waking another thread costs more than they do.
fn on_one_thread<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> tokio::task::JoinHandle<Result<T>> {
    tokio::task::spawn_blocking(|| tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work))
}

/// Copies the servers' logs, and those of each stage under the stage's name.
fn keep_logs(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (path, copy) = (entry.path(), to.join(entry.file_name()));
        if path.join("paidonce.toml").exists() {
            keep_logs(&path, &copy)?;
        } else if path.extension().is_some_and(|extension| extension == "log") {
            fs::create_dir_all(to)?;
            fs::copy(path, copy)?;
        }
    }
    Ok(())
}
