//! Matching settlement lines, and that the order of lines, payments and fees does not matter.

use ExceptionKind::*;
use time::macros::date;

use super::*;
use crate::statement::{BatchReport, LineKind, LineReport, Stated, Statement};

const FEE: i64 = 47_500;
const NET: i64 = PRICE - FEE;
const SETTLED: [(&str, i64); 3] = [("sales", PRICE), ("fees", -FEE), ("bank", -NET)];

/// With the order `a`, and the batches `s1` and `s2` as the loader would have made them.
fn shop() -> Shop {
    let mut shop = Shop::with(&["a"]);
    for (id, name) in [(1, "s1"), (2, "s2")] {
        let [merchant, provider, account, name] = ["acme", "paystack", "main", name].map(String::from);
        let (currency, stated_net) = (Currency::NGN, None);
        let batch =
            Settlement { id, merchant, provider, account, name, currency, lines: 0, net: 0, stated_net, deductions: 0 };
        shop.books.settlements.push(batch);
    }
    shop
}

fn line(name: &str, amount: i64, fee: i64) -> LineReport {
    let kind = if amount > 0 { LineKind::Payment } else { LineKind::Return };
    LineReport { kind, name: name.into(), name_is_a_reference: true, provider_id: None, amount, fee, net: amount - fee }
}

fn by_api(reference: &str, id: &str) -> LineReport {
    LineReport::payment(Some(reference.into()), id.into(), PRICE, FEE)
}

fn stating(name: &str, stated: Option<Stated>, lines: impl IntoIterator<Item = LineReport>) -> Fact {
    let batch = BatchReport { stated, ..BatchReport::new(name.into(), Currency::NGN, date!(2027 - 01 - 06)) };
    Fact::Settled(Statement { batches: vec![batch], lines: lines.into_iter().map(|line| (0, line)).collect() })
}

fn settled(name: &str, lines: impl IntoIterator<Item = LineReport>) -> Fact {
    stating(name, None, lines)
}

fn with_fee(fee: i64) -> Fact {
    paid(PaymentReport { fee: Some(fee), ..report("1", "a") })
}

fn refund(id: &str, amount: i64) -> Fact {
    returned(back(ReturnKind::Refund, id, "1", amount, ReturnStatus::Returned))
}

/// Learns the facts one at a time in every order, twice over, and checks each outcome.
fn in_any_order(facts: &[Fact], check: impl Fn(&Shop, i64)) {
    let mut orders = vec![Vec::new()];
    for fact in facts {
        let insertions =
            |order: &Vec<_>| Vec::from_iter((0..=order.len()).map(|at| [&order[..at], &[fact], &order[at..]].concat()));
        orders = orders.iter().flat_map(insertions).collect();
    }
    for order in orders {
        let (mut shop, mut fees_booked) = (shop(), 0);
        for fact in order.iter().chain(&order) {
            let entries = shop.learns([(*fact).clone()]).entries;
            fees_booked += entries.iter().filter(|entry| entry.purpose == Purpose::Fee).count() as i64;
        }
        check(&shop, fees_booked);
    }
}

#[test]
fn a_fee_is_booked_once_whoever_tells_it_first() {
    let by_file = settled("s1", [line("a", PRICE, FEE)]);
    let by_api = stating("s1", Some(Stated { net: NET, deductions: 0 }), [by_api("a", "1")]);
    in_any_order(&[paid(report("1", "a")), with_fee(FEE), by_file, by_api], |shop, fees_booked| {
        shop.has(&SETTLED, &[]);
        assert_eq!((fees_booked, shop.balances.get("provider:main"), shop.released.len()), (1, None, 1));
    });
}

#[test]
fn a_line_alone_is_held_and_ships_nothing() {
    let mut shop = shop();
    shop.learns([settled("s1", [line("a", PRICE, FEE)])]);
    shop.has(&[("bank", -NET), ("suspense", NET)], &[SettlementUnknown]);
    assert_eq!((shop.released.len(), shop.balances.get("provider:main")), (0, None));
}

#[test]
fn the_fee_that_was_kept_outranks_the_one_that_was_told() {
    in_any_order(&[paid(report("1", "a")), with_fee(100), settled("s1", [line("a", PRICE, FEE)])], |shop, _| {
        shop.has(&SETTLED, &[SettlementFeeMismatch]);
    });
}

