//! The database guards the ledger, the audit sees what gets past it, and logs give nothing away.

use paidonce_sandbox::providers::{PAYER_EMAIL, Provider};
use paidonce_sandbox::proxy::Link;
use paidonce_sandbox::shop::{Reply, parcel_order};
use paidonce_sandbox::stage::Role;
use serde_json::{Value, json};

use crate::harness::*;

/// One payment credited and shipped, and one held.
async fn start_with_records() -> (Scene, Books) {
    let scene = start(plan()).await;
    scene.open("o-1").await;
    scene.pay("o-1").await;
    scene.pay("stray").await;
    let books = Books::sold(1).holding(PRICE, "unknown_reference");
    scene.expect(books.clone()).await;
    (scene, books)
}

#[tokio::test]
async fn the_database_refuses_to_change_the_ledger_or_to_credit_twice() {
    let (scene, books) = start_with_records().await;

    for (sql, refusal) in [
        ("UPDATE ledger SET amount = 1", "append-only"),
        ("DELETE FROM ledger", "append-only"),
        ("TRUNCATE ledger", "append-only"),
        ("UPDATE payments SET provider_id = 'the same'", "one_claim_per_payment"),
        ("UPDATE payments SET disposition = 'credited', order_id = (SELECT id FROM orders)", "one_credited_payment"),
    ] {
        let error = sqlx::query(sql).execute(&scene.database).await.expect_err(sql).to_string();
        assert!(error.contains(refusal), "{sql}: {error}");
    }

    scene.expect(books).await;
    scene.finish().await;
}

#[tokio::test]
async fn the_audit_finds_each_kind_of_tampering() {
    let (scene, _) = start_with_records().await;
    for node in scene.nodes() {
        node.kill().await;
    }
    let second_credit = "INSERT INTO ledger (amount, currency, merchant, subject, purpose, debit, credit)
        SELECT amount, currency, merchant, subject, purpose, debit, credit FROM ledger WHERE credit = 'sales'";
    let correction = "INSERT INTO ledger (amount, currency, merchant, subject, purpose, debit, credit)
        SELECT DISTINCT amount, currency, merchant, subject, purpose, credit, debit FROM ledger WHERE credit = 'sales'";
    let cases = [
        (
            "append-only",
            "ALTER TABLE ledger DISABLE TRIGGER append_only",
            "ALTER TABLE ledger ENABLE TRIGGER append_only",
        ),
        ("booked once", second_credit, correction),
        (
            "Balances",
            "UPDATE ledger_totals SET credits = credits + 1",
            "UPDATE ledger_totals SET credits = credits - 1",
        ),
        ("matches an attempt", "UPDATE orders SET amount = amount + 1", "UPDATE orders SET amount = amount - 1"),
        ("one credited payment", "UPDATE orders SET state = 'open'", "UPDATE orders SET state = 'paid'"),
        ("open exception", "UPDATE exceptions SET state = 'resolved'", "UPDATE exceptions SET state = 'open'"),
        (
            "fulfilled once",
            "UPDATE fulfilments SET order_id = -order_id",
            "UPDATE fulfilments SET order_id = -order_id",
        ),
        ("stuck", "UPDATE deliveries SET state = 'pending'", "UPDATE deliveries SET state = 'done'"),
    ];

    let broken_promises = async |sql: &'static str| {
        sqlx::query(sql).execute(&scene.database).await.unwrap();
        let audit = scene.run(&["audit", "--json"]).await.unwrap();
        let mut report: Value = serde_json::from_str(&audit.stdout).unwrap();
        report["promises"].as_array_mut().unwrap().retain(|promise| promise["violations"] != 0);
        (audit.status, each(&report["promises"], "promise").join("; "))
    };
    for (promise, tamper, mend) in cases {
        let (status, broken) = broken_promises(tamper).await;
        assert!(status == Some(1) && broken.contains(promise), "{tamper}: {status:?}, {broken}");
        assert_eq!(broken_promises(mend).await, (Some(0), String::new()), "{mend}");
    }
    scene.finish().await;
}

#[tokio::test]
async fn logs_hold_no_secret_and_no_customer_details() {
    let plan = plan().merchant("acme", &[Provider::Stripe]).proxied().env("RUST_LOG", "debug");
    let scene = start(plan).await;
    let (paystack, email, street) = (scene.paystack(), "bola@example.com", "12 Marina Road");
    let mut order = parcel_order(PRICE, "NGN", "warehouse");
    (order["customer"], order["items"][0]["data"]) = (json!({"email": email}), json!({"street": street}));

    // Failures say the most, so every stage of the way has one.
    scene.warehouse().reply(Reply::Refuse(500));
    scene.shop().open("o-1", &order, "paystack").await.unwrap();
    order["amount"] = email.into();
    scene.shop().save_order("o-2", &order).await.unwrap_err();
    let callback = &scene.pay("o-1").await.callbacks[0];
    assert_eq!(send(paystack, &callback.forged()).await, 401);
    assert_eq!(send(paystack, &edited(paystack, callback, |body| body["data"]["amount"] = email.into())).await, 200);
    pay_at(scene.acme().account("stripe"), full_price("stray")).await;
    scene.expect(Books { parcels: 0, dead_letters: 2, ..Books::sold(1).holding(PRICE, "unknown_reference") }).await;
    let worker = scene.node(Role::Worker);
    worker.proxies().broker.set(Link::Refusing);
    worker.proxies().database.set(Link::Refusing);
    becomes(
        "complaints",
        async || ["RabbitMQ", "waiting for the database"].map(|text| worker.log().contains(text)),
        [true; 2],
    )
    .await;

    let environment = scene.environment();
    let passwords = ["DATABASE_URL", "AMQP_URL"].map(|name| url::Url::parse(&environment[name]).unwrap());
    let mut hidden: Vec<&str> = passwords.iter().map(|url| url.password().unwrap()).collect();
    hidden
        .extend(environment.iter().filter(|(name, _)| name.starts_with("SANDBOX_")).map(|(_, secret)| secret.as_str()));
    let signature = callback.headers().remove(0).1;
    hidden.extend([email, street, PAYER_EMAIL, &signature]);
    for node in scene.nodes() {
        let log = node.log();
        assert!(!log.is_empty(), "{} wrote no log", node.name);
        for line in log.lines() {
            assert!(serde_json::from_str::<Value>(line).is_ok(), "{} wrote what is not JSON: {line}", node.name);
            assert!(hidden.iter().all(|text| !line.contains(text)), "{} gave something away: {line}", node.name);
        }
    }
    scene.finish().await;
}
