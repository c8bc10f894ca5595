//! A sweep books what no callback or lookup reported, once, and leaves an account's past alone.

use futures_util::future::join;
use paidonce_sandbox::providers::{Call, Pay};
use paidonce_sandbox::stage::{Output, Role};
use serde_json::Value;
use time::{Duration, OffsetDateTime};

use crate::cases::*;
use crate::harness::*;

/// More than a page at every provider.
const PAST_PAYMENTS: i64 = 110;
const STRAY: i64 = 70_000;

#[tokio::test]
async fn reconcile_sweeps_every_provider() {
    let scenarios = [
        Scenario::new(|can| can.api, sweeping_at_once_and_again_books_once),
        Scenario::new(|can| can.refunds, a_payment_swept_after_its_refund_ships_nothing),
    ];
    play(plan(), scenarios).await;
}

#[tokio::test]
async fn two_pods_sweep_every_provider_on_a_schedule() {
    let plan = plan().set("timing.sweep_every", "300ms").processes(Role::Worker, 2);
    play(plan, [Scenario::new(|can| can.api, scheduled_sweeps_book_once)]).await;
}

/// Makes an order's payment and a stray one that only a sweep can find, and gives the books that it must leave.
async fn lose_two_payments(case: Case<'_>) -> Books {
    case.open().await;
    case.account.decline(full_price("declined"));
    case.account.add_history([full_price(ORDER), Pay::new("stray", STRAY, "NGN")]);
    Books::sold(1).holding(STRAY, "unknown_reference")
}

fn add_past(case: Case<'_>, count: i64) {
    let earlier = OffsetDateTime::now_utc() - Duration::hours(3);
    case.account.add_history((0..count).map(|number| full_price(&format!("past-{number}")).at(earlier)));
}

async fn reconcile(case: Case<'_>) -> Value {
    let mut command = case.scene.command(&["reconcile", "--json"]);
    command.env("PAIDONCE_KEY", case.shop.key());
    let output = Output::of(command).await.unwrap();
    assert_eq!(output.status, Some(0), "{}", output.text());
    serde_json::from_str::<Value>(&output.stdout).unwrap()["data"][0].take()
}

async fn sweeping_at_once_and_again_books_once(case: Case<'_>) {
    add_past(case, PAST_PAYMENTS);
    let books = lose_two_payments(case).await;

    join(reconcile(case), reconcile(case)).await;
    case.expect(books.clone()).await;
    let again = reconcile(case).await;

    assert_eq!([&again["listed"], &again["credited"], &again["held"]], [PAST_PAYMENTS + 3, 0, 0]);
    case.expect(books).await;
}

async fn a_payment_swept_after_its_refund_ships_nothing(case: Case<'_>) {
    case.open().await;
    case.pay_and_refund_unannounced();

    reconcile(case).await;

    case.is_refunded_unshipped().await;
}

async fn scheduled_sweeps_book_once(case: Case<'_>) {
    add_past(case, 3);
    let books = lose_two_payments(case).await;

    case.expect(books.clone()).await;
    case.is_asked(Call::List, 3).await;

    case.expect(books).await;
    assert_eq!(case.merchant.warehouse.calls().len(), 1);
}
