//! Callbacks that say a payment is going back: refunds made in the provider's dashboard, and disputes.

use paidonce_sandbox::providers::{Account, Event, Fault, Id, Provider, Times};
use paidonce_sandbox::shop::Reply;
use paidonce_sandbox::stage::{Plan, Role};
use serde_json::json;

use crate::harness::*;

/// With the order `o-1` open at Stripe, whose callbacks say all there is to know about a refund.
async fn start_at_stripe(plan: Plan) -> (Scene, Account) {
    let scene = start(plan.merchant("acme", &[Provider::Stripe])).await;
    scene.open_with("o-1", "stripe", "warehouse").await;
    let stripe = scene.acme().account("stripe").clone();
    (scene, stripe)
}

/// Refunds at the provider, and gives the callbacks of the start and of the end.
fn refund(stripe: &Account, payment: Id, amount: i64) -> [Event; 2] {
    let started = stripe.refund_in_dashboard(payment, amount).unwrap();
    let completed = stripe.complete_refund(started.id).unwrap();
    [started, completed]
}

async fn deliver_all(stripe: &Account, events: impl IntoIterator<Item = &Event>) {
    for event in events {
        stripe.deliver(event).await.unwrap();
    }
}

async fn debited(scene: &Scene, account: &str) -> i64 {
    -scene.shop().balances().await.unwrap().of(account, "NGN")
}

#[tokio::test]
async fn each_refund_is_booked_once_in_whatever_order_it_is_reported() {
    let (scene, stripe) = start_at_stripe(plan()).await;
    let paid = pay_at(&stripe, full_price("o-1")).await;
    scene.expect(Books::sold(1)).await;

    let events = [refund(&stripe, paid.id, 50_000), refund(&stripe, paid.id, 50_000)].concat();
    deliver_all(&stripe, events.iter().rev()).await;
    stripe.deliver(&stripe.announce_again(events[0].id).unwrap()).await.unwrap();

    scene.expect(Books::sold(1)).await;
    assert_eq!(debited(&scene, "refunds").await, 100_000);
    let order = scene.order("o-1").await;
    assert_eq!(json!([order["state"], order["refunded"]]), json!(["paid", 100_000]));
    scene.finish().await;
}

#[tokio::test]
async fn an_undelivered_parcel_waits_while_a_full_refund_is_pending_and_stops_once_it_is_done() {
    let (scene, stripe) = start_at_stripe(plan().set("timing.retry_after", vec!["100ms"; 600])).await;
    scene.warehouse().reply(Reply::Refuse(429));
    let paid = pay_at(&stripe, full_price("o-1")).await;
    becomes("a first try", async || scene.warehouse().calls().is_empty(), false).await;
    let [started, completed] = refund(&stripe, paid.id, PRICE);

    scene.node(Role::Fulfilment).terminate().await.unwrap();
    stripe.deliver(&started).await.unwrap();
    becomes("refunds", async || scene.count("SELECT count(*) FROM returns").await, 1).await;
    scene.warehouse().reply(Reply::Accept);
    let due = "SELECT (1e6 * extract(epoch FROM due_at))::bigint FROM calls WHERE lane LIKE 'delivery/%'";
    let next_turn = async || scene.count(due).await;
    let turn = next_turn().await;
    scene.start_all().await.unwrap();
    becomes("the parcel's turn has passed", async || next_turn().await > turn, true).await;
    assert_eq!(each(&scene.order("o-1").await["fulfilments"], "state"), ["pending"]);

    stripe.deliver(&completed).await.unwrap();
    scene.expect(Books { parcels: 0, ..Books::sold(1) }).await;
    let order = scene.order("o-1").await;
    assert_eq!((text(&order["state"]), each(&order["fulfilments"], "state")), ("refunded", vec!["cancelled"]));
    scene.finish().await;
}

#[tokio::test]
async fn a_parcel_that_may_have_left_is_not_shown_as_cancelled_by_a_refund() {
    // The answer is lost to a proxy's 503, or to a crash of ours. Later tries are plainly refused.
    for first_reply in [Reply::ActThenFail(503), Reply::ActThenHang] {
        let plan = plan().set("timing.retry_after", vec!["100ms"; 600]).set("timing.delivery_timeout", "3s");
        let (scene, stripe) = start_at_stripe(plan).await;
        scene.warehouse().reply(Reply::Refuse(429));
        scene.warehouse().reply_once(first_reply);
        let paid = pay_at(&stripe, full_price("o-1")).await;
        becomes("parcels", async || scene.warehouse().count(), 1).await;
        if first_reply == Reply::ActThenHang {
            scene.node(Role::Fulfilment).restart().await.unwrap();
        }

        for event in refund(&stripe, paid.id, PRICE) {
            stripe.deliver(&event).await.unwrap();
        }

        scene.expect(Books::sold(1).with_exception("delivery_uncertain")).await;
        assert_eq!(each(&scene.order("o-1").await["fulfilments"], "state"), ["uncertain"], "{first_reply:?}");
        scene.finish().await;
    }
}

