//! Paidonce's API, console and command line. Never on the callback port.

mod api;
mod app;
mod audit;
mod auth;
mod checks;
pub mod cli;
mod console;
mod observe;
mod outgoing;
mod paging;
mod problem;
mod reports;
mod triage;

use std::sync::Arc;

use paidonce_shared::{
    gauges,
    queue::Publisher,
    role::{Context, Running},
    server,
};
use paidonce_worker::{accounts::Accounts, books::Bookkeeper};

use self::{app::App, auth::Keys};

pub fn role(context: Context) -> Running {
    Box::pin(run(context))
}

async fn run(context: Context) -> anyhow::Result<()> {
    let (keys, accounts) = (Keys::read(&context.config)?, Accounts::read(&context.config)?);
    context.ready().await?;
    gauges::watch(&context);
    let listener = server::listen("PAIDONCE_ADMIN_LISTEN", "127.0.0.1:8081").await?;
    let (publisher, publishing) = Publisher::start(context.broker.clone());
    let app = Arc::new(App { keys, books: Bookkeeper::new(context.clone(), accounts, publisher) });
    context
        .serve(
            listener,
            api::router(app.clone()).merge(console::router(app)).layer(axum::middleware::from_fn(observe::request)),
        )
        .await;
    publishing.finish().await;
    Ok(())
}
