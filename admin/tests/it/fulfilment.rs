//! Each item is fulfilled once, under one key, and an unknown outcome is repeated only where that is safe.

use std::collections::HashSet;

use futures_util::future::join_all;
use paidonce_sandbox::providers::Provider;
use paidonce_sandbox::shop::{Reply, Warehouse};
use paidonce_sandbox::stage::Role;
use serde_json::json;

use crate::harness::*;

/// Opens and pays an order that is named after its destination.
async fn buy_from(scene: &Scene, destination: &str) {
    scene.open_with(destination, "paystack", destination).await;
    scene.pay(destination).await;
}

async fn state_of(scene: &Scene, order: &str) -> String {
    text(&scene.order(order).await["fulfilments"][0]["state"]).to_owned()
}

fn keys_seen_by(warehouse: &Warehouse) -> HashSet<String> {
    warehouse.calls().into_iter().flat_map(|call| [call.key, call.idempotency_key]).collect()
}

#[tokio::test]
async fn an_order_that_reaches_fulfilment_again_and_at_once_is_claimed_once() {
    let scene = start(plan().processes(Role::Fulfilment, 2)).await;
    let order = json!({"amount": PRICE, "currency": "NGN", "items": [
        {"key": "box", "kind": "parcel", "destination": "courier"},
        {"key": "ebook", "kind": "entitlement"},
    ]});
    scene.shop().open("o-1", &order, "paystack").await.unwrap();
    scene.pay("o-1").await;

    // At full weight, each takes a message and a transaction of its own.
    let again = "INSERT INTO outbox (kind, items, weight, due_at) \
        SELECT 'fulfilment', ARRAY[id], 1000, now() FROM orders, generate_series(1, 10) WHERE state = 'paid'";
    becomes("repeats", async || sqlx::query(again).execute(&scene.database).await.unwrap().rows_affected(), 10).await;

    scene.expect(Books::sold(1)).await;
    assert_eq!(scene.count("SELECT count(*) FROM fulfilments").await, 2);
    scene.finish().await;
}

#[tokio::test]
async fn each_item_is_fulfilled_under_its_own_key() {
    let scene = start(plan()).await;
    let data = json!({"sku": "bọ̀ọ̀sì \"42\"", "sizes": [1, 2]});
    let order = json!({"amount": PRICE, "currency": "NGN", "items": [
        {"key": "box", "kind": "parcel", "destination": "warehouse", "data": data},
        {"key": "ebook", "kind": "entitlement"},
        {"key": "seat", "kind": "entitlement", "destination": "courier"},
    ]});
    scene.shop().open("o-1", &order, "paystack").await.unwrap();

    scene.pay("o-1").await;

    scene.expect(Books { parcels: 2, ..Books::sold(1) }).await;
    let fulfilments = &scene.order("o-1").await["fulfilments"];
    assert_eq!(
        (each(fulfilments, "item"), each(fulfilments, "state")),
        (vec!["box", "ebook", "seat"], vec!["done"; 3])
    );
    let keys = each(fulfilments, "key");
    assert_eq!(keys.iter().collect::<HashSet<_>>().len(), 3);
    assert_eq!(keys_seen_by(scene.warehouse()), [keys[0].to_owned()].into());
    assert_eq!(keys_seen_by(&scene.acme().courier), [keys[2].to_owned()].into());
    assert_eq!(
        scene.warehouse().parcels()[0].body["data"],
        json!({"key": keys[0], "merchant": "acme", "order": "o-1", "item": "box", "kind": "parcel", "data": data})
    );
    scene.finish().await;
}

#[tokio::test]
async fn a_shop_reads_the_entitlements_that_a_customer_has_paid_for() {
    let scene = start(plan().merchant("other", &[Provider::Paystack])).await;
    for (order, customer, item) in [("o-1", "ada", "ebook"), ("o-2", "ada", "unpaid"), ("o-3", "bola", "course")] {
        let items = json!([{"key": item, "kind": "entitlement"}]);
        let body = json!({"amount": PRICE, "currency": "NGN", "items": items, "customer": {"id": customer}});
        scene.shop().open(order, &body, "paystack").await.unwrap();
    }

    scene.pay("o-1").await;
    scene.pay("o-3").await;

    scene.expect(Books { parcels: 0, ..Books::sold(2) }).await;
    for (merchant, customer, items) in [
        ("acme", "ada", vec!["ebook"]),
        ("acme", "bola", vec!["course"]),
        ("acme", "chi", vec![]),
        ("other", "ada", vec![]),
    ] {
        let rows = scene.merchant(merchant).shop.list(&format!("/entitlements?customer={customer}")).await.unwrap();
        assert_eq!(each(&rows.into(), "item"), items, "{customer} at {merchant}");
    }
    scene.finish().await;
}

