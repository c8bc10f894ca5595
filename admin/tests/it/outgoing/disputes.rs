//! A dispute is shown at once, and moves money only when it is lost.

use super::*;

#[tokio::test]
async fn every_providers_disputes_are_booked_once() {
    let scenarios = [
        Scenario::new(|can| can.disputes, a_won_dispute_costs_nothing),
        Scenario::new(|can| can.disputes, a_lost_dispute_is_charged_back_once),
        Scenario::new(|can| can.disputes, a_verdict_overtakes_its_dispute),
    ];
    play(two_workers(), scenarios.map(Scenario::with_notifications)).await;
}

async fn disputed(case: Case<'_>, amount: i64) -> (Paid, Event) {
    let paid = case.open_and_pay(full_price(ORDER)).await;
    case.expect(Books::sold(1)).await;
    let opened = case.account.open_dispute(paid.at_provider, amount).unwrap();
    (paid, opened)
}

async fn is_charged_back(case: Case<'_>, amount: i64, books: Books) {
    becomes("chargebacks", async || case.balance("chargebacks").await, -amount).await;
    case.expect(books).await;
    assert_eq!([case.balance("refunds").await, case.balance("provider:main").await], [0, amount - PRICE]);
}

fn in_dispute() -> Books {
    Books::sold(1).with_exception("dispute")
}

async fn a_won_dispute_costs_nothing(case: Case<'_>) {
    let (paid, opened) = disputed(case, PRICE).await;
    case.deliver(&opened).await;
    is_charged_back(case, 0, in_dispute()).await;
    assert_eq!(case.put("/refunds/k-1", &refund_of(&paid, AMOUNT)).await.status, 422, "the payer would be paid twice");

    case.deliver(&case.account.win_dispute(opened.id).unwrap()).await;

    is_charged_back(case, 0, Books::sold(1)).await;
    assert_eq!(case.told(), ["dispute.opened", "dispute.won", "order.paid"]);
}

async fn a_lost_dispute_is_charged_back_once(case: Case<'_>) {
    let (paid, opened) = disputed(case, AMOUNT).await;
    case.deliver(&opened).await;
    case.expect(in_dispute()).await;
    let lost = case.account.lose_dispute(opened.id).unwrap();
    case.deliver(&lost).await;
    is_charged_back(case, AMOUNT, in_dispute()).await;

    // Sending a refund lists the payment's refunds, where some providers show the lost dispute again.
    case.deliver(&lost).await;
    case.save("/refunds/k-1", &refund_of(&paid, AMOUNT)).await;
    case.reaches("/refunds/k-1", "accepted").await;

    is_charged_back(case, AMOUNT, in_dispute()).await;
    assert_eq!(case.told(), ["dispute.lost", "dispute.opened", "order.paid"]);
}

async fn a_verdict_overtakes_its_dispute(case: Case<'_>) {
    let (_, opened) = disputed(case, PRICE).await;
    case.deliver(&case.account.lose_dispute(opened.id).unwrap()).await;
    is_charged_back(case, PRICE, in_dispute()).await;

    case.deliver(&opened).await;

    is_charged_back(case, PRICE, in_dispute()).await;
    assert_eq!(case.order().await["state"], "refunded");
}
