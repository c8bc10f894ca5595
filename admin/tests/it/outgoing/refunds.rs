//! Refunds, whoever starts them: each is booked once, and together they never pass the payment.

use futures_util::future::join_all;
use paidonce_sandbox::providers::{Fault, Pay, Times};
use paidonce_sandbox::shop::Reply;

use super::*;

/// Lookups are far off, so each change of state here comes from a callback.
#[tokio::test]
async fn every_providers_refunds_are_booked_once() {
    let scenarios = [
        Scenario::new(|can| can.refunds, racing_refunds_never_pass_the_payment),
        Scenario::new(|can| can.refunds, two_equal_refunds_are_two_even_if_an_answer_is_lost),
        Scenario::new(|can| can.refunds, a_failed_refund_frees_its_amount),
        Scenario::new(|can| can.refunds, a_held_payment_is_refunded_out_of_suspense),
        Scenario::new(|can| can.refunds, dashboard_refunds_are_not_added_to_running_totals),
        Scenario::new(|can| can.refunds, a_refund_arrives_before_its_payment),
        Scenario::new(|can| can.refunds, a_full_refund_stops_undelivered_items),
        Scenario::new(|can| can.refunds, items_go_out_after_all_when_the_refund_fails),
        Scenario::new(|can| !can.refunds, a_provider_without_refunds_refuses),
    ];
    // Items that the warehouse refuses stay pending for as long as the test may wait.
    let plan = plan().processes(Role::Worker, 2).set("timing.retry_after", json!(vec!["300ms"; 400]));
    play(plan, scenarios.map(Scenario::with_notifications)).await;
}

/// Asks for a refund, and gives its id at the provider.
async fn accepted(case: Case<'_>, path: &str, paid: &Paid, amount: i64) -> Id {
    case.save(path, &refund_of(paid, amount)).await;
    case.reaches(path, "accepted").await;
    case.account.refunds().pop().unwrap().id
}

async fn complete(case: Case<'_>, refund: Id) {
    case.deliver(&case.account.complete_refund(refund).unwrap()).await;
}

async fn has_refunded(case: Case<'_>, amount: i64, books: Books) {
    becomes("refunded", async || case.order().await["refunded"].take(), json!(amount)).await;
    case.expect(books).await;
    assert_eq!([case.balance("refunds").await, case.balance("provider:main").await], [-amount, amount - PRICE]);
    assert_eq!(case.order().await["state"], if amount == PRICE { "refunded" } else { "paid" });
}

async fn racing_refunds_never_pass_the_payment(case: Case<'_>) {
    let (paid, share) = (case.open_and_pay(full_price(ORDER)).await, PRICE * 3 / 10);

    let ask = async |number| case.put(&format!("/refunds/k-{number}"), &refund_of(&paid, share)).await.status;
    let mut statuses = join_all((0..10).map(ask)).await;

    statuses.sort_unstable();
    assert_eq!(statuses, [[201; 3].as_slice(), &[422; 7]].concat());
    case.expect(Books::sold(1)).await;
    assert_eq!((case.account.refunds().len(), case.balance("refunds").await), (3, 0));
    join_all(case.account.refunds().iter().map(|refund| complete(case, refund.id))).await;
    has_refunded(case, 3 * share, Books::sold(1)).await;
    assert_eq!(case.put("/refunds/more", &refund_of(&paid, PRICE - 3 * share + 1)).await.status, 422);
}

async fn two_equal_refunds_are_two_even_if_an_answer_is_lost(case: Case<'_>) {
    let paid = case.open_and_pay(full_price(ORDER)).await;
    accepted(case, "/refunds/k-1", &paid, AMOUNT).await;
    case.account.inject(Call::Refund, Fault::LoseAnswer, Times::ONCE);

    case.save("/refunds/k-2", &refund_of(&paid, AMOUNT)).await;
    becomes("refunds at the provider", async || case.account.refunds().len(), 2).await;
    join_all(case.account.refunds().iter().map(|refund| complete(case, refund.id))).await;

    has_refunded(case, 2 * AMOUNT, Books::sold(1)).await;
    case.reaches("/refunds/k-2", "succeeded").await;
    assert_eq!(case.told(), ["order.paid", "refund.succeeded", "refund.succeeded"]);
}

