//! A quiet installation: how soon each role starts, what it uses when idle, and how soon a lone callback is fulfilled.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sqlx::postgres::PgListener;
use tokio::time::{sleep, timeout};

use super::load::{Connection, Latencies};
use super::traffic::{Item, STRIPE};
use super::{Bench, Figures, Rig, Tally, Unit};
use crate::stage::Role;
use crate::wait::PATIENCE;

/// Processor time is counted in hundredths of a second, so this shows a quarter of a percent.
const IDLE_FOR: Duration = Duration::from_secs(4);

/// Lets the acknowledgements of one callback finish before the next is sent.
const PAUSE: Duration = Duration::from_millis(10);

/// PostgreSQL passes a notification on at the commit. Polling would be late, or else take a core.
const ANNOUNCE_FULFILMENTS: &str = "
    CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NOTIFY fulfilled; RETURN NULL; END $$;
    CREATE TRIGGER announce AFTER INSERT ON fulfilments FOR EACH ROW EXECUTE FUNCTION announce()";

pub async fn run(bench: &Bench<'_>) -> Result<Figures> {
    let (count, mut figures) = (bench.share(200), Figures::default());
    let rig = Rig::prepare(bench, bench.plan()).await?;
    rig.seed(0..count, STRIPE, Item::Entitlement).await?;
    rig.execute(ANNOUNCE_FULFILMENTS).await?;
    for node in rig.nodes() {
        figures.time(format!("start of {}, until ready", node.role.name()), rig.start_node(node).await?);
    }

    let (before, began) = (rig.processor_times().await, Instant::now());
    sleep(IDLE_FOR).await;
    for (role, used) in rig.processor_used_since(&before).await {
        let share = 100.0 * used.div_duration_f64(began.elapsed());
        figures.add(format!("idle {}, share of a core", role.name()), share, Unit::Percent);
    }

    let (answers, entitlements) = rig.phase("lone callbacks", one_at_a_time(&rig, count)).await?;
    figures.latencies("a lone callback's answer", &answers);
    figures.latencies("a lone callback to its entitlement", &entitlements);
    rig.finish(Tally::sold(count)).await?;
    Ok(figures)
}

async fn one_at_a_time(rig: &Rig<'_>, count: usize) -> Result<(Latencies, Latencies)> {
    let mut fulfilled = PgListener::connect_with(&rig.database).await?;
    fulfilled.listen("fulfilled").await?;
    let mut ingest = Connection::open(&rig.node(Role::Ingest).url()).await?;
    let (mut answers, mut entitlements) = (Vec::new(), Vec::new());
    for number in 0..count {
        let (callback, began) = (rig.payments(number..number + 1), Instant::now());
        let following = async {
            ingest.exchange(&callback[0]).await?;
            answers.push(began.elapsed());
            anyhow::Ok(fulfilled.recv().await?)
        };
        timeout(PATIENCE, following).await.context("a callback was not fulfilled")??;
        entitlements.push(began.elapsed());
        sleep(PAUSE).await;
    }
    Ok((Latencies::new(answers), Latencies::new(entitlements)))
}
