//! The checker passes a world that is in order, and names each way of spoiling it.

use super::Kind::{self, Doubled, Lost, Stuck, Wrong};
use super::compare::compare;
use super::records::{self, Records};
use super::truth::{self, Truth};
use crate::drill::journal::{Item, Journal, Order, Payout};
use crate::providers::{RefundStatus, TransferStatus};

struct World {
    journal: Journal,
    truth: Truth,
    records: Records,
}

/// `o-1` is paid, sent and partly refunded, `stray` is held, and one payout has succeeded.
fn in_order() -> World {
    let mut journal = Journal { refund_keys: vec!["r-1".into()], settled: 700, ..Journal::default() };
    journal.open("o-1", "o-1", &Order::new(1000, &[Item::Letter]));
    journal.ask_for_refund("o-1");
    journal.payouts.push(Payout::new(1, 500));
    let real = |id: &str, reference: &str, returned| truth::Payment {
        provider_id: id.into(),
        reference: reference.into(),
        amount: 1000,
        charged: 1000,
        currency: "NGN".into(),
        fee: 15,
        returned,
    };
    let truth = Truth {
        payments: vec![real("1", "o-1", 200), real("2", "stray", 0)],
        refunds: vec![truth::Refund { reference: "o-1".into(), note: "ours".into(), status: RefundStatus::Completed }],
        transfers: vec![truth::Transfer {
            account_number: "0000000001".into(),
            amount: 500,
            status: TransferStatus::Succeeded,
        }],
        parcels: vec![truth::Parcel { order: "o-1".into(), item: "letter".into(), key: "k".into() }],
    };
    let booked = |id: &str| records::Payment {
        provider_id: id.into(),
        currency: "NGN".into(),
        received: 1000,
        fee: 15,
        ..Default::default()
    };
    let (order, item, key) = ("o-1".to_owned(), "letter".into(), Some("k".into()));
    let records = Records {
        payments: vec![
            records::Payment { order: Some(order.clone()), sales: 1000, returned: 200, ..booked("1") },
            records::Payment { suspense: 1000, seen: true, ..booked("2") },
        ],
        items: vec![records::Item { order, item, key, state: "done".into(), seen: false }],
        refunds: vec![records::Refund {
            key: "r-1".into(),
            reference: "ours".into(),
            state: "succeeded".into(),
            seen: false,
        }],
        payouts: vec![records::Payout { key: "payout-1".into(), state: "succeeded".into(), paid: 500, seen: false }],
        bank: 700,
        ..Records::default()
    };
    World { journal, truth, records }
}

type Spoil = fn(&mut World);

fn found(spoil: Spoil) -> Vec<(Kind, String)> {
    let mut world = in_order();
    spoil(&mut world);
    let differences = compare(&world.journal, &world.truth, &world.records);
    differences.into_iter().map(|difference| (difference.kind, difference.about)).collect()
}

fn assert_caught(kind: Kind, cases: &[(&str, &str, Spoil)]) {
    for (name, about, spoil) in cases {
        let found = found(*spoil);
        assert!(found.contains(&(kind, (*about).to_owned())), "{name}: {found:?}");
    }
}

fn twice<T: Clone>(rows: &mut Vec<T>) {
    rows.push(rows[0].clone());
}

#[test]
fn a_world_in_order_has_no_difference() {
    assert_eq!(found(|_| {}), []);
}

#[test]
fn what_is_lost_is_caught() {
    assert_caught(
        Lost,
        &[
            ("a payment", "stray", |world| _ = world.records.payments.pop()),
            ("its entry", "o-1", |world| world.records.payments[0].received = 0),
            ("a credit", "o-1", |world| world.records.payments[0].sales = 0),
            ("a refund's entry", "o-1", |world| world.records.payments[0].returned = 0),
            ("a parcel", "o-1", |world| world.truth.parcels.clear()),
            ("a claim", "o-1", |world| (world.truth.parcels, world.records.items) = Default::default()),
            ("a refund", "r-1", |world| world.records.refunds.clear()),
            ("a payout", "payout-1", |world| world.records.payouts.clear()),
            ("a transfer", "payout-1", |world| world.truth.transfers.clear()),
            ("a settlement", "bank", |world| world.records.bank = 0),
        ],
    );
}

#[test]
fn what_is_doubled_is_caught() {
    assert_caught(
        Doubled,
        &[
            ("a payment", "o-1", |world| twice(&mut world.records.payments)),
            ("its entry", "o-1", |world| world.records.payments[0].received *= 2),
            ("a fee", "o-1", |world| world.records.payments[0].fee *= 2),
            ("a claim", "o-1", |world| twice(&mut world.records.items)),
            ("a parcel", "o-1", |world| twice(&mut world.truth.parcels)),
            ("a refund", "r-1", |world| twice(&mut world.truth.refunds)),
            ("a refund under another name", "o-1", |world| {
                twice(&mut world.truth.refunds);
                world.truth.refunds[1].note = "another".into();
            }),
            ("a transfer", "payout-1", |world| twice(&mut world.truth.transfers)),
            ("a settlement", "bank", |world| world.records.bank *= 2),
        ],
    );
}

#[test]
fn what_is_stuck_unseen_is_caught() {
    assert_caught(
        Stuck,
        &[
            ("held money", "stray", |world| world.records.payments[1].seen = false),
            ("a delivery", "o-1", |world| world.records.items[0].state = "uncertain".into()),
            ("a payout", "payout-1", |world| world.records.payouts[0].state = "unknown".into()),
            ("work", "event work", |world| world.records.unfinished.push(("event work".into(), 1))),
        ],
    );
}

#[test]
fn what_is_untrue_is_caught() {
    assert_caught(
        Wrong,
        &[
            ("an invented payment", "2", |world| _ = world.truth.payments.pop()),
            ("a short payment credited", "o-1", |world| world.journal.orders.get_mut("o-1").unwrap().price += 1),
            ("another key", "o-1", |world| world.truth.parcels[0].key = "another".into()),
            ("a parcel that left", "o-1", |world| world.records.items[0].state = "cancelled".into()),
            ("a false failure", "payout-1", |world| world.records.payouts[0].state = "refused".into()),
        ],
    );
}

#[test]
fn what_waits_in_sight_of_a_person_is_not_stuck() {
    let uncertain = |world: &mut World| {
        let item = &mut world.records.items[0];
        (item.state, item.seen) = ("uncertain".into(), true);
    };
    assert_eq!(found(uncertain), []);
}
