//! The shop and its payers, living out the script.

use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::script::{Plot, Story, chance, weighted};
use super::world::{Loss, World};
use crate::drill::CURRENCY;
use crate::drill::journal::Payout;
use crate::providers::{Event, Pay, Provider};
use crate::shop::Reply;

/// Enough to fill batches, and few enough for one process's sockets.
const SHOPPERS: usize = 256;

/// The start of a reference that no attempt will ever have.
pub const STRAY: &str = "stray-";

/// A shop that wants to refund a payment asks this often whether it has been booked.
const ASK_EVERY: Duration = Duration::from_millis(500);

/// Longer than a restart of RabbitMQ and the backlog that it leaves.
const BOOKED_WITHIN: Duration = Duration::from_mins(3);

/// Tells each story once `gate` lets it in, and returns when all have ended.
pub async fn tell_all(world: &World<'_>, stories: Vec<Story>, gate: &Semaphore) -> Result<()> {
    let admitted = stream::iter(stories).then(async |story| {
        gate.acquire().await.expect("the gate is never closed").forget();
        story
    });
    let told = admitted.map(|story| Telling { world, story }.tell()).buffer_unordered(SHOPPERS);
    // What follows a payment can wait long for it to be booked, so it takes no shopper's place.
    told.try_for_each_concurrent(None, Telling::refund_by_shop).await
}

struct Telling<'a> {
    world: &'a World<'a>,
    story: Story,
}

impl Telling<'_> {
    fn name(&self) -> String {
        format!("o-{}", self.story.number)
    }

    fn dice(&mut self) -> &mut Rng {
        &mut self.story.dice
    }

    async fn tell(mut self) -> Result<Self> {
        let (world, name, Story { plot, provider, number, .. }) = (self.world, self.name(), self.story.clone());
        let (account, price, mut dice) = (world.account(provider), self.story.order.price, self.dice().fork());
        let full = Pay::new(&name, price, CURRENCY).fee(price / 100);
        match plot {
            Plot::Payout | Plot::UnknownReference => {}
            Plot::AttemptSavedLate => self.save_order().await?,
            _ => {
                self.save_order().await?;
                self.save_attempt(&name, provider).await?;
            }
        }
        let mut events = Vec::new();
        match plot {
            Plot::Abandoned => {}
            Plot::Plain | Plot::RefundedByShop => events.push(self.pay(provider, full)),
            Plot::PayerBearsFee => events.push(self.pay(provider, full.payer_borne_fee(price / 100))),
            Plot::PaidTwice => events.extend([self.pay(provider, full.clone()), self.pay(provider, full)]),
            Plot::WrongAmount => {
                let amount = price + if dice.bool() { 100 } else { -100 };
                events.push(self.pay(provider, Pay { amount, ..full }));
            }
            Plot::WrongCurrency => events.push(self.pay(provider, Pay { currency: "USD".to_owned(), ..full })),
            Plot::UnknownReference => {
                events.push(self.pay(provider, Pay { reference: format!("{STRAY}{number}"), ..full }));
            }
            Plot::DeclinedFirst => {
                events.push((provider, account.decline(full.clone()), Loss::Recoverable));
                events.push(self.pay(provider, full));
            }
            Plot::AttemptSavedLate => {
                let (_, paid, loss) = self.pay(provider, full);
                tokio::try_join!(world.announce(provider, paid, loss, &mut dice), self.save_attempt(&name, provider))?;
            }
            Plot::PaidAtTwoProviders => {
                let other = if provider == Provider::Paystack { Provider::Monnify } else { Provider::Paystack };
                let again = Pay { reference: format!("{name}-again"), ..full.clone() };
                self.save_attempt(&again.reference, other).await?;
                events.extend([self.pay(provider, full), self.pay(other, again)]);
            }
            Plot::Cancelled => {
                world.ask(Method::POST, &format!("/orders/{name}/cancel"), None).await?;
                events.push(self.pay(provider, full));
            }
            Plot::RefundedInDashboard | Plot::Disputed => {
                let (paid, amount) = (self.pay(provider, full), self.all_or_part());
                let taken_back = match plot {
                    Plot::Disputed => account.open_dispute(paid.1.id, amount)?,
                    _ => account.refund_in_dashboard(paid.1.id, amount)?,
                };
                events.extend([paid, (provider, taken_back, Loss::Final)]);
            }
            Plot::Payout => {
                let payout = Payout::new(number, price);
                let (path, body) = (format!("/payouts/{}", payout.key), payout.body(&provider.to_string()));
                world.journal.borrow_mut().payouts.push(payout);
                tokio::try_join!(world.put(&path, &body), world.put(&path, &body))?;
                world.actions.add("payout asked for", 1);
            }
        }
        let announced = events.into_iter().map(|(provider, event, loss)| {
            let mut dice = dice.fork();
            async move { world.announce(provider, event, loss, &mut dice).await }
        });
        futures_util::future::try_join_all(announced).await?;
        Ok(self)
    }

    async fn save_order(&mut self) -> Result<()> {
        let (world, name) = (self.world, self.name());
        world.journal.borrow_mut().open(&name, &name, &self.story.order);
        if chance(self.dice(), 2) {
            let replies = [
                (4, Reply::ActThenFail(503)),
                (2, Reply::Refuse(503)),
                (2, Reply::Refuse(429)),
                (1, Reply::ActThenHang),
            ];
            let destination = if self.dice().bool() { &world.merchant.warehouse } else { &world.merchant.courier };
            destination.reply_once(weighted(self.dice(), &replies));
        }
        world.put(&format!("/orders/{name}"), &self.story.order.body()).await
    }

    async fn save_attempt(&self, reference: &str, provider: Provider) -> Result<()> {
        self.world.journal.borrow_mut().attempts.insert(reference.to_owned(), self.name());
        self.world.put(&format!("/attempts/{reference}"), &json!({"order": self.name(), "account": provider})).await
    }

    fn pay(&self, provider: Provider, pay: Pay) -> (Provider, Event, Loss) {
        self.world.payments_made.update(|made| made + 1);
        let loss = if provider.supports().api { Loss::Recoverable } else { Loss::Final };
        (provider, self.world.account(provider).pay(pay), loss)
    }

    fn all_or_part(&mut self) -> i64 {
        let price = self.story.order.price;
        if self.dice().bool() { price } else { price / 4 }
    }

    /// Asks twice at once, under one key, as a shop does whose first request timed out.
    async fn refund_by_shop(mut self) -> Result<()> {
        if self.story.plot != Plot::RefundedByShop {
            return Ok(());
        }
        let (world, name) = (self.world, self.name());
        let booked = async {
            loop {
                let mut order = world.ask(Method::GET, &format!("/orders/{name}"), None).await?;
                if let Some(payment) = order["payments"].get_mut(0) {
                    return anyhow::Ok(payment["id"].take());
                }
                sleep(ASK_EVERY).await;
            }
        };
        // A payment that is never booked is the checker's to report.
        let Ok(payment) = tokio::time::timeout(BOOKED_WITHIN, booked).await else { return Ok(()) };
        let (key, body) = (format!("refund-{name}"), json!({"payment": payment?, "amount": self.all_or_part()}));
        let path = format!("/refunds/{key}");
        world.journal.borrow_mut().ask_for_refund(&name);
        world.journal.borrow_mut().refund_keys.push(key);
        world.actions.add("refund asked for", 1);
        tokio::try_join!(world.put(&path, &body), world.put(&path, &body)).map(drop).context("a refund was refused")
    }
}
