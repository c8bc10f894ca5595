//! What each check does. The checker judges the end; a scenario makes sure that its fault really struck.

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;

use super::{Check, PRICE, Scene};
use crate::drill::CURRENCY;
use crate::drill::journal::Payout;
use crate::providers::{self, Call, Pay};
use crate::proxy::{Link, Moment, Strike};
use crate::stage::Role;
use crate::wait;

pub const ALL: [Check; 7] = [
    Check {
        title: "The same callback, replayed in sequence and at once",
        plan: |plan| plan.processes(Role::Ingest, 2).processes(Role::Worker, 2),
        run: |scene| Box::pin(replayed(scene)),
    },
    Check { title: "An older event after a newer state", plan: |plan| plan, run: |scene| Box::pin(older_event(scene)) },
    Check {
        title: "A database failure before the acknowledgement",
        plan: |plan| plan,
        run: |scene| Box::pin(database_failure(scene)),
    },
    Check {
        title: "A worker crash after its commit and before its ack",
        // With the relay far off, only the broker's own redelivery can bring the work back.
        plan: |plan| plan.set("timing.republish_after", "1h"),
        run: |scene| Box::pin(worker_crash(scene)),
    },
    Check {
        title: "An unknown reference, a wrong amount and a second genuine payment",
        plan: |plan| plan,
        run: |scene| Box::pin(mismatches(scene)),
    },
    Check {
        title: "An unresolved payment, recovered by lookup",
        plan: |plan| {
            plan.set("timing.lookup_after", ["200ms", "1s", "1h"].as_slice()).set("timing.escalate_after", "1s")
        },
        run: |scene| Box::pin(lookup(scene)),
    },
    Check {
        title: "A payout timeout that makes no second transfer",
        plan: |plan| plan.set("timing.provider_timeout", "3s").set("timing.lookup_after", ["300ms"].as_slice()),
        run: |scene| Box::pin(payout_timeout(scene)),
    },
];

/// Of each kind of repeat.
const COPIES: usize = 20;

async fn replayed(scene: &Scene) -> Result<()> {
    let paid = scene.paid("in-sequence").await?;
    for _ in 0..COPIES {
        scene.paystack().deliver(&paid).await?;
    }
    scene.say(format!("in-sequence: one callback was sent {COPIES} times in a row, and answered 200 each time."));

    let (paid, http) = (scene.paid("at-once").await?, crate::loopback::client()?);
    let ingests: Vec<_> = scene.stage.nodes_of(Role::Ingest).collect();
    let copies = ingests.iter().cycle().take(COPIES).map(async |ingest| {
        let url = ingest.callback_url(&scene.merchant().name, "paystack");
        paid.callbacks[0].request(&http, &url).send().await?.error_for_status()
    });
    try_join_all(copies).await?;
    scene.say(format!("at-once: one callback was sent {COPIES} times at once, to two ingest processes."));

    // Each of these is a new event, so ingest keeps them all and only the claim on the payment stands in the way.
    scene.open("new-events", "stripe").await?;
    let stripe = scene.merchant().account("stripe");
    let payment = stripe.pay(Pay::new("new-events", PRICE, CURRENCY)).id;
    for _ in 0..2 {
        let events = (0..COPIES / 2).map(|_| stripe.announce_again(payment)).collect::<Result<Vec<_>, _>>()?;
        try_join_all(events.iter().map(|event| stripe.deliver(event))).await?;
        scene.settled().await?;
    }
    scene.say(format!("new-events: one payment was announced {COPIES} times under new event ids, to two workers."));
    Ok(())
}

async fn older_event(scene: &Scene) -> Result<()> {
    let (stripe, pay) = (scene.merchant().account("stripe"), Pay::new("retried", PRICE, CURRENCY));
    scene.open("retried", "stripe").await?;
    let (declined, paid) = (stripe.decline(pay.clone()), stripe.pay(pay));
    stripe.deliver(&paid).await?;
    scene.settled().await?;
    scene.say("The payer was declined and then paid. The success arrived first.");
    stripe.deliver(&declined).await?;
    scene.settled().await?;
    let order = scene.merchant().shop.order("retried").await?;
    let states = [&order["state"], &order["attempts"][0]["state"]];
    ensure!(states == ["paid", "succeeded"], "the older event changed the order: {order}");
    scene.say("The decline arrived last. The order is still paid.");
    Ok(())
}

async fn database_failure(scene: &Scene) -> Result<()> {
    let database = &scene.stage.node(Role::Ingest).proxies().database;
    for (order, moment, stored, when) in [
        ("not-committed", Moment::BeforeCommit as fn(_) -> _, 0, "just before"),
        ("committed", Moment::AfterCommit, 2, "just after"),
    ] {
        let paid = scene.paid(order).await?;
        let trap = database.arm(moment(order.to_owned()), Strike::Withhold);
        let fail = async { trap.sprung().await.map(|()| database.set(Link::Refusing)) };
        let (answer, ()) = tokio::try_join!(scene.paystack().send(&paid.callbacks[0]), fail)?;
        ensure!(answer == 503, "with its commit unconfirmed, a callback was answered {answer}");
        scene.has(stored, "events").await?;
        database.set(Link::Healthy);
        wait::until("a 200", async || scene.paystack().deliver(&paid).await.is_ok()).await?;
        scene.say(format!(
            "{order}: the database went away {when} the commit. The answer was 503, and 200 on resending."
        ));
    }
    Ok(())
}

