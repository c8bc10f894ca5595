//! How every role starts and stops.

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context as _, anyhow};
use backon::Retryable;
use futures_util::future::{LocalBoxFuture, join_all};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::{
    config::Config,
    db::{Database, Trouble, code_of, transact, until_it_returns},
    errors::describe,
    ops::{Ops, Phase, Readiness},
    queue::Broker,
    schema, server,
    telemetry::Telemetry,
};

/// What a role runs on. It returns soon after `shutdown` is cancelled, with its work finished.
#[derive(Clone)]
pub struct Context {
    pub config: Arc<Config>,
    pub db: Database,
    pub broker: Broker,
    pub shutdown: CancellationToken,
    pub readiness: Readiness,
}

impl Context {
    /// Waits for the database, checks its schema and registers the merchants.
    /// A role reads its secrets first, so that a bad one stops the start whether or not the database is up.
    pub async fn ready(&self) -> anyhow::Result<()> {
        let is_refusal = |error: &anyhow::Error| {
            code_of(error).is_some_and(|code| ["28", "3D", "42"].iter().any(|class| code.starts_with(class)))
        };
        // The database may go away at any step, not only before the first.
        let start = || async {
            let mut connection = self.db.connect().await?;
            schema::check(&mut connection).await?;
            schema::register_merchants(&mut connection, &self.config).await
        };
        let starting = (|| transact(start))
            .retry(until_it_returns())
            .when(|error| Trouble::of(error) == Trouble::Outage && !is_refusal(error))
            .notify(|error, _| tracing::warn!(error = describe(error), "waiting for the database"));
        self.shutdown.run_until_cancelled(starting).await.context("stopped before the database answered")?
    }

    /// Answers requests until shutdown. The role counts as ready from here on.
    pub async fn serve(&self, listener: TcpListener, router: axum::Router) {
        self.readiness.set(Phase::Serving);
        server::serve(listener, router, &self.shutdown).await;
    }
}

/// Boxed by the role's own crate, so that its code is compiled there once, and not again in each program.
pub type Running = LocalBoxFuture<'static, anyhow::Result<()>>;

pub type Role = fn(Context) -> Running;

/// The whole of a role's `main`.
pub fn main(role: Role) -> ExitCode {
    if std::env::args_os().len() > 1 {
        eprintln!(
            "This program takes no arguments. It reads DATABASE_URL, AMQP_URL and PAIDONCE_CONFIG; see `paidonce --help`."
        );
        return ExitCode::from(2);
    }
    run_to_exit(serve(&[role]))
}

pub fn run_to_exit(program: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime");
    let outcome = runtime.and_then(|runtime| {
        let outcome = runtime.block_on(program);
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome
        .inspect_err(|error| eprintln!("error: {}", describe(error)))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Runs the roles until SIGTERM or SIGINT, or until one fails.
pub async fn serve(roles: &[Role]) -> anyhow::Result<()> {
    let telemetry = Telemetry::start()?;
    let (config, broker, shutdown) = (Arc::new(Config::from_env()?), Broker::from_env()?, CancellationToken::new());
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let readiness: Vec<Readiness> = roles.iter().map(|_| Readiness::default()).collect();
    let registry = telemetry.registry.clone();
    Ops { roles: readiness.clone(), db: Database::from_env()?, registry, shutdown: shutdown.clone() }.start().await?;
    let mut running = Vec::new();
    for (role, readiness) in roles.iter().zip(readiness) {
        // A pool each, so that a busy role cannot keep ingest waiting for a connection.
        let db = Database::from_env()?;
        let role =
            role(Context { config: config.clone(), db, broker: broker.clone(), shutdown: shutdown.clone(), readiness });
        running.push(async {
            let _stop_the_others = shutdown.drop_guard_ref();
            role.await
        });
    }
    let overdue = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        shutdown.cancel();
        tokio::time::sleep(config.timing.shutdown_grace()).await;
    };
    let outcome = tokio::select! {
        outcomes = join_all(running) => outcomes.into_iter().collect(),
        () = overdue => Err(anyhow!("stopped with work unfinished; it is stored, and another pod will take it over")),
    };
    telemetry.finish().await;
    outcome
}
