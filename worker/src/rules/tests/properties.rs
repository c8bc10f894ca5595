use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config as Runs, RngSeed},
};

use super::*;

/// Every report that a provider might make of one payment with these true facts.
fn reports_of(id: usize) -> impl Strategy<Value = Vec<Fact>> {
    let status = select(vec![ReturnStatus::Pending, ReturnStatus::Returned, ReturnStatus::Kept]);
    let returns = vec((select(vec![ReturnKind::Refund, ReturnKind::Dispute]), 1..PRICE / 4, vec(status, 1..4)), 0..3);
    let amounts = select(vec![(PRICE, None), (PRICE, None), (PRICE - 1, None), (PRICE + 300, Some(300))]);
    (amounts, any::<[bool; 3]>(), returns).prop_map(
        move |((amount, payer_fee), [is_known, is_reversed, by_reference], returns)| {
            let (id, reference) =
                (id.to_string(), if is_known { format!("order-{id}") } else { format!("stray-{id}") });
            let whole = PaymentReport { received: naira(amount), payer_fee, fee: Some(300), ..report(&id, &reference) };
            let bare = PaymentReport { reference: None, fee: None, payer_fee: None, paid_at: None, ..whole.clone() };
            let failure = Observation::Unpaid { reference: reference.clone(), status: UnpaidStatus::Failed };
            let mut facts = vec![paid(bare), paid(whole.clone()), Fact::Observed(failure)];
            facts.extend(is_reversed.then(|| paid(PaymentReport { reversed: true, ..whole })));
            let payment = if by_reference { PaymentName::Reference(reference) } else { PaymentName::Id(id.clone()) };
            for (number, (kind, amount, statuses)) in returns.into_iter().enumerate() {
                let told = |status| ReturnReport {
                    payment: payment.clone(),
                    ..back(kind, &format!("{id}-{number}"), &id, amount, status)
                };
                facts.extend(statuses.into_iter().map(told).map(returned));
            }
            facts
        },
    )
}

fn facts() -> impl Strategy<Value = Vec<Fact>> {
    use TransferStatus::*;
    let transfers = vec(select(vec![Accepted, Succeeded, Failed, Reversed]).prop_map(transfer), 0..4);
    (reports_of(0), reports_of(1), reports_of(2), transfers)
        .prop_map(|(a, b, c, transfers)| [a, b, c, transfers].concat())
}

fn after(facts: &[Fact], batch_size: usize) -> Shop {
    let mut shop = Shop::with(&["order-0", "order-1", "order-2"]);
    facts.chunks(batch_size).for_each(|batch| _ = shop.learns(batch.to_vec()));
    shop
}

proptest! {
    #![proptest_config(Runs { cases: 400, rng_seed: RngSeed::Fixed(20_270_105), failure_persistence: None, ..Runs::default() })]

    #[test]
    fn any_order_repetition_and_batching_of_the_same_facts_ends_in_the_same_books(
        (facts, shuffled) in facts().prop_flat_map(|facts| (Just(facts.clone()), Just([facts.clone(), facts].concat()).prop_shuffle())),
        batch_size in 1..12_usize,
    ) {
        let (plain, shuffled) = (after(&facts, 1), after(&shuffled, batch_size));
        prop_assert_eq!(&shuffled.balances, &plain.balances);
        prop_assert_eq!(&shuffled.books.orders, &plain.books.orders);
        prop_assert!(shuffled.books.orphans.is_empty());
    }
}
