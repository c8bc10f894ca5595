//! Callbacks taken in while RabbitMQ or the workers are away, and how that backlog then drains by itself.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::traffic::{Item, STRIPE};
use super::{Bench, Figures, Rig, Tally, load, pipeline};
use crate::stage::Role;

/// Callbacks are signed this many at a time, so that none is too old by its turn.
const SIGNED_AT_ONCE: usize = 100_000;

#[derive(Clone, Copy, Debug)]
pub enum Away {
    Broker,
    Workers,
}

pub async fn run(bench: &Bench<'_>, away: Away) -> Result<Figures> {
    let (count, mut figures, rabbitmq) = (bench.payments(), Figures::default(), &bench.servers.rabbitmq);
    let rig = Rig::start(bench, bench.plan()).await?;
    rig.seed(0..count, STRIPE, Item::Entitlement).await?;
    match away {
        Away::Broker => rabbitmq.stop().await?,
        Away::Workers => rig.node(Role::Worker).kill().await,
    }
    let taken_in = take_in(&rig, count, &mut figures).await;
    // Whatever became of that, later scenarios need the broker.
    rabbitmq.start().await?;
    taken_in?;

    let began = Instant::now();
    rig.start_nodes(rig.nodes()).await?;
    let rate = figures.rate("backlog to entitlement", count, began.elapsed()).value;
    rig.add_peak_memory(&mut figures).await;
    rig.finish(Tally::sold(count)).await?;
    pipeline::add_share_of_clean(bench, rate, &mut figures).await?;
    Ok(figures)
}

async fn take_in(rig: &Rig<'_>, count: usize, figures: &mut Figures) -> Result<()> {
    let mut took = Duration::ZERO;
    for first in (0..count).step_by(SIGNED_AT_ONCE) {
        let callbacks = rig.payments(first..count.min(first + SIGNED_AT_ONCE));
        took += load::send(&rig.node(Role::Ingest).url(), &callbacks).await?.took;
    }
    figures.rate("answers during the outage", count, took);
    // Nothing is booked yet, or there would be no backlog to measure.
    rig.check(Tally::default()).await
}
