//! Whatever a provider's callbacks look like, they end in the same books.

use futures_util::future::join_all;
use paidonce_sandbox::providers::{Call, Mode, Pay};
use paidonce_sandbox::shop::parcel_order;

use crate::cases::*;
use crate::harness::*;

#[tokio::test]
async fn every_providers_callbacks_credit_once() {
    let scenarios = [
        Scenario::new(|_| true, repeats_change_nothing).under_each_signing(),
        Scenario::new(|_| true, a_forgery_is_refused).under_each_signing(),
        Scenario::new(|can| !can.signed_body, an_unsigned_body_is_not_believed),
        Scenario::new(|can| can.failure_callbacks, a_decline_is_not_final),
        Scenario::new(|can| can.failure_callbacks, a_late_decline_changes_nothing),
        Scenario::new(|_| true, a_wrong_amount_and_a_second_payment_are_held),
        Scenario::new(|can| can.other_currencies, amounts_keep_their_currencys_exponent),
        Scenario::new(|can| can.payer_borne_fee, a_fee_that_the_payer_bore_is_booked_apart),
        Scenario::new(|can| can.mode_in_events, a_test_payment_books_nothing),
    ];
    play(plan(), scenarios).await;
}

async fn repeats_change_nothing(case: Case<'_>) {
    case.open().await;
    let paid = case.account.pay(full_price(ORDER).fee(FEE));
    join_all([&paid; 5].map(|paid| case.deliver(paid))).await;
    case.expect(Books::sold(1)).await;

    case.deliver(&paid).await;
    case.deliver(&case.account.announce_again(paid.id).unwrap()).await;

    case.expect(Books::sold(1)).await;
    let provider_id = &case.account.payments_for(ORDER)[0].provider_id;
    assert_eq!(each(&case.order().await["payments"], "provider_id"), [provider_id]);
    assert_eq!(case.merchant.warehouse.calls().len(), 1);
}

async fn a_forgery_is_refused(case: Case<'_>) {
    case.open().await;

    for callback in case.account.pay(full_price(ORDER)).callbacks {
        assert_eq!(send(case.account, &callback.forged()).await, 401);
    }

    case.expect(Books::empty()).await;
}

async fn an_unsigned_body_is_not_believed(case: Case<'_>) {
    case.open().await;
    let declined = case.account.decline(full_price(ORDER));
    let lie = String::from_utf8_lossy(&declined.callbacks[0].body).replace("failed", "successful");

    assert_eq!(send(case.account, &case.account.callback(lie)).await, 200);

    case.attempt_reaches("failed").await;
    case.expect(Books::empty()).await;
    assert!(case.account.calls(Call::Lookup) > 0);
}

async fn a_decline_is_not_final(case: Case<'_>) {
    case.open().await;
    case.deliver(&case.account.decline(full_price(ORDER))).await;
    case.attempt_reaches("failed").await;

    pay_at(case.account, full_price(ORDER)).await;

    case.expect(Books::sold(1)).await;
}

async fn a_late_decline_changes_nothing(case: Case<'_>) {
    case.open().await;
    let (declined, mut paid) = (case.account.decline(full_price(ORDER)), case.account.pay(full_price(ORDER)));
    paid.callbacks.reverse();
    case.deliver(&paid).await;
    case.expect(Books::sold(1)).await;

    case.deliver(&declined).await;

    case.expect(Books::sold(1)).await;
    assert_eq!(each(&case.order().await["attempts"], "state"), ["succeeded"]);
}

async fn a_wrong_amount_and_a_second_payment_are_held(case: Case<'_>) {
    case.open_and_pay(Pay::new(ORDER, PRICE - 1, "NGN")).await;
    case.expect(Books::empty().holding(PRICE - 1, "amount_mismatch")).await;

    pay_at(case.account, full_price(ORDER)).await;
    pay_at(case.account, full_price(ORDER)).await;

    case.expect(Books::sold(1).holding(PRICE - 1, "amount_mismatch").holding(PRICE, "second_payment")).await;
}

async fn amounts_keep_their_currencys_exponent(case: Case<'_>) {
    let prices = [(102_409, "USD"), (5_001, "XOF")];
    for (amount, currency) in prices {
        case.shop.open(currency, &parcel_order(amount, currency, "warehouse"), ACCOUNT).await.unwrap();
        pay_at(case.account, Pay::new(currency, amount, currency)).await;
    }

    case.expect(Books { parcels: 2, ..Books::empty() }).await;
    let balances = case.shop.balances().await.unwrap();
    assert_eq!(prices.map(|(_, currency)| (balances.of("sales", currency), currency)), prices);
}

async fn a_fee_that_the_payer_bore_is_booked_apart(case: Case<'_>) {
    case.open_and_pay(full_price(ORDER).payer_borne_fee(FEE)).await;

    case.expect(Books::sold(1)).await;
    assert_eq!([case.balance("fees").await, case.balance("provider:main").await], [0, -PRICE]);
}

async fn a_test_payment_books_nothing(case: Case<'_>) {
    case.open().await;

    pay_at(case.account, full_price(ORDER).mode(Mode::Test)).await;

    case.expect(Books::empty().with_exception("wrong_mode")).await;
}
