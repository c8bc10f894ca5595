//! The faults in processes, servers and connections. Each lets in a wave of traffic, so that it has work to strike.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Method;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::LEASE;
use super::script::weighted;
use super::world::World;
use crate::proxy::{Link, Moment, Proxy, Strike, Trap};
use crate::servers::Servers;
use crate::shop::Reply;
use crate::stage::{Node, Role};
use crate::wait::Patience;

const PAYMENTS_PER_FAULT: usize = 250;

/// Faults overlap, but some of the system must work, or they would find nothing to interrupt.
const AT_ONCE: usize = 3;

/// A trap whose moment has not come by then is taken up, and not counted.
const TRAP_WAITS: Duration = Duration::from_secs(3);

/// Longer than the storm's ladder of retries, so that an outage of a destination makes dead letters.
const OUTAGE: Duration = Duration::from_millis(1500);

const LOOK_EVERY: Duration = Duration::from_millis(20);

/// Every storm has each of these once, and then more of them by weight. RabbitMQ takes seconds to boot.
const KINDS: [(u32, Kind); 15] = [
    (12, Kind::Kill),
    (3, Kind::Terminate),
    (8, Kind::Freeze),
    (12, Kind::CutBeforeCommit),
    (14, Kind::CutAfterCommit),
    (10, Kind::KillAfterCommit),
    (8, Kind::CutAck),
    (8, Kind::KillBeforeAck),
    (5, Kind::DatabaseSilent),
    (5, Kind::BrokerSilent),
    (4, Kind::QueueDeleted),
    (2, Kind::DestinationDown),
    (3, Kind::PostgresCrash),
    (0, Kind::RabbitMqCrash),
    (0, Kind::RabbitMqWipe),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
enum Kind {
    #[strum(serialize = "process killed")]
    Kill,
    #[strum(serialize = "process stopped by SIGTERM")]
    Terminate,
    #[strum(serialize = "process frozen past its leases")]
    Freeze,
    #[strum(serialize = "connection cut before a commit")]
    CutBeforeCommit,
    #[strum(serialize = "connection cut after a commit")]
    CutAfterCommit,
    #[strum(serialize = "process killed after a commit")]
    KillAfterCommit,
    #[strum(serialize = "connection cut at an ack")]
    CutAck,
    #[strum(serialize = "process killed before an ack")]
    KillBeforeAck,
    #[strum(serialize = "PostgreSQL silent to one process")]
    DatabaseSilent,
    #[strum(serialize = "RabbitMQ silent to one process")]
    BrokerSilent,
    #[strum(serialize = "queue deleted")]
    QueueDeleted,
    #[strum(serialize = "destination down")]
    DestinationDown,
    #[strum(serialize = "PostgreSQL crashed")]
    PostgresCrash,
    #[strum(serialize = "RabbitMQ crashed")]
    RabbitMqCrash,
    #[strum(serialize = "RabbitMQ wiped")]
    RabbitMqWipe,
}

/// What a fault has to itself while it lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    /// By its position on the stage.
    Node(usize),
    Postgres,
    RabbitMq,
    Destination,
}

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    kind: Kind,
    target: Target,
    /// Picks between the two queues, destinations, or kinds of commit.
    coin: bool,
}

impl Fault {
    /// Whether it must wait for a fault on that target to end.
    fn waits_for(&self, busy: Target) -> bool {
        let needs_broker =
            matches!(self.kind, Kind::CutAck | Kind::KillBeforeAck | Kind::BrokerSilent | Kind::DestinationDown);
        busy == self.target || (needs_broker && busy == Target::RabbitMq)
    }
}

pub fn forecast(dice: &mut Rng, nodes: &[Node], payments: usize) -> Vec<Fault> {
    let mut kinds: Vec<Kind> = KINDS.iter().map(|(_, kind)| *kind).collect();
    kinds.resize_with(KINDS.len().max(payments / PAYMENTS_PER_FAULT), || weighted(dice, &KINDS));
    dice.shuffle(&mut kinds);
    let aim = |kind| {
        let mut one_of = |roles: &[(u32, Role)]| {
            let role = weighted(dice, roles);
            let positions: Vec<usize> = (0..nodes.len()).filter(|position| nodes[*position].role == role).collect();
            Target::Node(dice.choice(positions).expect("a storm has processes of every role"))
        };
        let target = match kind {
            Kind::PostgresCrash => Target::Postgres,
            Kind::RabbitMqCrash | Kind::RabbitMqWipe | Kind::QueueDeleted => Target::RabbitMq,
            Kind::DestinationDown => Target::Destination,
            Kind::CutAck | Kind::KillBeforeAck => one_of(&[(1, Role::Worker), (1, Role::Fulfilment)]),
            _ => one_of(&[(2, Role::Ingest), (5, Role::Worker), (4, Role::Fulfilment), (1, Role::Admin)]),
        };
        Fault { kind, target, coin: dice.bool() }
    };
    kinds.into_iter().map(aim).collect()
}

