//! The storm: a seeded mix of everything that a shop sees, while everything that can fail does.
//!
//! The seed fixes the stories and the faults. How they interleave is up to the machine, and differs between runs.

mod accountant;
mod back_office;
mod operator;
mod script;
mod traffic;
mod weather;
mod world;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use self::accountant::Accountant;
use self::back_office::BackOffice;
use self::operator::Operator;
use self::world::World;
use super::checker::{self, Difference, Kind, Verdict};
use crate::providers::Provider;
use crate::servers::Servers;
use crate::stage::{Plan, Role, Stage};

const PROCESSES_PER_ROLE: usize = 2;

/// Seconds where production waits minutes, so that leases lapse and ladders end within a run.
const CALL_TIMEOUT: Duration = Duration::from_secs(2);
const REPUBLISH_AFTER: Duration = Duration::from_secs(1);
const LEASE: Duration = CALL_TIMEOUT.saturating_add(REPUBLISH_AFTER);

const PROGRESS_EVERY: Duration = Duration::from_secs(3);

/// A report lists this many differences, and gives the timelines of the first few.
const DIFFERENCES_LISTED: usize = 100;
const TIMELINES: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub seed: u64,
    pub payments: usize,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub passed: bool,
    pub seed: u64,
    pub seconds: u64,
    /// By the providers' and the destinations' own counts, like the three below.
    pub payments: usize,
    pub parcels: usize,
    pub refunds: usize,
    pub transfers: usize,
    /// The sum of `faults`.
    pub faults_struck: usize,
    /// In processes, servers and connections.
    pub faults: BTreeMap<&'static str, usize>,
    /// Callbacks and answers that went astray.
    pub mishaps: BTreeMap<&'static str, usize>,
    pub actions: BTreeMap<&'static str, usize>,
    pub lost: usize,
    pub doubled: usize,
    pub stuck: usize,
    pub wrong: usize,
    pub differences: Vec<Difference>,
    /// What `explain` says of the first offenders, by name.
    pub timelines: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub elapsed: Duration,
    pub payments: usize,
    pub faults: usize,
}

pub fn run<'a>(
    servers: &'a Servers,
    binary: &'a Path,
    options: Options,
    show: &'a dyn Fn(Progress),
) -> crate::Running<'a, Report> {
    Box::pin(weather(servers, binary, options, show))
}

async fn weather(servers: &Servers, binary: &Path, options: Options, show: &dyn Fn(Progress)) -> Result<Report> {
    let (began, stage) = (Instant::now(), Stage::start(servers, plan(binary)).await?);
    let world = World::new(&stage)?;
    let office = BackOffice::new(&world, options.seed);
    let showing = async {
        loop {
            sleep(PROGRESS_EVERY).await;
            let faults = world.faults.counts().values().sum();
            show(Progress { elapsed: began.elapsed(), payments: world.payments_made.get(), faults });
        }
    };
    let verdict = tokio::select! {
        verdict = live_through(&world, &office, servers, options) => verdict?,
        Err(error) = office.work() => return Err(error),
        never = showing => never,
    };
    Ok(report(&world, options.seed, began, verdict).await)
}

fn plan(binary: &Path) -> Plan {
    let millis = |wait: Duration| format!("{}ms", wait.as_millis());
    let plan = super::plan(binary, &Provider::ALL)
        .set("timing.provider_timeout", millis(CALL_TIMEOUT))
        .set("timing.delivery_timeout", millis(CALL_TIMEOUT))
        .set("timing.republish_after", millis(REPUBLISH_AFTER))
        .set("timing.retry_after", ["100ms", "200ms", "500ms"].as_slice())
        .set("timing.lookup_after", ["3s", "1s"].as_slice())
        .set("timing.escalate_after", "4s")
        .set("timing.sweep_every", "8s")
        .set("timing.sweep_overlap", "2s")
        .set("timing.keep_events", "2s");
    Role::ALL.into_iter().fold(plan, |plan, role| plan.processes(role, PROCESSES_PER_ROLE))
}

async fn live_through(
    world: &World<'_>,
    office: &BackOffice<'_>,
    servers: &Servers,
    options: Options,
) -> Result<Verdict> {
    let dice = &mut Rng::with_seed(options.seed);
    let stories = script::stories(dice, options.payments);
    let faults = weather::forecast(dice, world.stage.nodes(), options.payments);
    let (operator, accountant) = (Operator::new(world, options.seed), Accountant::new(world));
    let (gate, over) = (Semaphore::new(0), tokio_util::sync::CancellationToken::new());

    office.spoil_answers(CALL_TIMEOUT + CALL_TIMEOUT / 4);
    let storm = async {
        let weather = weather::rage(world, servers, faults, stories.len(), &gate);
        tokio::try_join!(weather, traffic::tell_all(world, stories, &gate))?;
        over.cancel();
        Ok(())
    };
    tokio::try_join!(storm, operator.work_until(&over), accountant.work_until(&over))?;
    calm_down(world);

    let drained = async || {
        let others = async || Ok(operator.round_in_the_calm().await? + office.backlog());
        checker::verdict(world.stage, &world.journal, others).await
    };
    let verdict = drained().await?;
    if !verdict.differences.is_empty() {
        return Ok(verdict);
    }
    accountant.close_the_books().await?;
    let echoes = world.echoes.take();
    world.mishaps.add("callback repeated after pruning", echoes.len());
    let sends = stream::iter(&echoes).map(|(provider, callback)| world.send(*provider, callback));
    sends.buffer_unordered(32).try_collect::<()>().await?;
    drained().await
}

/// From now on providers and destinations answer properly.
fn calm_down(world: &World<'_>) {
    for account in world.merchant.accounts.values() {
        account.clear_faults();
        world.mishaps.add("provider's answer lost or spoilt", account.faults_struck());
    }
    for destination in [&world.merchant.warehouse, &world.merchant.courier] {
        destination.forget_replies();
        world.mishaps.add("destination's answer lost or refusing", destination.mishaps());
    }
}

async fn report(world: &World<'_>, seed: u64, began: Instant, verdict: Verdict) -> Report {
    let Verdict { truth, mut differences, .. } = verdict;
    let [lost, doubled, stuck, wrong] = [Kind::Lost, Kind::Doubled, Kind::Stuck, Kind::Wrong]
        .map(|kind| differences.iter().filter(|difference| difference.kind == kind).count());
    differences.truncate(DIFFERENCES_LISTED);
    let mut timelines = BTreeMap::new();
    for Difference { about, .. } in &differences {
        // Not every difference is about something that has a timeline.
        if timelines.len() < TIMELINES
            && let Ok(explained) = world.merchant.shop.get(&format!("/explain/{about}")).await
        {
            timelines.insert(about.clone(), explained);
        }
    }
    let faults = world.faults.counts();
    Report {
        passed: differences.is_empty(),
        seed,
        seconds: began.elapsed().as_secs(),
        payments: truth.payments.len(),
        parcels: truth.parcels.len(),
        refunds: truth.refunds.len(),
        transfers: truth.transfers.len(),
        faults_struck: faults.values().sum(),
        faults,
        mishaps: world.mishaps.counts(),
        actions: world.actions.counts(),
        lost,
        doubled,
        stuck,
        wrong,
        differences,
        timelines,
    }
}
