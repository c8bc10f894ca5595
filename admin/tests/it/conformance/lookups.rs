//! The ladder of lookups finds what callbacks never told, and raises only what a person needs to see.

use paidonce_sandbox::providers::{Call, Fault, Times};
use paidonce_sandbox::stage::Role;

use crate::cases::*;
use crate::harness::*;

#[tokio::test]
async fn every_providers_lost_callbacks_are_made_up_for() {
    let faults = [Fault::RateLimit { retry_after_seconds: 1 }, Fault::ServerError, Fault::Garbage];
    let troubles = faults.map(|fault| {
        Scenario::new(|can| can.api, async move |case| trouble_is_raised_and_closes_itself(case, fault).await)
            .about(fault)
    });
    let scenarios = [
        Scenario::new(|can| can.api, a_dropped_callback_is_credited_and_fulfilled_once),
        Scenario::new(|_| true, an_attempt_that_nobody_pays_expires_quietly),
        Scenario::new(|can| can.api, an_abandoned_checkout_expires_quietly),
        Scenario::new(|can| can.refunds, a_payment_found_already_refunded_ships_nothing),
    ];
    play(quick_lookups().processes(Role::Worker, 2), troubles.into_iter().chain(scenarios)).await;
}

/// Paying first keeps the short ladder from ending before the payment, however slow the machine.
async fn a_dropped_callback_is_credited_and_fulfilled_once(case: Case<'_>) {
    let paid = case.account.pay(full_price(ORDER));
    case.open().await;
    case.expect(Books::sold(1)).await;
    let before = case.order().await;

    case.deliver(&paid).await;

    case.expect(Books::sold(1)).await;
    assert_eq!((case.order().await, case.merchant.warehouse.calls().len()), (before, 1));
}

async fn trouble_is_raised_and_closes_itself(case: Case<'_>, fault: Fault) {
    case.account.inject(Call::Lookup, fault, Times::Always);
    case.account.pay(full_price(ORDER));
    case.open().await;
    case.expect(Books::empty().with_exception("unresolved")).await;
    assert_eq!(each(&case.order().await["attempts"], "state"), ["pending"]);

    case.account.clear_faults();

    case.expect(Books::sold(1)).await;
}

async fn an_attempt_that_nobody_pays_expires_quietly(case: Case<'_>) {
    case.open().await;

    case.attempt_reaches("expired").await;

    assert_eq!(case.shop.list("/exceptions?state=resolved").await.unwrap().len(), 0);
    case.expect(Books::empty()).await;
    pay_at(case.account, full_price(ORDER)).await;
    case.expect(Books::sold(1)).await;
}

async fn an_abandoned_checkout_expires_quietly(case: Case<'_>) {
    assert_eq!(case.check_out().await.status, 201);

    case.account.let_a_day_pass();

    case.attempt_reaches("expired").await;
    case.expect(Books::empty()).await;
}

async fn a_payment_found_already_refunded_ships_nothing(case: Case<'_>) {
    case.pay_and_refund_unannounced();

    case.open().await;

    case.is_refunded_unshipped().await;
}
