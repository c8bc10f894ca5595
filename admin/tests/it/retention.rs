//! Pruning and erasure remove what names people, keep what is open, and weaken no promise.

use paidonce_sandbox::providers::{PAYER_EMAIL, Provider};
use paidonce_sandbox::shop::{Reply, parcel_order};
use paidonce_sandbox::stage::Role;
use serde_json::{Value, json};

use crate::harness::*;
use crate::settlement;

const EVENTS: &str = "SELECT count(*) FROM events";
const BODIES: &str = "SELECT count(body) FROM deliveries";

async fn let_fifty_days_pass(scene: &Scene) {
    let older = "UPDATE events SET received_at = received_at - interval '50 days';
        UPDATE deliveries SET created_at = created_at - interval '50 days'";
    sqlx::raw_sql(older).execute(&scene.database).await.unwrap();
}

/// The exit status, and what the command reported.
async fn report(scene: &Scene, command: &str) -> (i32, Value) {
    let output = scene.run(&command.split(' ').chain(["--json"]).collect::<Vec<_>>()).await.unwrap();
    (output.status.unwrap(), serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")))
}

#[tokio::test]
async fn a_callback_a_refund_and_a_settlement_file_move_nothing_after_pruning() {
    let scene = start(plan().merchant("acme", &[Provider::Stripe])).await;
    let stripe = scene.acme().account("stripe");
    scene.open_with("o-1", "stripe", "warehouse").await;
    let paid = pay_at(stripe, full_price("o-1").fee(settlement::FEE)).await;
    scene.expect(Books::sold(1)).await;
    let refunded = stripe.complete_refund(stripe.refund_in_dashboard(paid.id, 50_000).unwrap().id).unwrap();
    let report_everything = async || {
        for event in [&paid, &refunded] {
            stripe.deliver(event).await.unwrap();
        }
        scene.drain().await;
        settlement::import(&scene, "stripe", &settlement::report(&[("s1", "o-1")])).await;
    };
    report_everything().await;
    let ledger = scene.run(&["ledger", "export"]).await.unwrap().stdout;
    assert!(ledger.contains(",refunds,") && ledger.contains(",bank,"), "{ledger}");
    assert_eq!(report(&scene, "prune").await.1["events"]["pruned"], 0);

    let_fifty_days_pass(&scene).await;
    assert_eq!(report(&scene, "prune").await.0, 0);
    for left in [EVENTS, BODIES, "SELECT count(*) FROM repeats"] {
        assert_eq!(scene.count(left).await, 0, "{left}");
    }
    let story = scene.run(&["explain", "o-1"]).await.unwrap();
    assert!(story.status == Some(0) && story.stdout.contains("pruned"), "{story:?}");
    report_everything().await;

    scene.expect(Books::sold(1)).await;
    assert_ne!(scene.count(EVENTS).await, 0);
    assert_eq!(scene.run(&["ledger", "export"]).await.unwrap().stdout, ledger);
    scene.finish().await;
}

#[tokio::test]
async fn pruning_keeps_whatever_is_still_open_and_passes_over_it() {
    let scene = start(plan()).await;
    scene.warehouse().reply(Reply::Refuse(400));
    scene.open("o-1").await;
    scene.pay("o-1").await;
    scene.pay("stray").await;
    assert_eq!(send(scene.paystack(), &scene.paystack().callback("unreadable")).await, 200);
    let books = Books { parcels: 0, dead_letters: 2, ..Books::sold(1).holding(PRICE, "unknown_reference") };
    scene.expect(books.clone()).await;
    scene.node(Role::Worker).kill().await;
    scene.open("o-2").await;
    scene.pay("o-2").await;
    let several_batches = "INSERT INTO events (fingerprint, merchant, account, provider, body_is_signed, body)
        SELECT int8send(n), 'acme', 'paystack', 'paystack', true, '{}' FROM generate_series(1, 1200::bigint) AS n";
    sqlx::query(several_batches).execute(&scene.database).await.unwrap();
    let_fifty_days_pass(&scene).await;

    let pruned = json!({"events": {"pruned": 1201, "kept": 3}, "delivery_bodies": {"pruned": 0, "kept": 1}});
    assert_eq!(report(&scene, "prune").await, (0, pruned));

    scene
        .shop()
        .post("/dead-letters/discard", &json!({"cause": "delivery_failed", "reason": "sent by hand"}))
        .await
        .unwrap();
    assert_eq!(report(&scene, "prune").await.1["delivery_bodies"], json!({"pruned": 1, "kept": 0}));

    scene.warehouse().reply(Reply::Accept);
    scene.node(Role::Worker).start().await.unwrap();
    scene.expect(Books { sales: 2 * PRICE, parcels: 1, dead_letters: 1, ..books }).await;
    scene.finish().await;
}

#[tokio::test]
async fn the_worker_prunes_by_itself() {
    let mut plan = plan().set("timing.keep_events", "1s");
    plan.mode = paidonce_sandbox::providers::Mode::Test;
    let scene = start(plan).await;
    scene.open("o-1").await;
    scene.pay("o-1").await;
    scene.expect(Books::sold(1)).await;

    becomes("what is left", async || scene.count(EVENTS).await + scene.count(BODIES).await, 0).await;
    scene.finish().await;
}

/// The tables in which the text appears, in any column.
async fn tables_with(scene: &Scene, text: &str) -> Vec<String> {
    let search =
        "SELECT tablename::text FROM (SELECT tablename FROM pg_tables WHERE schemaname = 'public' OFFSET 0) AS ours,
            query_to_xml(format('SELECT whole::text FROM %I AS whole', tablename), false, false, '') AS dump
        WHERE dump::text ILIKE '%' || $1 || '%' OR strpos(dump::text, encode(convert_to($1, 'UTF8'), 'hex')) > 0";
    sqlx::query_scalar(search).bind(text).fetch_all(&scene.database).await.unwrap()
}

#[tokio::test]
async fn erasure_removes_one_customer_everywhere_and_says_what_must_wait() {
    let scene = start(plan().merchant("other", &[Provider::Paystack])).await;
    let (paystack, other) = (scene.paystack(), scene.merchant("other"));
    let (email, street, account) = ("bola@example.com", "12 Marina Road", "0123456789");
    let mut order = parcel_order(PRICE, "NGN", "warehouse");
    (order["customer"], order["items"][0]["data"]) = (json!({"id": "c-7", "email": email}), json!({"street": street}));
    for name in ["paid", "unpaid"] {
        scene.shop().open(name, &order, "paystack").await.unwrap();
    }
    let paid = scene.pay("paid").await;
    scene.expect(Books::sold(1)).await;
    let hint = paystack.complete_refund(paystack.refund_in_dashboard(paid.id, 100).unwrap().id).unwrap();
    paystack.deliver(&hint).await.unwrap();
    assert_eq!(send(paystack, &paystack.callback(format!("unreadable, from {email}"))).await, 200);
    let recipient = json!({"bank_code": "058", "account_number": account, "name": "Bola Ade"});
    let payout = json!({"account": "paystack", "amount": 5000, "currency": "NGN", "recipient": recipient});
    scene.shop().put("/payouts/p-1", &payout).await.unwrap();
    scene.open("someone-else").await;
    scene.pay("someone-else").await;
    let mut namesakes = parcel_order(PRICE, "NGN", "warehouse");
    namesakes["customer"] = json!({"id": "c-7"});
    other.shop.save_order("paid", &namesakes).await.unwrap();
    other.shop.post("/orders/paid/cancel", &json!({})).await.unwrap();
    scene.expect(Books { dead_letters: 1, ..Books::sold(2) }).await;
    becomes("the transfer", async || paystack.transfers().len(), 1).await;

    let erase = "erase --id c-7 --bank-account 058/0123456789";
    let rehearsed = report(&scene, &format!("{erase} --dry-run")).await;
    assert_eq!(scene.count(BODIES).await, 2);
    let (status, first) = report(&scene, erase).await;
    assert_eq!((status, each(&first["kept"], "kind")), (1, vec!["event", "order", "order", "payout"]), "{first}");
    assert_eq!(json!([first["events"], first["delivery_bodies"]]), json!([2, 1]));
    assert_eq!(rehearsed.1["events"], first["events"]);

    scene.shop().post("/orders/unpaid/cancel", &json!({})).await.unwrap();
    paystack.deliver(&paystack.complete_transfer(paystack.transfers()[0].id).unwrap()).await.unwrap();
    scene.shop().post("/dead-letters/discard", &json!({"cause": "unreadable", "reason": "junk"})).await.unwrap();
    becomes(
        "the payout",
        async || scene.shop().get("/payouts/p-1").await.unwrap()["state"].clone(),
        json!("succeeded"),
    )
    .await;
    scene.drain().await;
    let ledger = scene.run(&["ledger", "export"]).await.unwrap().stdout;
    let everything = json!({"orders": 2, "payouts": 1, "delivery_bodies": 0, "events": 2, "kept": []});
    assert_eq!(report(&scene, erase).await, (0, everything));

    for detail in [email, street, account, "Bola Ade"] {
        assert_eq!(tables_with(&scene, detail).await, [""; 0], "{detail}");
    }
    assert_eq!(tables_with(&scene, PAYER_EMAIL).await, ["events"], "someone else's callback stays");
    assert_eq!(scene.count("SELECT count(*) FROM orders WHERE customer_id = 'c-7' AND merchant = 'other'").await, 1);
    assert_eq!(scene.count("SELECT count(*) FROM history WHERE what = 'erasure' AND actor = 'shop'").await, 5);
    assert_eq!(scene.run(&["ledger", "export"]).await.unwrap().stdout, ledger);
    assert_eq!(scene.shop().save_order("paid", &order).await.unwrap()["credited"], PRICE);
    scene.finish().await;
}

#[tokio::test]
async fn an_erased_order_that_is_paid_after_all_is_a_dead_letter_and_not_an_empty_parcel() {
    let scene = start(plan()).await;
    let mut order = parcel_order(PRICE, "NGN", "warehouse");
    order["items"][0]["data"] = json!({"street": "12 Marina Road"});
    scene.shop().open("o-1", &order, "paystack").await.unwrap();
    scene.shop().post("/orders/o-1/cancel", &json!({})).await.unwrap();
    assert_eq!(report(&scene, "erase --order o-1").await.1["orders"], 1);
    scene.pay("o-1").await;
    scene.expect(Books::empty().holding(PRICE, "order_cancelled")).await;

    settlement::resolve(&scene, "order_cancelled", "accept").await;

    scene.expect(Books { parcels: 0, dead_letters: 1, ..Books::sold(1) }).await;
    assert!(scene.warehouse().calls().is_empty());
    let letter = scene.shop().list("/dead-letters").await.unwrap()[0].to_string();
    assert!(letter.contains("the body has been erased"), "{letter}");
    scene.finish().await;
}