async fn a_failed_refund_frees_its_amount(case: Case<'_>) {
    let paid = case.open_and_pay(full_price(ORDER)).await;
    case.expect(Books::sold(1)).await;
    let first = accepted(case, "/refunds/k-1", &paid, PRICE).await;
    case.deliver(&case.account.fail_refund(first).unwrap()).await;
    case.reaches("/refunds/k-1", "failed").await;

    complete(case, accepted(case, "/refunds/k-2", &paid, PRICE).await).await;

    has_refunded(case, PRICE, Books::sold(1)).await;
    assert_eq!(case.told(), ["order.paid", "order.refunded", "refund.failed", "refund.succeeded"]);
}

async fn a_held_payment_is_refunded_out_of_suspense(case: Case<'_>) {
    let paid = case.open_and_pay(Pay::new(ORDER, AMOUNT, "NGN")).await;

    complete(case, accepted(case, "/refunds/k-1", &paid, AMOUNT).await).await;

    case.expect(Books::empty()).await;
    assert_eq!([case.balance("refunds").await, case.balance("provider:main").await], [0, 0]);
    assert_eq!(case.order().await["state"], "open");
}

async fn dashboard_refunds_are_not_added_to_running_totals(case: Case<'_>) {
    let paid = case.open_and_pay(full_price(ORDER)).await;
    let mut events = Vec::new();
    for total in [AMOUNT, 2 * AMOUNT] {
        let started = case.account.refund_in_dashboard(paid.at_provider, AMOUNT).unwrap();
        let completed = case.account.complete_refund(started.id).unwrap();
        case.deliver(&completed).await;
        has_refunded(case, total, Books::sold(1)).await;
        events.extend([started, completed]);
    }

    for event in events.iter().rev() {
        case.deliver(event).await;
    }

    has_refunded(case, 2 * AMOUNT, Books::sold(1)).await;
    assert_eq!(case.put("/refunds/k-1", &refund_of(&paid, PRICE - AMOUNT)).await.status, 422);
}

async fn a_refund_arrives_before_its_payment(case: Case<'_>) {
    case.open().await;
    let [paid, refunded] = case.pay_and_refund_unannounced();
    case.deliver(&refunded).await;
    case.drain().await;

    case.deliver(&paid).await;

    case.is_refunded_unshipped().await;
}

/// Pays an order whose parcel the warehouse keeps refusing, and asks for all of it back.
async fn refunding_an_unshipped_order(case: Case<'_>) -> Id {
    case.merchant.warehouse.reply(Reply::Refuse(429));
    let paid = case.open_and_pay(full_price(ORDER)).await;
    becomes("a refused delivery", async || case.merchant.warehouse.calls().is_empty(), false).await;
    accepted(case, "/refunds/k-1", &paid, PRICE).await
}

async fn a_full_refund_stops_undelivered_items(case: Case<'_>) {
    complete(case, refunding_an_unshipped_order(case).await).await;

    case.is_refunded_unshipped().await;
    assert_eq!(each(&case.order().await["fulfilments"], "state"), ["cancelled"]);
}

async fn items_go_out_after_all_when_the_refund_fails(case: Case<'_>) {
    let refund = refunding_an_unshipped_order(case).await;

    case.deliver(&case.account.fail_refund(refund).unwrap()).await;
    case.reaches("/refunds/k-1", "failed").await;
    case.merchant.warehouse.reply(Reply::Accept);

    has_refunded(case, 0, Books::sold(1)).await;
}

async fn a_provider_without_refunds_refuses(case: Case<'_>) {
    let paid = case.open_and_pay(full_price(ORDER)).await;

    let refusal = case.put("/refunds/k-1", &refund_of(&paid, AMOUNT)).await;

    assert!(refusal.status == 422 && text(&refusal.body["detail"]).contains("no refund API"), "{refusal:?}");
}