/// Strikes with every fault, and lets `stories` through the gate among them. All is mended when it returns.
pub async fn rage(
    world: &World<'_>,
    servers: &Servers,
    mut faults: Vec<Fault>,
    mut stories: usize,
    gate: &Semaphore,
) -> Result<()> {
    let (mut under_way, mut busy) = (FuturesUnordered::new(), Vec::new());
    while !faults.is_empty() || !busy.is_empty() {
        let next = faults.iter().position(|fault| !busy.iter().any(|target| fault.waits_for(*target)));
        if let Some(next) = next.filter(|_| busy.len() < AT_ONCE && gate.available_permits() == 0) {
            let wave = stories.div_ceil(faults.len());
            stories -= wave;
            gate.add_permits(wave);
            let fault = faults.remove(next);
            busy.push(fault.target);
            under_way.push(async move { (fault, strike(world, servers, fault).await) });
        }
        tokio::select! {
            Some((fault, struck)) = under_way.next() => {
                world.faults.add(fault.kind.into(), struck?.into());
                busy.retain(|target| *target != fault.target);
            }
            () = sleep(LOOK_EVERY) => {}
        }
    }
    Ok(())
}

/// Tells whether the fault really struck.
async fn strike(world: &World<'_>, servers: &Servers, Fault { kind, target, coin }: Fault) -> Result<bool> {
    let Servers { postgres, rabbitmq, .. } = servers;
    if let Target::Node(position) = target {
        return strike_node(&world.stage.nodes()[position], kind, coin).await;
    }
    if kind == Kind::DestinationDown {
        let destination = if coin { &world.merchant.warehouse } else { &world.merchant.courier };
        let before = destination.mishaps();
        destination.reply(Reply::Refuse(429));
        let mut patience = Patience::new(TRAP_WAITS);
        while destination.mishaps() == before && patience.pause().await {}
        sleep(OUTAGE).await;
        destination.reply(Reply::Accept);
        return Ok(destination.mishaps() > before);
    }
    at_work(world.stage.node(Role::Ingest)).await;
    match kind {
        Kind::PostgresCrash => postgres.crash().await,
        Kind::RabbitMqCrash => rabbitmq.crash().await,
        Kind::RabbitMqWipe => rabbitmq.wipe().await?,
        _ => {
            let queue = if coin { "worker" } else { "fulfilment" };
            let path = format!("queues/{}/paidonce.{queue}", world.stage.name());
            return Ok(rabbitmq.manage(Method::DELETE, &path)?.send().await?.status().is_success());
        }
    }
    if target == Target::Postgres { postgres.start().await } else { rabbitmq.start().await }.map(|()| true)
}

async fn strike_node(node: &Node, kind: Kind, coin: bool) -> Result<bool> {
    let (database, broker) = (&node.proxies().database, &node.proxies().broker);
    // Most of a worker's commits are leases, so half of the traps wait for one that moves money.
    let text = if coin && node.role == Role::Worker { "ledger" } else { "" }.to_owned();
    let struck = match kind {
        Kind::CutBeforeCommit => return Ok(springs(database.arm(Moment::BeforeCommit(text), Strike::Cut)).await),
        Kind::CutAfterCommit => return Ok(springs(database.arm(Moment::AfterCommit(text), Strike::Cut)).await),
        Kind::CutAck => return Ok(springs(broker.arm(Moment::Ack, Strike::Cut)).await),
        Kind::KillAfterCommit => springs(database.arm(Moment::AfterCommit(text), Strike::Withhold)).await,
        Kind::KillBeforeAck => springs(broker.arm(Moment::Ack, Strike::Withhold)).await,
        _ => {
            at_work(node).await;
            true
        }
    };
    node.check_alive().await?;
    match kind {
        Kind::DatabaseSilent => silence(database).await,
        Kind::BrokerSilent => silence(broker).await,
        Kind::Freeze => {
            node.freeze().await?;
            sleep(LEASE + LEASE / 4).await;
            node.thaw().await?;
        }
        Kind::Terminate => {
            node.terminate().await?;
            node.start().await?;
        }
        _ => node.restart().await?,
    }
    Ok(struck)
}

async fn springs(trap: Trap) -> bool {
    timeout(TRAP_WAITS, trap.sprung()).await.is_ok_and(|sprung| sprung.is_ok())
}

/// Waits a little for the process to be in the middle of something.
async fn at_work(node: &Node) {
    springs(node.proxies().database.arm(Moment::AfterCommit(String::new()), Strike::Watch)).await;
}

async fn silence(proxy: &Proxy) {
    proxy.set(Link::BlackHole);
    sleep(OUTAGE).await;
    proxy.cut();
    proxy.set(Link::Healthy);
}
