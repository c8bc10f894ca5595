//! The whole chain on clean traffic, as it is and with slow commits.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::load::{self, Request};
use super::traffic::{self, CURRENCY, Item, MERCHANT, PRICE, STRIPE};
use super::{Bench, Figures, Rig, Tally, Unit, usage};
use crate::stage::Role;

pub const CHAIN: &str = "callback to entitlement";

/// About what a commit takes with a standby in another zone, or on a slow disk.
const SLOW_COMMIT: Duration = Duration::from_millis(5);

pub async fn run(bench: &Bench<'_>) -> Result<Figures> {
    let (count, mut figures) = (bench.payments(), Figures::default());
    let rig = Rig::start(bench, bench.plan()).await?;
    let at_first = Cost::so_far(&rig).await?;

    let order = json!({"amount": PRICE, "currency": CURRENCY, "items": Item::Entitlement.list()}).to_string();
    let attempt = |name: &str| json!({"order": name, "account": STRIPE}).to_string();
    for kind in ["orders", "attempts"] {
        let body = |name: &str| if kind == "orders" { order.clone() } else { attempt(name) };
        let put =
            |name: String| Request::api(&rig.merchant(MERCHANT).shop, "PUT", &format!("/{kind}/{name}"), &body(&name));
        let (name, puts) = (format!("PUT {kind}"), (0..count).map(traffic::name).map(put).collect::<Vec<_>>());
        let flow = rig.flow(&name, Role::Admin, &puts).await?;
        figures.rate(name, count, flow.answers.took).against_the_peer(bench.peer_rate());
    }

    let (callbacks, before) = (rig.payments(0..count), Cost::so_far(&rig).await?);
    let flow = rig.flow(CHAIN, Role::Ingest, &callbacks).await?;
    let after = Cost::so_far(&rig).await?;
    figures.rate("answers, all roles running", count, flow.answers.took).against_the_peer(bench.peer_rate());
    figures.latencies("answer, all roles running", &flow.answers.latencies).against_the_peer(bench.peer_p99());
    let chain = figures.rate(CHAIN, count, flow.took);
    chain.against_the_peer(bench.peer_rate());
    let clean_rate = chain.value;
    for ((role, before), after) in Role::ALL.iter().zip(before.processor).zip(after.processor) {
        if let Some((before, after)) = before.zip(after).filter(|_| *role != Role::Admin) {
            let each = (after - before).as_secs_f64() * 1e6 / count as f64;
            figures.add(format!("processor time of {} per callback", role.name()), each, Unit::Microseconds);
        }
    }
    figures.add("stored per payment", (after.stored - at_first.stored) / count as f64, Unit::Bytes);
    figures.add("write-ahead log per payment", (after.logged - at_first.logged) / count as f64, Unit::Bytes);

    let repeats = rig.flow("repeats", Role::Ingest, &callbacks).await?;
    figures.rate("repeats of those callbacks", count, repeats.took).against_the_peer(bench.peer_rate());
    rig.add_peak_memory(&mut figures).await;

    ingest_alone(&rig, count, &mut figures, bench.peer_rate()).await?;
    rig.finish(Tally::sold(count)).await?;
    bench.clean_rate.set(Some(clean_rate));
    Ok(figures)
}

async fn ingest_alone(rig: &Rig<'_>, count: usize, figures: &mut Figures, peer: Option<f64>) -> Result<()> {
    const NAME: &str = "answers, ingest alone";
    rig.node(Role::Worker).kill().await;
    rig.node(Role::Fulfilment).kill().await;
    let callbacks = rig.payments(count..2 * count);
    let sent = rig.phase(NAME, load::send(&rig.node(Role::Ingest).url(), &callbacks)).await?;
    let stored: i64 = sqlx::query_scalar("SELECT count(*) FROM events").fetch_one(&rig.database).await?;
    anyhow::ensure!(stored == 2 * count as i64, "{} callbacks were answered, but {stored} are stored", 2 * count);
    figures.rate(NAME, count, sent.took).against_the_peer(peer);
    Ok(())
}

/// Pays new orders for entitlements, adds the rate and the answers' times, and returns the rate.
pub async fn chain(bench: &Bench<'_>, rig: &Rig<'_>, figures: &mut Figures) -> Result<f64> {
    let count = bench.payments();
    rig.seed(0..count, STRIPE, Item::Entitlement).await?;
    let flow = rig.flow(CHAIN, Role::Ingest, &rig.payments(0..count)).await?;
    figures.latencies("answer", &flow.answers.latencies).against_the_peer(bench.peer_p99());
    let chain = figures.rate(CHAIN, count, flow.took);
    chain.against_the_peer(bench.peer_rate());
    Ok(chain.value)
}

/// Adds `rate` as a share of the rate on clean traffic and an empty database, which is measured once in a run.
pub async fn add_share_of_clean(bench: &Bench<'_>, rate: f64, figures: &mut Figures) -> Result<()> {
    let clean = match bench.clean_rate.get() {
        Some(known) => known,
        None => {
            let rig = Rig::start(bench, bench.plan()).await?;
            let measured = chain(bench, &rig, &mut Figures::default()).await?;
            rig.finish(Tally::sold(bench.payments())).await?;
            measured
        }
    };
    bench.clean_rate.set(Some(clean));
    figures.add("the same on clean traffic and an empty database", clean, Unit::PerSecond);
    figures.add("share of that rate", 100.0 * rate / clean, Unit::Percent);
    Ok(())
}

pub async fn with_slow_commits(bench: &Bench<'_>) -> Result<Figures> {
    let (plan, mut figures) = (bench.plan(), Figures::default());
    // PostgreSQL then sleeps before each flush of its log, and commits queue behind that as behind a slow disk.
    let alter = format!("ALTER DATABASE {} SET", plan.layout.name);
    let rig = Rig::prepare(bench, plan).await?;
    rig.execute(&format!("{alter} commit_delay = {}; {alter} commit_siblings = 0", SLOW_COMMIT.as_micros())).await?;
    rig.start_nodes(rig.nodes()).await?;
    let rate = chain(bench, &rig, &mut figures).await?;
    rig.finish(Tally::sold(bench.payments())).await?;
    add_share_of_clean(bench, rate, &mut figures).await?;
    Ok(figures)
}

struct Cost {
    /// In the order of [`Role::ALL`].
    processor: Vec<Option<Duration>>,
    /// Bytes of tables and indexes, and of the write-ahead log.
    stored: f64,
    logged: f64,
}

impl Cost {
    async fn so_far(rig: &Rig<'_>) -> Result<Self> {
        let mut processor = Vec::new();
        for role in Role::ALL {
            processor.push(rig.node(role).id().await.and_then(usage::processor_time));
        }
        let sizes = "SELECT pg_database_size(current_database())::float8, (pg_current_wal_lsn() - '0/0')::float8";
        let (stored, logged) = sqlx::query_as(sizes).fetch_one(&rig.database).await?;
        Ok(Self { processor, stored, logged })
    }
}
