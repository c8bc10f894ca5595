//! The merchant API: repeats are harmless, refusals name their cause, and keys reach only what is theirs.

use futures_util::future::join_all;
use paidonce_sandbox::providers::Provider;
use paidonce_sandbox::secrets;
use paidonce_sandbox::shop::{Answer, Shop, parcel_order};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

/// `request` is a method and a path.
async fn ask(shop: &Shop, request: &str, body: &Value) -> Answer {
    let (method, path) = request.split_once(' ').unwrap();
    shop.call(method.parse().unwrap(), path, Some(body).filter(|body| !body.is_null())).await.unwrap()
}

async fn status(shop: &Shop, request: &str, body: &Value) -> u16 {
    ask(shop, request, body).await.status
}

fn order() -> Value {
    parcel_order(PRICE, "NGN", "warehouse")
}

/// `body` with one field set.
fn with(mut body: Value, field: &str, value: Value) -> Value {
    body[field] = value;
    body
}

#[tokio::test]
async fn a_repeated_put_is_harmless_and_a_changed_one_is_a_conflict() {
    let scene = start(plan()).await;
    let (shop, attempt) = (scene.shop(), json!({"order": "o-1", "account": "paystack"}));
    shop.save_order("o-2", &order()).await.unwrap();

    for (request, body, changed) in [
        ("PUT /orders/o-1", order(), with(order(), "amount", json!(1))),
        ("PUT /attempts/r-1", attempt.clone(), with(attempt, "order", json!("o-2"))),
    ] {
        let mut answers = join_all((0..10).map(|_| status(shop, request, &body))).await;
        answers.sort();
        assert_eq!(answers, [[200; 9].as_slice(), &[201]].concat(), "{request}");
        assert_eq!(status(shop, request, &changed).await, 409, "{request}");
    }
    let respelt = r#"{ "items": [{"destination": "warehouse", "kind": "parcel", "key": "box"}],
        "currency": "NGN", "amount": 2500000 }"#;
    assert_eq!(shop.request(Method::PUT, "/orders/o-1").body(respelt).send().await.unwrap().status(), 200);

    scene.pay("r-1").await;
    scene.expect(Books::sold(1)).await;
    let repeat = ask(shop, "PUT /orders/o-1", &order()).await;
    assert_eq!((repeat.status, text(&repeat.body["state"])), (200, "paid"));
    assert_eq!(each(&repeat.body["attempts"], "reference"), ["r-1"]);
    scene.finish().await;
}

#[tokio::test]
async fn bad_input_is_refused_with_the_field_at_fault_and_saves_nothing() {
    let scene = start(plan()).await;
    let shop = scene.shop();
    let entitlement = json!({"key": "a", "kind": "entitlement"});
    let orders = [
        ("amount", json!(0), "amount"),
        ("amount", json!(-5), "amount"),
        ("amount", json!(250.5), "amount"),
        ("amount", json!("2500000"), "amount"),
        ("amount", json!(u64::MAX), "amount"),
        ("currency", json!("NAIRA"), "currency"),
        ("items", json!([]), "items"),
        ("items", json!([{"key": "a", "kind": "voucher"}]), "items[0].kind"),
        ("items", json!([{"key": "a\0", "kind": "entitlement"}]), "items[0].key"),
        ("items", json!([entitlement, entitlement]), "items[1].key"),
        ("items", json!([{"key": "a", "kind": "parcel"}]), "items[0].destination"),
        ("items", json!([{"key": "a", "kind": "parcel", "destination": "moon"}]), "items[0].destination"),
        ("customer", json!({"id": "a".repeat(201)}), "customer.id"),
        ("ammount", json!(1), "ammount"),
    ];
    for (field, value, at_fault) in orders {
        let Answer { status, body } = ask(shop, "PUT /orders/o-1", &with(order(), field, value.clone())).await;
        assert_eq!((status, &body["field"]), (422, &json!(at_fault)), "{field} = {value}: {body}");
    }

    for (request, body, want, named) in [
        ("PUT /orders/o-1", json!({"amount": 1, "items": []}), 422, "currency"),
        ("PUT /orders/%00", order(), 422, "name"),
        ("PUT /attempts/r-1", json!({"order": "o-1", "account": "moon"}), 422, "account"),
        ("PUT /attempts/r-1", json!({"order": "o-1", "account": "paystack"}), 404, "order"),
        ("GET /exceptions?limit=0", Value::Null, 422, "limit"),
        ("GET /exceptions?state=lost", Value::Null, 422, "state"),
    ] {
        let Answer { status, body } = ask(shop, request, &body).await;
        assert!(status == want && text(&body["detail"]).contains(named), "{request}: {body}");
    }

    for (body, want) in [("{".to_owned(), 400), (" ".repeat((1 << 20) + 1), 413)] {
        let answer = shop.request(Method::PUT, "/orders/o-1").body(body).send().await.unwrap();
        assert_eq!(answer.status(), want);
        assert_eq!(answer.headers()["content-type"], "application/problem+json");
    }
    assert_eq!(scene.count("SELECT (SELECT count(*) FROM orders) + (SELECT count(*) FROM attempts)").await, 0);
    scene.finish().await;
}