#[tokio::test]
async fn a_destination_that_asked_is_told_once_of_a_paid_order_and_of_an_exception() {
    let topics = ["order.paid", "exception.opened"];
    let scene = start(plan().set("merchants.acme.destinations.courier.notify", json!(topics))).await;
    scene.open("o-1").await;

    for _ in 0..2 {
        let paid = scene.pay("o-1").await;
        let again = reworded(scene.paystack(), &paid.callbacks[0]);
        assert_eq!(send(scene.paystack(), &again).await, 200);
        scene.drain().await;
    }

    scene.expect(Books::sold(1).holding(PRICE, "second_payment")).await;
    let told = scene.acme().courier.notifications();
    assert_eq!(told.iter().map(|call| text(&call.body["type"])).collect::<Vec<_>>(), topics);
    assert!(scene.warehouse().notifications().is_empty());
    scene.finish().await;
}

#[tokio::test]
async fn after_a_5xx_only_an_idempotent_destination_is_called_again() {
    let scene = start(plan()).await;
    let courier = &scene.acme().courier;
    scene.warehouse().reply_once(Reply::ActThenFail(503));
    courier.reply_once(Reply::ActThenFail(503));

    buy_from(&scene, "warehouse").await;
    buy_from(&scene, "courier").await;

    scene.expect(Books::sold(2).with_exception("delivery_uncertain")).await;
    assert_eq!((scene.warehouse().calls().len(), keys_seen_by(scene.warehouse()).len()), (2, 1));
    assert_eq!(courier.calls().len(), 1);
    assert_eq!([state_of(&scene, "warehouse").await, state_of(&scene, "courier").await], ["done", "uncertain"]);
    scene.finish().await;
}

/// Both destinations act and never answer. With `kill`, the pod dies while it waits; without, it times out.
async fn the_answer_is_lost(kill: bool) {
    let scene = start(plan().set("timing.delivery_timeout", "3s")).await;
    let courier = &scene.acme().courier;
    scene.warehouse().reply_once(Reply::ActThenHang);
    courier.reply_once(Reply::ActThenHang);

    tokio::join!(buy_from(&scene, "warehouse"), buy_from(&scene, "courier"));
    if kill {
        becomes("parcels", async || scene.warehouse().count() + courier.count(), 2).await;
        scene.node(Role::Fulfilment).restart().await.unwrap();
    }

    scene.expect(Books::sold(2).with_exception("delivery_uncertain")).await;
    assert!(scene.warehouse().calls().len() > 1);
    assert_eq!((keys_seen_by(scene.warehouse()).len(), courier.calls().len()), (1, 1));
    assert_eq!([state_of(&scene, "warehouse").await, state_of(&scene, "courier").await], ["done", "uncertain"]);
    scene.finish().await;
}

#[tokio::test]
async fn after_a_timeout_only_an_idempotent_destination_is_called_again() {
    the_answer_is_lost(false).await;
}

#[tokio::test]
async fn after_a_crash_in_mid_call_only_an_idempotent_destination_is_called_again() {
    the_answer_is_lost(true).await;
}

#[tokio::test]
async fn a_plain_refusal_is_tried_again_anywhere_and_ends_in_a_dead_letter() {
    let scene = start(plan()).await;
    let courier = &scene.acme().courier;
    courier.reply_once(Reply::Refuse(429));
    scene.warehouse().reply(Reply::Refuse(400));

    buy_from(&scene, "warehouse").await;
    buy_from(&scene, "courier").await;

    scene.expect(Books { parcels: 1, dead_letters: 1, ..Books::sold(2) }).await;
    assert_eq!((scene.warehouse().calls().len(), courier.calls().len()), (4, 2), "three waits make four tries");
    assert_eq!([state_of(&scene, "warehouse").await, state_of(&scene, "courier").await], ["dead", "done"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_slow_destination_holds_up_no_other_and_two_pods_never_send_one_item() {
    let plan = plan().processes(Role::Fulfilment, 2).set("merchants.acme.destinations.warehouse.concurrency", 4);
    let scene = start(plan.set("timing.delivery_timeout", "10m")).await;
    let orders = names(30);
    scene.warehouse().reply(Reply::Hang);
    join_all(orders.iter().map(|order| scene.open(order))).await;
    join_all(orders.iter().map(|order| scene.pay(order))).await;
    becomes("calls that hang", async || scene.warehouse().calls().len(), 2 * 4).await;

    buy_from(&scene, "courier").await;
    becomes("the courier's parcels", async || scene.acme().courier.count(), 1).await;
    assert_eq!((scene.warehouse().calls().len(), scene.warehouse().count()), (2 * 4, 0));

    scene.warehouse().reply(Reply::Accept);
    scene.expect(Books::sold(orders.len() + 1)).await;
    let calls = scene.warehouse().calls();
    assert!(calls.len() == orders.len() && calls.iter().all(|call| !call.overlapped), "{calls:?}");
    scene.finish().await;
}
