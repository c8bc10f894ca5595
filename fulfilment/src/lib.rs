//! Fulfils each item of a paid order once, under its own claim: entitlements in PostgreSQL,
//! parcels by a signed POST. Notifications go out through the same deliveries.

mod claims;
mod courier;
mod destinations;
mod outcome;
mod recall;
mod receipts;

use std::sync::Arc;

use paidonce_shared::{
    batcher::Batcher,
    calls::dispatch,
    queue::{Queue, consume},
    role::{Context, Running},
};
use tokio::sync::Notify;

pub use self::destinations::Destinations;
use self::{claims::Claims, courier::Courier, receipts::Receipts};

pub fn role(context: Context) -> Running {
    Box::pin(run(context))
}

async fn run(context: Context) -> anyhow::Result<()> {
    let destinations = Destinations::read(&context.config)?;
    context.ready().await?;
    let receipts = Batcher::start(Receipts { context: context.clone() });
    let courier = Arc::new(Courier { config: context.config.clone(), destinations, receipts });
    let claims = Claims { config: context.config.clone(), deliveries_added: Notify::new() };
    tokio::join!(consume(&context, Queue::Fulfilment, &claims), dispatch(&context, courier, &claims.deliveries_added));
    Ok(())
}
