//! The whole chain on clean traffic, as it is and with slow commits.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::load::{self, Request};
use super::traffic::{self, CURRENCY, Item, MERCHANT, PRICE, STRIPE};
use super::{Bench, Figures, Rig, Tally, Unit};
use crate::stage::Role;

const CHAIN: &str = "callback to entitlement";

/// About what a commit takes with a standby in another zone, or on a slow disk.
const SLOW_COMMIT: Duration = Duration::from_millis(5);

pub async fn run(bench: &Bench<'_>) -> Result<Figures> {
    let (count, mut figures) = (bench.payments(), Figures::default());
    let rig = Rig::start(bench, bench.plan()).await?;
    let (stored_at_first, logged_at_first) = bytes_written(&rig).await?;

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

    let (callbacks, before) = (rig.payments(0..count), rig.processor_times().await);
    let flow = rig.flow(CHAIN, Role::Ingest, &callbacks).await?;
    figures.rate("answers, all roles running", count, flow.answers.took).against_the_peer(bench.peer_rate());
    let clean_rate = flow.add_to(&mut figures, CHAIN, bench);
    for (role, used) in rig.processor_used_since(&before).await.into_iter().filter(|(role, _)| *role != Role::Admin) {
        let each = used.as_secs_f64() * 1e6 / count as f64;
        figures.add(format!("processor time of {} per callback", role.name()), each, Unit::Microseconds);
    }
    let (stored, logged) = bytes_written(&rig).await?;
    figures.add("stored per payment", (stored - stored_at_first) / count as f64, Unit::Bytes);
    figures.add("write-ahead log per payment", (logged - logged_at_first) / count as f64, Unit::Bytes);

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
    Ok(flow.add_to(figures, CHAIN, bench))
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

/// The size of the tables and indexes, and the position of the write-ahead log.
async fn bytes_written(rig: &Rig<'_>) -> Result<(f64, f64)> {
    let sizes = "SELECT pg_database_size(current_database())::float8, (pg_current_wal_lsn() - '0/0')::float8";
    Ok(sqlx::query_as(sizes).fetch_one(&rig.database).await?)
}
