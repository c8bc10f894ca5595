//! A database that already holds many payments: the chain's rate on it, and what users wait for.

use std::process::Stdio;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use sqlx::AssertSqlSafe;
use time::OffsetDateTime;

use super::load::{self, Request};
use super::traffic::{self, CURRENCY, Item, MERCHANT, PRICE, STRIPE};
use super::{Bench, Figures, Rig, Tally, pipeline, usage};
use crate::stage::Role;

/// The payments to store, named after the numbers that new traffic uses. They span 40 days, so that the worker
/// prunes none by itself. The tables are new, so the row for payment `n` has the id `n` in each.
const PAID: &str = "WITH paid AS (
    SELECT n, left(md5((n + $2::bigint)::text), 24) AS name, $3::timestamptz - interval '40 days' * (1 - n::float8 / $1) AS at,
        $4::text AS merchant, $5::text AS account, $6::bigint AS amount, $7::text AS currency, $8::text AS items, $9::text AS body
    FROM generate_series(1, $1::bigint) AS n
)";

/// Each table, with its columns and their values. Indexes grow a row at a time, as they do in use.
const TABLES: [(&str, &str); 7] = [
    (
        "events",
        "(received_at, fingerprint, merchant, account, provider, body_is_signed, body)
        SELECT at, decode(name || '00000000', 'hex'), merchant, account, account, true, convert_to(replace(body, 'NAME', name), 'UTF8')
        FROM paid",
    ),
    (
        "payments",
        "(id, created_at, paid_at, amount, credited, order_id, event_id, currency, merchant, provider, provider_id, account,
            reference, disposition, reversed, conflicted, dismissed)
        SELECT nextval('claim_ids'), at, at, amount, amount, n, n, currency, merchant, account, 'pi_' || name, account,
            name, 'credited', false, false, false FROM paid",
    ),
    (
        "orders",
        "(created_at, amount, currency, merchant, name, state, items, request)
        SELECT at, amount, currency, merchant, name, 'paid', items::json, decode(name || '00000000', 'hex') FROM paid",
    ),
    (
        "attempts",
        "(order_id, created_at, merchant, reference, account, provider, request)
        SELECT n, at, merchant, name, account, account, decode(name || '00000000', 'hex') FROM paid",
    ),
    // By the hour, as the ledger's trigger adds totals for each distinct time.
    (
        "ledger",
        "(booked_at, amount, currency, merchant, subject, purpose, debit, credit)
        SELECT date_trunc('hour', at), amount, currency, merchant, 'payment:' || n, 'payment', 'provider:' || account, 'sales'
        FROM paid",
    ),
    ("fulfilments", "(order_id, created_at, item, kind) SELECT n, at, 'course', 'entitlement' FROM paid"),
    (
        "exceptions",
        "(opened_at, closed_at, merchant, kind, subject, reference, amount, currency, detail, state, resolution)
        SELECT at, at, merchant, 'unknown_reference', 'payment:' || n, name, amount, currency, 'It came before its attempt.',
            'resolved', 'matched' FROM paid WHERE n % 100 = 1",
    ),
];

/// Shorter than the history, and as short as a live Stripe account allows.
const KEEP_EVENTS: &str = "30d";

/// The stored history is seeded once in a run, and its scenarios come last.
async fn open<'a>(bench: &'a Bench<'a>) -> Result<(Rig<'a>, usize)> {
    let mut plan = bench.plan();
    plan.layout.name = "stored".to_owned();
    let rig = Rig::prepare(bench, plan).await?;
    if bench.sold_in_history.get() == 0 {
        store(bench, &rig).await?;
        bench.sold_in_history.set(bench.options.stored);
    }
    rig.start_nodes(rig.nodes()).await?;
    Ok((rig, bench.sold_in_history.get()))
}

/// Fills a database that has no records yet.
pub(super) async fn store(bench: &Bench<'_>, rig: &Rig<'_>) -> Result<()> {
    let now = OffsetDateTime::now_utc();
    try_join_all(TABLES.map(|table| seed(bench, rig, table, now))).await.map(drop)
}

async fn seed(bench: &Bench<'_>, rig: &Rig<'_>, (table, rows): (&str, &str), now: OffsetDateTime) -> Result<()> {
    sqlx::query(AssertSqlSafe(format!("{PAID} INSERT INTO {table} {rows}")))
        .bind(bench.options.stored as i64)
        .bind(bench.payments() as i64)
        .bind(now)
        .bind(MERCHANT)
        .bind(STRIPE)
        .bind(PRICE)
        .bind(CURRENCY)
        .bind(Item::Entitlement.list().to_string())
        .bind(traffic::stripe_event("NAME", PRICE))
        .execute(&rig.database)
        .await?;
    // Autovacuum would have done this long ago, and must not start on it during the measurement.
    rig.execute(&format!("VACUUM (ANALYZE) {table}")).await
}

pub async fn run(bench: &Bench<'_>) -> Result<Figures> {
    let ((rig, before), mut figures) = (open(bench).await?, Figures::default());
    let rate = pipeline::chain(bench, &rig, &mut figures).await?;
    rig.add_peak_memory(&mut figures).await;
    bench.sold_in_history.set(before + bench.payments());
    rig.check(Tally::sold(bench.sold_in_history.get())).await?;
    drop(rig);
    pipeline::add_share_of_clean(bench, rate, &mut figures).await?;
    Ok(figures)
}

pub async fn reads(bench: &Bench<'_>) -> Result<Figures> {
    let ((rig, sold), mut figures) = (open(bench).await?, Figures::default());
    let (admin, mut dice) = (rig.node(Role::Admin).url(), fastrand::Rng::with_seed(1));
    let mut gets = |path: &str, count: usize| -> Vec<Request> {
        let mut any = || traffic::name(bench.payments() + dice.usize(1..=bench.options.stored));
        let shop = &rig.merchant(MERCHANT).shop;
        (0..count).map(|_| Request::api(shop, "GET", &path.replace("{order}", &any()), "")).collect()
    };
    for path in ["/orders/{order}", "/ledger/balances", "/exceptions?state=open", "/exceptions?state=resolved"] {
        let name = format!("GET /v1{path}");
        let sent = rig.phase(&name, load::send_on(1, &admin, &gets(path, bench.share(500)))).await?;
        figures.latencies(&name, &sent.latencies);
    }
    let (name, many) = ("GET /v1/orders/{order}, on every connection", gets("/orders/{order}", bench.share(10)));
    figures.rate(name, many.len(), rig.phase(name, load::send(&admin, &many)).await?.took);

    figures.time("paidonce audit", rig.phase("audit", rig.audit()).await?.took);
    let export = usage::run(rig.command(&["ledger", "export"]), Stdio::null());
    let exported = rig.phase("export", export).await?;
    figures.rate("paidonce ledger export, entries", sold, exported.took);
    figures.memory("peak memory of that command", exported.peak_memory);
    rig.add_peak_memory(&mut figures).await;

    rig.edit_config(|config| config["timing"]["keep_events"] = KEEP_EVENTS.into())?;
    let pruned = rig.phase("prune", usage::run(rig.command(&["prune"]), Stdio::piped())).await?;
    let left: i64 = sqlx::query_scalar("SELECT count(*) FROM events").fetch_one(&rig.database).await?;
    let gone = sold - usize::try_from(left)?;
    ensure!(
        gone <= bench.options.stored.div_ceil(3),
        "paidonce prune removed {gone} events, though a quarter were due"
    );
    figures.rate("paidonce prune, events", gone, pruned.took);
    rig.check(Tally::sold(sold)).await?;
    Ok(figures)
}
