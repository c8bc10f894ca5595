//! One connection to RabbitMQ. Opening it declares the queues, so reconnecting also restores what the broker lost.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use backon::BackoffBuilder;
use lapin::{
    BasicProperties, Channel, Confirmation, Connection, Consumer, ExchangeKind,
    options::{BasicPublishOptions, ExchangeDeclareOptions, QueueDeclareOptions},
    tcp::OwnedTLSConfig,
    types::{AMQPValue, FieldTable},
    uri::AMQPUri,
};
use tokio::time::{Instant, sleep, timeout};

use super::{MAX_WEIGHT, Message, Queue, Ticket, socket::Socket};
use crate::{
    db::until_it_returns,
    errors::describe,
    telemetry::{
        metrics::{METRICS, label},
        trace::{Span, SpanKind, TRACEPARENT, TraceParent},
    },
};

const CA_VARIABLE: &str = "PAIDONCE_AMQP_CA_FILE";
const DEAD_LETTER_EXCHANGE: &str = "paidonce.dead";
/// Set outright, because the default differs between RabbitMQ 3 and 4.
const DELIVERY_LIMIT: i32 = 20;
/// Under a memory or disk alarm the broker says nothing at all.
const BROKER_TIMEOUT: Duration = Duration::from_secs(10);
const HEARTBEAT_SECONDS: u16 = 15;
/// A message can be a whole batch. More than this would keep a backlog from the pods that are added to drain it.
const PREFETCH: u16 = 32;
/// A link that lasted this long was healthy, so the waits between reconnections start over.
const HEALTHY_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Broker {
    /// The nodes of one cluster. Never empty.
    nodes: Vec<AMQPUri>,
    tls: OwnedTLSConfig,
}

impl Broker {
    pub fn from_env() -> anyhow::Result<Self> {
        let mut nodes = Vec::new();
        for url in std::env::var("AMQP_URL").unwrap_or_default().split_whitespace() {
            // The parser's message would repeat the password.
            let mut node: AMQPUri = url.parse().map_err(|_| anyhow!("AMQP_URL is not an amqp:// or amqps:// URL"))?;
            node.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
            nodes.push(node);
        }
        ensure!(!nodes.is_empty(), "AMQP_URL is not set");
        let authorities = std::env::var(CA_VARIABLE)
            .ok()
            .filter(|file| !file.is_empty())
            .map(|file| std::fs::read_to_string(&file).with_context(|| format!("cannot read {file} ({CA_VARIABLE})")));
        Ok(Self { nodes, tls: OwnedTLSConfig { identity: None, cert_chain: authorities.transpose()? } })
    }

    /// Connects once to each node, and declares the queues.
    pub async fn check(&self) -> anyhow::Result<()> {
        for node in &self.nodes {
            Link::open(node, &self.tls, "check").await?.close().await;
        }
        Ok(())
    }

    /// Runs a session on a new link, and again on the next node whenever it fails, until one ends well.
    pub(super) async fn stay_connected<F>(&self, purpose: &str, mut session: impl FnMut(Link) -> F)
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        let mut waits = until_it_returns().build();
        for node in self.nodes.iter().cycle().skip(fastrand::usize(..self.nodes.len())) {
            let began = Instant::now();
            let outcome = match Link::open(node, &self.tls, purpose).await {
                Ok(link) => session(link).await,
                Err(error) => Err(error),
            };
            let Err(error) = outcome else { return };
            tracing::warn!(purpose, error = describe(&error), "reconnecting to RabbitMQ");
            METRICS.broker_failures.add(1, &[label("purpose", purpose)]);
            if began.elapsed() > HEALTHY_AFTER {
                waits = until_it_returns().build();
            }
            sleep(waits.next().unwrap_or_default()).await;
        }
    }
}

pub(super) struct Link {
    connection: Connection,
    channel: Channel,
    _socket: Socket,
}

impl Link {
    async fn open(node: &AMQPUri, tls: &OwnedTLSConfig, purpose: &str) -> anyhow::Result<Self> {
        let opening = in_time(async {
            let socket = Socket::default();
            let connection = socket.connect(node.clone(), tls.clone(), format!("paidonce {purpose}")).await?;
            let link = Self { channel: connection.create_channel().await?, connection, _socket: socket };
            link.channel.confirm_select(Default::default()).await?;
            link.declare_all().await?;
            Ok(link)
        });
        opening.await.context("cannot connect to RabbitMQ at AMQP_URL")
    }