#[tokio::test]
async fn a_full_refund_that_arrives_before_its_payment_is_booked_with_it_and_nothing_ships() {
    let (scene, stripe) = start_at_stripe(plan()).await;
    let paid = stripe.pay(full_price("o-1"));
    // Or a lookup would find the payment before its callback comes.
    stripe.inject(None, Fault::ServerError, Times::Always);

    deliver_all(&stripe, &refund(&stripe, paid.id, PRICE)).await;
    scene.expect(Books::empty()).await;
    assert_eq!(scene.count("SELECT count(*) FROM ledger").await, 0);
    stripe.deliver(&paid).await.unwrap();

    scene.expect(Books { parcels: 0, ..Books::sold(1) }).await;
    assert_eq!([debited(&scene, "refunds").await, debited(&scene, "provider:stripe").await], [PRICE, 0]);
    assert_eq!(scene.order("o-1").await["state"], "refunded");
    scene.finish().await;
}

#[tokio::test]
async fn a_refund_whose_payment_never_comes_is_raised_as_unresolved() {
    let quick = plan().set("timing.escalate_after", "200ms").set("timing.lookup_after", json!(["100ms"]));
    let scene = start(quick.merchant("acme", &[Provider::Stripe])).await;
    let stripe = scene.acme().account("stripe");
    stripe.inject(None, Fault::ServerError, Times::Always);

    deliver_all(stripe, &refund(stripe, stripe.pay(full_price("o-1")).id, PRICE)).await;

    let exceptions = async || scene.books(scene.acme()).await.unwrap().exceptions.contains(&"unresolved".to_owned());
    becomes("an unresolved exception", exceptions, true).await;
    assert_eq!(scene.count("SELECT count(*) FROM ledger").await, 0);
    scene.finish().await;
}

#[tokio::test]
async fn a_held_payment_that_is_refunded_leaves_suspense_and_can_no_longer_be_matched() {
    let (scene, stripe) = start_at_stripe(plan()).await;
    let stray = pay_at(&stripe, full_price("stray")).await;
    scene.expect(Books::empty().holding(PRICE, "unknown_reference")).await;

    deliver_all(&stripe, &refund(&stripe, stray.id, PRICE)).await;
    scene.expect(Books::empty()).await;

    scene.shop().save_attempt("stray", "o-1", "stripe").await.unwrap();
    scene.expect(Books::empty()).await;
    assert_eq!(scene.order("o-1").await["state"], "open");
    scene.finish().await;
}

#[tokio::test]
async fn a_dispute_raises_an_exception_and_a_lost_one_is_booked_once() {
    let (scene, stripe) = start_at_stripe(plan()).await;
    let paid = pay_at(&stripe, full_price("o-1")).await;
    scene.expect(Books::sold(1)).await;

    let opened = stripe.open_dispute(paid.id, PRICE).unwrap();
    stripe.deliver(&opened).await.unwrap();
    scene.expect(Books::sold(1).with_exception("dispute")).await;

    deliver_all(&stripe, &[stripe.lose_dispute(opened.id).unwrap(), stripe.announce_again(opened.id).unwrap()]).await;
    scene.drain().await;
    assert_eq!([debited(&scene, "chargebacks").await, debited(&scene, "provider:stripe").await], [PRICE, 0]);
    scene.finish().await;
}

#[tokio::test]
async fn a_parcel_whose_dead_letter_was_discarded_is_not_revived_when_a_full_refund_fails() {
    let (scene, stripe) = start_at_stripe(plan()).await;
    let unsent = Books { parcels: 0, ..Books::sold(1) };
    scene.warehouse().reply(Reply::Refuse(400));
    let paid = pay_at(&stripe, full_price("o-1")).await;
    scene.expect(Books { dead_letters: 1, ..unsent.clone() }).await;
    let discard = json!({"cause": "delivery_failed", "reason": "sent by hand"});
    scene.shop().post("/dead-letters/discard", &discard).await.unwrap();
    scene.warehouse().reply(Reply::Accept);
    let [_, completed] = refund(&stripe, paid.id, PRICE);
    assert_eq!(send(&stripe, &completed.callbacks[0]).await, 200);
    scene.drain().await;
    assert_eq!(scene.order("o-1").await["state"], "refunded");

    let failed = edited(&stripe, &completed.callbacks[0], |event| {
        (event["id"], event["data"]["object"]["status"]) = (json!("evt_failed_after_all"), json!("failed"));
    });
    assert_eq!(send(&stripe, &failed).await, 200);

    scene.drain().await;
    let order = scene.order("o-1").await;
    assert_eq!((text(&order["state"]), each(&order["fulfilments"], "state")), ("paid", vec!["dead"]));
    assert_eq!(scene.warehouse().count(), 0);
    scene.finish().await;
}
