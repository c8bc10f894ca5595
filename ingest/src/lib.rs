//! Authenticates a provider's callback, stores it, answers, and only then publishes.
//! It knows nothing of orders or money.

mod callback;
mod sender;
mod store;
mod surge;

use std::sync::Arc;

use axum::{Router, routing::post};
use paidonce_shared::{
    batcher::Batcher,
    queue::Publisher,
    role::{Context, Running},
    server,
};

pub use self::sender::Senders;
use self::{callback::Intake, store::Store};

pub fn role(context: Context) -> Running {
    Box::pin(run(context))
}

async fn run(context: Context) -> anyhow::Result<()> {
    let senders = Senders::read(&context.config)?;
    context.ready().await?;
    let listener = server::listen("PAIDONCE_INGEST_LISTEN", "127.0.0.1:8080").await?;
    let (publisher, publishing) = Publisher::start(context.broker.clone());
    let store = Batcher::start(Store { context: context.clone(), publisher, surges: Default::default() });
    let router = Router::new()
        .route("/callbacks/{merchant}/{account}", post(callback::receive))
        .with_state(Arc::new(Intake { senders, store }));
    context.serve(listener, router).await;
    publishing.finish().await;
    Ok(())
}