async fn worker_crash(scene: &Scene) -> Result<()> {
    let worker = scene.stage.node(Role::Worker);
    let (database, broker) = (&worker.proxies().database, &worker.proxies().broker);
    // The attempt's own message is acknowledged first, so that the next ack can only be the callback's.
    let attempt_ack = broker.arm(Moment::Ack, Strike::Watch);
    let paid = scene.paid("crashed").await?;
    attempt_ack.sprung().await?;

    let commit = database.arm(Moment::BeforeCommit("ledger".to_owned()), Strike::Withhold);
    let ack = broker.arm(Moment::Ack, Strike::Withhold);
    scene.paystack().deliver(&paid).await?;
    commit.sprung().await?;
    worker.kill().await;
    ensure!(!ack.has_sprung(), "the worker sent its ack before its commit");
    scene.has(0, "ledger").await?;
    scene.say("The worker was killed as it asked to commit. It had sent no ack, and the ledger was empty.");

    worker.start().await?;
    ack.sprung().await.context("RabbitMQ did not deliver the message again")?;
    scene.has(1, "ledger").await?;
    // The parcel's message has no relay behind it here, so it must be out before the worker goes.
    scene.settled().await?;
    worker.kill().await;
    scene.say("The next worker committed the credit. Its ack was held back from RabbitMQ, and it was killed.");

    let ack = broker.arm(Moment::Ack, Strike::Watch);
    worker.start().await?;
    ack.sprung().await.context("RabbitMQ did not deliver the message again")?;
    scene.say("RabbitMQ delivered the message to a third worker, which acknowledged it and booked nothing.");
    Ok(())
}

async fn mismatches(scene: &Scene) -> Result<()> {
    let paystack = scene.paystack();
    scene.open("short", "paystack").await?;
    paystack.deliver(&scene.paid("paid-twice").await?).await?;
    for (reference, amount) in [("nobody-knows", PRICE), ("short", PRICE - 100), ("paid-twice", PRICE)] {
        paystack.deliver(&paystack.pay(Pay::new(reference, amount, CURRENCY))).await?;
    }
    scene.settled().await?;
    let open = scene.merchant().shop.open_exceptions().await?;
    let due = [("nobody-knows", "unknown_reference"), ("short", "amount_mismatch"), ("paid-twice", "second_payment")];
    ensure!(open.len() == due.len(), "{} exceptions are open where {} are due", open.len(), due.len());
    for (reference, kind) in due {
        let is_open = open.iter().any(|row| row["reference"] == reference && row["kind"] == kind);
        ensure!(is_open, "{reference} has no open {kind} exception");
        scene.say(format!("{reference}: the money is in suspense, with the exception {kind}."));
    }
    Ok(())
}

async fn lookup(scene: &Scene) -> Result<()> {
    let (paystack, shop) = (scene.paystack(), &scene.merchant().shop);
    paystack.inject(Call::Lookup, providers::Fault::ServerError, providers::Times::Always);
    scene.paid("no-callback").await?;
    scene.say("The payer paid. No callback was ever sent, and the provider answered every lookup with a 500.");
    let is_raised =
        async || shop.open_exceptions().await.is_ok_and(|open| open.iter().any(|row| row["kind"] == "unresolved"));
    wait::until("an unresolved exception", is_raised).await?;
    scene.has(0, "ledger").await?;
    scene.say("The attempt became an unresolved exception, and nothing was booked.");
    paystack.clear_faults();
    scene.settled().await?;
    scene.has(0, "events").await?;
    let lookups = paystack.calls(Call::Lookup);
    scene.say(format!("The provider recovered. Lookup number {lookups} found the payment and closed the exception."));
    Ok(())
}

async fn payout_timeout(scene: &Scene) -> Result<()> {
    let (paystack, shop, payout) = (scene.paystack(), &scene.merchant().shop, Payout::new(1, PRICE));
    let (path, body) = (format!("/payouts/{}", payout.key), payout.body("paystack"));
    scene.journal.borrow_mut().payouts.push(payout);
    // Never released: the provider makes the transfer, and its answer does not come.
    let mut silence = paystack.hold(Call::Transfer, providers::Moment::AfterActing);
    shop.put(&path, &body).await?;
    tokio::time::timeout(wait::PATIENCE, silence.reached()).await.context("the payout was never sent")?;
    let transfer = paystack.transfers().pop().context("the provider refused the transfer")?;
    paystack.inject(Call::TransferLookup, providers::Fault::Lag, providers::Times::ONCE);
    let state = shop.put(&path, &body).await?["state"].take();
    ensure!(state == "unknown", "with no answer from the provider, the payout is {state}");
    scene.say("The provider made the transfer and never answered. The payout was unknown, and the shop asked again.");

    wait::until("a second request", async || paystack.calls(Call::Transfer) > 1).await?;
    scene.say("The provider's lookup lagged and showed no transfer, so the request was sent again.");
    paystack.complete_transfer(transfer.id)?;
    scene.settled().await?;
    scene.say("The provider refused the repeated reference. A later lookup found the transfer, and it was booked.");
    Ok(())
}
