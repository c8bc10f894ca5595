//! Any name leads to one timeline and a verdict that a person can act on.

use paidonce_sandbox::providers::{Mode, PAYER_EMAIL, Pay};
use paidonce_sandbox::shop::parcel_order;

use super::*;

#[tokio::test]
async fn every_name_of_a_payment_leads_to_its_whole_story() {
    let scene = start(plan_with_keys().set("merchants.acme.time_zone", "Asia/Kolkata")).await;
    let mut order = parcel_order(PRICE, "NGN", "warehouse");
    order["customer"] = json!({"id": "c-7", "email": "Ada@example.com"});
    scene.shop().save_order("INV%2F2027%2F1.a", &order).await.unwrap();
    scene.shop().save_attempt("ref-1", "INV/2027/1.a", "paystack").await.unwrap();
    let callback = &scene.pay("ref-1").await.callbacks[0];
    scene.expect(Books::sold(1)).await;
    repeat_twice(&scene, callback).await;
    let saved = scene.order("INV%2F2027%2F1.a").await;

    let story = scene.explain("INV/2027/1.a").await;

    assert_says(&story["verdict"], &["paid and fulfilled", "NGN 25,000.00"]);
    let mut steps = each(&story["timeline"], "what");
    steps.dedup();
    assert_eq!(steps, ["order", "attempt", "callback", "payment", "ledger", "delivery", "delivered", "repeat"]);
    assert_says(&story["timeline"], &["2 more times", "+05:30"]);
    let (payment, key) = (&saved["payments"][0], text(&saved["fulfilments"][0]["key"]));
    for name in [
        "INV%2F2027%2F1.a",
        "%20ref-1%20",
        text(&payment["id"]),
        text(&payment["provider_id"]),
        key,
        "ada@EXAMPLE.com",
        "c-7",
    ] {
        assert_eq!(scene.explain(name).await["timeline"], story["timeline"], "{name}");
    }
    assert_eq!(each(&scene.shop().get("/search?q=INV/2").await.unwrap()["data"], "name"), ["INV/2027/1.a"]);
    let overview = scene.shop().get("/overview").await.unwrap();
    let total = |count: &str| {
        overview["activity"].as_array().unwrap().iter().map(|period| period[count].as_i64().unwrap()).sum::<i64>()
    };
    assert_eq!((total("payments"), total("duplicates"), &overview["needs_a_person"]), (1, 2, &json!(false)));
    let fold = async || {
        sqlx::query(include_str!("../../../../worker/sql/fold_activity.sql")).execute(&scene.database).await.unwrap();
        scene.count("SELECT count(*) FROM loose_activity").await
    };
    becomes("counts not yet folded", fold, 0).await;
    assert_eq!(scene.shop().get("/overview").await.unwrap()["accounts"], overview["accounts"]);
    assert_eq!(scene.count("SELECT sum(10 * payments + repeats)::bigint FROM activity").await, 12);
    assert!(overview["accounts"][0]["last_callback_at"].is_string(), "{overview}");

    let (viewer, other) = (scene.key_of("viewer"), &scene.merchant("other").shop);
    let stored = format!("/callbacks/{}", story["timeline"][2]["callback"]);
    assert_says(scene.shop().get(&stored).await.unwrap(), &[PAYER_EMAIL]);
    assert!(!viewer.get("/explain/ref-1").await.unwrap().to_string().contains("example.com"));
    for (shop, path, status) in [
        (&viewer, stored.as_str(), 403),
        (&viewer, "/explain/ada@example.com", 404),
        (other, &stored, 404),
        (other, "/explain/ref-1", 404),
        (scene.shop(), "/explain?q=..", 404),
        (scene.shop(), "/explain/a%00b", 422),
    ] {
        assert_eq!(status_of(shop, path).await, status, "{path}");
    }
    assert_eq!(other.get("/search?q=INV").await.unwrap()["data"], json!([]));
    scene.finish().await;
}

async fn repeat_twice(scene: &Scene, callback: &paidonce_sandbox::providers::Callback) {
    assert_eq!(tokio::join!(send(scene.paystack(), callback), send(scene.paystack(), callback)), (200, 200));
}

#[tokio::test]
async fn the_verdict_says_what_went_wrong_and_what_to_do() {
    let scene = start(plan().merchant("acme", &[Provider::Flutterwave])).await;
    scene.open("abandoned").await;
    scene.pay_short("short").await;
    scene.pay_undeliverable("refused").await;
    pay_at(scene.paystack(), Pay::new("tested", PRICE, "NGN").mode(Mode::Test)).await;
    scene.open_with("hinted", "flutterwave", "warehouse").await;
    pay_at(scene.acme().account("flutterwave"), full_price("hinted")).await;
    scene.drain().await;
    scene.warehouse().reply(Reply::Hang);
    scene.open("slow").await;
    scene.pay("slow").await;
    becomes("the last call", async || scene.warehouse().calls().last().unwrap().order() == "slow", true).await;

    for (name, standing, verdict, next_step) in [
        ("abandoned", "waiting", "paystack has reported no money", "ask their bank"),
        ("short", "needs_a_person", "NGN 1.00 short", "Accept it"),
        ("refused", "needs_a_person", "paid, but warehouse has not accepted item box", "replay it"),
        ("tested", "needs_a_person", "not in live mode", "callback address"),
        ("hinted", "concluded", "paid and fulfilled", "Nothing"),
        ("slow", "waiting", "paid, and warehouse has not answered for item box since", "check warehouse"),
    ] {
        let story = scene.explain(name).await;
        assert_says(&story["verdict"], &[verdict]);
        assert_says(&story["next_step"], &[next_step]);
        assert_eq!(story["standing"], standing, "{name}");
        assert_eq!(each(&story["timeline"], "what").contains(&"callback"), name != "abandoned", "{story}");
    }
    scene.warehouse().reply(Reply::Accept);
    scene.drain().await;
    scene.finish().await;
}

#[tokio::test]
async fn it_still_answers_after_pruning_and_says_what_is_gone() {
    let scene = start(plan()).await;
    let letter = scene.pay_undeliverable("o-1").await;

    sqlx::raw_sql("DELETE FROM events; UPDATE deliveries SET body = NULL").execute(&scene.database).await.unwrap();

    assert_says(
        &scene.explain("o-1").await["timeline"],
        &["has since been pruned", "has since been erased", "credit sales"],
    );
    assert_says(post(scene.shop(), "/dead-letters/replay", json!({"ids": [letter]})).await.body, &["has been erased"]);
    scene.expect(Books { parcels: 0, dead_letters: 1, ..Books::sold(1) }).await;
    scene.finish().await;
}
