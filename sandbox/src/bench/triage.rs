//! What people wait for when much has gone wrong: the stored history, with an open exception and a dead letter for
//! every 20 of its payments. Then all the dead letters are replayed while live payments arrive.

use std::cell::Cell;
use std::ops::Range;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::load::{self, Connection, Latencies, Request};
use super::traffic::{self, CURRENCY, Item, MERCHANT, PRICE, STRIPE};
use super::{Bench, Figures, Rig, Tally, history, usage};
use crate::stage::Role;

const PAYMENTS_PER_TROUBLE: usize = 20;

/// `{order}` is one of the history's, and `{stuck}` one whose callback is a dead letter.
const READS: [&str; 11] = [
    "/explain/{order}",
    "/explain/{stuck}",
    "/search?q={order}",
    "/overview",
    "/overview?span=month",
    "/exceptions",
    "/exceptions?kind=amount_mismatch",
    "/dead-letters",
    "/dead-letters/causes",
    "/unfulfilled",
    "/audit-trail",
];

/// Live payments come at this pace, so that they sample the whole replay and add next to no load.
const LIVE_EVERY: Duration = Duration::from_millis(100);

pub async fn run(bench: &Bench<'_>) -> Result<Figures> {
    let (rig, mut figures) = (Rig::prepare(bench, bench.plan()).await?, Figures::default());
    let (stored, troubles) = (bench.options.stored, bench.options.stored.div_ceil(PAYMENTS_PER_TROUBLE));
    let (live, paid) = (0..bench.share(10), bench.payments() + 1..bench.payments() + 1 + stored);
    let stuck = paid.end..paid.end + troubles;
    history::store(bench, &rig).await?;
    seed_troubles(&rig, stuck.clone()).await?;
    rig.seed(live.clone(), STRIPE, Item::Entitlement).await?;
    rig.start_nodes(rig.nodes()).await?;

    let (admin, mut dice) = (rig.node(Role::Admin).url(), fastrand::Rng::with_seed(1));
    for path in READS {
        let mut request = || {
            let path = path.replace("{order}", &traffic::name(dice.usize(paid.clone())));
            let path = path.replace("{stuck}", &traffic::name(dice.usize(stuck.clone())));
            Request::api(&rig.merchant(MERCHANT).shop, "GET", &path, "")
        };
        let (name, requests): (_, Vec<_>) =
            (format!("GET /v1{path}"), (0..bench.share(1000)).map(|_| request()).collect());
        figures.latencies(&name, &rig.phase(&name, load::send_on(1, &admin, &requests)).await?.latencies);
    }

    let is_done = Cell::new(false);
    let replay = async {
        let began = Instant::now();
        usage::run(rig.command(&["dlq", "replay", "--cause", "processing_failed"]), Stdio::null()).await?;
        is_done.set(true);
        Ok(began)
    };
    let (began, waits) =
        rig.phase("replay", async { tokio::try_join!(replay, pay_until(&rig, live, &is_done)) }).await?;
    rig.idle().await?;
    figures.rate("paidonce dlq replay, letters to entitlements", troubles, began.elapsed());
    figures.latencies("a live callback to its entitlement, meanwhile", &waits);
    rig.add_peak_memory(&mut figures).await;

    let sold = Tally::sold(stored + troubles + waits.count());
    rig.finish((0..troubles).fold(sold, |tally, _| tally.holding(PRICE))).await?;
    Ok(figures)
}

/// For each number: an order whose callback is a dead letter, and a held payment that belongs to no order.
async fn seed_troubles(rig: &Rig<'_>, numbers: Range<usize>) -> Result<()> {
    rig.seed(numbers.clone(), STRIPE, Item::Entitlement).await?;
    sqlx::query(include_str!("../../sql/bench/seed_troubles.sql"))
        .bind(numbers.map(traffic::name).collect::<Vec<_>>())
        .bind(MERCHANT)
        .bind(STRIPE)
        .bind(PRICE)
        .bind(CURRENCY)
        .bind(traffic::stripe_event("NAME", PRICE))
        .execute(&rig.database)
        .await?;
    rig.execute("VACUUM (ANALYZE) payments, events, ledger, exceptions, dead_letters, history, activity").await
}

/// Pays these orders one at a time, and tells how long each took to be fulfilled.
async fn pay_until(rig: &Rig<'_>, orders: Range<usize>, is_done: &Cell<bool>) -> Result<Latencies> {
    const IS_FULFILLED: &str =
        "SELECT EXISTS (SELECT FROM fulfilments JOIN orders ON orders.id = order_id WHERE name = $1)";
    let (mut ingest, mut waits) = (Connection::open(&rig.node(Role::Ingest).url()).await?, Vec::new());
    for number in orders.take_while(|_| !is_done.get()) {
        let (callback, name, began) =
            (rig.payments(number..number + 1).remove(0), traffic::name(number), Instant::now());
        ingest.exchange(&callback).await?;
        rig.until(async || Ok(sqlx::query_scalar(IS_FULFILLED).bind(&name).fetch_one(&rig.database).await?)).await?;
        waits.push(began.elapsed());
        tokio::time::sleep(LIVE_EVERY).await;
    }
    Ok(Latencies::new(waits))
}
