//! Money that does not match is held in suspense under an exception, and what moves no money is only kept.

use paidonce_sandbox::providers::{Mode, Pay, Provider};
use paidonce_sandbox::shop::parcel_order;
use paidonce_sandbox::stage::Role;
use serde_json::json;
use time::{Duration, OffsetDateTime};

use crate::harness::*;

fn minutes_ago(minutes: i64) -> OffsetDateTime {
    OffsetDateTime::now_utc() - Duration::minutes(minutes)
}

#[tokio::test]
async fn money_that_does_not_match_is_held_once_and_ships_nothing() {
    let scene = start(plan().merchant("acme", &[Provider::Stripe])).await;
    for order in ["less", "more", "dollars", "cancelled", "early"] {
        scene.open(order).await;
    }
    scene.open_with("elsewhere", "stripe", "warehouse").await;
    scene.shop().post("/orders/cancelled/cancel", &json!({})).await.unwrap();
    let cases = [
        (Pay::new("less", PRICE - 1, "NGN"), "amount_mismatch", Some("open")),
        (Pay::new("more", PRICE + 1, "NGN"), "amount_mismatch", Some("open")),
        (Pay::new("dollars", PRICE, "USD"), "currency_mismatch", Some("open")),
        (full_price("cancelled"), "order_cancelled", Some("cancelled")),
        (full_price("early").at(minutes_ago(16)), "predates_attempt", Some("open")),
        (full_price("elsewhere"), "unknown_reference", Some("open")),
        (Pay::new("nobody", 700, "NGN"), "unknown_reference", None),
    ];

    let mut books = Books::empty();
    for (pay, kind, _) in &cases {
        let paid = pay_at(scene.paystack(), pay.clone()).await;
        let again = reworded(scene.paystack(), &paid.callbacks[0]);
        assert_eq!(send(scene.paystack(), &again).await, 200);
        books = books.holding(if pay.currency == "NGN" { pay.amount } else { 0 }, kind);
    }

    scene.expect(books).await;
    assert_eq!(scene.shop().balances().await.unwrap().of("suspense", "USD"), PRICE);
    let exceptions = scene.shop().open_exceptions().await.unwrap();
    for (Pay { reference, amount, currency, .. }, kind, order_state) in cases {
        let row = exceptions.iter().find(|row| row["reference"] == *reference).expect(&reference);
        assert_eq!(
            json!([row["kind"], row["amount"], row["currency"]]),
            json!([kind, amount, currency]),
            "{reference}"
        );
        if let Some(state) = order_state {
            let order = scene.order(&reference).await;
            assert_eq!(json!([order["state"], order["credited"]]), json!([state, 0]), "{reference}");
        }
    }
    assert_eq!(scene.count("SELECT count(*) FROM fulfilments").await, 0);
    scene.finish().await;
}

