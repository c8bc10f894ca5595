//! A checkout makes one charge however often it is asked for, and a return page can ask how it went.

use futures_util::future::{join, join_all};
use paidonce_sandbox::providers::{Call, Fault, Moment, Pay, Times};
use serde_json::{Value, json};

use crate::cases::*;
use crate::harness::*;

#[tokio::test]
async fn every_providers_checkout_charges_once() {
    let scenarios = [
        Scenario::new(|can| can.api, a_repeated_checkout_gives_the_same_instructions),
        Scenario::new(|can| can.api, a_checkout_whose_answer_was_lost_is_not_made_again),
        Scenario::new(|can| can.api, a_checkout_that_was_turned_away_can_be_repeated),
        Scenario::new(|can| !can.api, a_provider_without_checkout_says_so),
        Scenario::new(|can| can.api, a_check_finds_the_payment_and_its_fee),
        Scenario::new(|can| can.api, a_check_finds_a_short_payment),
        Scenario::new(|can| can.api, a_check_that_races_the_callback_credits_once),
    ];
    play(plan(), scenarios).await;
}

async fn check(case: Case<'_>) -> Value {
    case.post(&format!("/attempts/{ORDER}/check"), &json!({})).await
}

fn charges(case: Case<'_>) -> Vec<i64> {
    case.account.payments_for(ORDER).iter().map(|payment| payment.amount).collect()
}

async fn a_repeated_checkout_gives_the_same_instructions(case: Case<'_>) {
    let mut answers = join_all([case; 5].map(Case::check_out)).await;
    answers.push(case.check_out().await);

    let instructions = &answers[0].body["checkout"];
    assert!(instructions["url"].is_string() || instructions["bank_transfer"].is_object(), "{answers:?}");
    assert!(answers.iter().all(|answer| answer.body["checkout"] == *instructions), "{answers:?}");
    assert_eq!((charges(case), case.account.calls(Call::Checkout)), (vec![PRICE], 1));
    pay_at(case.account, full_price(ORDER)).await;
    case.expect(Books::sold(1)).await;
}

async fn a_checkout_whose_answer_was_lost_is_not_made_again(case: Case<'_>) {
    case.account.inject(Call::Checkout, Fault::LoseAnswer, Times::ONCE);
    assert_eq!(case.check_out().await.status, 502);

    let repeat = case.check_out().await;

    // A provider that replays gives the first link. Any other leaves the shop to make a new attempt.
    assert!(repeat.body["checkout"].is_object() || repeat.status == 409, "{repeat:?}");
    assert_eq!(charges(case), [PRICE]);
    case.account.pay(full_price(ORDER));
    assert_eq!(check(case).await["state"], "succeeded");
    case.expect(Books::sold(1)).await;
}

async fn a_checkout_that_was_turned_away_can_be_repeated(case: Case<'_>) {
    case.account.inject(Call::Checkout, Fault::RateLimit { retry_after_seconds: 0 }, Times::ONCE);
    assert_eq!(case.check_out().await.status, 502);

    assert_eq!((case.check_out().await.status, charges(case)), (200, vec![PRICE]));
}

async fn a_provider_without_checkout_says_so(case: Case<'_>) {
    let refusal = case.check_out().await;

    assert_eq!((refusal.status, &refusal.body["field"]), (422, &json!("checkout")));
}

async fn a_check_finds_the_payment_and_its_fee(case: Case<'_>) {
    case.check_out().await;
    assert_eq!(check(case).await["state"], "pending");
    case.account.pay(full_price(ORDER).fee(FEE));
    case.account.inject(Call::Lookup, Fault::ServerError, Times::Always);
    let unanswered = check(case).await;
    assert!(unanswered["state"] == "pending" && unanswered["lookup_error"].is_string(), "{unanswered}");
    case.account.clear_faults();
    // Any login token is now refused.
    case.account.let_a_day_pass();

    assert_eq!(check(case).await["state"], "succeeded");

    case.expect(Books::sold(1)).await;
    assert_eq!([case.balance("fees").await, case.balance("provider:main").await], [-FEE, FEE - PRICE]);
}

async fn a_check_finds_a_short_payment(case: Case<'_>) {
    case.check_out().await;
    case.account.pay(Pay::new(ORDER, PRICE - 100, "NGN"));

    check(case).await;

    case.expect(Books::empty().holding(PRICE - 100, "amount_mismatch")).await;
}

async fn a_check_that_races_the_callback_credits_once(case: Case<'_>) {
    case.open().await;
    let paid = case.account.pay(full_price(ORDER));
    let mut answer = case.account.hold(Call::Lookup, Moment::AfterActing);
    let callback_meets_answer = async {
        answer.reached().await;
        case.deliver(&paid).await;
        answer.release();
    };

    join(join_all([case; 3].map(check)), callback_meets_answer).await;

    case.expect(Books::sold(1)).await;
    assert_eq!((each(&case.order().await["payments"], "id").len(), case.merchant.warehouse.calls().len()), (1, 1));
}