#[tokio::test]
async fn a_key_does_only_what_its_scopes_allow() {
    let (viewer, till) = (secrets::random(), secrets::random());
    let plan = plan()
        .set("merchants.acme.keys.viewer", json!({"secret": {"env": "VIEWER_KEY"}, "scopes": ["read"]}))
        .set("merchants.acme.keys.till", json!({"secret": {"env": "TILL_KEY"}, "scopes": ["orders"]}));
    let scene = start(plan.env("VIEWER_KEY", &viewer).env("TILL_KEY", &till)).await;
    scene.open("o-1").await;
    let keys = ["", "not-a-key-that-was-ever-configured", &viewer, &till].map(|key| scene.shop().with_key(key));

    for (request, body, want) in [
        ("GET /orders/o-1", Value::Null, [401, 401, 200, 403]),
        ("GET /exceptions", Value::Null, [401, 401, 200, 403]),
        ("GET /entitlements?customer=ada", Value::Null, [401, 401, 200, 403]),
        ("PUT /orders/o-2", order(), [401, 401, 403, 201]),
        ("PUT /attempts/r-2", json!({"order": "o-2", "account": "paystack"}), [401, 401, 403, 201]),
        ("POST /orders/o-2/cancel", Value::Null, [401, 401, 403, 200]),
        ("PUT /refunds/f-1", json!({"payment": "paystack:1", "amount": 1}), [401, 401, 403, 403]),
    ] {
        assert_eq!(join_all(keys.iter().map(|shop| status(shop, request, &body))).await, want, "{request}");
    }
    scene.finish().await;
}

#[tokio::test]
async fn merchants_are_kept_apart_even_when_they_use_the_same_names() {
    let scene = start(plan().merchant("other", &[Provider::Paystack])).await;
    let other = scene.merchant("other");
    scene.open("ours").await;
    scene.open("o-1").await;
    other.shop.open("o-1", &order(), "paystack").await.unwrap();

    for (request, body) in [
        ("GET /orders/ours", Value::Null),
        ("GET /attempts/ours", Value::Null),
        ("POST /orders/ours/cancel", Value::Null),
        ("PUT /attempts/r-1", json!({"order": "ours", "account": "paystack"})),
    ] {
        assert_eq!(status(&other.shop, request, &body).await, 404, "{request}");
    }
    pay_at(other.account("paystack"), full_price("ours")).await;
    let paid = pay_at(other.account("paystack"), full_price("o-1")).await;
    scene.expect_of(other, Books::sold(1).holding(PRICE, "unknown_reference")).await;
    scene.expect(Books::empty()).await;

    // Even the provider's id is the same.
    assert_eq!(send(scene.paystack(), &scene.paystack().callback(paid.callbacks[0].body.clone())).await, 200);
    scene.expect(Books::sold(1)).await;
    assert_ne!(scene.warehouse().parcels()[0].key, other.warehouse.parcels()[0].key);
    scene.finish().await;
}

#[tokio::test]
async fn an_open_order_can_be_cancelled_and_a_paid_one_cannot() {
    let scene = start(plan()).await;
    scene.open("open").await;
    scene.open("paid").await;
    scene.pay("paid").await;
    scene.expect(Books::sold(1)).await;

    for (order, want) in [("open", 200), ("open", 200), ("paid", 409), ("missing", 404)] {
        assert_eq!(status(scene.shop(), &format!("POST /orders/{order}/cancel"), &Value::Null).await, want, "{order}");
    }

    assert_eq!(scene.order("open").await["state"], "cancelled");
    assert_eq!(scene.order("paid").await["state"], "paid");
    scene.finish().await;
}

#[tokio::test]
async fn a_cancellation_that_races_a_payment_either_wins_or_is_refused() {
    let scene = start(plan()).await;
    let orders = names(30);
    join_all(orders.iter().map(|order| scene.open(order))).await;

    let mut cancelled = 0;
    for order in &orders {
        scene.pay(order).await;
        let answer = status(scene.shop(), &format!("POST /orders/{order}/cancel"), &Value::Null).await;
        assert!([200, 409].contains(&answer), "{answer}");
        cancelled += usize::from(answer == 200);
    }

    let sold = Books::sold(orders.len() - cancelled);
    scene.expect((0..cancelled).fold(sold, |books, _| books.holding(PRICE, "order_cancelled"))).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_list_gives_each_row_once_across_its_pages() {
    let scene = start(plan()).await;
    let references = names(5);
    for reference in &references {
        scene.pay(reference).await;
        scene.drain().await;
    }

    assert_eq!(each(&scene.shop().get("/exceptions?limit=2").await.unwrap()["data"], "reference"), references[..2]);
    assert_eq!(each(&scene.shop().list("/exceptions?limit=2").await.unwrap().into(), "reference"), references);
    scene.finish().await;
}
