//! Commits a batch of callbacks with its outbox row. Headers are never stored: some carry a secret.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use bytes::Bytes;
use paidonce_shared::{
    batcher::Writer,
    db::column,
    queue::{Publisher, enqueue_events, weight_of},
    role::Context,
    sql,
    telemetry::{
        metrics::KeyValue,
        trace::{self, Span, SpanKind},
    },
};

use crate::{
    sender::{Outcome, Sender},
    surge::Surges,
};

pub struct Event {
    pub fingerprint: [u8; 16],
    pub sender: Arc<Sender>,
    pub body_is_signed: bool,
    pub body: Bytes,
}

pub struct Store {
    pub context: Context,
    pub publisher: Publisher,
    pub surges: Mutex<Surges>,
}

impl Writer for Store {
    type Item = Event;
    type Answer = Outcome;

    fn weight(event: &Event) -> i32 {
        weight_of(event.body.len())
    }

    async fn write(&self, events: &[Event]) -> anyhow::Result<Vec<Outcome>> {
        Span::start("store callbacks", SpanKind::Server).around_fallible(self.store(events)).await
    }
}

impl Store {
    async fn store(&self, events: &[Event]) -> anyhow::Result<Vec<Outcome>> {
        trace::note(|| [KeyValue::new("paidonce.callbacks", events.len() as i64)]);
        // In one order everywhere, so that two pods with the same events cannot deadlock.
        let mut sorted: Vec<&Event> = events.iter().collect();
        sorted.sort_by_key(|event| event.fingerprint);
        let copies: Vec<&[&Event]> = sorted.chunk_by(|a, b| a.fingerprint == b.fingerprint).collect();
        let distinct = column(&copies, |same| same[0]);
        let merchants = distinct.iter().map(|event| &*event.sender.account.merchant);
        let surging = self.surges.lock().expect("no holder panics").count(merchants, Instant::now());

        let mut tx = self.context.db.begin().await?;
        let (calm, surge, repeated, times): (Vec<i64>, Vec<i64>, Vec<[u8; 16]>, Vec<i32>) =
            sqlx::query_as(sql!("store_events"))
                .bind(column(&distinct, |event| &event.fingerprint[..]))
                .bind(column(&distinct, |event| &event.sender.account.merchant))
                .bind(column(&distinct, |event| &event.sender.account.name))
                .bind(column(&distinct, |event| event.sender.account.provider_name()))
                .bind(column(&distinct, |event| event.body_is_signed))
                .bind(column(&distinct, |event| &event.body[..]))
                .bind(column(&copies, |same| same.len() as i32))
                .bind(&surging)
                .fetch_one(&mut *tx)
                .await?;
        let mut tickets = Vec::new();
        for (ids, is_surge) in [(calm, false), (surge, true)] {
            let share = distinct.iter().filter(|event| surging.contains(&&*event.sender.account.merchant) == is_surge);
            let weight = share.copied().map(Self::weight).sum();
            tickets.extend(enqueue_events(&mut tx, &self.context.config.timing, ids, weight, is_surge).await?);
        }
        tx.commit().await?;
        self.publisher.publish(tickets);

        let mut repeats: HashMap<[u8; 16], i32> = repeated.into_iter().zip(times).collect();
        let outcomes = events.iter().map(|event| match repeats.get_mut(&event.fingerprint) {
            Some(left) if *left > 0 => {
                *left -= 1;
                Outcome::Repeat
            }
            _ => Outcome::Stored,
        });
        Ok(outcomes.collect())
    }
}
