//! `paidonce check`: reads every secret and tries every connection, and reports all that is wrong at once.

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use futures_util::future::join_all;
use paidonce_fulfilment::Destinations;
use paidonce_ingest::Senders;
use paidonce_shared::{config::Config, db::Database, errors::describe, queue::Broker, schema};
use paidonce_worker::{
    accounts::{Accounts, Connected},
    providers::CallError,
};
use serde::Serialize;
use tokio::time::Instant;

use super::Output;
use crate::auth::Keys;

#[derive(Serialize)]
struct Check {
    what: String,
    ok: bool,
    detail: String,
}

impl Check {
    fn new(what: impl Into<String>, outcome: anyhow::Result<impl Into<String>>) -> Self {
        Self {
            what: what.into(),
            ok: outcome.is_ok(),
            detail: outcome.map_or_else(|error| describe(&error), Into::into),
        }
    }
}

pub async fn run(output: Output) -> anyhow::Result<()> {
    let config = Config::from_env().map(Arc::new);
    let (database, broker) = tokio::join!(database(config.as_deref().ok()), broker());
    let mut checks = match config {
        Ok(config) => configuration(&config).await,
        Err(error) => vec![Check::new("configuration", Err::<String, _>(error))],
    };
    checks.extend([Check::new("PostgreSQL", database), Check::new("RabbitMQ", broker)]);
    let failures: Vec<String> =
        checks.iter().filter(|check| !check.ok).map(|check| format!("{}: {}", check.what, check.detail)).collect();
    let line =
        |check: &Check| format!("{}  {}: {}\n", if check.ok { "ok  " } else { "FAIL" }, check.what, check.detail);
    output.report(&serde_json::json!({"ok": failures.is_empty(), "checks": checks}), |_| {
        checks.iter().map(line).collect()
    })?;
    ensure!(failures.is_empty(), "{} of {} checks failed, first {}", failures.len(), checks.len(), failures[0]);
    Ok(())
}

async fn configuration(config: &Arc<Config>) -> Vec<Check> {
    let mut checks = vec![
        Check::new("configuration", Ok("valid")),
        Check::new("callback secrets", Senders::read(config).map(|_| "read")),
        Check::new("destination secrets", Destinations::read(config).map(|_| "read")),
        Check::new("API keys", Keys::read(config).map(|_| "read")),
    ];
    match Accounts::read(config) {
        Ok(accounts) => {
            let deadline = Instant::now() + config.timing.provider_timeout;
            let mut providers = join_all(accounts.iter().map(|connected| provider(connected, deadline))).await;
            providers.sort_by(|a, b| a.what.cmp(&b.what));
            checks.extend(providers);
        }
        Err(error) => checks.push(Check::new("provider keys", Err::<String, _>(error))),
    }
    checks
}

async fn provider(Connected { account, adapter }: &Connected, deadline: Instant) -> Check {
    let outcome = match adapter.check_key(deadline).await {
        Ok(()) => Ok("the provider accepts the key"),
        Err(CallError::Unsupported) => Ok("callbacks only, so there is no key to try"),
        Err(error @ CallError::BadKey(_)) => Err(anyhow!("wrong key in {}: {error}", account.path("api_key"))),
        Err(error @ (CallError::Refused(_) | CallError::Duplicate)) => Err(error.into()),
        Err(error @ (CallError::NotSent { .. } | CallError::Unclear(_))) => {
            Err(anyhow!("the provider is unreachable: {error}"))
        }
    };
    Check::new(format!("account {}/{}", account.merchant, account.name), outcome)
}

async fn database(config: Option<&Config>) -> anyhow::Result<String> {
    let mut connection = Database::from_env()?.connect().await?;
    schema::check(&mut connection).await?;
    if let Some(config) = config {
        schema::check_modes(&mut connection, config).await?;
    }
    let settings = "SELECT current_setting('server_version'), current_setting('fsync'), current_setting('synchronous_standby_names')";
    let (version, fsync, standbys): (String, String, String) =
        sqlx::query_as(settings).fetch_one(&mut connection).await?;
    ensure!(fsync == "on", "fsync is off, so a crash can lose callbacks that were answered 200");
    let replication = if standbys.is_empty() { "no synchronous standby" } else { "a synchronous standby" };
    Ok(format!("version {version}, schema up to date, {replication}"))
}

async fn broker() -> anyhow::Result<&'static str> {
    Broker::from_env()?.check().await?;
    Ok("queues declared")
}
