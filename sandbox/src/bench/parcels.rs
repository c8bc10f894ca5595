//! From a callback to its parcel, delivered over HTTP and recorded as done.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use super::destination::Destination;
use super::traffic::{Item, STRIPE};
use super::{Bench, Figures, Rig, Tally, load};
use crate::stage::Role;

pub async fn run(bench: &Bench<'_>) -> Result<Figures> {
    const NAME: &str = "callback to parcel";
    let (count, mut figures) = (bench.share(2), Figures::default());
    let destination = Destination::start(Duration::ZERO)?;
    let rig = Rig::start(bench, destination.serving(bench.plan())).await?;
    let took = deliver(&rig, &destination, NAME, 0..count).await?;
    figures.rate(NAME, count, took).against_the_peer(bench.peer_rate());
    rig.add_peak_memory(&mut figures).await;
    destination.check(count)?;
    rig.finish(Tally::sold(count).delivering(count)).await?;
    Ok(figures)
}

/// Seeds and pays orders for a parcel each, and tells how long it took from the first callback.
pub async fn deliver(rig: &Rig<'_>, destination: &Destination, phase: &str, numbers: Range<usize>) -> Result<Duration> {
    rig.seed(numbers.clone(), STRIPE, Item::Parcel).await?;
    let (due, callbacks) = (destination.calls() + numbers.len(), rig.payments(numbers));
    rig.phase(phase, async {
        let sent = load::send(&rig.node(Role::Ingest).url(), &callbacks).await?;
        // Counting calls costs nothing, so the database is asked only at the very end.
        rig.until(async || Ok(destination.calls() >= due)).await?;
        rig.idle().await?;
        Ok(sent.began.elapsed())
    })
    .await
}
