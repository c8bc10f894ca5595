//! What the database says is waiting, held or silent. It is read in the background, so a scrape never waits for it,
//! and each query's cost follows what is open now rather than the length of the history.

use std::{
    sync::{Arc, Once, RwLock},
    time::Duration,
};

use opentelemetry::{KeyValue, global};
use sqlx::types::Json;
use strum::VariantArray;

use crate::{
    calls::{CallKind, Lane},
    db::{column, transact},
    errors::describe,
    queue::WorkKind,
    role::Context,
    sql, telemetry,
};

const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// A count stops here, so that a flood cannot make its own measurement slow.
const MAX_ROWS: i64 = 10_000;

/// Each gauge's name, unit and description. The queries give the names.
const GAUGES: [(&str, &str, &str); 12] = [
    ("work.pending", "", "Items in the outbox"),
    ("work.age", "s", "Age of the oldest item in the outbox"),
    ("calls.due", "", "Calls that are due and not yet started"),
    ("calls.delay", "s", "How long the call that has been due longest has waited to start"),
    ("delivery.age", "s", "Age of the oldest delivery that is still being tried"),
    ("dead_letters", "", "Open dead letters"),
    ("exceptions", "", "Open exceptions"),
    ("held_money", "", "The balance of suspense, in the currency's minor unit"),
    ("unknown_payouts", "", "Payouts that may or may not have reached the provider"),
    ("unknown_payout.age", "s", "Time since the oldest unknown payout was first sent"),
    ("outgoing_paused", "", "1 while payouts and refunds are paused"),
    ("callback.silence", "s", "Time since the account's last authentic callback"),
];

/// A gauge's name, its labels, and its value.
type Reading = (String, Json<std::collections::BTreeMap<String, String>>, f64);

/// Starts reading until shutdown, unless another role in this process has.
pub fn watch(context: &Context) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| _ = tokio::spawn(keep_reading(context.clone())));
}

async fn keep_reading(context: Context) {
    let latest: Arc<RwLock<Vec<Reading>>> = Arc::default();
    for (name, unit, description) in GAUGES {
        register(name, unit, description, latest.clone());
    }
    let wait = context.config.timing.republish_after.clamp(Duration::from_secs(1), LONGEST_WAIT);
    while !context.shutdown.is_cancelled() {
        // Old readings are withdrawn: a gauge that stood still would say that all is well.
        let readings = transact(|| read(&context))
            .await
            .inspect_err(|error| tracing::warn!(error = describe(error), "cannot read the gauges"));
        *latest.write().expect("no holder panics") = readings.unwrap_or_default();
        context.shutdown.run_until_cancelled(tokio::time::sleep(wait)).await;
    }
}

fn register(name: &'static str, unit: &'static str, description: &'static str, latest: Arc<RwLock<Vec<Reading>>>) {
    let meter = global::meter(telemetry::NAME);
    let gauge = meter.f64_observable_gauge(format!("paidonce.{name}")).with_unit(unit).with_description(description);
    let gauge = gauge.with_callback(move |observer| {
        for (_, labels, value) in latest.read().expect("no holder panics").iter().filter(|(of, ..)| of == name) {
            let labels: Vec<_> = labels.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect();
            observer.observe(*value, &labels);
        }
    });
    gauge.build();
}

async fn read(context: &Context) -> anyhow::Result<Vec<Reading>> {
    let config = &context.config;
    let accounts: Vec<_> = config.accounts().collect();
    let mut lanes = Vec::new();
    for (merchant, settings) in &config.merchants {
        for &kind in CallKind::VARIANTS {
            let targets: Vec<&String> = match kind {
                CallKind::Delivery => settings.destinations.keys().collect(),
                _ => settings.accounts.keys().collect(),
            };
            lanes.extend(targets.into_iter().map(|target| Lane::new(kind, merchant, target).text()));
        }
    }
    let merchants: Vec<&String> = config.merchants.keys().collect();
    let queries = [
        sqlx::query_as(sql!("gauges/outbox")).bind(WorkKind::VARIANTS).bind(MAX_ROWS),
        sqlx::query_as(sql!("gauges/calls")).bind(lanes).bind(MAX_ROWS),
        sqlx::query_as(sql!("gauges/merchants")).bind(merchants).bind(MAX_ROWS),
        sqlx::query_as(sql!("gauges/accounts"))
            .bind(column(&accounts, |account| &account.merchant))
            .bind(column(&accounts, |account| &account.name)),
    ];
    let (mut tx, mut readings) = (context.db.begin().await?, Vec::new());
    for query in queries {
        let rows: Vec<Reading> = query.fetch_all(&mut *tx).await?;
        readings.extend(rows);
    }
    Ok(readings)
}
