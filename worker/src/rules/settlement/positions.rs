//! Where a settlement's money stands. Every line's net goes from the provider to the bank, summed by batch as the
//! bank sees it. A held line then gives the provider's account its net back, out of suspense.

use std::collections::BTreeMap;

use super::{LineState, Settlement, SettlementLine};
use crate::{
    rules::{
        Book, Entry, Payment, Purpose,
        desk::Draft,
        ledger::{Leg, difference, entries},
    },
    statement::LineKind,
};

pub(super) fn for_line(Draft { stored, now }: &Draft<SettlementLine>, payment: Option<&Payment>) -> Vec<Entry> {
    let (before, after) = (stored.as_ref().and_then(|line| own_leg(line, payment)), own_leg(now, payment));
    if before == after {
        return Vec::new();
    }
    entries(difference(before.as_slice(), after.as_slice()), &now.merchant, &now.subject(), now.money(0))
}

fn own_leg<'a>(line: &'a SettlementLine, payment: Option<&Payment>) -> Option<Leg<'a>> {
    let provider = Book::Provider(&line.account);
    match (line.state, line.kind) {
        (LineState::Foreign | LineState::Void, _) => None,
        (LineState::Held, _) => Some((Purpose::Settlement, provider, Book::Suspense, line.net)),
        (LineState::Matched, LineKind::Fee) => Some((Purpose::Fee, Book::Fees, provider, -line.net)),
        // A payment's own fee is part of the payment's position, whoever told of it.
        (LineState::Matched, LineKind::Payment) if payment.is_none_or(|payment| payment.currency == line.currency) => {
            None
        }
        (LineState::Matched, LineKind::Payment | LineKind::Return | LineKind::Adjustment) => {
            Some((Purpose::Fee, Book::Fees, provider, line.fee))
        }
    }
}

pub(super) fn for_batches(batches: &[Draft<Settlement>], lines: &[Draft<SettlementLine>]) -> Vec<Entry> {
    let mut by_batch = BTreeMap::new();
    for Draft { stored, now } in lines {
        let about = || (&now.merchant, now.settlement_subject(), now.money(0), Vec::new(), Vec::new());
        let (.., before, after) = by_batch.entry(now.settlement_id).or_insert_with(about);
        before.extend(stored.as_ref().and_then(to_the_bank));
        after.extend(to_the_bank(now));
    }
    for Draft { stored, now } in batches {
        let about = || (&now.merchant, now.subject(), now.money(0), Vec::new(), Vec::new());
        let (.., before, after) = by_batch.entry(now.id).or_insert_with(about);
        before.extend(stored.iter().flat_map(beyond_its_lines));
        after.extend(beyond_its_lines(now));
    }
    let moves = by_batch.into_values();
    moves
        .flat_map(|(merchant, subject, money, before, after)| {
            entries(difference(&before, &after), merchant, &subject, money)
        })
        .collect()
}

fn to_the_bank(line: &SettlementLine) -> Option<Leg<'_>> {
    match line.state {
        LineState::Matched | LineState::Held => {
            Some((Purpose::Settlement, Book::Bank, Book::Provider(&line.account), line.net))
        }
        LineState::Foreign | LineState::Void => None,
    }
}

/// Where the provider states a total, the bank gets exactly that.
fn beyond_its_lines(batch: &Settlement) -> [Leg<'_>; 2] {
    [
        (Purpose::Settlement, Book::Bank, Book::Provider(&batch.account), batch.deducted()),
        (Purpose::Settlement, Book::Bank, Book::Suspense, batch.unexplained()),
    ]
}