#[tokio::test]
async fn a_second_genuine_payment_is_held_by_any_attempt_of_the_order() {
    let scene = start(plan()).await;
    scene.open("o-1").await;
    scene.shop().save_attempt("another", "o-1", "paystack").await.unwrap();
    scene.pay("o-1").await;
    scene.expect(Books::sold(1)).await;

    scene.pay("o-1").await;
    scene.pay("another").await;

    scene.expect(Books::sold(1).holding(PRICE, "second_payment").holding(PRICE, "second_payment")).await;
    assert_eq!(each(&scene.order("o-1").await["payments"], "disposition"), ["credited", "held", "held"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_short_payment_does_not_stop_the_right_one() {
    let scene = start(plan()).await;
    scene.open("o-1").await;

    pay_at(scene.paystack(), Pay::new("o-1", 25_000, "NGN")).await;
    scene.pay("o-1").await;

    scene.expect(Books::sold(1).holding(25_000, "amount_mismatch")).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_fee_that_the_payer_bore_is_not_an_overpayment() {
    let scene = start(plan()).await;
    scene.open("o-1").await;

    pay_at(scene.paystack(), full_price("o-1").payer_borne_fee(38_072)).await;

    scene.expect(Books::sold(1)).await;
    assert_eq!(scene.shop().balances().await.unwrap().of("provider:paystack", "NGN"), -PRICE);
    scene.finish().await;
}

#[tokio::test]
async fn an_attempt_saved_soon_after_its_payment_claims_it_and_one_saved_late_does_not() {
    let scene = start(plan()).await;
    pay_at(scene.paystack(), full_price("soon").at(minutes_ago(10))).await;
    pay_at(scene.paystack(), full_price("late").at(minutes_ago(16))).await;
    scene.expect(Books::empty().holding(PRICE, "unknown_reference").holding(PRICE, "unknown_reference")).await;

    scene.open("soon").await;
    scene.open("late").await;

    scene.expect(Books::sold(1).holding(PRICE, "predates_attempt")).await;
    assert_eq!(scene.warehouse().parcels()[0].order(), "soon");
    scene.finish().await;
}

#[tokio::test]
async fn another_shops_payment_on_a_shared_account_is_kept_and_not_booked() {
    let scene = start(plan().set("merchants.acme.accounts.paystack.reference_prefix", "acme-")).await;
    scene.open("acme-1").await;

    scene.pay("neighbour-1").await;
    scene.pay("acme-1").await;

    scene.expect(Books::sold(1)).await;
    assert_eq!(scene.count("SELECT count(*) FROM events").await, 2);
    assert_eq!(scene.count("SELECT count(*) FROM ledger").await, 1);
    scene.shop().save_order("o-2", &parcel_order(PRICE, "NGN", "warehouse")).await.unwrap();
    let refusal = scene.shop().save_attempt("neighbour-2", "o-2", "paystack").await.unwrap_err().to_string();
    assert!(refusal.contains("422") && refusal.contains("acme-"), "{refusal}");
    scene.finish().await;
}

#[tokio::test]
async fn a_payment_in_the_wrong_mode_books_nothing() {
    for (ours, theirs) in [(Mode::Live, Mode::Test), (Mode::Test, Mode::Live)] {
        let mut plan = plan();
        plan.mode = ours;
        let scene = start(plan).await;
        scene.open("o-1").await;

        pay_at(scene.paystack(), full_price("o-1").mode(theirs)).await;

        scene.expect(Books::empty().with_exception("wrong_mode")).await;
        assert_eq!(scene.count("SELECT count(*) FROM ledger").await, 0);
        scene.finish().await;
    }
}

#[tokio::test]
async fn an_event_that_moves_no_money_is_only_kept() {
    let scene = start(plan()).await;

    let event = json!({"event": "customeridentification.success", "data": {"customer_id": 7}});
    assert_eq!(send(scene.paystack(), &scene.paystack().callback(event.to_string())).await, 200);

    scene.expect(Books::empty()).await;
    assert_eq!(scene.count("SELECT count(*) FROM events").await, 1);
    scene.finish().await;
}

#[tokio::test]
async fn unreadable_events_become_dead_letters_and_hold_up_nothing_in_their_batch() {
    let scene = start(plan()).await;
    let paystack = scene.paystack();
    scene.open("spoilt").await;
    let spoilt = &paystack.pay(full_price("spoilt")).callbacks[0];
    let unreadable = [
        paystack.callback("not JSON"),
        paystack.callback(&b"\xff\xfe\0"[..]),
        edited(paystack, spoilt, |body| body["data"]["amount"] = json!(2_500_000.5)),
        edited(paystack, spoilt, |body| body["data"]["amount"] = json!(-PRICE)),
    ];

    // With the worker stopped they pile up, and it meets them together.
    scene.node(Role::Worker).kill().await;
    for (order, callback) in names(unreadable.len()).iter().zip(&unreadable) {
        assert_eq!(send(paystack, callback).await, 200);
        scene.open(order).await;
        scene.pay(order).await;
    }
    scene.start_all().await.unwrap();

    scene.expect(Books { dead_letters: 4, ..Books::sold(4) }).await;
    assert_eq!(scene.count("SELECT count(*) FROM dead_letters WHERE cause = 'unreadable'").await, 4);
    scene.finish().await;
}

#[tokio::test]
async fn an_event_that_the_database_refuses_delays_no_other_and_becomes_a_dead_letter() {
    one_event_of_ten_fails_with("check_violation").await;
}

#[tokio::test]
async fn an_event_that_always_times_out_delays_no_other_and_becomes_a_dead_letter() {
    one_event_of_ten_fails_with("query_canceled").await;
}

async fn one_event_of_ten_fails_with(condition: &str) {
    let scene = start(plan().set("timing.retry_after", json!(["1h"]))).await;
    let refuse = format!(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS \
        $$ BEGIN RAISE {condition} USING MESSAGE = 'refused_for_the_test'; END $$; \
        CREATE TRIGGER refuse BEFORE INSERT ON payments FOR EACH ROW WHEN (NEW.reference = 'o-5') EXECUTE FUNCTION refuse()"
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(refuse)).execute(&scene.database).await.unwrap();
    scene.node(Role::Worker).kill().await;
    let orders = names(10);
    for order in &orders {
        scene.open(order).await;
    }
    futures_util::future::join_all(orders.iter().map(|order| scene.pay(order))).await;

    scene.start_all().await.unwrap();
    becomes("the books while it waits", async || scene.books(scene.acme()).await.unwrap(), Books::sold(9)).await;

    let an_hour_passes = "UPDATE outbox SET due_at = now() WHERE kind = 'event' AND tries = 1";
    becomes("retries", async || sqlx::query(an_hour_passes).execute(&scene.database).await.unwrap().rows_affected(), 1)
        .await;
    scene.expect(Books { dead_letters: 1, ..Books::sold(9) }).await;
    assert_eq!(scene.count("SELECT count(*) FROM dead_letters WHERE error LIKE '%refused_for_the_test%'").await, 1);
    scene.finish().await;
}