#[test]
fn a_second_settlement_of_a_payment_is_held() {
    let [first, second] = ["s1", "s2"].map(|batch| settled(batch, [line("a", PRICE, FEE)]));
    in_any_order(&[with_fee(FEE), first, second], |shop, _| {
        shop.has(&[("sales", PRICE), ("fees", -FEE), ("bank", -2 * NET), ("suspense", NET)], &[SettledTwice]);
    });
}

#[test]
fn two_payments_under_one_reference_take_a_line_each() {
    let lines = settled("s1", [line("a", PRICE, FEE), line("a", PRICE, FEE)]);
    let pages = ["2", "1"].map(|id| settled("s1", [by_api("a", id)]));
    let facts = [[paid(report("1", "a")), paid(report("2", "a")), lines].as_slice(), &pages].concat();
    in_any_order(&facts, |shop, _| {
        shop.has(&[("sales", PRICE), ("suspense", PRICE), ("fees", -2 * FEE), ("bank", -2 * NET)], &[SecondPayment]);
    });
}

#[test]
fn equal_refunds_take_a_line_each() {
    let lines = settled("s1", [line("a", PRICE, FEE), line("a", -1000, 0), line("a", -1000, 0)]);
    in_any_order(&[with_fee(FEE), refund("r1", 1000), refund("r2", 1000), lines], |shop, _| {
        shop.has(&[("sales", PRICE), ("fees", -FEE), ("refunds", -2000), ("bank", 2000 - NET)], &[]);
        assert_eq!(shop.balances.get("provider:main"), None);
    });
}

#[test]
fn deductions_are_booked_once_with_or_without_their_lines() {
    let by_api = stating("s1", Some(Stated { net: NET - 1000, deductions: 1000 }), [by_api("a", "1")]);
    let facts = [with_fee(FEE), refund("r1", 1000), by_api, settled("s1", [line("a", -1000, 0)])];
    for facts in [&facts[..3], &facts] {
        in_any_order(facts, |shop, _| {
            shop.has(&[("sales", PRICE), ("fees", -FEE), ("refunds", -1000), ("bank", 1000 - NET)], &[]);
            assert_eq!(shop.balances.get("provider:main"), None);
        });
    }
}

#[test]
fn a_total_beyond_the_lines_is_held_until_they_come() {
    let mut shop = shop();
    shop.learns([with_fee(FEE), stating("s1", Some(Stated { net: NET, deductions: 0 }), [])]);
    shop.has(&[("sales", PRICE), ("fees", -FEE), ("bank", -NET), ("suspense", NET)], &[SettlementTotalMismatch]);
    shop.learns([settled("s1", [line("1", PRICE, FEE)])]);
    shop.has(&SETTLED, &[]);
}

#[test]
fn another_amount_is_held_until_it_is_accepted() {
    let mut shop = shop();
    shop.learns([with_fee(FEE), settled("s1", [line("a", PRICE - 500, FEE)])]);
    let banked = [("sales", PRICE), ("fees", -FEE), ("bank", 500 - NET)];
    shop.has(&[&banked[..], &[("suspense", NET - 500)]].concat(), &[SettlementAmountMismatch]);

    let accept = Fact::LineDecided { line: shop.books.lines[0].id, decision: LineDecision::Accept };
    shop.asks(accept.clone()).unwrap();
    shop.has(&banked, &[]);
    assert_eq!(shop.balances["provider:main"], -500);
    assert_eq!(shop.asks(accept).unwrap_err(), Refusal::NothingToSettle);
}

#[test]
fn a_corrected_line_is_booked_only_once_the_first_is_void() {
    let mut shop = shop();
    let (wrong, right) = (settled("s1", [line("a", PRICE, 1)]), settled("s1", [line("a", PRICE, FEE)]));
    shop.learns([paid(report("1", "a")), wrong.clone()]);
    shop.learns([right.clone()]);
    shop.has(&[("sales", PRICE), ("fees", -1), ("bank", 1 - PRICE)], &[SettlementConflict]);

    shop.asks(Fact::LineDecided { line: shop.books.lines[0].id, decision: LineDecision::Void }).unwrap();
    shop.has(&[("sales", PRICE)], &[]);
    for fact in [wrong.clone(), right, wrong] {
        shop.learns([fact]);
    }
    shop.has(&SETTLED, &[]);
}

