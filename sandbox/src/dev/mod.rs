//! `paidonce dev`: every role on private servers, with data that stays between runs.

mod cases;
mod next_steps;
mod walkthrough;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::port::Port;
use crate::providers::{Mode, Provider};
use crate::servers::Servers;
use crate::shop::Warehouse;
use crate::stage::{AccountPlan, Deployment, Layout, Node, Plan, Role, Stage};

const MERCHANT: &str = "acme";

/// The simulated providers listen from here up where they can, so that bookmarks and scripts keep working.
const FIRST_PROVIDER_PORT: u16 = 8090;

/// Long enough to see a refund or a payout pending.
const PROVIDER_WORKS_FOR: Duration = Duration::from_secs(3);

/// How soon a parcel, or a process that has died, shows on the terminal.
const WATCH_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct Options {
    /// The `paidonce` program.
    pub binary: PathBuf,
    /// Where data and logs are kept.
    pub data: PathBuf,
    /// The user's own file, to run in place of the simulated merchant.
    pub config: Option<PathBuf>,
    /// The user's own endpoint, which becomes the simulated merchant's destination `shop`.
    pub deliver_to: Option<Url>,
    /// Stop once everything has been seen to work.
    pub exit: bool,
}

/// Runs until interrupted, or until its work is done with `exit`.
pub fn run(options: Options) -> crate::Running<'static, ()> {
    Box::pin(until_stopped(options))
}

async fn until_stopped(options: Options) -> Result<()> {
    if let Some(config) = &options.config {
        ensure!(config.is_file(), "there is no file {}", config.display());
    }
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (is_up, stopping) = (AtomicBool::new(false), CancellationToken::new());
    let given_up = async {
        loop {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            // The first signal lets running roles finish their work. Any other ends everything at once.
            if !is_up.swap(false, Ordering::Relaxed) {
                break;
            }
            stopping.cancel();
        }
    };
    let asked_to_stop = async {
        if !options.exit {
            is_up.store(true, Ordering::Relaxed);
            println!("\nCtrl-C stops everything.");
            stopping.cancelled().await;
        }
    };
    // Giving up drops whatever has been started, which ends it.
    tokio::select! {
        outcome = serve(&options, asked_to_stop) => outcome?,
        () = given_up => {}
    }
    println!("\nStopped. The data stays in {}", options.data.display());
    Ok(())
}

async fn serve(options: &Options, asked_to_stop: impl Future<Output = ()>) -> Result<()> {
    println!("Starting PostgreSQL and RabbitMQ in {}", options.data.display());
    let servers = Servers::start(&options.data).await?;
    // A drill or a test is kept from the user's collector. Here, seeing the traces is the point.
    let telemetry = || {
        std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| name.starts_with("OTEL_"))
            .collect()
    };
    let layout = |name: &str| Layout {
        name: name.to_owned(),
        usual_ports: true,
        environment: telemetry(),
        ..Layout::new(&options.binary)
    };
    match &options.config {
        // In a database of its own, so that the simulated merchant's records never mix with the user's.
        Some(config) => {
            let deployment = Deployment::prepare(&servers, &layout("custom"), config).await?;
            deployment.start_all().await?;
            next_steps::for_own_file(&deployment)?;
            stay_up(&deployment, None, asked_to_stop).await?;
        }
        None => {
            let ports = (FIRST_PROVIDER_PORT..).take(Provider::ALL.len()).map(Port::preferably);
            let ports = ports.collect::<Result<Vec<_>>>()?;
            let stage = Stage::start(&servers, plan(layout("sandbox"), &ports, options)).await?;
            let merchant = stage.merchant(MERCHANT);
            walkthrough::run(&stage, merchant).await?;
            cases::leave_for_the_console(merchant).await?;
            for (name, account) in &merchant.accounts {
                account.send_automatically(stage.node(Role::Ingest).callback_url(MERCHANT, name));
                account.complete_automatically(PROVIDER_WORKS_FOR);
            }
            if !options.exit {
                next_steps::for_sandbox(&stage, merchant, options.deliver_to.as_ref())?;
            }
            stay_up(&stage, Some(&merchant.warehouse), asked_to_stop).await?;
        }
    }
    servers.postgres.stop().await
}

fn plan(layout: Layout, provider_ports: &[Port], options: &Options) -> Plan {
    let mut plan = Plan::new(&options.binary)
        // Seconds where production waits minutes, so that a retry or a lookup happens while someone is watching.
        .set("timing.republish_after", "2s")
        .set("timing.retry_after", json!(["1s", "5s", "15s", "1m"]))
        .set("timing.lookup_after", json!(["10s", "20s", "30s", "1m", "5m", "15m", "1h"]))
        .set("timing.escalate_after", "2m");
    (plan.layout, plan.mode) = (layout, Mode::Test);
    for (provider, port) in Provider::ALL.into_iter().zip(provider_ports) {
        let account = AccountPlan { port: port.number(), ..provider.into() };
        plan = plan.account(MERCHANT, &provider.to_string(), account);
    }
    if let Some(url) = &options.deliver_to {
        let shop = json!({"url": url, "secret": {"env": "SANDBOX_ACME_WAREHOUSE"}, "idempotent": true});
        plan = plan.set(&format!("merchants.{MERCHANT}.destinations.shop"), shop);
    }
    plan
}

/// Watches until asked to stop, and then lets each process finish its work.
async fn stay_up(
    deployment: &Deployment,
    warehouse: Option<&Warehouse>,
    asked: impl Future<Output = ()>,
) -> Result<()> {
    tokio::select! {
        biased;
        Err(death) = watch(deployment, warehouse) => Err(death),
        () = asked => try_join_all(deployment.nodes().iter().map(Node::terminate)).await.map(drop),
    }
}

/// Reports each new parcel, and fails when a process dies.
async fn watch(deployment: &Deployment, warehouse: Option<&Warehouse>) -> Result<!> {
    let mut reported = warehouse.map_or(0, Warehouse::count);
    loop {
        deployment.check_alive().await?;
        for parcel in warehouse.map_or_default(Warehouse::parcels).iter().skip(reported) {
            println!("The warehouse sent a parcel for order {} (key {})", parcel.order().escape_debug(), parcel.key);
            reported += 1;
        }
        tokio::time::sleep(WATCH_EVERY).await;
    }
}
