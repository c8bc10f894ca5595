use std::time::Duration;

use ReturnKind::{Dispute, Refund};
use ReturnStatus::{Kept, Pending, Returned};

use super::*;
use crate::resend::Resend;

fn refund(key: &str, amount: i64) -> Fact {
    Fact::RefundRequested { payment: "1".into(), key: key.into(), amount: Some(amount) }
}

fn step(step: Step) -> Fact {
    Fact::Stepped(Outgoing::Payout { reference: "payout-1".into() }, step)
}

fn paid_shop() -> Shop {
    let mut shop = Shop::with(&["a"]);
    shop.learns([paid(report("1", "a"))]);
    shop
}

#[test]
fn a_full_refund_that_comes_first_is_booked_with_its_payment_and_ships_nothing() {
    let mut shop = Shop::with(&["a"]);
    shop.learns([returned(back(Refund, "r", "1", PRICE, Returned))]);
    shop.has(&[], &[]);
    shop.learns([paid(report("1", "a"))]);
    shop.has(&[("sales", PRICE), ("refunds", -PRICE)], &[]);
    assert_eq!((shop.books.orders[0].state, shop.released.len()), (OrderState::Refunded, 0));
}

#[test]
fn an_order_waits_while_a_full_refund_is_pending_and_goes_on_if_it_fails() {
    let mut shop = paid_shop();
    for (status, state) in
        [(Pending, OrderState::Refunding), (Returned, OrderState::Refunded), (Kept, OrderState::Paid)]
    {
        shop.learns([returned(back(Refund, "r", "1", PRICE, status))]);
        assert_eq!(shop.books.orders[0].state, state);
    }
    shop.has(&[("sales", PRICE)], &[]);
}

#[test]
fn pending_and_completed_refunds_together_never_pass_the_payment() {
    let mut shop = paid_shop();
    shop.learns([returned(back(Refund, "dashboard", "1", 500_000, Returned))]);
    shop.asks(refund("r1", 1_500_000)).unwrap();
    assert!(shop.asks(refund("r1", 1_500_000)).unwrap().returns.is_empty());
    assert_eq!(shop.asks(refund("r1", 1)).unwrap_err(), Refusal::KeyTaken);
    assert_eq!(shop.asks(refund("r2", 500_001)).unwrap_err(), Refusal::MoreThanIsLeft(naira(500_000)));
}

#[test]
fn our_refund_reported_without_our_reference_is_booked_once() {
    let mut shop = paid_shop();
    let our_reference = shop.asks(refund("r1", 1000)).unwrap().returns[0].reference.clone();
    shop.learns([returned(back(Refund, "77", "1", 1000, Returned))]);
    shop.learns([returned(ReturnReport { our_reference, ..back(Refund, "77", "1", 1000, Pending) })]);
    shop.has(&[("sales", PRICE), ("refunds", -1000)], &[]);
    assert_eq!(shop.books.payments[0].left(), PRICE - 1000);
}

fn refund_step(id: i64, step: Step) -> Fact {
    Fact::Stepped(Outgoing::Refund { payment: "1".into(), id }, step)
}

#[test]
fn a_refund_that_a_person_gave_up_on_is_booked_and_raised_when_it_completes() {
    let mut shop = paid_shop();
    let Return { id, reference, .. } = shop.asks(refund("r1", 1000)).unwrap().returns.remove(0);
    shop.learns([returned(ReturnReport { our_reference: reference, ..back(Refund, "77", "1", 1000, Pending) })]);
    shop.asks(refund_step(id, Step::MarkFailed)).unwrap();
    shop.learns([returned(back(Refund, "77", "1", 1000, Returned))]);
    shop.has(&[("sales", PRICE), ("refunds", -1000)], &[ExceptionKind::ConflictingReports]);
}

#[test]
fn a_dispute_that_is_won_and_then_reported_lost_goes_to_a_person() {
    let mut shop = paid_shop();
    for status in [Kept, Returned] {
        shop.learns([returned(back(Dispute, "d", "1", 1000, status))]);
    }
    shop.has(&[("sales", PRICE)], &[ExceptionKind::ConflictingReports]);
}

