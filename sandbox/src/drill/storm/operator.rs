//! The person at the exceptions desk, who works the queues while the storm is on and clicks every button twice.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::traffic::STRAY;
use super::world::World;
use crate::drill::journal::{Item, Order};

const ROUND_EVERY: Duration = Duration::from_secs(2);
const DESKS: usize = 8;

/// Well inside the API's limit on a request's size.
const REPLAYED_AT_ONCE: usize = 100;

#[derive(Deserialize)]
struct Exception {
    id: i64,
    kind: String,
    reference: Option<String>,
    amount: Option<i64>,
    detail: String,
}

pub struct Operator<'a> {
    world: &'a World<'a>,
    seed: u64,
}

impl<'a> Operator<'a> {
    pub fn new(world: &'a World<'a>, seed: u64) -> Self {
        Self { world, seed }
    }

    pub async fn work_until(&self, over: &CancellationToken) -> Result<()> {
        while over.run_until_cancelled(sleep(ROUND_EVERY)).await.is_some() {
            self.round(false).await?;
        }
        Ok(())
    }

    /// Tells how much there was to do. Only now is it safe to have anything sent again: a frozen process may
    /// hold a request that is yet to leave, and no look at the courier's or the provider's records would show it.
    pub async fn round_in_the_calm(&self) -> Result<usize> {
        self.round(true).await
    }

    async fn round(&self, is_calm: bool) -> Result<usize> {
        let open: Vec<Exception> =
            serde_json::from_value(self.world.list("/exceptions?state=open&limit=1000").await?.into())?;
        let work = stream::iter(&open).map(|exception| self.work_on(exception, is_calm));
        let done: Vec<bool> = work.buffer_unordered(DESKS).try_collect().await?;
        Ok(done.into_iter().filter(|acted| *acted).count() + self.replay_deliveries().await?)
    }

    async fn work_on(&self, exception: &Exception, is_calm: bool) -> Result<bool> {
        let Some((what, mut request)) = self.decide(exception, is_calm).await? else { return Ok(false) };
        request["reason"] = "Decided in a drill".into();
        let path = format!("/exceptions/{}/resolve", exception.id);
        let click = || self.world.call(Method::POST, &path, Some(&request));
        let (first, second) = tokio::try_join!(click(), click())?;
        for answer in [&first, &second] {
            // It may have closed by itself, or have to wait for the next round.
            ensure!(matches!(answer.status, 200 | 409), "{request} on {} was answered {}", exception.kind, answer.body);
        }
        self.world.actions.add(what, (first.status == 200 || second.status == 200).into());
        Ok(true)
    }

    /// What is decided is in the journal before it is asked for, since the answer may be lost.
    async fn decide(&self, exception: &Exception, is_calm: bool) -> Result<Option<(&'static str, Value)>> {
        let (world, reference) = (self.world, exception.reference.as_deref().unwrap_or_default());
        let mut hasher = DefaultHasher::new();
        (self.seed, reference).hash(&mut hasher);
        let choice = Rng::with_seed(hasher.finish()).u8(..4);
        let mut takers = world.merchant.accounts.values().filter(|account| !account.payments_for(reference).is_empty());
        // Money whose refund has failed is held again, and is then left alone.
        let can_refund = takers.next().is_some_and(|account| account.supports().refunds)
            && !world.journal.borrow().refunds.contains_key(reference);
        let action = |what, action| Some((what, json!({"action": action})));
        Ok(match (&*exception.kind, choice) {
            // Its attempt is on its way.
            ("unknown_reference", _) if !reference.starts_with(STRAY) => None,
            ("unknown_reference", 0) => {
                let name = format!("for-{reference}");
                let order = Order::new(exception.amount.context("held money has an amount")?, &[Item::Letter]);
                world.journal.borrow_mut().open(&name, reference, &order);
                world.put(&format!("/orders/{name}"), &order.body()).await?;
                Some(("held payment attached", json!({"action": "attach", "order": name})))
            }
            ("amount_mismatch" | "order_cancelled", 0) => {
                world.journal.borrow_mut().accepted.insert(reference.to_owned());
                action("held payment accepted", "accept")
            }
            (
                "unknown_reference" | "amount_mismatch" | "currency_mismatch" | "second_payment" | "order_cancelled",
                _,
            ) => match choice {
                1 | 2 if can_refund => {
                    world.journal.borrow_mut().ask_for_refund(reference);
                    action("held payment refunded", "refund")
                }
                3 => action("held payment dismissed", "dismiss"),
                _ => None,
            },
            ("delivery_uncertain", _) if self.has_left(exception, reference) => {
                action("uncertain parcel confirmed", "mark_delivered")
            }
            ("delivery_uncertain", _) if is_calm => action("uncertain parcel sent again", "send_again"),
            ("unresolved", _) if is_calm && self.is_a_refund_never_made(reference).await? => match choice {
                0 => action("unknown refund marked as failed", "mark_failed"),
                _ => action("unknown refund sent again", "send_again"),
            },
            _ => None,
        })
    }

    /// Looks for it in the providers' dashboards.
    async fn is_a_refund_never_made(&self, key: &str) -> Result<bool> {
        let refund = self.world.call(Method::GET, &format!("/refunds/{key}"), None).await?.body;
        let mut made = self.world.merchant.accounts.values().flat_map(|account| account.refunds());
        Ok(refund["state"] == "unknown" && !made.any(|made| made.note.as_deref() == refund["reference"].as_str()))
    }

    /// Asks the destination that the exception names.
    fn has_left(&self, exception: &Exception, order: &str) -> bool {
        let merchant = self.world.merchant;
        if exception.detail.starts_with("courier") { &merchant.courier } else { &merchant.warehouse }.has_served(order)
    }

    async fn replay_deliveries(&self) -> Result<usize> {
        let letters = self.world.list("/dead-letters?limit=1000").await?;
        let ids: Vec<&Value> = letters.iter().filter(|row| row["kind"] == "delivery").map(|row| &row["id"]).collect();
        for ids in ids.chunks(REPLAYED_AT_ONCE) {
            let request = json!({"ids": ids, "dry_run": false});
            let click = || self.world.ask(Method::POST, "/dead-letters/replay", Some(&request));
            tokio::try_join!(click(), click())?;
        }
        self.world.actions.add("dead letter replayed", ids.len());
        Ok(ids.len())
    }
}