    async fn declare_all(&self) -> anyhow::Result<()> {
        let (channel, exchange) = (&self.channel, DEAD_LETTER_EXCHANGE);
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        channel.exchange_declare(exchange.into(), ExchangeKind::Fanout, durable, FieldTable::default()).await?;
        for queue in [Queue::DeadLettered, Queue::Worker, Queue::Surge, Queue::Fulfilment] {
            self.depth(queue).await?;
        }
        let dead = Queue::DeadLettered.name().into();
        Ok(channel.queue_bind(dead, exchange.into(), "".into(), Default::default(), FieldTable::default()).await?)
    }

    /// Declares the queue, and gives the number of messages that wait in it.
    pub async fn depth(&self, queue: Queue) -> anyhow::Result<u32> {
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(DELIVERY_LIMIT));
        // Dead-lettering may lose a message, which costs nothing: its batch is still in the outbox.
        if queue != Queue::DeadLettered {
            arguments.insert("x-dead-letter-exchange".into(), AMQPValue::LongString(DEAD_LETTER_EXCHANGE.into()));
        }
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        in_time(async {
            Ok(self.channel.queue_declare(queue.name().into(), durable, arguments).await?.message_count())
        })
        .await
    }

    /// Deletes the queue and declares it again. What its messages named is still in the outbox, for the relay.
    pub async fn replace(&self, queue: Queue) -> anyhow::Result<()> {
        in_time(async { Ok(self.channel.queue_delete(queue.name().into(), Default::default()).await?) }).await?;
        in_time(self.declare_all()).await
    }

    /// Succeeds only when the broker has confirmed every message, and routed it.
    pub async fn publish(&self, tickets: &[Ticket]) -> anyhow::Result<()> {
        let mandatory = BasicPublishOptions { mandatory: true, ..Default::default() };
        let span = Span::caused_by("publish", SpanKind::Producer, causes(tickets));
        span.around_fallible(in_time(async {
            let mut persistent = BasicProperties::default().with_delivery_mode(2);
            if let Some(TraceParent(trace)) = TraceParent::current() {
                let mut headers = FieldTable::default();
                headers.insert(TRACEPARENT.into(), AMQPValue::LongString(trace.into()));
                persistent = persistent.with_headers(headers);
            }
            let mut confirms = Vec::new();
            for (queue, message) in pack(tickets) {
                let body = serde_json::to_vec(&message)?;
                let sent =
                    self.channel.basic_publish("".into(), queue.name().into(), mandatory, &body, persistent.clone());
                confirms.push(sent.await?);
            }
            for confirm in confirms {
                ensure!(matches!(confirm.await?, Confirmation::Ack(None)), "the broker did not take a message");
            }
            Ok(())
        }))
        .await
    }

    pub async fn subscribe(&self, queue: Queue) -> anyhow::Result<Consumer> {
        in_time(async {
            self.channel.basic_qos(PREFETCH, Default::default()).await?;
            Ok(self
                .channel
                .basic_consume(queue.name().into(), "".into(), Default::default(), FieldTable::default())
                .await?)
        })
        .await
    }

    pub async fn close(self) {
        _ = timeout(Duration::from_secs(1), self.connection.close(200, "done".into())).await;
    }
}

async fn in_time<T>(step: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    timeout(BROKER_TIMEOUT, step).await.context("RabbitMQ did not answer in time")?
}

fn causes(tickets: &[Ticket]) -> impl Iterator<Item = &TraceParent> {
    tickets.iter().filter_map(|ticket| ticket.trace.as_ref())
}

/// As few messages as hold the tickets, since the broker's cost is per message.
fn pack(tickets: &[Ticket]) -> Vec<(Queue, Message)> {
    let mut messages: Vec<(Queue, Message)> = Vec::new();
    for ticket in tickets {
        let queue = ticket.kind.queue(ticket.surge);
        match messages.iter_mut().rfind(|(to, _)| *to == queue) {
            Some((_, message)) if message.weight + ticket.weight <= MAX_WEIGHT => {
                message.batches.push(ticket.id);
                message.weight += ticket.weight;
            }
            _ => {
                messages.push((queue, Message { batches: vec![ticket.id], weight: ticket.weight, traces: Vec::new() }))
            }
        }
    }
    messages
}
