use ExceptionKind::*;
use time::Duration;

use super::*;

fn rematch(id: &str) -> Fact {
    Fact::Rematch(PaymentName::Id(id.into()))
}

fn decided(decision: Decision) -> Fact {
    Fact::Decided { payment: "1".into(), decision }
}

#[test]
fn what_does_not_match_is_held_whole_and_ships_nothing() {
    let dollars = Money::new(PRICE, "USD".parse().unwrap());
    for (report, kind) in [
        (report("1", "nobody"), UnknownReference),
        (PaymentReport { reference: None, ..report("1", "a") }, UnknownReference),
        (PaymentReport { received: naira(PRICE - 1), ..report("1", "a") }, AmountMismatch),
        (PaymentReport { received: naira(PRICE + 1), ..report("1", "a") }, AmountMismatch),
        (PaymentReport { received: dollars, ..report("1", "a") }, CurrencyMismatch),
        (PaymentReport { paid_at: Some(NOW - Duration::minutes(16)), ..report("1", "a") }, PredatesAttempt),
    ] {
        let mut shop = Shop::with(&["a"]);
        shop.learns([paid(report.clone())]);
        shop.has(&[("suspense", report.received.amount)], &[kind]);
        assert!(shop.released.is_empty());
    }
}

#[test]
fn two_payments_in_one_batch_pay_the_order_once() {
    let mut shop = Shop::with(&["a"]);
    shop.learns([paid(report("1", "a")), paid(report("2", "a")), paid(report("1", "a"))]);
    shop.has(&[("sales", PRICE), ("suspense", PRICE)], &[SecondPayment]);
    assert_eq!(shop.released, [1]);
}

#[test]
fn a_fee_that_the_payer_bore_is_kept_apart_even_when_it_is_told_late() {
    let mut shop = Shop::with(&["a"]);
    let gross = PaymentReport { received: naira(PRICE + 300), ..report("1", "a") };
    shop.learns([paid(gross.clone())]);
    shop.learns([paid(PaymentReport { fee: Some(300), payer_fee: Some(300), ..gross })]);
    shop.has(&[("sales", PRICE)], &[]);
    assert_eq!(shop.balances["provider:main"], -PRICE);
}

#[test]
fn an_attempt_may_follow_its_payment_by_fifteen_minutes() {
    let mut shop = Shop::with(&[]);
    assert_eq!(shop.learns([paid(report("1", "a")), paid(report("2", "b"))]).rematch.len(), 2);
    shop.save_attempt("a", NOW + Duration::minutes(15));
    shop.save_attempt("b", NOW + Duration::minutes(16));
    let effects = shop.learns([rematch("1"), rematch("2")]);
    shop.has(&[("sales", PRICE), ("suspense", PRICE)], &[PredatesAttempt]);
    let entries: Vec<_> = effects.entries.iter().map(|entry| (&*entry.debit, &*entry.credit)).collect();
    assert_eq!(entries, [("suspense", "sales")]);
}

#[test]
fn another_shops_payment_and_its_refund_stay_out_of_the_books() {
    let mut shop = Shop::with(&[]);
    let facts =
        [paid(report("1", "other-1")), returned(back(ReturnKind::Dispute, "d", "1", PRICE, ReturnStatus::Returned))];
    assert!(shop.applies("shared", Source::Lookup, facts).unwrap().calls.is_empty());
    shop.has(&[], &[]);
}

#[test]
fn a_reference_saved_for_another_account_matches_only_when_that_account_reports_it() {
    let mut shop = Shop::with(&["acme-1"]);
    shop.applies("shared", Source::Lookup, [paid(report("1", "acme-1"))]).unwrap();
    shop.has(&[("suspense", PRICE)], &[UnknownReference]);
    shop.learns([paid(report("1", "acme-1"))]);
    shop.has(&[("sales", PRICE)], &[]);
    assert_eq!(shop.balances["provider:main"], -PRICE);
}

#[test]
fn a_sweep_leaves_history_alone_and_holds_what_is_new() {
    let mut shop = Shop::with(&[]);
    let old = PaymentReport { paid_at: Some(NOW - Duration::days(3)), ..report("1", "old") };
    shop.applies("main", Source::Sweep { history_before: NOW }, [paid(old), paid(report("2", "new"))]).unwrap();
    shop.has(&[("suspense", PRICE)], &[UnknownReference]);
}

#[test]
fn a_report_of_another_amount_changes_nothing_and_is_raised_once() {
    let mut shop = Shop::with(&["a"]);
    let other = || paid(PaymentReport { received: naira(7), ..report("1", "a") });
    shop.learns([paid(report("1", "a"))]);
    assert_eq!([shop.learns([other()]).exceptions.len(), shop.learns([other()]).exceptions.len()], [1, 0]);
    shop.has(&[("sales", PRICE)], &[ConflictingReports]);
}

#[test]
fn a_person_can_accept_a_short_payment_once() {
    let mut shop = Shop::with(&["a"]);
    shop.learns([paid(PaymentReport {
        received: naira(PRICE - 100),
        payer_fee: Some(50),
        fee: Some(50),
        ..report("1", "a")
    })]);
    shop.asks(decided(Decision::Accept)).unwrap();
    assert_eq!(shop.asks(decided(Decision::Accept)).unwrap_err(), Refusal::NotHeld);
    shop.has(&[("sales", PRICE - 100), ("fees", -50)], &[]);
    assert_eq!(shop.released, [1]);
}

#[test]
fn an_attached_payment_is_judged_against_its_new_order_and_stays_there() {
    let mut shop = Shop::with(&["a"]);
    let short = PaymentReport { received: naira(PRICE - 1), ..report("1", "typo") };
    shop.learns([paid(short.clone())]);
    shop.asks(decided(Decision::Attach { order_id: 1 })).unwrap();
    shop.learns([paid(PaymentReport { fee: Some(5), ..short })]);
    shop.has(&[("suspense", PRICE - 1), ("fees", -5)], &[AmountMismatch]);
}

#[test]
fn dismissed_money_stays_in_suspense_and_is_not_matched_later() {
    let mut shop = Shop::with(&[]);
    shop.learns([paid(report("1", "a"))]);
    shop.asks(decided(Decision::Dismiss)).unwrap();
    shop.save_attempt("a", NOW);
    shop.learns([rematch("1")]);
    shop.has(&[("suspense", PRICE)], &[]);
}
