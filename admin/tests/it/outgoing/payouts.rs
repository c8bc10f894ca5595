//! A payout's life after it is sent, and the limits on asking for one.

use futures_util::future::join_all;
use paidonce_sandbox::providers::Provider;

use super::*;

const TRANSFER_FEE: i64 = 1075;

/// Lookups are far off, so each change of state here comes from a callback.
#[tokio::test]
async fn every_providers_payouts_are_booked_when_confirmed() {
    let scenarios = [
        Scenario::new(|can| can.payouts, accepted_is_not_succeeded),
        Scenario::new(|can| can.payouts, a_failure_is_final),
        Scenario::new(|can| can.payout_reversals, a_reversal_follows_a_success),
        Scenario::new(|can| can.payout_reversals, a_reversal_overtakes_its_success),
        Scenario::new(|can| can.payout_reversals, a_reversal_comes_with_no_success),
        Scenario::new(|can| !can.payouts, a_provider_without_payouts_refuses),
        Scenario::new(|can| can.payouts, payouts_are_off_until_turned_on).set("accounts.main.payouts", json!(false)),
        Scenario::new(|can| can.payouts, limits_hold_under_racing_requests)
            .set("accounts.main.payout_limits.NGN", json!({"each": 2 * AMOUNT, "daily": 4 * AMOUNT})),
    ];
    play(plan().processes(Role::Worker, 2), scenarios.map(Scenario::with_notifications)).await;
}

async fn accepted(case: Case<'_>) -> (Request<'_>, Id) {
    let request = Kind::Payout.prepare(case).await;
    request.ask().await;
    request.reaches("accepted").await;
    (request, case.account.transfers()[0].id)
}

/// In flight, paid out, and held by the provider.
async fn balances(case: Case<'_>) -> [i64; 3] {
    let balances = case.shop.balances().await.unwrap();
    ["payouts_in_flight", "payouts", "provider:main"].map(|account| balances.of(account, "NGN"))
}

/// Delivers the events twice over, and checks that the payout ends in this state with its money back.
async fn comes_back(request: &Request<'_>, events: &[&Event], state: &str) {
    let case = request.case;
    for event in events.iter().chain(events) {
        case.deliver(event).await;
    }
    request.reaches(state).await;
    request.ask().await;
    case.expect(Books::empty()).await;
    request.reaches(state).await;
    assert_eq!((balances(case).await, case.account.calls(Call::Transfer)), ([0; 3], 1));
}

async fn accepted_is_not_succeeded(case: Case<'_>) {
    case.account.set_transfer_fee(TRANSFER_FEE);
    let (request, _) = accepted(case).await;
    assert_eq!(balances(case).await, [-AMOUNT, 0, AMOUNT]);
    assert_eq!(case.put(request.path, &payout_of(AMOUNT + 1)).await.status, 409);

    let completed = request.complete().await;
    join_all([&completed; 3].map(|event| case.deliver(event))).await;

    request.reaches("succeeded").await;
    case.expect(Books::empty()).await;
    assert_eq!(
        (balances(case).await, case.balance("fees").await),
        ([0, -AMOUNT, AMOUNT + TRANSFER_FEE], -TRANSFER_FEE)
    );
    let recipient = &case.account.transfers()[0].recipient;
    assert_eq!([&recipient.bank_code, &recipient.account_number], ["058", "0123456789"]);
    assert_eq!(case.told(), ["payout.succeeded"]);
}

async fn a_failure_is_final(case: Case<'_>) {
    let (request, id) = accepted(case).await;

    comes_back(&request, &[&case.account.fail_transfer(id).unwrap()], "failed").await;

    assert_eq!(case.told(), ["payout.failed"]);
}

async fn a_reversal_follows_a_success(case: Case<'_>) {
    let (request, id) = accepted(case).await;
    case.deliver(&request.complete().await).await;
    request.has_happened_once().await;

    comes_back(&request, &[&case.account.reverse_transfer(id).unwrap()], "reversed").await;

    assert_eq!(case.told(), ["payout.reversed", "payout.succeeded"]);
}

async fn a_reversal_overtakes_its_success(case: Case<'_>) {
    let (request, id) = accepted(case).await;
    let completed = request.complete().await;
    case.deliver(&case.account.reverse_transfer(id).unwrap()).await;
    request.reaches("reversed").await;

    comes_back(&request, &[&completed], "reversed").await;

    assert_eq!(case.told(), ["payout.reversed"]);
}

async fn a_reversal_comes_with_no_success(case: Case<'_>) {
    let (request, id) = accepted(case).await;

    comes_back(&request, &[&case.account.reverse_transfer(id).unwrap()], "reversed").await;
}

async fn is_refused(case: Case<'_>, why: &str) {
    let refusal = case.put("/payouts/k-1", &payout_of(AMOUNT)).await;
    assert!(refusal.status == 422 && text(&refusal.body["detail"]).contains(why), "{refusal:?}");
    case.expect(Books::empty()).await;
    assert_eq!(case.account.calls(Call::Transfer), 0);
}

async fn a_provider_without_payouts_refuses(case: Case<'_>) {
    is_refused(case, "has no payouts").await;
}

async fn payouts_are_off_until_turned_on(case: Case<'_>) {
    is_refused(case, "payouts are off").await;
}

async fn limits_hold_under_racing_requests(case: Case<'_>) {
    assert_eq!(case.put("/payouts/large", &payout_of(2 * AMOUNT + 1)).await.status, 422);

    // Each is a little over a quarter of the day's limit, and none is like another.
    let ask = async |extra| case.put(&format!("/payouts/k-{extra}"), &payout_of(AMOUNT + extra)).await.status;
    let mut statuses = join_all((1..=10).map(ask)).await;

    statuses.sort_unstable();
    assert_eq!(statuses, [[201; 3].as_slice(), &[422; 7]].concat());
    case.expect(Books::empty()).await;
    assert_eq!(case.account.transfers().len(), 3);
}

#[tokio::test]
async fn monnifys_refusal_of_a_look_alike_delays_the_payout_and_does_not_fail_it() {
    let scene = start(plan().account("acme", ACCOUNT, Provider::Monnify).set("timing.escalate_after", "1h")).await;
    let monnify = scene.acme().account(ACCOUNT);

    for path in ["/payouts/first", "/payouts/second"] {
        scene.shop().put(path, &payout_of(AMOUNT)).await.unwrap();
        scene.drain().await;
    }

    let second = scene.shop().get("/payouts/second").await.unwrap();
    assert!(second["state"] == "pending" && text(&second["cause"]).contains("D07"), "{second}");
    assert_eq!((monnify.transfers().len(), monnify.calls(Call::Transfer)), (1, 2));
    scene.finish().await;
}
