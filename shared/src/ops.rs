//! The operations port: `/healthz`, `/readyz` and `/metrics`. It answers from before a role has reached the
//! database until its last work is done.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Router, extract::State, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio_util::sync::CancellationToken;

use crate::{db::Database, server};

const VARIABLE: &str = "PAIDONCE_OPS_LISTEN";
/// Inside the timeout that the manifests give a probe.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(2);

/// How far one role is from doing its job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Starting,
    /// Only a role that consumes a queue is ever here. One that publishes carries on without the broker.
    WithoutBroker,
    Serving,
}

#[derive(Clone, Default)]
pub struct Readiness(Arc<Mutex<Phase>>);

impl Readiness {
    pub(crate) fn set(&self, phase: Phase) {
        *self.0.lock().expect("no holder panics") = phase;
    }

    fn get(&self) -> Phase {
        *self.0.lock().expect("no holder panics")
    }
}

pub(crate) struct Ops {
    pub roles: Vec<Readiness>,
    /// A pool of its own, so that a role which is merely busy is not taken out of service.
    pub db: Database,
    pub registry: Registry,
    pub shutdown: CancellationToken,
}

impl Ops {
    /// Serves until the process ends, if the variable asks for it.
    pub async fn start(self) -> anyhow::Result<()> {
        if std::env::var(VARIABLE).is_ok_and(|address| !address.trim().is_empty()) {
            let listener = server::listen(VARIABLE, "").await?;
            let router = Router::new()
                .route("/healthz", get(async || "alive\n"))
                .route("/readyz", get(ready))
                .route("/metrics", get(metrics))
                .with_state(Arc::new(self));
            tokio::spawn(async { server::serve(listener, router, &CancellationToken::new()).await });
        }
        Ok(())
    }

    async fn obstacle(&self) -> Option<&'static str> {
        let any_is = |phase| self.roles.iter().any(|role| role.get() == phase);
        if self.shutdown.is_cancelled() {
            Some("stopping")
        } else if !self.database_takes_writes().await {
            Some("PostgreSQL is away or read-only")
        } else if any_is(Phase::Starting) {
            Some("starting")
        } else {
            // Where one process has several roles, its callbacks matter more than its idle consumers.
            (!any_is(Phase::Serving)).then_some("RabbitMQ is away")
        }
    }

    async fn database_takes_writes(&self) -> bool {
        let query = sqlx::query_scalar("SELECT current_setting('transaction_read_only') = 'off'");
        let asking = async { query.fetch_one(&mut *self.db.begin().await?).await };
        matches!(tokio::time::timeout(DATABASE_TIMEOUT, asking).await, Ok(Ok(true)))
    }
}

async fn ready(State(ops): State<Arc<Ops>>) -> (StatusCode, String) {
    match ops.obstacle().await {
        None => (StatusCode::OK, "ready\n".into()),
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, format!("{obstacle}\n")),
    }
}

async fn metrics(State(ops): State<Arc<Ops>>) -> impl axum::response::IntoResponse {
    let text = TextEncoder::new().encode_to_string(&ops.registry.gather());
    text.map(|text| ([(CONTENT_TYPE, TEXT_FORMAT)], text))
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
