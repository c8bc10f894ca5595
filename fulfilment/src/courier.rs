//! Makes the deliveries that are due. The lease is committed before the send,
//! so two pods never send at once, and a crash leaves a trace.

use std::{collections::HashMap, sync::Arc, time::Duration};

use backon::Retryable;
use paidonce_shared::{
    batcher::Batcher,
    calls::{self, Call, CallKind, Caller, Lane, Next, Slot},
    config::Config,
    db::{column, until_it_returns},
    records::{deliveries::DeliveryState, orders::OrderState},
    sql,
    telemetry::trace,
};
use sqlx::PgConnection;
use tokio::time::Instant;

use crate::{
    destinations::Destinations,
    outcome::{Answer, Outcome},
    recall,
    receipts::{Receipt, Receipts},
};

pub struct Courier {
    pub config: Arc<Config>,
    pub destinations: Destinations,
    pub receipts: Batcher<Receipts>,
}

#[derive(sqlx::FromRow)]
struct Delivery {
    id: i64,
    key: String,
    body: Option<String>,
    state: DeliveryState,
    order_id: Option<i64>,
    order_name: Option<String>,
    order_state: Option<OrderState>,
}

pub struct Job {
    call: Call,
    delivery: Delivery,
}

impl AsRef<Call> for Job {
    fn as_ref(&self) -> &Call {
        &self.call
    }
}

impl Courier {
    fn is_idempotent(&self, lane: &Lane) -> bool {
        self.destinations.of(lane).is_some_and(|destination| destination.settings.idempotent)
    }

    fn may_have_shipped(&self, call: &Call) -> bool {
        call.interrupted && !self.is_idempotent(&call.lane)
    }
}

impl Caller for Courier {
    type Job = Job;

    fn concurrency(&self, lane: &Lane) -> usize {
        // A destination that has left the configuration is still served, so that its deliveries fail in sight.
        let configured = || self.destinations.of(lane).map_or(1, |destination| destination.settings.concurrency.get());
        if lane.kind == CallKind::Delivery { configured() } else { 0 }
    }

    fn timeout(&self) -> Duration {
        self.config.timing.delivery_timeout
    }

    async fn prepare(&self, tx: &mut PgConnection, calls: Vec<Call>) -> anyhow::Result<Vec<Job>> {
        let ids = calls.iter().map(|call| call.subject.id()).collect::<anyhow::Result<Vec<_>>>()?;
        let rows: Vec<Delivery> = sqlx::query_as(sql!("read_deliveries")).bind(&ids).fetch_all(&mut *tx).await?;
        let mut rows: HashMap<i64, Delivery> = rows.into_iter().map(|row| (row.id, row)).collect();
        let (mut jobs, mut unsent, mut refunded, mut in_doubt) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (call, id) in calls.into_iter().zip(ids) {
            let Some(delivery) = rows.remove(&id).filter(|delivery| delivery.state == DeliveryState::Pending) else {
                unsent.push((call, Next::Done));
                continue;
            };
            in_doubt.extend((call.interrupted && self.is_idempotent(&call.lane)).then_some(id));
            let is_held = matches!(delivery.order_state, Some(OrderState::Refunding | OrderState::Refunded));
            if is_held && !self.may_have_shipped(&call) {
                refunded.extend(delivery.order_id.filter(|_| delivery.order_state == Some(OrderState::Refunded)));
                unsent.push((call, Next::After(self.config.timing.republish_after)));
            } else {
                jobs.push(Job { call, delivery });
            }
        }
        calls::release(tx, &column(&unsent, |(call, next)| (call, *next))).await?;
        recall::doubt(tx, &in_doubt).await?;
        recall::stop(tx, &self.config, &refunded).await?;
        Ok(jobs)
    }

    async fn run(&self, Job { mut call, delivery }: Job, deadline: Instant, slot: Slot) -> anyhow::Result<()> {
        trace::note_names("paidonce.orders", delivery.order_name.as_deref().into_iter());
        let answer = match (self.destinations.of(&call.lane), delivery.body) {
            _ if self.may_have_shipped(&call) => {
                Answer::new(Outcome::Unknown, "may have been called by a pod that stopped")
            }
            (Some(destination), Some(body)) => destination.post(&delivery.key, body, deadline).await,
            (None, _) => Answer::new(Outcome::NotDelivered, "is not in the configuration"),
            (_, None) => Answer::new(Outcome::NotDelivered, "was not called, because the body has been erased"),
        };
        // A crash before the receipt means a repeat, or else work for a person. Only the latter is worth a wait.
        let _until_the_receipt = (!self.is_idempotent(&call.lane)).then_some(slot);
        call.tries += 1;
        let (state, next) =
            answer.leads_to(self.is_idempotent(&call.lane), call.tries, &self.config.timing.retry_after);
        let said = format!("{} {}", call.lane.target, answer.said);
        if answer.outcome != Outcome::Delivered {
            trace::fail(|| said.clone());
        }
        let reference = delivery.order_name.unwrap_or(delivery.key);
        let receipt =
            Arc::new(Receipt { call, delivery: delivery.id, reference, outcome: answer.outcome, state, next, said });
        // The answer is the only proof of what happened, so it is kept until the database takes it.
        Ok((|| self.receipts.submit(receipt.clone())).retry(until_it_returns()).await?)
    }
}