#[test]
fn another_shops_lines_stay_out_of_the_books() {
    let mut shop = shop();
    shop.applies(
        "shared",
        Source::Lookup,
        [stating("s1", Some(Stated { net: NET, deductions: 0 }), [by_api("theirs-1", "9")])],
    )
    .unwrap();
    shop.has(&[], &[]);
}

#[test]
fn a_charge_of_the_providers_own_is_a_fee() {
    let mut shop = shop();
    shop.learns([settled("s1", [LineReport { kind: LineKind::Fee, ..line("stamp duty", -5000, 0) }])]);
    shop.has(&[("fees", -5000), ("bank", 5000)], &[]);
}

/// As Stripe names a line: by its own id, and by its payment's.
fn of_payment(name: &str, amount: i64) -> LineReport {
    let provider_id = Some("1".into());
    LineReport { kind: LineKind::Return, name_is_a_reference: false, provider_id, ..line(name, amount, 0) }
}

#[test]
fn equal_refunds_on_different_pages_stay_two_though_we_know_of_one_or_neither() {
    let pages = ["r1", "r2"].map(|name| settled("s1", [of_payment(name, -500)]));
    let facts = [pages.as_slice(), &[paid(report("1", "a")), refund("r1", 500)]].concat();
    for known in 2..=facts.len() {
        in_any_order(&facts[..known], |shop, _| assert_eq!((shop.books.lines.len(), shop.balances["bank"]), (2, 1000)));
    }
}

#[test]
fn a_refund_is_one_line_whether_a_report_names_it_or_only_its_payment() {
    let mut shop = shop();
    shop.learns([paid(report("1", "a")), refund("r1", 500)]);
    for name in ["r1", "a"] {
        shop.learns([settled("s1", [of_payment(name, -500)])]);
    }
    shop.has(&[("sales", PRICE), ("refunds", -500), ("bank", 500)], &[]);
}

#[test]
fn a_chargeback_and_its_reversal_on_different_pages_are_two_lines() {
    let pages = [-500, 500].map(|amount| settled("s1", [of_payment("d1", amount)]));
    in_any_order(&pages, |shop, _| shop.has(&[], &[SettlementUnknown, SettlementUnknown]));
}

#[test]
fn a_dismissal_can_be_taken_back_and_covers_only_what_was_seen() {
    let mut shop = shop();
    shop.learns([settled("s1", [line("a", PRICE, FEE)])]);
    let id = shop.books.lines[0].id;
    let decided = |decision| Fact::LineDecided { line: id, decision };
    let held = [("bank", -NET), ("suspense", NET)];
    for (decision, open) in
        [(LineDecision::Dismiss, &[][..]), (LineDecision::Reopen, &[SettlementUnknown]), (LineDecision::Dismiss, &[])]
    {
        shop.asks(decided(decision)).unwrap();
        shop.learns([Fact::RematchLines(vec![id])]);
        shop.has(&held, open);
    }

    shop.learns([paid(report("1", "a"))]);
    assert_eq!(shop.asks(decided(LineDecision::Reopen)).unwrap_err(), Refusal::NoLongerDiffers);
    shop.learns([with_fee(100)]);
    shop.has(&SETTLED, &[SettlementFeeMismatch]);
}

#[test]
fn a_dismissed_line_is_raised_again_when_its_payment_comes_with_another_amount() {
    let mut shop = shop();
    shop.learns([settled("s1", [line("a", PRICE - 500, FEE)])]);
    let line = shop.books.lines[0].id;
    shop.asks(Fact::LineDecided { line, decision: LineDecision::Dismiss }).unwrap();

    shop.learns([with_fee(100)]);
    assert_eq!(shop.open, [(shop.books.lines[0].subject(), SettlementAmountMismatch)]);
    shop.asks(Fact::LineDecided { line, decision: LineDecision::Accept }).unwrap();
    assert_eq!(shop.open, []);
}

#[test]
fn whoever_adds_lines_to_a_batch_is_in_the_audit_trail() {
    let mut shop = shop();
    let mut audited = |name| shop.asks(settled("s1", [line(name, PRICE, FEE)])).unwrap().history;
    let [first, again, more] = ["a", "a", "b"].map(&mut audited);
    assert_eq!([first.len(), again.len(), more.len()], [1, 0, 1]);
    assert_eq!(more[0].actor.as_deref(), Some("desk"));
    assert_eq!(more[0].detail, "Settlement s1 went from 1 to 2 lines, which added a net of NGN 24,525.00.");
}