#[test]
fn a_person_can_join_an_unknown_refund_to_the_one_that_the_provider_lists() {
    let mut shop = paid_shop();
    let id = shop.asks(refund("r1", PRICE / 2)).unwrap().returns[0].id;
    shop.asks(refund_step(id, Step::Send)).unwrap();
    assert_eq!(shop.asks(refund_step(id, Step::MarkSucceeded)).unwrap_err(), Refusal::OnlyTheProviderCanSay);
    shop.learns([returned(back(Refund, "77", "1", PRICE / 2, Returned))]);
    shop.asks(refund_step(id, Step::MarkSucceeded)).unwrap();
    shop.has(&[("sales", PRICE), ("refunds", -PRICE / 2)], &[]);
    assert_eq!((shop.books.orders[0].state, shop.books.payments[0].left()), (OrderState::Paid, PRICE / 2));
    assert!(shop.asks(refund("r1", PRICE / 2)).unwrap().returns.is_empty());
}

#[test]
fn a_refunded_held_payment_leaves_suspense_and_can_pay_nothing() {
    let mut shop = Shop::with(&[]);
    shop.learns([paid(report("1", "a"))]);
    shop.learns([returned(back(Refund, "r", "1", PRICE, Returned))]);
    shop.save_attempt("a", NOW);
    shop.learns([Fact::Rematch(PaymentName::Id("1".into()))]);
    let attach = Fact::Decided { payment: "1".into(), decision: Decision::Attach { order_id: 1 } };
    assert_eq!(shop.asks(attach).unwrap_err(), Refusal::GivenBack);
    shop.has(&[], &[]);
}

#[test]
fn a_reversal_and_the_dispute_behind_it_are_not_added_together() {
    let mut shop = paid_shop();
    shop.learns([paid(PaymentReport { reversed: true, ..report("1", "a") })]);
    shop.has(&[("sales", PRICE), ("refunds", -PRICE)], &[]);
    shop.learns([returned(back(Dispute, "d", "1", PRICE, Returned))]);
    shop.has(&[("sales", PRICE), ("chargebacks", -PRICE)], &[ExceptionKind::Dispute]);
}

#[test]
fn a_payout_is_in_flight_until_it_completes_and_a_reversal_is_its_own_entry() {
    let mut shop = Shop::with(&[]);
    shop.learns([transfer(TransferStatus::Accepted)]);
    shop.has(&[("payouts_in_flight", -1000)], &[]);
    shop.learns([transfer(TransferStatus::Succeeded)]);
    shop.has(&[("payouts", -1000), ("fees", -10)], &[]);
    let purposes = |effects: Effects| effects.entries.iter().map(|entry| entry.purpose).collect::<Vec<_>>();
    assert_eq!(purposes(shop.learns([transfer(TransferStatus::Reversed)])), [Purpose::Fee, Purpose::Reversal]);
    assert_eq!(purposes(shop.learns([transfer(TransferStatus::Reversed), transfer(TransferStatus::Succeeded)])), []);
    shop.has(&[], &[]);
}

#[test]
fn only_a_refusal_of_the_only_send_proves_failure() {
    let (refused, not_sent) = (|| Step::Refused("no funds".into()), || Step::NotSent("no connection".into()));
    for (steps, want) in [
        (vec![Step::Send, refused()], Stage::Refused),
        (vec![Step::Send, Step::Send, refused()], Stage::Unknown),
        (vec![Step::Send, not_sent()], Stage::Pending),
        (vec![Step::Send, not_sent(), Step::Send, refused()], Stage::Refused),
        (vec![Step::Send, Step::Send, not_sent(), Step::Send, refused()], Stage::Unknown),
        // A person can be wrong about the first send, so the refusal of the next proves nothing either.
        (vec![Step::Send, Step::SendAgain, Step::Send, refused()], Stage::Unknown),
    ] {
        let mut shop = Shop::with(&[]);
        steps.iter().for_each(|one| _ = shop.asks(step(one.clone())).unwrap());
        assert_eq!(shop.books.payouts[0].sending.state, want, "{steps:?}");
    }
}

#[test]
fn an_unknown_send_is_repeated_only_inside_the_providers_window() {
    let unknown = Sending { sends: 1, first_sent_at: Some(NOW), ..Sending::at(Stage::Unknown) };
    let hour = Duration::from_hours(1);
    assert!(unknown.may_send(Resend::Within(hour), NOW + hour / 2));
    assert!(!unknown.may_send(Resend::Within(hour), NOW + hour));
    assert!(!unknown.may_send(Resend::Never, NOW));
    assert!(!Sending::at(Stage::Accepted).may_send(Resend::Within(hour), NOW));
}
