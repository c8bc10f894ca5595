//! Whether more workers and fulfilment processes do more, and none of it twice.
//!
//! On a small machine more processes have no more processor to share. So the database and the destination are made
//! distant, and what shows is whether the processes wait side by side or for each other.

use std::time::Duration;

use anyhow::Result;

use super::destination::Destination;
use super::traffic::{Item, STRIPE};
use super::{Bench, Figures, Rig, Tally, Unit, parcels};
use crate::proxy::Link;
use crate::stage::Role;

const PODS: [usize; 4] = [1, 2, 4, 8];
const SCALED: [Role; 2] = [Role::Worker, Role::Fulfilment];

/// Each way. A batch needs few round trips, so it takes this much for one pod to be far from using up the processor.
const LINK_FOR_ENTITLEMENTS: Duration = Duration::from_millis(40);
const LINK_FOR_PARCELS: Duration = Duration::from_millis(2);
const DESTINATION_TAKES: Duration = Duration::from_millis(50);

pub async fn run(bench: &Bench<'_>) -> Result<Figures> {
    let destination = Destination::start(DESTINATION_TAKES)?;
    let plan = SCALED.iter().fold(bench.plan().proxied(), |plan, role| plan.processes(*role, PODS[PODS.len() - 1]));
    let rig = Rig::prepare(bench, destination.serving(plan)).await?;
    rig.start_nodes([rig.node(Role::Ingest)]).await?;

    let (mut entitlements, mut figures) = (Figures::default(), Figures::default());
    let (mut sold, mut delivered) = (0, 0);
    for pods in PODS {
        let running = || SCALED.iter().flat_map(|role| rig.nodes_of(*role).take(pods));
        let set_link = |delay| running().for_each(|node| node.proxies().database.set(Link::Slow(delay)));
        rig.start_nodes(running()).await?;

        // The work grows with the pods, so that each step takes about as long if they scale.
        let (name, count) = (format!("callback to parcel, {pods} of each"), bench.share(100) * pods);
        set_link(LINK_FOR_PARCELS);
        figures.rate(&name, count, parcels::deliver(&rig, &destination, &name, sold..sold + count).await?);
        (sold, delivered) = (sold + count, delivered + count);

        let (name, count) = (format!("callback to entitlement, {pods} of each"), bench.share(20) * pods);
        set_link(LINK_FOR_ENTITLEMENTS);
        rig.seed(sold..sold + count, STRIPE, Item::Entitlement).await?;
        entitlements.rate(&name, count, rig.flow(&name, Role::Ingest, &rig.payments(sold..sold + count)).await?.took);
        sold += count;
    }
    figures.0.append(&mut entitlements.0);

    destination.check(delivered)?;
    add_repeated_work(&rig, &mut figures).await?;
    rig.finish(Tally::sold(sold).delivering(delivered)).await?;
    Ok(figures)
}

/// PostgreSQL counts the writes of transactions that were rolled back too, and has every count once its sessions end.
async fn add_repeated_work(rig: &Rig<'_>, figures: &mut Figures) -> Result<()> {
    rig.check_alive().await?;
    for node in rig.nodes() {
        node.kill().await;
    }
    let mut connection = rig.database.acquire().await?;
    let ours = rig.database.size();
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usename IS NOT NULL";
    rig.until(async || Ok(sqlx::query_scalar::<_, i64>(sessions).fetch_one(&mut *connection).await? <= ours.into()))
        .await?;
    let counts = sqlx::query_as(include_str!("../../sql/bench/repeated_work.sql"));
    let (batches, deadlocks): (f64, f64) = counts.fetch_one(&mut *connection).await?;
    figures.add("batches worked on twice", batches, Unit::Count);
    figures.add("deadlocks", deadlocks, Unit::Count);
    Ok(())
}
