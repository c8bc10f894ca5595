//! However often, by whichever event and in whatever order a payment is reported, it is credited once.

use futures_util::future::join_all;
use paidonce_sandbox::providers::Provider;
use paidonce_sandbox::shop::parcel_order;
use paidonce_sandbox::stage::{Plan, Role};
use serde_json::{Value, json};

use crate::harness::*;

fn two_of_each_role() -> Plan {
    [Role::Ingest, Role::Worker, Role::Fulfilment].into_iter().fold(plan(), |plan, role| plan.processes(role, 2))
}

#[tokio::test]
async fn a_payment_is_credited_and_shipped_without_waiting_for_the_relay() {
    let scene = start(plan().set("timing.republish_after", "1h")).await;
    scene.open("o-1").await;

    pay_at(scene.paystack(), full_price("o-1").fee(37_500)).await;

    scene.expect(Books::sold(1)).await;
    let balances = scene.shop().balances().await.unwrap();
    assert_eq!([balances.of("fees", "NGN"), balances.of("provider:paystack", "NGN")], [-37_500, 37_500 - PRICE]);
    let order = scene.order("o-1").await;
    assert_eq!([&order["state"], &order["credited"], &order["refunded"]], [&json!("paid"), &json!(PRICE), &json!(0)]);
    assert_eq!(each(&order["attempts"], "state"), ["succeeded"]);
    assert_eq!(each(&order["payments"], "provider_id"), [&scene.paystack().payments_for("o-1")[0].provider_id]);
    assert_eq!(each(&order["fulfilments"], "state"), ["done"]);
    scene.finish().await;
}

#[tokio::test]
async fn the_same_callback_in_sequence_and_at_once_is_stored_and_credited_once() {
    let scene = start(two_of_each_role()).await;
    let paystack = scene.paystack();
    scene.open("o-1").await;
    scene.open("o-2").await;

    let in_sequence = paystack.pay(full_price("o-1"));
    for _ in 0..10 {
        paystack.deliver(&in_sequence).await.unwrap();
    }
    let at_once = &paystack.pay(full_price("o-2")).callbacks[0];
    let client = paidonce_sandbox::loopback::client().unwrap();
    let urls: Vec<String> = scene.nodes_of(Role::Ingest).map(|node| node.callback_url("acme", "paystack")).collect();
    for answer in join_all(urls.iter().cycle().take(20).map(|url| at_once.request(&client, url).send())).await {
        assert_eq!(answer.unwrap().status(), 200);
    }

    scene.expect(Books::sold(2)).await;
    assert_eq!(scene.warehouse().calls().len(), 2);
    assert_eq!(scene.count("SELECT count(*) FROM ledger").await, 2);
    assert_eq!(scene.count("SELECT count(*) FROM events").await, 2);
    assert_eq!(scene.count("SELECT sum(times) FROM repeats").await, 9 + 19);
    scene.finish().await;
}

#[tokio::test]
async fn one_payment_in_different_bytes_at_once_is_credited_once() {
    let scene = start(two_of_each_role()).await;
    let paystack = scene.paystack();
    scene.open_with("o-1", "paystack", "courier").await;

    let callback = &paystack.pay(full_price("o-1")).callbacks[0];
    let copies: Vec<_> = (0..20).map(|_| reworded(paystack, callback)).collect();
    assert_eq!(join_all(copies.iter().map(|copy| send(paystack, copy))).await, [200; 20]);

    scene.expect(Books::sold(1)).await;
    assert_eq!(scene.count("SELECT count(*) FROM events").await, 20);
    assert_eq!(scene.count("SELECT count(*) FROM ledger").await, 1);
    scene.finish().await;
}

