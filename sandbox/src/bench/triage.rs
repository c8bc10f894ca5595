//! What people wait for when much has gone wrong: the stored history, with an open exception and a dead letter for
//! every 20 of its payments. Then all the dead letters are replayed while live payments arrive.

use std::cell::Cell;
use std::ops::Range;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::load::{Connection, Latencies, Request};
use super::traffic::{self, CURRENCY, Item, MERCHANT, PRICE, STRIPE};
use super::{Bench, Figures, Rig, Tally, history, usage};
use crate::stage::Role;

const PAYMENTS_PER_TROUBLE: usize = 20;

/// The API's calls, and then the console's pages.
/// `{order}` is one of the history's, and `{stuck}` one whose callback is a dead letter.
const READS: &[&str] = &[
    "/v1/explain/{order}",
    "/v1/explain/{stuck}",
    "/v1/search?q={order}",
    "/v1/overview",
    "/v1/overview?span=month",
    "/v1/exceptions",
    "/v1/exceptions?kind=amount_mismatch",
    "/v1/dead-letters",
    "/v1/dead-letters/causes",
    "/v1/unfulfilled",
    "/v1/audit-trail",
    "/",
    "/search?q={order}",
    "/exceptions",
    "/exceptions/1",
    "/dead-letters",
    "/dead-letters/1",
    "/unfulfilled",
    "/payouts",
    "/balances",
    "/reports",
    "/settlements",
    "/audit-trail",
];

/// A read that is slow gets fewer samples.
const LONGEST_READING: Duration = Duration::from_secs(10);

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
    let shop = &rig.merchant(MERCHANT).shop;
    let cookie = sign_in(&admin, shop.key()).await?;
    for path in READS {
        let mut request = || {
            let path = path.replace("{order}", &traffic::name(dice.usize(paid.clone())));
            let path = path.replace("{stuck}", &traffic::name(dice.usize(stuck.clone())));
            path.strip_prefix("/v1")
                .map_or_else(|| Request::page(&cookie, &path), |call| Request::api(shop, "GET", call, ""))
        };
        let (name, requests): (_, Vec<_>) =
            (format!("GET {path}"), (0..bench.share(1000)).map(|_| request()).collect());
        figures.latencies(&name, &rig.phase(&name, one_by_one(&admin, &requests)).await?);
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

async fn one_by_one(url: &str, requests: &[Request]) -> Result<Latencies> {
    let (mut connection, mut each) = (Connection::open(url).await?, Vec::new());
    let until = Instant::now() + LONGEST_READING;
    for request in requests.iter().take_while(|_| Instant::now() < until) {
        let began = Instant::now();
        connection.exchange(request).await?;
        each.push(began.elapsed());
    }
    Ok(Latencies::new(each))
}

/// Gives the session's cookie.
async fn sign_in(admin: &str, key: &str) -> Result<String> {
    let answer = crate::loopback::client_without_redirects()?
        .post(format!("{admin}/sign-in"))
        .form(&[("key", key)])
        .send()
        .await?;
    let cookie = answer.headers().get("set-cookie").context("the console refused the key")?;
    Ok(cookie.to_str()?.split(';').take(1).collect())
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
