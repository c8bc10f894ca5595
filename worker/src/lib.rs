//! Turns what providers report into ledger entries, once, and sends money out, once.

pub mod accounts;
pub mod books;
mod inbox;
pub mod observation;
pub mod outside;
pub mod providers;
pub mod resend;
pub mod retention;
pub mod rules;
pub mod settlement;
pub mod statement;
mod totals;

use std::sync::Arc;

use paidonce_shared::{
    calls::dispatch,
    gauges,
    queue::{Publisher, Queue, consume, drain_dead_lettered, relay},
    role::{Context, Running},
};

use self::{accounts::Accounts, books::Bookkeeper};

pub fn role(context: Context) -> Running {
    Box::pin(run(context))
}

async fn run(context: Context) -> anyhow::Result<()> {
    let accounts = Accounts::read(&context.config)?;
    context.ready().await?;
    gauges::watch(&context);
    let (publisher, publishing) = Publisher::start(context.broker.clone());
    let bookkeeper = Arc::new(Bookkeeper::new(context.clone(), accounts, publisher));
    bookkeeper.schedule_sweeps().await?;
    bookkeeper.schedule_settlements().await?;
    tokio::join!(
        consume(&context, Queue::Worker, &*bookkeeper),
        consume(&context, Queue::Surge, &*bookkeeper),
        dispatch(&context, bookkeeper.clone(), &bookkeeper.calls_added),
        relay(&context),
        drain_dead_lettered(&context),
        totals::keep_folding(&context),
        retention::keep_pruning(&context),
    );
    drop(bookkeeper);
    publishing.finish().await;
    Ok(())
}