#[tokio::test]
async fn different_events_for_one_payment_credit_it_once_and_an_older_failure_changes_nothing() {
    let scene = start(two_of_each_role().merchant("acme", &[Provider::Stripe])).await;
    let stripe = scene.acme().account("stripe");
    scene.open_with("o-1", "stripe", "courier").await;
    let declined = stripe.decline(full_price("o-1"));
    let paid = stripe.pay(full_price("o-1"));

    assert_eq!(join_all(paid.callbacks.iter().map(|event| send(stripe, event))).await, [200; 2]);
    scene.expect(Books::sold(1)).await;

    stripe.deliver(&declined).await.unwrap();
    let pending = edited(stripe, &declined.callbacks[0], |event| {
        event["id"] = "evt_pending".into();
        event["type"] = "payment_intent.processing".into();
        event["data"]["object"]["status"] = "processing".into();
    });
    assert_eq!(send(stripe, &pending).await, 200);

    scene.expect(Books::sold(1)).await;
    let order = scene.order("o-1").await;
    assert_eq!((text(&order["state"]), each(&order["attempts"], "state")), ("paid", vec!["succeeded"]));
    assert_eq!(each(&order["payments"], "disposition"), ["credited"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_success_on_a_failed_attempt_pays_the_order_though_a_newer_attempt_exists() {
    let scene = start(plan().merchant("acme", &[Provider::Stripe])).await;
    let stripe = scene.acme().account("stripe");
    scene.open_with("o-1", "stripe", "warehouse").await;

    stripe.deliver(&stripe.decline(full_price("o-1"))).await.unwrap();
    scene.expect(Books::empty()).await;
    assert_eq!(each(&scene.order("o-1").await["attempts"], "state"), ["failed"]);
    scene.shop().save_attempt("newer", "o-1", "paystack").await.unwrap();
    pay_at(stripe, full_price("o-1")).await;

    scene.expect(Books::sold(1)).await;
    assert_eq!(each(&scene.order("o-1").await["attempts"], "state"), ["succeeded", "pending"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_success_on_an_expired_attempt_pays_the_order() {
    let scene = start(plan().set("timing.lookup_after", json!(["10ms"]))).await;
    scene.open("o-1").await;
    becomes("the attempt", async || scene.order("o-1").await["attempts"][0]["state"].clone(), json!("expired")).await;
    scene.expect(Books::empty()).await;

    scene.pay("o-1").await;

    scene.expect(Books::sold(1)).await;
    assert_eq!(each(&scene.order("o-1").await["attempts"], "state"), ["succeeded"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_later_report_adds_the_fee_once() {
    let scene = start(plan()).await;
    let paystack = scene.paystack();
    scene.open("o-1").await;
    let with_fee = &paystack.pay(full_price("o-1").fee(37_500)).callbacks[0];
    let fees = async || -scene.shop().balances().await.unwrap().of("fees", "NGN");

    assert_eq!(send(paystack, &edited(paystack, with_fee, |body| body["data"]["fees"] = Value::Null)).await, 200);
    scene.expect(Books::sold(1)).await;
    assert_eq!(fees().await, 0);

    for _ in 0..2 {
        assert_eq!(send(paystack, &reworded(paystack, with_fee)).await, 200);
        scene.expect(Books::sold(1)).await;
        assert_eq!(fees().await, 37_500);
    }
    scene.finish().await;
}

#[tokio::test]
async fn a_later_report_adds_the_reference_and_the_held_payment_is_judged_again() {
    let scene = start(plan().merchant("acme", &[Provider::Stripe])).await;
    let stripe = scene.acme().account("stripe");
    scene.open_with("o-1", "stripe", "warehouse").await;
    let paid = stripe.pay(full_price("o-1"));

    let anonymous = edited(stripe, &paid.callbacks[0], |event| {
        event["id"] = "evt_anonymous".into();
        event["data"]["object"]["metadata"] = json!({});
    });
    assert_eq!(send(stripe, &anonymous).await, 200);
    scene.expect(Books::empty().holding(PRICE, "unknown_reference")).await;

    stripe.deliver(&paid).await.unwrap();
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_payment_reported_again_after_its_account_is_renamed_is_not_credited_again() {
    let scene = start(plan()).await;
    scene.open("before").await;
    scene.open("across").await;
    let paid = scene.pay("before").await;
    scene.expect(Books::sold(1)).await;

    let rename = |config: &mut Value| {
        let accounts = config["merchants"]["acme"]["accounts"].as_object_mut().unwrap();
        let account = accounts.remove("paystack").unwrap();
        accounts.insert("main".into(), account);
    };
    scene.edit_config(rename).unwrap();
    scene.restart_all().await.unwrap();
    scene.paystack().set_callback_url(scene.node(Role::Ingest).callback_url("acme", "main"));

    scene.paystack().deliver(&paid).await.unwrap();
    scene.expect(Books::sold(1)).await;
    assert_eq!(scene.count("SELECT count(*) FROM events").await, 2, "only the claim can have stopped it");

    scene.pay("across").await;
    scene.expect(Books::sold(2)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_callback_and_its_attempt_that_race_always_meet() {
    let scene = start(two_of_each_role()).await;
    let (shop, orders, body) = (scene.shop(), names(120), parcel_order(PRICE, "NGN", "courier"));
    for saved in join_all(orders.iter().map(|order| shop.save_order(order, &body))).await {
        saved.unwrap();
    }

    // In small rounds, so that the races fall in many transactions rather than one batch.
    for round in orders.chunks(3) {
        let race = async |order| tokio::join!(scene.pay(order), shop.save_attempt(order, order, "paystack")).1.unwrap();
        join_all(round.iter().map(|order| race(order))).await;
    }

    scene.expect(Books::sold(orders.len())).await;
    scene.finish().await;
}

#[tokio::test]
async fn of_two_payments_that_race_for_an_order_one_is_credited_and_one_held() {
    let scene = start(two_of_each_role()).await;
    let orders = names(30);
    join_all(orders.iter().map(|order| scene.open_with(order, "paystack", "courier"))).await;

    for order in &orders {
        tokio::join!(scene.pay(order), scene.pay(order));
    }

    scene
        .expect(orders.iter().fold(Books::sold(orders.len()), |books, _| books.holding(PRICE, "second_payment")))
        .await;
    scene.finish().await;
}
